"""The skill step. The child is one more frame in the same run."""

from typing import Any

from engine.machine import access, before_steps, chat_inputs, flow, size
from engine.machine.envelope import child_envelope
from engine.machine.transition import RunFailure, StepFailure, Transition
from engine.machine.visit import Visit
from engine.refusal import Refused


def move(tx: Transition, visit: Visit) -> None:
    run, step = tx.run, tx.step
    skill = tx.root.called[step.ref or ""]
    tx.check_permitted("skills", skill.id, step.ref or "")
    # A refusal is not the step's failure, which `on_error` could move past.
    if reason := access.why_not_run(
        run.requester, [*tx.chain, skill.id], tx.rules, owner=run.owner
    ):
        raise RunFailure(reason)
    try:
        given = tx.evaluate(step.inputs, "inputs") | chat_inputs.for_child(tx, skill)
        frame = before_steps.open_frame(skill, given, tx.is_attended)
    except Refused as refusal:
        raise StepFailure(f"{skill.id} cannot start. {refusal}") from None
    frame.inputs_size = size.of(frame.inputs)
    size.check_room(tx, frame.inputs_size, f"the inputs of {skill.id}")
    frame.ref, frame.usage_before = step.ref, run.usage.model_copy()
    visit.deadline = tx.now + step.timeout if step.timeout else None
    run.frames.append(frame)
    detail: dict[str, Any] = {"inputs": dict(frame.inputs)}
    if visit.items:
        detail |= {"item": visit.finished + 1, "of": len(visit.items)}
    tx.record("child_started", skill=skill.id, version=skill.version, **detail)
    frame.began = run.records


def hand_back(tx: Transition, data: Any) -> None:
    skill, frame = tx.skill, tx.frame
    tx.record("child_finished")
    tx.run.frames.pop()
    tx.visit.deadline = None
    results = {
        "flat": data,
        "conversational_output": {"text": frame.summary, "data": data},
        "envelope": child_envelope(skill, tx.run, frame, data),
    }
    try:
        flow.produce(tx, results[tx.step.response_format])
    except StepFailure:
        # Or a retry would run the child, and its writes, a second time.
        tx.run.frames.append(frame)
        raise
