"""Moving a run on until it needs the outside world."""

from engine.machine import (
    approvals,
    child,
    confirmation,
    failures,
    flow,
    lifecycle,
    llm,
    polls,
    tool_step,
)
from engine.machine.run import Ballot, Ending, PendingCall, StepState, Visit
from engine.machine.turn import SINK, StepFailure, Turn
from engine.templates import holds
from engine.tools.types import CREATE_FILE

_MOVES = {
    "llm": llm.move,
    "confirmation": confirmation.move,
    "tool": tool_step.move,
    "skill": child.move,
}


def drive(turn: Turn) -> None:
    run = turn.run
    while run.status == "running" and run.thread and not (run.awaiting or run.sleep_until):
        with failures.handled(turn):
            _move(turn)


def _move(turn: Turn) -> None:
    """Do the one thing that the record says is next. Events only ever add facts to the record."""
    frame, visit = turn.frame, turn.frame.visit
    if not lifecycle.is_prepared(turn):
        lifecycle.prepare(turn)
    elif visit is None:
        (_enter if frame.index < len(turn.skill.steps) else _finish)(turn)
    elif visit.begun and not visit.done:
        _MOVES[turn.step.type](turn, visit)
    elif polls.needs(turn):
        approvals.ask_to_approve(turn)
    elif visit.begun:
        flow.complete_step(turn, visit.output)
    else:
        _begin(turn, visit)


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
    for needed in step.dependencies:
        state = turn.frame.steps.get(needed.step)
        wanted = ("completed", "failed") if needed.status == "any" else (needed.status,)
        if state is None or state.status not in wanted:
            verb = {"completed": "complete", "failed": "fail", "any": "run"}[needed.status]
            return f'step "{needed.step}" did not {verb}'
    if step.when and not holds(step.when, turn.scope()):
        return f"{step.when} is false"
    return None


def _begin(turn: Turn, visit: Visit) -> None:
    if turn.step.for_each is not None:
        items = turn.evaluate(turn.step.for_each, "for_each")
        if not isinstance(items, list):
            raise StepFailure("Its for_each is not a list. Point it at one, in {{ }}.")
        visit.items = items
    # The votes for the start count toward nothing else.
    visit.begun, visit.ballot, visit.approval = True, Ballot(), None


def _finish(turn: Turn) -> None:
    """The data is checked first, so that a result that is refused reaches no sink."""
    run, frame, output = turn.run, turn.frame, turn.skill.output
    data = lifecycle.validate_output(turn)
    if SINK.id not in frame.steps and output.summary:
        frame.summary = turn.render(output.summary, "summary")
        if arguments := tool_step.sink_arguments(turn, frame.summary):
            _enter(turn)
            turn.visit.begun = True
            turn.visit.calls = [PendingCall(name=CREATE_FILE, arguments=arguments)]
            return
    if len(run.frames) > 1:
        child.hand_back(turn, data)
    else:
        run.data = data
        flow.end_run(turn, Ending(reason="completed"))
