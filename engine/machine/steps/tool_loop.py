"""A model's own calls: taking them from its reply, and telling it how each went."""

import hashlib
import json
import re
from typing import Any

from engine import limits
from engine.machine import turns
from engine.machine.effects import Remark
from engine.machine.transition import StepFailure, Transition
from engine.machine.visit import PendingCall, Visit
from engine.models.types import Completion, Offer, ToolCall
from engine.replies import parse_reply
from engine.tools.types import Call, ToolResult

#: Characters of a failed call's error that the thread is shown.
_ERROR_SHOWN = 4_000
#: At the start of a line, but not of a block of code: a model's own markup, or the transcript's.
_ACTED = re.compile(
    r"(?<!```\n)^(?:<(?:tool_call|tool_response|function=)|\[(?:TOOL_CALLS|The result of your))",
    re.MULTILINE,
)


def take_calls(visit: Visit, completion: Completion, offer: Offer) -> None:
    if len(completion.calls) > limits.CALLS_PER_REPLY:
        raise StepFailure(
            f"The model asked for {len(completion.calls)} tool calls at once, and the limit is "
            f"{limits.CALLS_PER_REPLY}. Have the prompt ask for fewer."
        )
    visit.messages.append(completion.as_message())
    visit.calls = [_pending(call, offer) for call in completion.calls]


def described(offer: Offer) -> list[str]:
    """The names whose schemas the model has."""
    return [each["name"] for each in offer.definitions] or [*offer.names, *offer.skills]


def only_acts_out(reply: str, offer: Offer) -> bool:
    """Whether the reply is a call, or an invented result, that a small model wrote as text."""
    if not offer.definitions:
        return False
    value = _read(reply) if reply.lstrip().startswith(("{", "[")) else None
    call = value[0] if isinstance(value, list) and value else value
    is_call = isinstance(call, dict) and offer.has(str(call.get("name")))
    return is_call or bool(_ACTED.search(reply))


def _read(arguments: Any) -> Any:
    is_text = isinstance(arguments, str)
    return parse_reply(arguments.strip() or "{}", reads_fields=False) if is_text else arguments


def _pending(call: ToolCall, offer: Offer) -> PendingCall:
    name, arguments = call.name, _read(call.arguments)
    if offer.built_ins.get(name) == "call_tool" and isinstance(arguments, dict):
        # From here on it is a call of the real tool, for the gate and for its card.
        name, arguments = str(arguments.get("name", "")), _read(arguments.get("arguments", ""))
    target = offer.names.get(name) or offer.skills.get(name, name)
    pending = PendingCall(id=call.id, name=target, arguments=arguments)
    pending.kind = "skill" if name in offer.skills else offer.built_ins.get(name, "tool")
    if not offer.has(name) or (pending.kind == "call_tool" and isinstance(arguments, dict)):
        fault = f"There is no tool {name} in this step. Use one of: {', '.join(described(offer))}."
    elif not isinstance(arguments, dict):
        fault = "The arguments are not a JSON object."
    else:
        return pending
    pending.unsent, pending.result = "invalid", ToolResult(text=fault, is_error=True)
    return pending


def repeats_a_write(visit: Visit) -> bool:
    """A small model goes on making a call that has worked, and a policy may ask nobody."""
    pending = visit.calls[0]
    return bool(pending.call and not pending.effects and _digest(pending.call) in visit.made)


def refuse_repeat(pending: PendingCall) -> None:
    text = "You have already made exactly this call, and it worked. Now answer in plain words."
    pending.call, pending.unsent = None, "invalid"
    pending.result = ToolResult(text=text, is_error=True)


def _digest(call: Call) -> str:
    text = json.dumps(call.exactly(), sort_keys=True)
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def tell_model(tx: Transition, visit: Visit, result: ToolResult) -> None:
    """Every call gets a result, whether it ran or not."""
    pending = visit.calls[0]
    text, most = _in_full(result), tx.rules.result_for_model
    if len(text) > most:
        cut = (
            f"The model is shown only the first {most:,} of the {len(text):,} characters from "
            f"{pending.name}. The operator can raise models.max_result_characters."
        )
        tx.post(Remark(text=cut))
        text = f"{text[:most]}…[truncated {len(text) - most} chars]"
    if visit.owes_call and pending.unsent != "invalid":
        visit.owes_call = visit.asked_again = False
    if tx.turn:
        turns.note_call(tx, pending, result.model_copy(update={"text": text}))
        if pending.call and not (pending.call.tool.read_only or result.is_error):
            visit.made.append(_digest(pending.call))
    elif result.is_error:
        said = limits.shortened(result.text, _ERROR_SHOWN)
        if pending.unsent != "rejected":
            tx.post(Remark(text=f"The model's call to {pending.name} failed. {said}"))
        if pending.unsent in (None, "absent", "failed"):
            visit.failed_write |= not (
                pending.unsent or (pending.call and pending.call.tool.read_only)
            )
            visit.failed_call = f"The tool {pending.name} said: {said}"
    text = f"Error: {text}" if result.is_error else text
    if pending.editors:
        # The model's own message stays as it was, since its signature may cover the call.
        arguments = json.dumps(pending.arguments, ensure_ascii=False)
        text = f"{pending.editors[-1].name} changed this call's arguments to {arguments}\n\n{text}"
    if pending.unsent == "invalid":
        tx.record("correction", text=text)
    visit.messages.append({"role": "tool", "tool_call_id": pending.id, "content": text})
    del visit.calls[0]


def _in_full(result: ToolResult) -> str:
    """The result's text, and its structured data unless that only repeats the text."""
    data = result.value
    # Servers wrap a plain result, as in {"result": text}.
    inner = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
    said = (result.text, parse_reply(result.text, reads_fields=False))
    if data is None or data in said or inner in said:
        return result.text
    written = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    return f"{result.text}\n\n{written}"
