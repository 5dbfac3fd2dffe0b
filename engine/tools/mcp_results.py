"""Turns an MCP tool's reply, of any legal or nearly legal shape, into a result."""

import base64
import json
from contextlib import suppress
from typing import Any

from engine.replies import parse_reply
from engine.secrets import Secrets
from engine.tools.results import bounded, failure, success
from engine.tools.types import ToolResult

#: Characters of a server's own reply, as JSON, that the gateway passes on.
REPLY_SIZE = 5_000_000

_ENVELOPE = {"content", "structuredContent", "toolResult", "isError", "resultType", "_meta"}


def read_result(result: dict[str, Any], secrets: Secrets) -> ToolResult:
    if result.get("resultType") == "input_required":
        if state_to_resume(result) is not None:
            return failure("The tool did not finish, and asked to be called again.")
        return failure("The tool asked for more input, which skillrelay cannot give it.")
    # Before any cut, which could leave half of a secret that nothing would recognise.
    result = secrets.scrub(result)
    content = result.get("content") or []
    parts = content if isinstance(content, list) else [content]
    text = "\n".join(map(text_of, parts))
    # "toolResult" is from before the protocol's first release.
    data = result.get("structuredContent", result.get("toolResult"))
    has_failed = str(result.get("isError")).lower() in ("true", "1")
    if data is None and "content" not in result:
        has_failed |= bool(result.get("error"))
        data = {key: value for key, value in result.items() if key not in _ENVELOPE} or None
    source = text if data is None else _json(data)
    text = text if text.strip() else source
    if has_failed:
        read = failure(bounded(text.strip()) or "The tool failed and gave no reason.")
    else:
        read = success(text, source, secrets)
    read.reply = _reply(parts, data, read, secrets)
    return read


def state_to_resume(result: dict[str, Any]) -> str | None:
    """What to call again with, if that is all that the server asks for."""
    match result:
        case {"resultType": "input_required", "requestState": str(state)}:
            return None if result.get("inputRequests") else state
    return None


def _reply(parts: list[Any], data: Any, read: ToolResult, secrets: Secrets) -> dict[str, Any]:
    """The content as the server gave it, if that is not too long."""
    is_object = isinstance(data, dict)
    content = [_without_secrets(part, secrets) for part in parts]
    if data is not None and not is_object:
        content.append(_json(data))  # Older clients take only an object as structured content.
    elif not content and read.text:
        content.append(read.text)
    reply = {"content": content} | ({"structuredContent": data} if is_object else {})
    if (size := len(_json(reply))) > REPLY_SIZE:
        note = (
            f"[The result has {size:,} characters, and the limit is {REPLY_SIZE:,}, so this is "
            "only its text. Ask the tool for less at a time.]"
        )
        return {"content": [read.text, note]}
    return reply


def _without_secrets(part: Any, secrets: Secrets) -> Any:
    """JSON inside a text, and base64, spell a secret in ways that cannot be looked for."""
    match part:
        case str(text) if "\\" in text:
            value = parse_reply(text, reads_fields=False)
            return text if (scrubbed := secrets.scrub(value)) == value else _json(scrubbed)
        case {"text": str(text)}:
            return {**part, "text": _without_secrets(text, secrets)}
        case {"resource": dict(resource)}:
            return {**part, "resource": _without_secrets(resource, secrets)}
        case {"blob": str(blob)}:
            with suppress(ValueError):
                text = base64.b64decode(blob).decode(errors="surrogateescape")
                if (scrubbed := secrets.scrub(text)) != text:
                    clean = base64.b64encode(scrubbed.encode(errors="surrogateescape"))
                    return {**part, "blob": clean.decode()}
    return part


def text_of(part: Any) -> str:
    match part:
        case str(text) | {"text": str(text)} | {"resource": {"text": str(text)}}:
            return text
        case {"type": "text", "text": value}:
            return "" if value is None else _json(value)
        case {"type": "resource_link", "uri": uri}:
            return f"[link to {part.get('name', 'a resource')}: {uri}]"
        case {"type": "resource", "resource": {"uri": uri}}:
            return f"[file left out: {uri}]"
        case {"type": "image" | "audio" as kind}:
            return f"[{kind} left out: {part.get('mimeType', 'no type given')}]"
    return _json(part)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
