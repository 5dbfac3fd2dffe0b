"""A model's own message: what it says, and what goes back to its provider.

Providers sign a message, or its calls, in fields of their own, and refuse the next request without
them. So every field is kept, whatever its name.
"""

import json
import re
from typing import Any

from engine.models.types import tool_name
from engine.replies import encodable, parse_reply

Message = dict[str, Any]

#: Where litellm puts the fields that it does not know.
_OTHERS = "provider_specific_fields"
_REPLAY = "openai_responses_replay"
# A tag between quotes is being talked about.
_MUSING = re.compile(
    r"\A(?:\s*<think>)?(?:(?!<think>).)*?(?!(?<=([`\"']))</think>\1)</think>\s*", re.DOTALL
)


def answer_in(message: Message, conversation: list[Message]) -> str:
    """Its text, without what the model said on the way to its answer."""
    text = (message.get("content") or "")[_commentary_length(message) :]
    return _without_musing(encodable(text), conversation)


def is_from_responses(message: Message) -> bool:
    """litellm chooses the Responses API by itself, and marks the replies that it translates."""
    return _REPLAY in (message.get(_OTHERS) or {}) or "reasoning_items" in message


def _commentary_length(message: Message) -> int:
    """litellm joins the texts of a Responses reply, and notes the phase and lengths of each."""
    length = 0
    for item in (message.get(_OTHERS) or {}).get(_REPLAY, {}).get("items", ()):
        if item.get("phase") == "final_answer":
            return length
        length += sum(item.get("parts", ()))
    return 0


def _without_musing(text: str, conversation: list[Message]) -> str:
    """Some servers leave the reasoning before a closing tag."""
    given = (
        message.get("content") or "" for message in conversation if message["role"] != "assistant"
    )
    if "</think>" not in text or any("</think>" in content for content in given):
        return text
    if isinstance(parse_reply(text, reads_fields=False), dict | list):
        # The tag is part of a value.
        return text
    return _MUSING.sub("", text)


def kept(given: Message, *, verbatim: bool) -> Message:
    """`verbatim` if litellm will send the message on as it is, with no translation."""
    message = _filled(json.loads(encodable(json.dumps(given, ensure_ascii=False))))
    if verbatim:
        others = _filled(message.pop(_OTHERS, {}))
        if "reasoning" in others:
            # litellm's copy, under a name that the provider does not know.
            message.pop("reasoning_content", None)
        message = others | message
    if calls := message.get("tool_calls"):
        message["tool_calls"] = [_well_formed(_filled(call)) for call in calls]
    return {"content": None} | message


def bare(message: Message) -> Message:
    """The message with only the fields that every provider takes."""
    if message["role"] != "assistant":
        return message
    calls = [
        {key: call[key] for key in ("id", "type", "function")}
        for call in message.get("tool_calls", ())
    ]
    plain = {"role": "assistant", "content": message["content"]}
    return plain | ({"tool_calls": calls} if calls else {})


def _filled(fields: Message) -> Message:
    """litellm adds empty fields of its own."""
    return {key: value for key, value in fields.items() if value not in (None, [], {})}


def _well_formed(call: Message) -> Message:
    """Providers refuse a conversation that holds a malformed call, even their model's own."""
    function = _filled(call["function"])
    arguments = function.get("arguments", "")
    value = parse_reply(arguments, reads_fields=False)
    if not (isinstance(value, dict) and arguments.lstrip().startswith("{")):
        arguments = json.dumps(value if isinstance(value, dict) else {}, ensure_ascii=False)
    mended = {"name": tool_name(function.get("name", "")), "arguments": arguments}
    return call | {"type": "function", "function": function | mended}
