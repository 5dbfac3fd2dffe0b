"""The tool step, and the `file:` sink, which is one more."""

import re
from typing import Any

from engine.limits import OUTPUT_SIZE
from engine.machine import flow
from engine.machine.effects import Remark
from engine.machine.questions import shared_card
from engine.machine.run import PendingCall, Visit
from engine.machine.steps import calls
from engine.machine.transition import SINK, RunFailure, StepFailure, Transition
from engine.tools.types import CREATE_FILE

_WHOLE_FENCE = re.compile(r"\s*(`{3,})[^`\n]*\n((?:(?!\n\1).)*)\n\1\s*", re.DOTALL)
_CUT = (
    f"is too long to keep, and was cut to {OUTPUT_SIZE:,} characters. What is left is text, "
    "with no fields or items. Ask the tool for less at a time."
)


def move(tx: Transition, visit: Visit) -> None:
    step = tx.step
    name, optional = (CREATE_FILE, False) if step is SINK else tx.skill.tool_for(step.tool or "")
    if not visit.calls:
        each = [{}] if visit.items is None else [{"item": item} for item in visit.items]
        visit.calls = [
            PendingCall(name=name, arguments=tx.evaluate(step.params, "params", **names))
            for names in each
        ]
    if visit.focus:
        _prepare_ahead(tx, visit)
        return
    pending = visit.calls[0]
    if pending.result is None:
        if shared_card.is_possible(tx) and visit.calls[1].call is None and not visit.looked_ahead:
            visit.focus, visit.looked_ahead = 1, True
        else:
            calls.move(tx, pending)
    elif optional and pending.unsent == "absent" and not visit.results:
        tx.post(Remark(text=f'Step "{step.id}" is skipped. {pending.result.text}'))
        flow.leave_step(tx, "skipped", reason=pending.result.text)
    elif pending.result.is_error:
        raise _failure(tx, visit, pending, pending.result.text)
    else:
        if pending.result.is_cut:
            tx.post(Remark(text=f'The result of step "{step.id}" {_CUT}'))
        flow.produce(tx, pending.result.value)
        del visit.calls[0]
        visit.looked_ahead = False


def _prepare_ahead(tx: Transition, visit: Visit) -> None:
    """So that one card can show a `for_each`'s calls, as far as they can be known in advance."""
    ahead = visit.calls[visit.focus]
    if ahead.result:
        # It may depend on what an earlier call does, so it is tried again in its turn.
        ahead.result, ahead.unsent, visit.focus = None, None, 0
    elif ahead.call is None:
        calls.move(tx, ahead)
    else:
        visit.focus = (visit.focus + 1) % len(visit.calls)


def _failure(tx: Transition, visit: Visit, pending: PendingCall, reason: str) -> StepFailure:
    """Leaves the call ready for a retry. Its votes stand only if it was never sent."""
    if pending.unsent:
        pending.result = pending.unsent = None
        pending.effects = [effect for effect in pending.effects if effect in tx.run.sendings]
        return StepFailure(reason)
    visit.calls[0] = PendingCall(name=pending.name, arguments=pending.arguments)
    visit.calls[0].editors = pending.editors
    is_read = pending.call is None or pending.call.tool.read_only
    return StepFailure(f"The tool {pending.name} said: {reason}", repeatable=is_read)


def sink(tx: Transition) -> str:
    return tx.render(tx.skill.output.to or "", "output.to", RunFailure, strict=False).strip()


def sink_arguments(tx: Transition, summary: str) -> dict[str, Any] | None:
    """What to write, if the summary goes to a file."""
    target = sink(tx)
    if not (target.startswith("file:") and summary.strip()):
        return None
    fenced = _WHOLE_FENCE.fullmatch(summary)
    content = fenced[2] if fenced else summary
    return {"filePath": target.removeprefix("file:").strip(), "content": content}
