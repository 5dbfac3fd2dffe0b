"""Serving the tools: on standard input and output, and at /mcp."""

import asyncio
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from aiohttp import web
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from bots.api.calls import ApiCaller, authenticated
from bots.api.mcp.tools import server_for
from state.relay import Relay
from state.runs.watch import Watch


async def serve_stdio(caller: ApiCaller) -> None:
    """Until the input ends. Meanwhile the SDK sends whatever else is printed to standard error."""
    server = server_for(caller)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def routes(relay: Relay, watch: Watch, public_url: str | None) -> list[web.RouteDef]:
    own = public_url and _origin(public_url)

    async def handle(request: web.Request) -> web.Response:
        # MCP requires this, against DNS rebinding. Such a page picks Host too, so that is no guide.
        if request.headers.get("Origin") not in (None, own):
            error = "This Origin may not call /mcp. Send none, or that of public_url."
            return web.json_response({"error": error}, status=HTTPStatus.FORBIDDEN)
        server = server_for(authenticated(relay, watch, request))
        exchange = _Exchange(await request.read())
        # Nothing outlives a request, so any replica can take the next.
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(_scope(request), exchange.receive, exchange.send)
        return exchange.response

    return [web.post("/mcp", handle)]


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
