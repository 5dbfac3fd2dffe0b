"""Ending a run, after the clean-up that its `always` steps owe.

While `Run.closing` is set, the run is over but for those steps. They run in order, from the
innermost frame outward, and one's failure does not stop the next.
"""

from engine.machine import flow
from engine.machine.effects import Farewell
from engine.machine.run import Closing, Ending, Failure, Frame, Settlement, Status, StepState
from engine.machine.turn import SINK, Turn
from engine.refusal import Refused
from engine.skills.model import Step

#: Seconds after a person's last action from which they are no longer taken to be watching.
_WATCHED = 60

_STATUS: dict[str, Status] = {
    "completed": "completed",
    "cancelled": "cancelled",
    "failed": "failed",
}


def end_run(turn: Turn, ending: Ending, failure: Failure | None = None) -> None:
    run = turn.run
    flow.close_question(turn, Settlement(how="withdrawn"))
    run.awaiting = run.sleep_until = None
    if step := _cleaning(turn):
        failure = failure or Failure(step=step.id, message=f"It was not approved: {ending.reason}.")
        flow.report_failure(turn, failure, is_clean_up=True)
    elif failure and not run.closing:
        flow.report_failure(turn, failure)
    # A run that is stopped before its first step has left nothing behind, and has not paid.
    has_begun = bool(run.frames[0].visits)
    if run.closing:
        run.closing.unfinished = failure if step else run.closing.unfinished
    elif (
        ending.reason != "completed"
        and has_begun
        and any(owed(turn, frame) for frame in run.frames)
    ):
        run.closing = Closing(ending=ending, failure=failure if ending.reason == "failed" else None)
    else:
        _close(turn, ending, failure if ending.reason == "failed" else None)
        return
    _abandon(turn)


def cancel(turn: Turn, ending: Ending) -> None:
    run = turn.run
    if run.closing:
        raise Refused("That run is already ending. Its clean-up cannot be cancelled.")
    pending = turn.pending_call
    in_doubt = run.awaiting in run.sendings or bool(pending and pending.unknown)
    has_clean_up = any(step.always for f in run.frames for step in turn.skill_of(f).steps)
    # Whether a write under way needs cleaning up after depends on how it goes.
    if _cleaning(turn) or (in_doubt and has_clean_up):
        run.closing = Closing(ending=ending)
        turn.record("closing", by=[ending.by] if ending.by else [])
    else:
        end_run(turn, ending)


def owed(turn: Turn, frame: Frame) -> list[Step]:
    """The `always` steps that have not run, and whose dependencies are met."""
    return [
        step
        for step in turn.skill_of(frame).steps
        if step.always and step.id not in frame.steps and not flow.unmet(step, frame)
    ]


def _cleaning(turn: Turn) -> Step | None:
    pairs = zip(turn.run.frames, turn.steps, strict=True)
    return next((step for frame, step in pairs if frame.visit and step.always), None)


def goes_on(turn: Turn) -> bool:
    """In a closing run: whether the visit under way is a clean-up, or a write to be settled."""
    visit, pending = turn.frame.visit, turn.pending_call
    if _cleaning(turn):
        return True
    if not visit or turn.step.type != "tool":
        return False
    succeeded = pending and pending.result and not pending.result.is_error
    return visit.done or bool(succeeded or (pending and pending.unknown))


def may_handle_failure(turn: Turn) -> bool:
    return not turn.run.closing or bool(_cleaning(turn))


def next_clean_up(turn: Turn) -> bool:
    """Point the run at its next `always` step. Without one, end it."""
    run, closing = turn.run, turn.run.closing
    assert closing
    _abandon(turn)
    while not (steps := owed(turn, turn.frame)):
        if len(run.frames) == 1:
            failure = closing.unfinished or closing.failure
            _close(turn, Ending(reason="failed") if failure else closing.ending, failure)
            return False
        closing.left.append(run.frames.pop())
    turn.frame.index = turn.skill.index(steps[0].id)
    return True


def reopen(turn: Turn, closing: Closing) -> None:
    """Retry after a clean-up: its failed steps, but not the run that they have undone."""
    if closing.unfinished is None:
        raise Refused("Its clean-up has run, so it cannot go on from there. Start it again.")
    turn.run.frames += reversed(closing.left)
    closing.left, closing.unfinished = [], None
    for frame in turn.run.frames:
        for step in turn.skill_of(frame).steps:
            if step.always and (state := frame.steps.get(step.id)) and state.status == "failed":
                del frame.steps[step.id]


def _abandon(turn: Turn) -> None:
    for frame, step in zip(turn.run.frames, turn.steps, strict=True):
        if frame.visit and frame.steps[step.id].status == "active":
            frame.steps[step.id] = StepState(status="failed" if step.always else "skipped")
        frame.visit, frame.missing, frame.memory = None, [], frame.memory or {}


def _close(turn: Turn, ending: Ending, failure: Failure | None) -> None:
    run = turn.run
    run.status = _STATUS.get(ending.reason, "aborted")
    run.ended, run.ended_at, run.failure = ending, turn.now, failure
    by, message = [ending.by] if ending.by else [], failure.message if failure else None
    turn.record("ended", by=by, reason=ending.reason, message=message)
    late = turn.now - run.attended_at > _WATCHED
    # A sink gets the summary in place of the thread, unless it failed.
    summary = None if SINK.id in run.frames[0].steps and not failure else run.summary
    turn.post(Farewell(ended=ending, summary=summary, failure=failure, late=late))
