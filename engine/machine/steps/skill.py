"""The skill step. The child is one more frame in the same run."""

from typing import Any

from engine.machine import access, before_steps, chat_inputs, flow
from engine.machine.envelope import child_envelope
from engine.machine.run import Visit
from engine.machine.transition import RunFailure, StepFailure, Turn
from engine.refusal import Refused


def move(turn: Turn, visit: Visit) -> None:
    run, step = turn.run, turn.step
    skill = turn.root.called[step.ref or ""]
    turn.check_permitted("skills", skill.id, step.ref or "")
    # A refusal is not the step's failure, which `on_error` could move past.
    if reason := access.why_not_run(run.requester, [*turn.chain, skill.id], turn.rules):
        raise RunFailure(reason)
    try:
        given = turn.evaluate(step.inputs, "inputs") | chat_inputs.for_child(turn, skill)
        frame = before_steps.open_frame(skill, given, turn.is_attended)
    except Refused as refusal:
        raise StepFailure(f"{skill.id} cannot start. {refusal}") from None
    frame.ref, frame.usage_before = step.ref, run.usage.model_copy()
    visit.deadline = turn.now + step.timeout if step.timeout else None
    run.frames.append(frame)
    turn.record("child_started", skill=skill.id, version=skill.version, inputs=dict(frame.inputs))


def hand_back(turn: Turn, data: Any) -> None:
    skill, frame = turn.skill, turn.frame
    turn.record("child_finished")
    turn.run.frames.pop()
    turn.visit.deadline = None
    results = {
        "flat": data,
        "conversational_output": {"text": frame.summary, "data": data},
        "envelope": child_envelope(skill, turn.run, frame, data),
    }
    try:
        flow.produce(turn, results[turn.step.response_format])
    except StepFailure:
        # Or a retry would run the child, and its writes, a second time.
        turn.run.frames.append(frame)
        raise
