"""Moving a run on until it needs the outside world."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine import limits
from engine.machine import flow, llm, questions
from engine.machine.run import Ending, StepState, Visit
from engine.machine.turn import RunFailure, StepFailure, Turn
from engine.templates import holds


@contextmanager
def failures_handled(turn: Turn) -> Iterator[None]:
    try:
        yield
    except StepFailure as failure:
        flow.fail_step(turn, str(failure))
    except RunFailure as failure:
        flow.fail_run(turn, str(failure))


def drive(turn: Turn) -> None:
    run = turn.run
    while run.status == "running" and run.thread and run.awaiting is None:
        with failures_handled(turn):
            _move(turn)


def _move(turn: Turn) -> None:
    """Do the one thing that the record says is next. Events only ever add facts to the record."""
    frame = turn.frame
    if frame.missing:
        questions.ask_for_inputs(turn)
    elif frame.index == len(turn.skill.steps):
        _finish(turn)
    elif frame.visit is None:
        _enter(turn)
    elif turn.step.type == "llm":
        llm.call_model(turn, frame.visit)
    elif turn.step.type == "confirmation":
        questions.ask_confirmation(turn)
    else:
        raise StepFailure(f'There is no tool "{turn.step.tool}".')


def _enter(turn: Turn) -> None:
    step, frame = turn.step, turn.frame
    if reason := _reason_to_skip(turn):
        flow.leave_step(turn, "skipped", reason=reason)
        return
    frame.visits[step.id] = frame.visits.get(step.id, 0) + 1
    frame.steps[step.id] = StepState(status="active")
    frame.visit = Visit(started_at=turn.now)
    turn.record("step_started", visit=frame.visits[step.id])
    turn.run.unattended_steps += 1
    if turn.run.unattended_steps > limits.UNATTENDED_STEPS:
        raise RunFailure(
            f"The run took {limits.UNATTENDED_STEPS} steps without an answer from anyone, which "
            "is the limit. Look for an endless loop in the skill, or retry to let it go on."
        )


def _reason_to_skip(turn: Turn) -> str | None:
    step = turn.step
    for needed in step.requires:
        state = turn.frame.steps.get(needed)
        if state is None or state.status != "completed":
            return f'step "{needed}" did not complete'
    if step.when and not holds(step.when, turn.scope()):
        return f"{step.when} is false"
    return None


def _finish(turn: Turn) -> None:
    if template := turn.skill.output.summary:
        turn.run.summary = turn.render(template, "summary", RunFailure)
    flow.end_run(turn, Ending(reason="completed"))
