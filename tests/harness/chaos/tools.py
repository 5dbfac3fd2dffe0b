"""The crash test's tool servers, one MCP and one REST, and their record of every write."""

import asyncio
import json
from collections import defaultdict
from contextlib import AsyncExitStack, contextmanager

from aiohttp import web

from tests.fakes.mcp_server import FakeMcp
from tests.fakes.rest import FakeRest
from tests.harness.chaos.screens import CASE

MCP_WRITE, REST_WRITE = "tracker_create_issue", "desk_file"


class _Desk(FakeRest):
    """A `share` of the writes never arrive, and as many are carried out but get no reply."""

    def __init__(self, record, chance, share):
        super().__init__()
        self._strikes = lambda: chance.random() < share
        self._record, self.is_open, self.is_away = record, asyncio.Event(), False
        self.is_open.set()

    async def _handle(self, request):
        arguments = await request.json()
        if self.is_away or self._strikes():
            return web.Response(status=502)
        self._record(arguments)
        await self.is_open.wait()
        if self._strikes() and request.transport:
            request.transport.abort()
        return web.json_response({"ok": True})


class Tools(AsyncExitStack):
    def __init__(self, folder, chance, share):
        super().__init__()
        self._tracker, self._desk = FakeMcp(folder, "http"), _Desk(self._record, chance, share)
        self._by_case, self._cases, self._read = defaultdict(list), [], 0

    async def __aenter__(self):
        await self.enter_async_context(self._tracker)
        await self.enter_async_context(self._desk)
        self._log = self._tracker.folder / "calls"
        self._log.touch()
        return self

    @property
    def config(self):
        return {
            "mcp_servers": {"tracker": self._tracker.config},
            "http_tools": {REST_WRITE: self._desk.tool("POST", "/files")},
        }

    def writes(self, case):
        """The arguments of each, in order."""
        self._catch_up()
        return self._by_case[case]

    @property
    def cases(self):
        """The case of each write, in order."""
        self._catch_up()
        return self._cases

    @contextmanager
    def holding(self):
        """Writes are recorded, and not answered."""
        self._tracker.hold()
        self._desk.is_open.clear()
        try:
            yield
        finally:
            self._tracker.release()
            self._desk.is_open.set()

    @contextmanager
    def away(self):
        """Writes get a gateway's 502: they never arrive, and their outcome is unknown too."""
        self._tracker.answer_with(502)
        self._desk.is_away = True
        try:
            yield
        finally:
            self._tracker.answer_with(None)
            self._desk.is_away = False

    def _record(self, arguments):
        self._cases.append(case := CASE.match(arguments["title"])[0])
        self._by_case[case].append(arguments)

    def _catch_up(self):
        with self._log.open("rb") as log:
            log.seek(self._read)
            *lines, _ = log.read().split(b"\n")
        for line in lines:
            self._read += len(line) + 1
            tool, arguments = json.loads(line)
            if tool == "create_issue":
                self._record(arguments)
