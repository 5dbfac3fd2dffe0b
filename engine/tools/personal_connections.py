"""The connections that people have open with their own accounts. Each serves one sign-in."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from engine.tools.mcp_tools import McpTools
from engine.tools.sign_ins import SignIn
from engine.tools.types import ToolError

#: In one process. Only while more than this are in use at once are there more.
MAX_OPEN = 200
IDLE_SECONDS = 300.0


@dataclass(eq=False)
class Open:
    sign_in: str
    tools: McpTools
    #: By the monotonic clock.
    listed_at: float | None = None
    users: int = 0
    idle: asyncio.TimerHandle | None = None


class PersonalConnections:
    def __init__(self) -> None:
        # By account and server, the one used last at the end.
        self._current: dict[tuple[str, str], Open] = {}
        # With those that still carry a call of an earlier sign-in.
        self._all: set[Open] = set()
        self._closing: set[asyncio.Task[None]] = set()
        self._closed = False

    @contextlib.contextmanager
    def using(self, sign_in: SignIn, connect: Callable[[], McpTools]) -> Iterator[Open]:
        if self._closed:
            raise ToolError("skillrelay is stopping. Try again once it is back.")
        key = sign_in.account, sign_in.server
        if key in self._current and self._current[key].sign_in != sign_in.id:
            self.drop(*key)
        own = self._current.pop(key) if key in self._current else Open(sign_in.id, connect())
        self._current[key] = own
        self._all.add(own)
        own.users += 1
        if own.idle:
            own.idle.cancel()
        try:
            yield own
        finally:
            own.users -= 1
            if not own.users and self._current.get(key) is not own:
                self._close(own)
            elif not own.users:
                own.idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.drop, *key)
            self._make_room()

    def drop(self, account: str, server: str) -> None:
        """A call that it carries is left to finish."""
        own = self._current.pop((account, server), None)
        if own and not own.users:
            self._close(own)

    async def close(self) -> None:
        self._closed = True
        self._current.clear()
        for own in list(self._all):
            self._close(own)
        await asyncio.gather(*self._closing)

    def _make_room(self) -> None:
        if (over := len(self._current) - MAX_OPEN) > 0:
            for key in [key for key, own in self._current.items() if not own.users][:over]:
                self.drop(*key)

    def _close(self, own: Open) -> None:
        if own.idle:
            own.idle.cancel()
        if own in self._all:
            self._all.remove(own)
            task = asyncio.create_task(own.tools.close())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)
