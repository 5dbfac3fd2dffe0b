"""Turns an MCP tool's reply, of any legal or nearly legal shape, into a result."""

import json
from typing import Any

from engine.secrets import Secrets
from engine.tools.results import bounded, failure, success
from engine.tools.types import ToolResult

_ENVELOPE = {"content", "structuredContent", "toolResult", "isError", "resultType", "_meta"}


def read_result(result: dict[str, Any], secrets: Secrets) -> ToolResult:
    if result.get("resultType") == "input_required":
        return failure("The tool asked for more input, which skillrelay cannot give it.")
    # Before any cut, which could leave half of a secret that nothing would recognise.
    result = secrets.scrub(result)
    content = result.get("content") or []
    text = "\n".join(map(_text, content if isinstance(content, list) else [content]))
    # "toolResult" is from before the protocol's first release.
    data = result.get("structuredContent", result.get("toolResult"))
    has_failed = str(result.get("isError")).lower() in ("true", "1")
    if data is None and "content" not in result:
        has_failed |= bool(result.get("error"))
        data = {key: value for key, value in result.items() if key not in _ENVELOPE} or None
    source = text if data is None else _json(data)
    text = text if text.strip() else source
    if has_failed:
        return failure(bounded(text.strip()) or "The tool failed and gave no reason.")
    return success(text, source, secrets)


def _text(part: Any) -> str:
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
