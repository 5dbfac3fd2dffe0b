"""The envelope: a run as programs read it, the same on every surface."""

from typing import Any

from engine.machine.run import Frame, Run, Usage
from engine.skills.model import Skill


def envelope(skill: Skill, run: Run) -> dict[str, Any]:
    question, ended = run.question, run.ended
    root, why = run.frames[0], {"why": ended.why} if ended and ended.why else {}
    return _completed(skill, run, root, run.data, run.usage) | {
        "outputs": root.outputs | _unfinished(skill, root),
        "status": run.status,
        "error": run.failure and run.failure.describe(),
        "ended": ended and {"reason": ended.reason, "by": ended.by and ended.by.name} | why,
        "question": question
        and {
            "id": str(question.number),
            "kind": "confirmation" if question.kind == "price" else question.kind,
            "text": question.text,
            "options": [choice.label for choice in question.choices],
        },
    }


def _unfinished(skill: Skill, root: Frame) -> dict[str, Any]:
    """What a parallel step has so far."""
    step = skill.steps[root.index] if root.index < len(skill.steps) else None
    if not (step and step.parallel > 1 and step.output and root.visit and root.visit.items):
        return {}
    return {} if step.proposes_result else {step.output: root.visit.so_far}


def child_envelope(skill: Skill, run: Run, frame: Frame, data: Any) -> dict[str, Any]:
    return _completed(skill, run, frame, data, run.usage.since(frame.usage_before or Usage()))


def _completed(skill: Skill, run: Run, frame: Frame, data: Any, usage: Usage) -> dict[str, Any]:
    return {
        "run_id": run.id,
        "skill": skill.id,
        "version": skill.version,
        "status": "completed",
        "inputs": frame.inputs,
        "outputs": frame.outputs,
        "data": data,
        "summary": frame.summary,
        "error": None,
        "ended": {"reason": "completed", "by": None},
        "question": None,
        "usage": {"credits": usage.credits, "model_calls": usage.model_calls},
    }
