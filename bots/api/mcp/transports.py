"""Serving the tools: on standard input and output, and at /mcp."""

import asyncio
import json
import os
import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from http import HTTPStatus
from typing import IO, Any

import anyio
from aiohttp import web
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from bots.api.calls import ApiCaller, authenticated
from bots.api.mcp.tools import Owed, server_for
from state.relay import Relay
from state.runs.watch import Watch

#: Seconds between looks at a long response that is still leaving.
_DRAINING = 0.01


async def serve_stdio(caller: ApiCaller) -> None:
    """Until the input ends. Meanwhile whatever else is printed goes to standard error."""
    owed: Owed = {}
    server = server_for(caller, owed)
    with os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n") as wire:
        os.dup2(2, 1)
        async with stdio_server(stdout=_Output(wire, caller, owed)) as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())


class _Output(anyio.AsyncFile[str]):
    """Standard output, which notes each result that has gone out. A cancelled one never does."""

    def __init__(self, wire: IO[str], caller: ApiCaller, owed: Owed) -> None:
        super().__init__(wire)
        self._caller, self._owed = caller, owed

    async def write(self, line: Any) -> int:
        message = json.loads(line) if self._owed else {}
        run = self._owed.pop(str(message["id"]), None) if "result" in message else None
        # A thread writes it, so the agent's next call can be read before this task goes on.
        async with self._caller.gateway.delivering(run) if run else nullcontext():
            written = await super().write(line)
            await self.flush()
        return written


def routes(relay: Relay, watch: Watch, public_url: str | None) -> list[web.RouteDef]:
    own = public_url and _origin(public_url)

    async def handle(request: web.Request) -> web.Response:
        # MCP requires this, against DNS rebinding. Such a page picks Host too, so that is no guide.
        if request.headers.get("Origin") not in (None, own):
            error = "This Origin may not call /mcp. Send none, or that of public_url."
            return web.json_response({"error": error}, status=HTTPStatus.FORBIDDEN)
        caller, owed, since = authenticated(relay, watch, request), Owed(), time.time()
        body = await request.read()
        if caller.token.tools and (cancelled := _cancelled_by(body)):
            await caller.gateway.cancelled(cancelled)
        exchange, server = _Exchange(body), server_for(caller, owed)
        # Nothing outlives a request, so any replica can take the next.
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(_scope(request), exchange.receive, exchange.send)
        if owed and await _is_written(request, exchange.response):
            for id, run in owed.items():
                await caller.gateway.delivered(run, id, since)
        return exchange.response

    return [web.post("/mcp", handle)]


def _cancelled_by(body: bytes) -> str | None:
    """Before protocol 2026, a client that gives up says so, and leaves the connection open."""
    if b"cancelled" in body:
        with suppress(ValueError, RecursionError):
            match json.loads(body):
                case {"method": "notifications/cancelled", "params": {"requestId": id}}:
                    return str(id)
    return None


async def _is_written(request: web.Request, response: web.Response) -> bool:
    """Sends the response, and says whether all of it went to an open connection."""
    transport = request.transport
    try:
        await response.prepare(request)
        await response.write_eof()
    except ConnectionError:
        return False
    while transport and not transport.is_closing():
        if not transport.get_write_buffer_size():
            return True
        await asyncio.sleep(_DRAINING)
    return False


def _origin(url: str) -> str:
    """As a browser spells it: in lower case, with no path and no default port."""
    scheme, _, host, *_ = url.lower().split("/")
    return f"{scheme}//{host.removesuffix(':443' if scheme == 'https:' else ':80')}"


class _Exchange:
    """One request and its whole response, as the SDK's ASGI app takes and gives them."""

    def __init__(self, body: bytes) -> None:
        self.response = web.Response()
        self._sent = b""
        self._incoming: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._incoming.put_nowait({"type": "http.request", "body": body})

    async def receive(self) -> dict[str, Any]:
        return await self._incoming.get()

    async def send(self, message: Mapping[str, Any]) -> None:
        if message["type"] == "http.response.start":
            self.response.set_status(message["status"])
            for name, value in message.get("headers", ()):
                self.response.headers.add(name.decode("latin-1"), value.decode("latin-1"))
        else:
            self._sent += message.get("body", b"")
            self.response.body = self._sent


def _scope(request: web.Request) -> dict[str, Any]:
    return {
        "type": "http",
        "method": request.method,
        "scheme": request.scheme,
        "path": request.path,
        "query_string": request.rel_url.raw_query_string.encode(),
        "headers": [(name.lower(), value) for name, value in request.raw_headers],
    }
