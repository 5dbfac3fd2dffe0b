"""The one port that the browser, the Playground and the bot all talk to."""

import asyncio
import hmac
import json
import secrets
from collections.abc import Mapping
from html import escape
from pathlib import Path
from string import Template

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from bots.teams.http import compact
from bots.web import assets
from bots.web.local_page import guard
from skillrelay.playground.activities import Activities
from skillrelay.playground.dialogs import playable

#: The Playground's page asks for fonts, icons and a script from Microsoft's servers.
_POLICY = (
    "default-src 'self' data: blob:; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "frame-src 'self'; frame-ancestors 'self'; form-action 'self'; base-uri 'none'"
)
_HEADERS = assets.HEADERS | {"Content-Security-Policy": _POLICY, "X-DNS-Prefetch-Control": "off"}
_NO_KEY = "Open the address that make playground printed. It holds the key to this page."
_HERE = Path(__file__).parent


class Proxy:
    """Every request needs the key: a program's in its path, and the browser's in a cookie."""

    def __init__(self, playground: aiohttp.ClientSession, activities: Activities) -> None:
        self._playground = playground
        self._activities = activities
        self._key = secrets.token_hex(16)
        # A cookie is for every port of a host, and two Playgrounds may be open.
        self._cookie = f"playground-{secrets.token_hex(4)}"
        self.prefix = f"/{self._key}"

    def application(self) -> web.Application:
        app = web.Application(middlewares=[guard, self._admit])
        app.add_routes(
            [
                web.get(f"{self.prefix}/", self._frame),
                web.post(f"{self.prefix}/api/messages", self._activities.receive),
                web.route("*", f"{self.prefix}/_connector/{{rest:.*}}", self._connector),
                *self._activities.signer.routes(self.prefix),
                web.get("/frame.js", self._script),
                web.post("/acting-as", self._activities.act_as),
                web.get("/{stream:_ws.*}", self._stream),
                web.route("*", "/{rest:.*}", self._page),
            ]
        )
        return app

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        offered = [request.path.split("/")[1]]
        # A page on another port has the cookie sent too, and a GET of its names no Origin.
        if request.headers.get("Sec-Fetch-Site") != "same-site":
            offered.append(request.cookies.get(self._cookie, ""))
        if not any(one.isascii() and hmac.compare_digest(one, self._key) for one in offered):
            raise web.HTTPForbidden(text=_NO_KEY)
        return await handler(request)

    async def _frame(self, _: web.Request) -> web.Response:
        """The Playground knows one person only, so the choice of another is on a page around it."""
        options = "".join(
            f'<option value="{member.id}"{" selected" * (member == self._activities.acting)}>'
            f"{escape(member.name)}</option>"
            for member in self._activities.members
        )
        page = Template((_HERE / "frame.html").read_text("utf-8")).substitute(options=options)
        response = web.Response(text=page, content_type="text/html", headers=_HEADERS)
        response.set_cookie(self._cookie, self._key, httponly=True, samesite="Strict")
        return response

    async def _script(self, _: web.Request) -> web.FileResponse:
        return web.FileResponse(_HERE / "frame.js", headers=_HEADERS)

    async def _connector(self, request: web.Request) -> web.Response:
        if body := await request.read():
            body = compact(json.loads(body, object_hook=playable)).encode()
        return await self._forward(request, body)

    async def _page(self, request: web.Request) -> web.Response:
        return await self._forward(request, await request.read())

    async def _forward(self, request: web.Request, body: bytes) -> web.Response:
        path = URL(request.raw_path.removeprefix(self.prefix), encoded=True)
        async with self._playground.request(
            request.method, path, data=body, headers=_kind(request.headers)
        ) as answer:
            headers = _HEADERS | _kind(answer.headers)
            return web.Response(status=answer.status, body=await answer.read(), headers=headers)

    async def _stream(self, request: web.Request) -> web.WebSocketResponse:
        """The page's messages and its log, which go one way."""
        page = web.WebSocketResponse(compress=False)

        async def copy(source: aiohttp.ClientWebSocketResponse) -> None:
            async for message in source:
                await page.send_str(message.data)
            await page.close()

        async with self._playground.ws_connect(request.path) as source:
            await page.prepare(request)
            copying = asyncio.create_task(copy(source))
            try:
                async for _ in page:
                    pass
            finally:
                copying.cancel()
        return page


def _kind(headers: Mapping[str, str]) -> dict[str, str]:
    return {"Content-Type": headers["Content-Type"]} if "Content-Type" in headers else {}
