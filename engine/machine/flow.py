"""Moving between steps, and ending a run."""

import json
from typing import Any

from engine import limits
from engine.approvals.terms import Route
from engine.machine.effects import Farewell, QuestionCard
from engine.machine.run import Ending, Settlement, Status, StepState, StepStatus
from engine.machine.turn import SINK, StepFailure, Turn

#: Seconds after a person's last action from which they are no longer taken to be watching.
_WATCHED = 60

_STATUS: dict[str, Status] = {
    "completed": "completed",
    "cancelled": "cancelled",
    "failed": "failed",
}


def produce(turn: Turn, result: Any) -> None:
    """The result of the step, or of one item of its `for_each`."""
    visit = turn.visit
    if turn.step.output or turn.step.run_mode == "propose":
        size = len(json.dumps([*visit.results, result], ensure_ascii=False))
        if size > limits.OUTPUT_SIZE:
            raise StepFailure(
                f"Its output has {size:,} characters and at most {limits.OUTPUT_SIZE:,} can be "
                "stored. Have the step ask for less.",
                repeatable=False,
            )
    else:
        result = None
    visit.results.append(result)
    visit.messages, visit.requests, visit.asked_again = [], 0, False
    visit.attempt, visit.approval = 1, None


def complete_step(turn: Turn, output: Any) -> None:
    if name := turn.step.output:
        turn.frame.outputs[name] = output
    turn.frame.errors.pop(turn.step.id, None)
    leave_step(turn, "completed")


def move_past(turn: Turn, status: StepStatus, route: Route, **detail: Any) -> None:
    """Leave a step that was not done."""
    # A later step must not take an earlier visit's output for this one's.
    turn.frame.outputs.pop(turn.step.output or "", None)
    leave_step(turn, status, **detail)
    if route.goto_step:
        go_to(turn, route.goto_step)


def leave_step(turn: Turn, status: StepStatus, **detail: Any) -> None:
    frame = turn.frame
    ms = int((turn.now - frame.visit.started_at) * 1000) if frame.visit else None
    turn.record(f"step_{status}", turn.step.id, **detail)
    frame.steps[turn.step.id] = StepState(status=status, ms=ms)
    frame.visit = None
    frame.index += 1


def go_to(turn: Turn, step_id: str) -> None:
    """Outputs are kept, which is how a loop remembers."""
    frame = turn.frame
    frame.index = turn.skill.index(step_id)
    turn.record("step_jumped", step_id)
    for step in turn.skill.steps[frame.index :]:
        frame.steps.pop(step.id, None)
    frame.steps.pop(SINK.id, None)


def close_question(turn: Turn, settlement: Settlement, **detail: Any) -> None:
    question = turn.run.question
    if question is None:
        return
    question.settled = settlement
    detail |= settlement.model_dump(exclude={"by"}, exclude_none=True)
    detail |= question.call.exactly() if question.call else {}
    if question.more_calls:
        detail["more_calls"] = [call.arguments for call in question.more_calls]
    turn.record(settlement.how, by=settlement.by, **detail)
    turn.edit(QuestionCard(question=question))
    turn.run.question = None
    turn.run.status = "running"


def end_run(turn: Turn, ending: Ending) -> None:
    run = turn.run
    close_question(turn, Settlement(how="withdrawn"))
    run.awaiting = run.sleep_until = None
    run.status = _STATUS.get(ending.reason, "aborted")
    run.ended = ending
    run.ended_at = turn.now
    failure = run.failure.message if run.failure else None
    turn.record("ended", by=[ending.by] if ending.by else [], reason=ending.reason, message=failure)
    late = turn.now - run.attended_at > _WATCHED
    # The sink gets the summary in place of the thread, unless it failed.
    summary = None if SINK.id in run.frames[0].steps and not failure else run.summary
    turn.post(Farewell(ended=ending, summary=summary, failure=run.failure, late=late))
