"""Serving the tools: on standard input and output, and at /mcp."""

import asyncio
from collections.abc import Mapping
from typing import Any

from aiohttp import web
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from bots.mcp.tools import server_for
from bots.programs import Program, authenticated
from state.relay import Relay
from state.watch import Watch


async def serve_stdio(program: Program) -> None:
    """Until the input ends. Meanwhile the SDK sends whatever else is printed to standard error."""
    server = server_for(program)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def routes(relay: Relay, watch: Watch) -> list[web.RouteDef]:
    async def handle(request: web.Request) -> web.Response:
        server = server_for(authenticated(relay, watch, request))
        exchange = _Exchange(await request.read())
        # Nothing outlives a request, so any replica can take the next.
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(_scope(request), exchange.receive, exchange.send)
        return exchange.response

    return [web.post("/mcp", handle)]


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
