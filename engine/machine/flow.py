"""Moving between steps."""

import json
from typing import Any

from engine import limits
from engine.machine import clean_up
from engine.machine.run import (
    Failure,
    StepState,
    StepStatus,
)
from engine.machine.transition import SINK, StepFailure, Turn
from engine.skills.terms import Route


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
    clean_up.keep_finished_items(turn.frame, turn.step)
    closing = turn.run.closing
    if turn.step.always:
        failure = Failure(step=turn.step.id, message=" ".join(detail.values()))
        clean_up.report_failure(turn, failure, is_clean_up=True)
        if closing:
            closing.unfinished, status = failure, "failed"
            clean_up.shelve(turn.frame, turn.step, [])
    leave_step(turn, status, **detail)
    if route.goto_step:
        go_to(turn, route.goto_step)


def leave_step(turn: Turn, status: StepStatus, **detail: Any) -> None:
    frame = turn.frame
    ms = int((turn.now - frame.visit.started_at) * 1000) if frame.visit else None
    turn.record(f"step_{status}", turn.step.id, **detail)
    frame.steps[turn.step.id] = StepState(status=status, ms=ms)
    frame.visit = None
    frame.index = len(turn.skill.steps) if frame.finishing else frame.index + 1


def go_to(turn: Turn, step_id: str) -> None:
    """Outputs are kept, which is how a loop remembers."""
    frame = turn.frame
    if turn.run.closing and not turn.cleaning:
        # Only clean-up is left, and going back would repeat it.
        return
    frame.index, frame.finishing = turn.skill.index(step_id), False
    frame.owed = [step.id for step in clean_up.pending_clean_ups(turn, frame) if step.dependencies]
    turn.record("step_jumped", step_id)
    for step in turn.skill.steps[frame.index :]:
        frame.steps.pop(step.id, None)
    frame.steps.pop(SINK.id, None)
    frame.written = [id for id in frame.written if id in frame.steps]
