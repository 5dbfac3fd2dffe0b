"""Moving between steps."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic_core import from_json, to_json

from engine import limits
from engine.machine import clean_up
from engine.machine.effects import Remark
from engine.machine.questions import outcomes
from engine.machine.records import Way
from engine.machine.run import Failure, Frame, StepState, StepStatus
from engine.machine.transition import SINK, StepFailure, Transition
from engine.machine.visit import Visit
from engine.people import listing
from engine.skills.terms import Route


def produce(tx: Transition, result: Any) -> None:
    """The result of the step, or of one item of its `for_each`."""
    visit = tx.visit
    if tx.step.keeps_result:
        # As it will be stored, so that every replica sees the same value.
        result = from_json(to_json(result, inf_nan_mode="null"))
        size = visit.results_size + len(json.dumps([result], ensure_ascii=False))
        if size > limits.OUTPUT_SIZE:
            raise StepFailure(
                f"Its output has {size:,} characters and at most {limits.OUTPUT_SIZE:,} can be "
                "stored. Have the step ask for less.",
                repeatable=False,
            )
        visit.results_size = size
    else:
        result = None
    if visit.item is not None:
        tx.record("item_done")
    visit.add_result(result)
    visit.messages, visit.requests, visit.asked_again = [], 0, False
    visit.attempt, visit.approval, visit.made = 1, None, []


def complete_step(tx: Transition, output: Any, way: Way = "next") -> None:
    if name := tx.step.output:
        tx.frame.set_output(name, output)
    tx.frame.errors.pop(tx.step.id, None)
    leave_step(tx, "completed", way=way)


def move_past(
    tx: Transition, status: StepStatus, route: Route, children: Sequence[Frame] = (), **detail: Any
) -> None:
    """Leave a step that failed in these children, or that is skipped as it was not approved."""
    way: Way = "error" if status == "failed" else "reject"
    outcomes.tell_unsent(tx, " ".join(detail.values()))
    if (visit := tx.frame.visit) and visit.items and not visit.done:
        tx.post(Remark(text=_items_left(tx.step.id, visit)))
    # A later step must not take an earlier visit's output for this one's.
    tx.frame.outputs.pop(tx.step.output or "", None)
    clean_up.keep_finished_items(tx.frame, tx.step)
    closing = tx.run.closing
    if tx.step.always:
        failure = Failure(step=tx.step.id, message=" ".join(detail.values()))
        clean_up.report_failure(tx, failure, is_clean_up=True)
        # One within another clean-up has its handler followed, so Retry has nothing to take up.
        if closing and tx.cleaning is tx.step:
            closing.unfinished, status = failure, "failed"
            clean_up.shelve(tx.frame, tx.step, [*children])
    leave_step(tx, status, way=way, **detail)
    if route.goto_step:
        go_to(tx, route.goto_step)


def _items_left(step: str, visit: Visit) -> str:
    of, refused = len(visit.items or ()), outcomes.refused(visit)
    done = {*range(visit.finished), *visit.early}.difference(refused)
    undone = [n + 1 for n in range(of) if n not in done]
    left = f"Items {undone[0]} to {of} were"
    if len(undone) == 1:
        left = f"Item {undone[0]} was"
    elif undone[0] + len(undone) <= of:
        left = f"Items {listing([*map(str, undone)])} were"
    return f'Step "{step}" stopped with {len(done)} of its {of} items done. {left} left undone.'


def leave_step(tx: Transition, status: StepStatus, **detail: Any) -> None:
    frame = tx.frame
    ms = int((tx.now - frame.visit.started_at) * 1000) if frame.visit else None
    tx.record(f"step_{status}", tx.step.id, **detail)
    frame.steps[tx.step.id] = StepState(status=status, ms=ms)
    frame.visit = None
    frame.index = len(tx.skill.steps) if frame.finishing else frame.index + 1


def go_to(tx: Transition, step_id: str) -> None:
    """Outputs are kept, which is how a loop remembers."""
    frame = tx.frame
    if tx.run.closing and not tx.cleaning:
        # Only clean-up is left, and going back would repeat it.
        return
    frame.index, frame.finishing = tx.skill.index(step_id), False
    frame.owed = [step.id for step in clean_up.pending_clean_ups(tx, frame) if step.dependencies]
    tx.record("step_jumped", step_id)
    for step in tx.skill.steps[frame.index :]:
        frame.steps.pop(step.id, None)
    frame.steps.pop(SINK.id, None)
    frame.written = [id for id in frame.written if id in frame.steps]
