"""Ending a run, after its pending clean-up."""

from engine.machine import clean_up
from engine.machine.effects import Farewell
from engine.machine.run import (
    Closing,
    Ending,
    Failure,
    Settlement,
    Status,
    StepState,
)
from engine.machine.transition import SINK, Turn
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
    turn.close_question(Settlement(how="withdrawn"))
    run.awaiting = run.sleep_until = None
    if step := turn.cleaning:
        _fail_clean_up(turn, step, ending, failure)
        return
    pending = turn.pending_call
    if pending and pending.unknown and clean_up.is_declared(turn):
        message = "Its write's outcome is unknown, so nothing has undone it. Check it by hand."
        clean_up.report_failure(turn, Failure(step=turn.step.id, message=message), is_clean_up=True)
    elif failure and not run.closing:
        clean_up.report_failure(turn, failure)
    # A run that is stopped before its first step has left nothing behind, and has not paid.
    if not run.closing and run.frames[0].visits and clean_up.any_pending(turn, run.frames):
        run.closing = Closing(ending=ending, failure=failure)
    if run.closing:
        clean_up.abandon_visits(turn)
    else:
        _close(turn, ending, failure)


def _fail_clean_up(turn: Turn, step: Step, ending: Ending, failure: Failure | None) -> None:
    """One that is not approved has failed too, so that Retry can ask again."""
    run = turn.run
    if failure is None:
        failure = Failure(step=step.id, message=f"It was not approved: {ending.reason}.")
        clean_up.forget_votes(run.frames)
    clean_up.report_failure(turn, failure, is_clean_up=True)
    depth = next(n for n, each in enumerate(turn.steps) if each is step and run.frames[n].visit)
    frame, children = run.frames[depth], run.frames[depth + 1 :]
    frame.steps[step.id] = StepState(status="failed")
    if not (run.closing or clean_up.any_pending(turn, run.frames)):
        _close(turn, Ending(reason="failed"), failure)
        return
    if not run.closing:
        is_last = not depth and all(each.always for each in turn.root.steps[frame.index :])
        short = Failure(message=f'It stopped short when "{step.id}" failed. Start it again.')
        run.closing = Closing(ending=Ending(reason="completed"), failure=None if is_last else short)
    run.closing.unfinished = failure
    if clean_up.any_pending(turn, children):
        # They are about to undo their progress.
        children = []
    else:
        del run.frames[depth + 1 :]
    clean_up.shelve(frame, step, children)
    clean_up.abandon_visits(turn)


def cancel(turn: Turn, ending: Ending) -> None:
    run = turn.run
    if run.closing:
        raise Refused("That run is already ending. Its clean-up cannot be cancelled.")
    pending = turn.pending_call
    in_doubt = run.awaiting in run.sendings or bool(pending and pending.unknown)
    # Whether a write under way needs cleaning up after depends on how it goes.
    if turn.cleaning or (in_doubt and clean_up.is_declared(turn)):
        run.closing = Closing(ending=ending)
    else:
        end_run(turn, ending)
    if run.closing:
        # The record of the end comes later, and does not name them if the clean-up fails.
        turn.record("closing", by=[ending.by] if ending.by else [])


def next_clean_up(turn: Turn) -> bool:
    """Point the run at its next `always` step. Without one, end it."""
    run, closing = turn.run, turn.run.closing
    assert closing
    clean_up.abandon_visits(turn)
    while not (steps := clean_up.pending_clean_ups(turn, turn.frame)):
        if len(run.frames) == 1:
            failure = closing.unfinished or closing.failure
            if failure or closing.ending.reason != "completed":
                _close(turn, Ending(reason="failed") if failure else closing.ending, failure)
            else:
                # Only its clean-up had failed, so it still has a summary to give.
                run.closing, turn.frame.index = None, len(turn.skill.steps)
            return False
        closing.left.append(run.frames.pop())
    turn.frame.index = turn.skill.index(steps[0].id)
    # The run may be ending because it reached the limit.
    run.unattended_steps = 0
    return True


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
