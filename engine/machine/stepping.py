"""Moving a run on until it needs the outside world."""

from typing import Any

from engine.machine import before_steps, clean_up, ending, failures, flow
from engine.machine.effects import Dispatch, Remark
from engine.machine.questions import approval, polls
from engine.machine.run import Ballot, Ending, PendingCall, StepState, Visit
from engine.machine.steps import confirmation, llm, skill, tool, wait
from engine.machine.transition import SINK, StepFailure, Turn
from engine.schemas.fitting import mismatches
from engine.templates import holds
from engine.tools.types import CREATE_FILE

_MOVES = {
    "llm": llm.move,
    "confirmation": confirmation.move,
    "tool": tool.move,
    "skill": skill.move,
    "wait": wait.move,
}


def drive(turn: Turn) -> None:
    run = turn.run
    while run.status == "running" and run.thread and not (run.awaiting or run.sleep_until):
        with failures.handled(turn):
            _move(turn)


def _move(turn: Turn) -> None:
    """Do the one thing that the record says is next. Events only ever add facts to the record."""
    frame, visit = turn.frame, turn.frame.visit
    if turn.run.closing and not clean_up.goes_on(turn):
        if ending.next_clean_up(turn):
            _enter(turn)
    elif not before_steps.is_prepared(turn):
        before_steps.prepare(turn)
    elif visit is None:
        if frame.index >= len(turn.skill.steps) and (
            owed := clean_up.pending_clean_ups(turn, frame)
        ):
            frame.index, frame.finishing = turn.skill.index(owed[0].id), True
        (_enter if frame.index < len(turn.skill.steps) else _finish)(turn)
    elif visit.begun and not visit.done:
        _MOVES[turn.step.type](turn, visit)
    elif polls.needs(turn):
        approval.ask_to_approve(turn)
    elif visit.begun:
        flow.complete_step(turn, visit.output)
    else:
        _begin(turn, visit)


def _enter(turn: Turn) -> None:
    step, frame = turn.step, turn.frame
    if shelved := frame.shelved.pop(step.id, None):
        frame.visit, depth = shelved.visit, len(turn.run.frames) - 1
        turn.run.frames += shelved.children
        failures.refresh(turn, depth, turn.now)
        return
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
    if reason := clean_up.unmet(step, turn.frame):
        return reason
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
    data = _validate_output(turn)
    if SINK.id not in frame.steps and output.summary:
        frame.summary = turn.render(output.summary, "summary")
        _dispatch(turn, frame.summary)
        if arguments := tool.sink_arguments(turn, frame.summary):
            _enter(turn)
            turn.visit.begun = True
            turn.visit.calls = [PendingCall(name=CREATE_FILE, arguments=arguments)]
            return
    if len(run.frames) > 1:
        skill.hand_back(turn, data)
    else:
        run.data = data
        ending.end_run(turn, Ending(reason="completed"))


def _dispatch(turn: Turn, summary: str) -> None:
    """Send the summary to a destination, if that is the sink. One that is unknown is no loss."""
    kind, _, name = (part.strip() for part in tool.sink(turn).partition(":"))
    if kind != "destination" or not summary.strip():
        return
    if place := turn.rules.destinations.get(name):
        turn.frame.steps[SINK.id] = StepState(status="completed")
        turn.post(Dispatch(to=name, place=place, text=summary, is_summary=True))
    else:
        turn.post(Remark(text=f'There is no destination "{name}", so the summary stays here.'))


def _validate_output(turn: Turn) -> Any:
    output = turn.skill.output
    data = turn.frame.outputs if output.data is None else turn.evaluate(output.data, "output.data")
    if output.json_schema is not None:
        faults = mismatches(data, output.json_schema)
        turn.record("schema_checked", skill=turn.skill.id, matches=not faults)
        if faults:
            raise StepFailure(f"Its data does not match output.schema. {' '.join(faults)}")
    return data
