"""The envelope: a run as programs read it, the same on every surface."""

from typing import Any

from engine.machine.run import Run
from engine.skills.model import Skill


def envelope(skill: Skill, run: Run) -> dict[str, Any]:
    root, question, ended = run.frames[0], run.question, run.ended
    return {
        "run_id": run.id,
        "skill": skill.id,
        "version": skill.version,
        "status": run.status,
        "inputs": root.inputs,
        "outputs": root.outputs,
        "data": root.outputs if run.status == "completed" else None,
        "summary": run.summary,
        "error": run.failure and run.failure.describe(),
        "ended": ended and {"reason": ended.reason, "by": ended.by and ended.by.name},
        "question": question
        and {
            "id": str(question.number),
            "kind": question.kind,
            "text": question.text,
            "options": [choice.label for choice in question.choices],
        },
        "usage": {"credits": run.usage.tokens / 1000, "model_calls": run.usage.model_calls},
    }
