"""Lets through what servers really send, where the SDK would refuse the whole message."""

import asyncio
import json
from contextvars import ContextVar
from typing import Any

import structlog
from mcp import types
from mcp.client import stdio, streamable_http
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from engine.schemas.dialects import checkable
from engine.tools.results import decoded

log = structlog.get_logger()

#: What the HTTP reply that this task is reading declares.
charset: ContextVar[str | None] = ContextVar("charset", default=None)


async def lenient(message: Any, call_next: Any) -> Any:
    """Client middleware, which sees each result before the SDK checks it."""
    result = await call_next(message)
    if message.method == "tools/list":
        return await asyncio.to_thread(_listing, result)
    if message.method == "tools/call":
        # The one place where the SDK passes on anything. `read_result` reads it from there.
        return {"resultType": "complete", "content": [], "structuredContent": result}
    return result


def _listing(page: dict[str, Any]) -> dict[str, Any]:
    """Only what we use of each tool, so that a flaw in the rest costs nothing."""
    tools = []
    for tool in page.get("tools") or ():
        if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
            log.warning("an MCP server lists a tool with no name, which cannot be called")
            continue
        description = tool.get("description")
        tools.append(
            {
                "name": tool["name"],
                "description": description if isinstance(description, str) else "",
                "inputSchema": checkable(tool.get("inputSchema")),
            }
        )
    return {key: value for key, value in page.items() if value is not None} | {"tools": tools}


class _Parser:
    def validate_json(self, data: str | bytes, **options: Any) -> types.JSONRPCMessage:
        text = data if isinstance(data, str) else decoded(data, charset.get())
        try:
            return types.jsonrpc_message_adapter.validate_json(text, **options)
        except ValidationError as refusal:
            try:
                return types.jsonrpc_message_adapter.validate_json(_mended(text), **options)
            except (ValueError, RecursionError):
                raise refusal from None


def _mended(text: str) -> str:
    message = json.loads(text.removeprefix("\ufeff"), strict=False)
    if isinstance(message, dict) and "result" in message and not message.get("error"):
        result = message["result"]
        if not isinstance(result, dict):
            result = {"content": result} if isinstance(result, str) else {"toolResult": result}
        message = {"jsonrpc": "2.0", "id": message.get("id"), "result": result}
    # JavaScript cuts text in the middle of an emoji. The half that is left becomes U+FFFD.
    units = json.dumps(message, ensure_ascii=False).encode("utf-16", "surrogatepass")
    return units.decode("utf-16", "replace")


def _parse_line(line: str) -> SessionMessage | Exception:
    try:
        return SessionMessage(_Parser().validate_json(line, by_name=False))
    except ValidationError as error:
        log.warning("an MCP server printed a line that is no message; it should use standard error")
        return error


# The SDK's transports parse before any hook of theirs runs, and take no parser.
vars(stdio)["_parse_line"] = _parse_line
vars(streamable_http)["jsonrpc_message_adapter"] = _Parser()
