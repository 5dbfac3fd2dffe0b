"""Ending a run, after its pending clean-up."""

from engine.machine import clean_up, lanes
from engine.machine.effects import Farewell, Remark
from engine.machine.questions import outcomes
from engine.machine.run import Closing, Ending, Failure, Run, StepState
from engine.machine.transition import SINK, Transition
from engine.refusal import Refused
from engine.skills.model import Step

#: Seconds after a person's last action from which they are no longer taken to be watching.
_WATCHED = 60


def end_run(tx: Transition, ending: Ending, failure: Failure | None = None) -> None:
    run = tx.run
    tx.stop_waiting(ending.why and f"{ending.why}.")
    lanes.tell_failures(tx)
    outcomes.tell_unsent(tx, failure.message if failure else f"The run is {ending.status}.")
    if step := tx.cleaning:
        _fail_clean_up(tx, step, ending, failure)
        return
    if run.has_unknown_outcome and clean_up.is_declared(tx):
        message = "Its write's outcome is unknown, so nothing has undone it. Check it by hand."
        clean_up.report_failure(tx, Failure(step=tx.step.id, message=message), is_clean_up=True)
    elif failure and not run.closing:
        clean_up.report_failure(tx, failure)
    # A run that is stopped before its first step has left nothing behind, and has not paid.
    if not run.closing and run.frames[0].visits and clean_up.any_pending(tx, run.frames):
        run.closing = Closing(ending=ending, failure=failure)
    if run.closing:
        clean_up.abandon_visits(tx, failure)
    else:
        _close(tx, ending, failure)


def _fail_clean_up(tx: Transition, step: Step, ending: Ending, failure: Failure | None) -> None:
    """One that is not approved has failed too, so that Retry can ask again."""
    run = tx.run
    if failure is None:
        when = " in time" if ending.reason == "expired" else ""
        failure = Failure(step=step.id, message=f"It was not approved{when}.")
        clean_up.forget_votes(run.frames)
    clean_up.report_failure(tx, failure, is_clean_up=True)
    depth = next(n for n, each in enumerate(tx.steps) if each is step and run.frames[n].visit)
    frame, children = run.frames[depth], run.frames[depth + 1 :]
    frame.steps[step.id] = StepState(status="failed")
    if not (run.closing or clean_up.any_pending(tx, run.frames)):
        _close(tx, Ending(reason="failed"), failure)
        return
    if not run.closing:
        is_last = not depth and all(each.always for each in tx.root.steps[frame.index :])
        short = Failure(message=f'It stopped short when "{step.id}" failed. Start it again.')
        run.closing = Closing(ending=Ending(reason="completed"), failure=None if is_last else short)
    if clean_up.any_pending(tx, children):
        # They are about to undo their progress, and starting them again would repeat writes.
        run.closing.failure = failure
    else:
        run.closing.unfinished = failure
        del run.frames[depth + 1 :]
        clean_up.shelve(frame, step, children)
    clean_up.abandon_visits(tx, failure)


def cancel(tx: Transition, ending: Ending) -> None:
    run = tx.run
    if run.closing:
        raise Refused(
            "That run is already ending. Its clean-up cannot be cancelled, but an admin can leave "
            f"it undone with: cancel {run.id} force"
        )
    in_doubt, has_clean_up = run.awaits_write or run.has_unknown_outcome, clean_up.is_declared(tx)
    # Whether a write under way needs cleaning up after depends on how it goes.
    if tx.cleaning or (in_doubt and has_clean_up) or (run.awaits_write and tx.step.parallel > 1):
        run.closing = Closing(ending=ending)
    else:
        end_run(tx, ending)
    if run.closing:
        # The record of the end comes later, and does not name them if the clean-up fails.
        tx.record("closing", by=[ending.by] if ending.by else [], message=ending.why)
        who = ending.by.name if ending.by else "Someone"
        when = "it has cleaned up" if has_clean_up else "the writes under way have finished"
        what = ending.why or f"{who} cancelled the run"
        tx.post(Remark(text=f"{what}. It ends once {when}."))


def force(tx: Transition, ending: Ending) -> None:
    """End the run now. A write that has started still has its result posted."""
    run, undone = tx.run, clean_up.left_undone(tx)
    tx.stop_waiting()
    lanes.tell_failures(tx)
    outcomes.tell_unsent(tx, "The run is cancelled.")
    tx.record("forced", by=[ending.by] if ending.by else [], undone=undone)
    if undone:
        message = f"It was ended by force, and this clean-up is left undone: {', '.join(undone)}."
        tx.post(Remark(text=message, alert=True))
        clean_up.report_failure(tx, Failure(message=message), is_clean_up=True)
    run.closing = None
    _close(tx, ending, None)


def fail_at_once(tx: Transition, message: str) -> None:
    """Fail the run without taking another step, not even a clean-up."""
    undone = clean_up.left_undone(tx)
    message += f" This clean-up is left undone: {', '.join(undone)}." if undone else ""
    failure = Failure(step=tx.step_id, message=message)
    tx.stop_waiting()
    outcomes.tell_unsent(tx, message)
    clean_up.report_failure(tx, failure, is_clean_up=bool(undone))
    _close(tx, Ending(reason="failed"), failure)


def next_clean_up(tx: Transition) -> bool:
    """Point the run at its next `always` step. Without one, end it."""
    run, closing = tx.run, tx.run.closing
    assert closing
    lanes.tell_failures(tx)
    outcomes.tell_unsent(tx, f"The run is {closing.ending.status}.")
    clean_up.abandon_visits(tx)
    while True:
        if clean_up.return_to_child(tx, closing):
            continue
        if steps := clean_up.pending_clean_ups(tx, tx.frame):
            break
        if len(run.frames) == 1:
            failure = closing.unfinished or closing.failure
            if failure or closing.ending.reason != "completed":
                _close(tx, Ending(reason="failed") if failure else closing.ending, failure)
            else:
                # Only its clean-up had failed, so it still has a summary to give.
                run.closing, tx.frame.index = None, len(tx.skill.steps)
            return False
        clean_up.leave_child(tx, closing)
    tx.frame.index = tx.skill.index(steps[0].id)
    # The run may be ending because it reached the limit.
    run.unattended_steps = 0
    return True


def _close(tx: Transition, ending: Ending, failure: Failure | None) -> None:
    run = tx.run
    tx.end(ending, failure)
    by, message = [ending.by] if ending.by else [], failure.message if failure else ending.why
    tx.record("ended", by=by, reason=ending.reason, message=message)
    tx.post(farewell(run, late=tx.now - run.attended_at > _WATCHED))


def farewell(run: Run, *, late: bool = False, is_retried: bool = False) -> Farewell:
    assert run.ended
    # A sink gets the summary in place of the thread, unless it failed.
    summary = None if SINK.id in run.frames[0].steps and not run.failure else run.summary
    return Farewell(
        ended=run.ended,
        summary=summary,
        failure=run.failure,
        late=late,
        number=run.failures if run.failure and run.is_resumable else 0,
        is_retried=is_retried,
    )
