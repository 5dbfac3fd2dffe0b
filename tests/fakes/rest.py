"""A REST server on loopback that records every call, and can fail, hang or redirect.

async with FakeRest() as rest:
    configuration = {"http_tools": {"iam_grant": rest.tool("POST", "/users/{user}/grants")}}
    rest.answer(500, "No.", method="DELETE")
"""

import asyncio
import json
import math
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from aiohttp import web

TOKEN = "rest/token-5f1d8c0a7b"


@dataclass
class Received:
    method: str
    #: The path and query, exactly as sent.
    target: str
    headers: dict[str, str]
    content: bytes

    @property
    def body(self):
        """The JSON body, or None."""
        return json.loads(self.content or "null")

    @property
    def path(self):
        """Still escaped."""
        return self.target.partition("?")[0]

    @property
    def query(self):
        return parse_qsl(self.target.partition("?")[2], keep_blank_values=True)


@dataclass
class _Answer:
    status: int | str
    body: Any
    headers: dict[str, str] | None
    method: str | None
    path: str
    times: float


class FakeRest:
    """Answers 200 `{"ok": true, "id": N}` to the Nth call, or 401 if it lacks the token."""

    def __init__(self):
        self.received: list[Received] = []
        self._answers: list[_Answer] = []
        self._released = asyncio.Event()

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        self.release()
        await self._runner.cleanup()

    def tool(self, method, path, **more):
        """An entry of `http_tools` that calls this server."""
        headers = {"Authorization": f"Bearer {TOKEN}"}
        return {"method": method, "url": self.url + path, "headers": headers, **more}

    def calls(self, method=None, path=""):
        """Those with this method whose path starts so."""
        return [c for c in self.received if method in (None, c.method) and c.path.startswith(path)]

    def answer(self, status, body="", *, headers=None, method=None, path="", times=math.inf):
        """`status` may be "hang", until `release`, or "drop". The latest that matches is used."""
        self._answers.insert(0, _Answer(status, body, headers, method, path, times))

    def redirect(self, to, status=307, **which):
        self.answer(status, headers={"Location": to}, **which)

    def release(self):
        self._released.set()

    async def _handle(self, request):
        body = await request.read()
        call = Received(request.method, request.raw_path, dict(request.headers), body)
        self.received.append(call)
        usual = web.json_response({"ok": True, "id": len(self.received)})
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            return web.json_response({"error": "Wrong token."}, status=401)
        for answer in self._answers:
            if answer.times and call in self.calls(answer.method, answer.path):
                answer.times -= 1
                break
        else:
            return usual
        if answer.status == "hang":
            await self._released.wait()
        elif answer.status == "drop":
            request.transport.abort()
        elif isinstance(answer.body, bytes):
            return web.Response(status=answer.status, body=answer.body, headers=answer.headers)
        else:
            text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
            return web.Response(status=answer.status, text=text, headers=answer.headers)
        return usual
