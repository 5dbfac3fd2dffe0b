"""A model's own calls: taking them from its reply, and telling it how each went."""

import json
from collections.abc import Mapping

from engine import limits
from engine.machine.effects import Remark
from engine.machine.questions import outcomes
from engine.machine.run import PendingCall, Visit
from engine.machine.transition import StepFailure, Transition
from engine.models.types import Completion, ToolCall
from engine.replies import parse_reply
from engine.tools.types import ToolResult


def take_calls(visit: Visit, completion: Completion, offered: Mapping[str, str]) -> None:
    """`offered` maps the names that the model was given to the tools' full names."""
    if len(completion.calls) > limits.CALLS_PER_REPLY:
        raise StepFailure(
            f"The model asked for {len(completion.calls)} tool calls at once, and the limit is "
            f"{limits.CALLS_PER_REPLY}. Have the prompt ask for fewer."
        )
    visit.messages.append(completion.as_message())
    visit.calls = [_pending(call, offered) for call in completion.calls]


def _pending(call: ToolCall, offered: Mapping[str, str]) -> PendingCall:
    arguments = parse_reply(call.arguments.strip() or "{}", reads_fields=False)
    pending = PendingCall(id=call.id, name=offered.get(call.name, call.name), arguments=arguments)
    if call.name not in offered:
        fault = f"There is no tool {call.name} in this step. Use one of: {', '.join(offered)}."
    elif not isinstance(arguments, dict):
        fault = "The arguments are not a JSON object."
    else:
        return pending
    pending.unsent, pending.result = "invalid", ToolResult(text=fault, is_error=True)
    return pending


def tell_model(tx: Transition, visit: Visit, result: ToolResult) -> None:
    """Every call gets a result, whether it ran or not."""
    pending = visit.calls[0]
    text, over = result.text, len(result.text) - limits.TOOL_RESULT_FOR_MODEL
    if over > 0:
        text = f"{text[: limits.TOOL_RESULT_FOR_MODEL]}…[truncated {over} chars]"
    if result.is_error:
        outcomes.tell_unsent(tx, text)
        if pending.unsent != "rejected":
            tx.post(Remark(text=f"The model's call to {pending.name} failed. {text}"))
        if pending.unsent in (None, "absent", "failed"):
            visit.failed_write |= not (
                pending.unsent or (pending.call and pending.call.tool.read_only)
            )
            visit.failed_call = f"The tool {pending.name} said: {text}"
        text = f"Error: {text}"
    if pending.editors:
        arguments = json.dumps(pending.arguments, ensure_ascii=False)
        asked = next(m for m in reversed(visit.messages) if m["role"] == "assistant")["tool_calls"]
        asked[-len(visit.calls)]["function"]["arguments"] = arguments
        editor = pending.editors[-1]
        text = f"{editor.name} changed this call's arguments, which are now as shown. {text}"
    visit.messages.append({"role": "tool", "tool_call_id": pending.id, "content": text})
    del visit.calls[0]
