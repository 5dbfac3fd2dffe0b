"""Turns an MCP tool's reply into a result that can be stored."""

import json

from mcp import types

from engine.limits import OUTPUT_SIZE
from engine.replies import parse_reply
from engine.secrets import Secrets
from engine.tools.types import ToolResult


def failure(reason: str) -> ToolResult:
    return ToolResult(text=reason, is_error=True)


def read_result(result: types.CallToolResult, secrets: Secrets) -> ToolResult:
    # Before any cut, which could leave half of a secret that nothing would recognise.
    text = secrets.scrub("\n".join(map(_text, result.content)))
    data = result.structured_content
    source = text if data is None else secrets.scrub(json.dumps(data, ensure_ascii=False))
    text = text if text.strip() else source
    if result.is_error:
        return failure(_bounded(text.strip()) or "The tool failed and gave no reason.")
    # Not an error even if it is too long: the tool has run, and must not be run again for that.
    # What JSON cannot store, such as NaN, stays text.
    value = parse_reply(_bounded(source), reads_fields=False)
    return ToolResult(text=_bounded(text), value=value)


def _text(part: types.ContentBlock) -> str:
    if isinstance(part, types.TextContent):
        return part.text
    if isinstance(part, types.ResourceLink):
        return f"[link to {part.name}: {part.uri}]"
    if not isinstance(part, types.EmbeddedResource):
        return f"[{part.type} left out: {part.mime_type}]"
    if isinstance(part.resource, types.TextResourceContents):
        return part.resource.text
    return f"[file left out: {part.resource.uri}]"


def _bounded(text: str) -> str:
    """Short enough to store as JSON: a write that has happened must not fail over its result."""
    kept = text[:OUTPUT_SIZE]
    while (over := len(json.dumps(kept, ensure_ascii=False)) - OUTPUT_SIZE + 100) > 0:
        kept = kept[: -max(over // 6, 100)]
    return text if kept == text else f"{kept}…[truncated {len(text) - len(kept)} chars]"
