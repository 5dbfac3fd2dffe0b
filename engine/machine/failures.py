"""What follows a step's failure: another attempt, another step, or the end of the run.

A child's failure is its caller's step's, so the frames are tried from the innermost outward. A
child's frame is kept until the run moves past it, so that any retry goes on from its progress.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from engine import limits
from engine.durations import describe
from engine.machine import clean_up, ending, flow, lanes
from engine.machine.effects import Remark
from engine.machine.questions import outcomes
from engine.machine.run import Ending, Failure, StepState
from engine.machine.transition import SINK, RunFailure, StepFailure, Transition
from engine.machine.visit import Setback
from engine.skills.terms import Route


@contextmanager
def handled(tx: Transition) -> Iterator[None]:
    try:
        yield
    except StepFailure as failure:
        _meet(tx, Setback(message=str(failure), repeatable=failure.repeatable))
    except RunFailure as failure:
        _meet(tx, Setback(message=str(failure), ends_run=True))


def _meet(tx: Transition, setback: Setback) -> None:
    if not lanes.put_off(tx, setback):
        take_setback(tx, setback)


def take_setback(tx: Transition, setback: Setback) -> None:
    message = setback.message
    if visit := tx.frame.visit:
        visit.setback = None
        if visit.item is not None and not setback.ends_run:
            message = f"Item {visit.item + 1}: {message}"
    lanes.tell_failures(tx)
    if setback.ends_run:
        fail_run(tx, message)
    else:
        failure = StepFailure(message, repeatable=setback.repeatable)
        fail_step(tx, failure, len(tx.run.frames) - 1)


def fail_step(tx: Transition, failure: StepFailure, innermost: int) -> None:
    run, message = tx.run, str(failure)
    for depth in range(innermost, -1, -1):
        frame, step = run.frames[depth], tx.steps[depth]
        if frame.visit is None or step is SINK or (run.closing and not tx.cleaning):
            continue
        policy = step.retry_policy
        if policy and failure.repeatable and frame.visit.attempt < policy.max_attempts:
            delay = policy.delay * policy.backoff ** (frame.visit.attempt - 1)
            _try_again(tx, depth, min(delay, limits.RETRY_DELAY), message)
            return
        route = step.error_handler or Route(action=tx.skill_of(frame).on_error)
        if route.action != "abort" and not clean_up.would_lose_clean_up(tx, depth):
            outcomes.tell_unsent(tx, message)  # A child's, before its frame is gone.
            children, run.frames = run.frames[depth + 1 :], run.frames[: depth + 1]
            frame.errors[step.id] = {"message": message}
            then = f'at "{route.goto_step}"' if route.goto_step else "without it"
            tx.post(Remark(text=f'Step "{step.id}" failed, and the run goes on {then}. {message}'))
            flow.move_past(tx, "failed", route, children, message=message)
            return
    fail_run(tx, message)


def _try_again(tx: Transition, depth: int, delay: float, message: str) -> None:
    visit = tx.run.frames[depth].visit
    assert visit
    attempt = visit.attempt + 1
    tx.sleep(tx.now + delay)
    for each in _refresh(tx, depth, tx.now + delay):
        tx.record_at(each, "step_retrying", attempt=attempt, message=message)
    visit.attempt = attempt
    step = tx.steps[depth].id
    tx.post(
        Remark(text=f'Step "{step}" failed, and is tried again in {describe(delay)}. {message}')
    )


def resume(tx: Transition, outermost: int) -> None:
    """Take up again the visits from this frame inward, which had stopped short."""
    for lane in tx.run.lanes:
        lane.attempt, lane.requests = 1, 0
    for depth in _refresh(tx, outermost, tx.now):
        tx.record_at(depth, "step_resumed", child=tx.frame.began)


def _refresh(tx: Transition, outermost: int, at: float) -> list[int]:
    """Renew the attempts and time of the visits from this frame inward. Returns their depths."""
    depths = []
    for depth in range(outermost, len(tx.run.frames)):
        frame, step = tx.run.frames[depth], tx.steps[depth]
        if visit := frame.visit:
            depths.append(depth)
            frame.steps[step.id] = StepState(status="active")
            visit.attempt, visit.requests = 1, 0
            visit.deadline = visit.deadline and at + (step.timeout or 0)
    return depths


def time_out(tx: Transition) -> None:
    """Fail the outermost skill step whose time is up."""
    for depth, deadline in tx.run.deadlines().items():
        if deadline <= tx.now:
            tx.stop_waiting("Its step ran out of time.")
            limit = describe(tx.steps[depth].timeout or 0)
            message = f"It did not finish within {limit}. Retry, or raise the step's timeout."
            fail_step(tx, StepFailure(message), depth)
            return


def fail_run(tx: Transition, message: str) -> None:
    """The visits and the outputs stay, so that Retry goes on from here."""
    path = []
    for frame, step in zip(tx.run.frames, tx.steps, strict=True):
        if frame.visit:
            frame.steps[step.id] = StepState(status="failed")
            path.append(step.id)
    is_final = bool(tx.frame.visit) and tx.step.type == "fail"
    failure = Failure(step="/".join(path) or None, message=message, is_final=is_final)
    ending.end_run(tx, Ending(reason="failed"), failure)
