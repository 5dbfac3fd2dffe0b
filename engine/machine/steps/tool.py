"""The tool step, and the `file:` sink, which is one more."""

import re
from typing import Any

from engine.limits import OUTPUT_SIZE
from engine.machine import flow, size
from engine.machine.effects import Remark
from engine.machine.parts import copy_of
from engine.machine.questions import shared_card
from engine.machine.steps import calls
from engine.machine.transition import SINK, RunFailure, StepFailure, Transition
from engine.machine.visit import PendingCall, Visit
from engine.tools.types import CREATE_FILE, ToolResult

_WHOLE_FENCE = re.compile(r"\s*(`{3,})[^`\n]*\n((?:(?!\n\1).)*)\n\1\s*", re.DOTALL)
_CUT = (
    f"is too long to keep, and was cut to {OUTPUT_SIZE:,} characters. What is left is text, "
    "with no fields or items. Ask the tool for less at a time."
)


def move(tx: Transition, visit: Visit) -> None:
    if visit.tried < len(visit.items or ()):
        _try_item(tx, visit)
    elif visit.focus:
        _prepare_ahead(tx, visit)
    elif not visit.calls:
        is_ahead = visit.ahead and visit.item is None
        visit.calls = [copy_of(visit.ahead.pop(0)) if is_ahead else _call(tx, visit.position)]
    elif result := visit.calls[0].result:
        _take_result(tx, visit, result)
    elif not visit.looked_ahead and shared_card.is_possible(tx) and shared_card.has_room(visit):
        visit.calls.append(_call(tx, visit.following + len(visit.ahead)))
        visit.focus = 1
    else:
        calls.move(tx, visit.calls[0])


def _tool(tx: Transition) -> tuple[str, bool]:
    """Its name, and whether it is optional."""
    return (CREATE_FILE, False) if tx.step is SINK else tx.skill.tool_for(tx.step.tool or "")


def _call(tx: Transition, position: int) -> PendingCall:
    if tx.run.is_relayed:
        # No template, which would respell numbers and has limits of its own.
        return PendingCall(name=_tool(tx)[0], arguments=tx.frame.inputs["arguments"])
    names = {"item": tx.visit.items[position]} if tx.visit.items else {}
    return PendingCall(name=_tool(tx)[0], arguments=tx.evaluate(tx.step.params, "params", **names))


def _try_item(tx: Transition, visit: Visit) -> None:
    """So that a list whose calls cannot all be made fails before any is sent. None is kept."""
    total = visit.tried_size + size.of(_call(tx, visit.tried).arguments)
    size.check_room(tx, total, f"the arguments of {len(visit.items or ()):,} calls")
    visit.tried, visit.tried_size = visit.tried + 1, total


def _prepare_ahead(tx: Transition, visit: Visit) -> None:
    """So that one card can show a `for_each`'s calls, as far as they can be known in advance."""
    later = visit.calls[visit.focus]
    if not (later.call or later.result):
        calls.move(tx, later)
        return
    del visit.calls[visit.focus]
    visit.focus = 0
    if later.result:
        # It may depend on what an earlier call does, so it is tried again in its turn.
        visit.looked_ahead = True
    else:
        visit.ahead.append(later)


def _take_result(tx: Transition, visit: Visit, result: ToolResult) -> None:
    pending, (_, optional) = visit.calls[0], _tool(tx)
    if tx.run.is_relayed:
        tx.run.relayed = result
    if optional and pending.unsent == "absent" and visit.following == 1:
        tx.post(Remark(text=f'Step "{tx.step.id}" is skipped. {result.text}'))
        flow.leave_step(tx, "skipped", way="next", reason=result.text)
    elif result.is_error and pending.unsent != "rejected":
        raise _failure(tx, visit, pending, result.text)
    else:
        if result.is_cut:
            tx.post(Remark(text=f'The result of step "{tx.step.id}" {_CUT}'))
        flow.produce(tx, result.value)
        visit.calls, visit.looked_ahead = [], False


def _failure(tx: Transition, visit: Visit, pending: PendingCall, reason: str) -> StepFailure:
    """Leaves the call ready for a retry. Its votes stand only if it was never sent."""
    if pending.unsent:
        is_denied, pending.result, pending.unsent = pending.unsent == "denied", None, None
        pending.effects = [effect for effect in pending.effects if effect in tx.run.sendings]
        return StepFailure(reason, repeatable=not is_denied)
    visit.calls[0] = PendingCall(name=pending.name, arguments=pending.arguments)
    visit.calls[0].editors, visit.calls[0].sent = pending.editors, pending.sent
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
