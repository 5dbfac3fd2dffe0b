"""Turns an MCP tool's reply into a result that can be stored."""

import json

from mcp import types

from engine.replies import parse_reply
from engine.secrets import Secrets
from engine.tools.results import bounded, failure
from engine.tools.types import ToolResult


def read_result(result: types.CallToolResult, secrets: Secrets) -> ToolResult:
    # Before any cut, which could leave half of a secret that nothing would recognise.
    text = secrets.scrub("\n".join(map(_text, result.content)))
    data = result.structured_content
    source = text if data is None else secrets.scrub(json.dumps(data, ensure_ascii=False))
    text = text if text.strip() else source
    if result.is_error:
        return failure(bounded(text.strip()) or "The tool failed and gave no reason.")
    # Not an error even if it is too long: the tool has run, and must not be run again for that.
    # What JSON cannot store, such as NaN, stays text.
    value = parse_reply(bounded(source), reads_fields=False)
    return ToolResult(text=bounded(text), value=value)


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
