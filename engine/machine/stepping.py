"""Moving a run on until it needs the outside world."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.machine import approvals, confirmation, flow, llm, polls, questions, tool_step
from engine.machine.run import Ending, PendingCall, StepState, Visit
from engine.machine.turn import SINK, RunFailure, StepFailure, Turn
from engine.templates import holds
from engine.tools.types import CREATE_FILE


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
    elif frame.visit is None and frame.index >= len(turn.skill.steps):
        _finish(turn)
    elif frame.visit is None:
        _enter(turn)
    elif turn.step.type == "confirmation":
        confirmation.move(turn)
    elif turn.step.type == "tool":
        tool_step.move(turn, frame.visit)
    elif not frame.visit.calls and polls.needs(turn):
        approvals.ask_to_approve(turn)
    else:
        llm.move(turn, frame.visit)


def _enter(turn: Turn) -> None:
    step, frame = turn.step, turn.frame
    if reason := _reason_to_skip(turn):
        flow.leave_step(turn, "skipped", reason=reason)
        return
    frame.visits[step.id] = frame.visits.get(step.id, 0) + 1
    frame.steps[step.id] = StepState(status="active")
    frame.visit = Visit(started_at=turn.now)
    turn.record("step_started", visit=frame.visits[step.id])
    turn.count_step()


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
    frame = turn.frame
    if SINK.id not in frame.steps and (template := turn.skill.output.summary):
        turn.run.summary = turn.render(template, "summary", RunFailure)
        if arguments := tool_step.sink_arguments(turn, turn.run.summary):
            _enter(turn)
            assert frame.visit
            frame.visit.calls = [PendingCall(name=CREATE_FILE, arguments=arguments)]
            return
    flow.end_run(turn, Ending(reason="completed"))
