"""The tool step, and the `file:` sink, which is one more."""

import re
from typing import Any

from engine.machine import calls, flow
from engine.machine.effects import Remark
from engine.machine.run import PendingCall, Visit
from engine.machine.turn import SINK, RunFailure, StepFailure, Turn
from engine.tools.types import CREATE_FILE

_WHOLE_FENCE = re.compile(r"\s*(`{3,})[^`\n]*\n((?:(?!\n\1).)*)\n\1\s*", re.DOTALL)


def move(turn: Turn, visit: Visit) -> None:
    step = turn.step
    name, optional = (CREATE_FILE, False) if step is SINK else turn.skill.tool_for(step.tool or "")
    if not visit.calls:
        visit.calls = [PendingCall(name=name, arguments=turn.evaluate(step.params, "params"))]
    pending = visit.calls[0]
    if pending.result is None:
        calls.move(turn, pending)
    elif optional and pending.unsent == "absent":
        turn.post(Remark(text=f'Step "{step.id}" is skipped. {pending.result.text}'))
        flow.leave_step(turn, "skipped", reason=pending.result.text)
    elif pending.result.is_error:
        reason = pending.result.text
        visit.calls = [PendingCall(name=pending.name, arguments=pending.arguments)]
        raise StepFailure(reason if pending.unsent else f"The tool {name} said: {reason}")
    else:
        flow.complete_step(turn, pending.result.value)


def sink_arguments(turn: Turn, summary: str) -> dict[str, Any] | None:
    """What to write, if the summary goes to a file."""
    target = turn.render(turn.skill.output.to or "", "output.to", RunFailure, strict=False).strip()
    if not (target.startswith("file:") and summary.strip()):
        return None
    fenced = _WHOLE_FENCE.fullmatch(summary)
    content = fenced[2] if fenced else summary
    return {"filePath": target.removeprefix("file:").strip(), "content": content}
