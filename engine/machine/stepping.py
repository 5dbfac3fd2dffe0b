"""Moving a run on until it needs the outside world."""

from typing import Any

from engine import limits
from engine.machine import before_steps, clean_up, ending, failures, flow, holds, lanes, size
from engine.machine.effects import Dispatch, Proceed, Remark
from engine.machine.questions import approval, polls
from engine.machine.run import Ending, StepState
from engine.machine.steps import ask, confirmation, fail, llm, message, skill, tool, wait
from engine.machine.transition import SINK, RunFailure, StepFailure, Transition
from engine.machine.visit import Ballot, PendingCall, Visit
from engine.schemas.fitting import mismatches
from engine.tools.types import CREATE_FILE

#: What a visit of each type does next. It is called until the visit is done or the run waits.
_MOVES = {
    "llm": llm.move,
    "confirmation": confirmation.move,
    "tool": tool.move,
    "skill": skill.move,
    "wait": wait.move,
    "ask": ask.move,
    "message": message.move,
    "fail": fail.move,
}


def drive(tx: Transition) -> None:
    run = tx.run
    while run.status == "running" and run.thread and not run.sleep_until:
        if holds.is_waiting(run) or not lanes.has_move(tx):
            return
        visit = tx.frame.visit
        # Never with a call or a result in hand, which a cancel in the meantime would drop.
        if tx.is_spent and not (visit and (visit.calls or visit.done)):
            tx.work(Proceed(id=tx.next_id()))
            return
        tx.spent += limits.MOVE_WORK
        with failures.handled(tx):
            _move(tx)


def _move(tx: Transition) -> None:
    """Do the one thing that the record says is next."""
    frame, visit = tx.frame, tx.frame.visit
    if visit and visit.setback:
        failures.take_setback(tx, visit.setback)
    elif tx.run.closing and not clean_up.goes_on(tx):
        if ending.next_clean_up(tx):
            _enter(tx)
    elif not before_steps.is_ready(tx):
        before_steps.prepare(tx)
    elif visit is None:
        if frame.index >= len(tx.skill.steps) and (owed := clean_up.pending_clean_ups(tx, frame)):
            frame.index, frame.finishing = tx.skill.index(owed[0].id), True
        (_enter if frame.index < len(tx.skill.steps) else _finish)(tx)
    # A fail step never begins, so nothing can reject, skip or retry it.
    elif tx.step.type == "fail" or (visit.begun and not visit.done):
        if not visit.calls:
            size.check_history(tx)
        _MOVES[tx.step.type](tx, visit)
    elif polls.needs(tx):
        approval.ask_to_approve(tx)
    elif visit.begun:
        flow.complete_step(tx, visit.output)
    else:
        _begin(tx, visit)


def _enter(tx: Transition) -> None:
    step, frame = tx.step, tx.frame
    if shelved := frame.shelved.pop(step.id, None):
        frame.visit, depth = shelved.visit, len(tx.run.frames) - 1
        tx.run.frames += shelved.children
        failures.resume(tx, depth)
        return
    if reason := _reason_to_skip(tx):
        flow.leave_step(tx, "skipped", reason=reason)
        return
    frame.visits[step.id] = frame.visits.get(step.id, 0) + 1
    frame.steps[step.id] = StepState(status="active")
    frame.visit = Visit(started_at=tx.now)
    tx.record("step_started", visit=frame.visits[step.id])
    tx.count_step()


def _reason_to_skip(tx: Transition) -> str | None:
    step = tx.step
    if reason := clean_up.unmet(step, tx.frame):
        return reason
    if step.when and not (fail.is_due(tx) if step.type == "fail" else tx.holds(step.when)):
        return f"{step.when} is false"
    return None


def _begin(tx: Transition, visit: Visit) -> None:
    if tx.step.for_each is not None:
        items = tx.evaluate(tx.step.for_each, "for_each")
        if not isinstance(items, list):
            raise StepFailure("Its for_each is not a list. Point it at one, in {{ }}.")
        items = clean_up.without_gaps(tx, items)
        items_size = size.of(items)
        size.check_room(tx, items_size, "its list")
        visit.items, visit.items_size = items, items_size
    elif tx.step.keeps_result:
        size.check_room(tx)
    # The votes for the start count toward nothing else.
    visit.begun, visit.ballot, visit.approval = True, Ballot(), None


def _finish(tx: Transition) -> None:
    try:
        _give_output(tx)
    except (StepFailure, RunFailure):
        # No step is under way, so nothing else would say where it failed.
        tx.record("output_failed")
        raise


def _give_output(tx: Transition) -> None:
    """The data is checked first, so that a result that is refused reaches no sink."""
    run, frame, output = tx.run, tx.frame, tx.skill.output
    data = _validate_output(tx)
    if SINK.id not in frame.steps and output.summary:
        frame.summary = tx.render(output.summary, "summary")
        _dispatch(tx, frame.summary)
        if arguments := tool.sink_arguments(tx, frame.summary):
            _enter(tx)
            tx.visit.begun = True
            tx.visit.calls = [PendingCall(name=CREATE_FILE, arguments=arguments)]
            return
    if len(run.frames) > 1:
        skill.hand_back(tx, data)
    else:
        run.data = data
        ending.end_run(tx, Ending(reason="completed"))


def _dispatch(tx: Transition, summary: str) -> None:
    """Send the summary to a destination, if that is the sink. One that is unknown is no loss."""
    kind, _, name = (part.strip() for part in tool.sink(tx).partition(":"))
    if kind != "destination" or not summary.strip():
        return
    if place := tx.rules.destinations.get(name):
        tx.frame.steps[SINK.id] = StepState(status="completed")
        tx.post(Dispatch(to=name, place=place, text=summary, is_summary=True))
    else:
        tx.post(Remark(text=f'There is no destination "{name}", so the summary stays here.'))


def _validate_output(tx: Transition) -> Any:
    output = tx.skill.output
    data = tx.frame.outputs if output.data is None else tx.evaluate(output.data, "output.data")
    if output.json_schema is not None:
        faults = mismatches(data, output.json_schema)
        tx.record("schema_checked", skill=tx.skill.id, matches=not faults)
        if faults:
            raise StepFailure(f"Its data does not match output.schema. {' '.join(faults)}")
    return data
