"""Following runs' histories as they grow. All waiters share one blocking read."""

import asyncio
import secrets
from dataclasses import dataclass
from typing import Any

from redis.asyncio import Redis

from state import keys
from state.commit.jobs import not_cancelled
from state.runs.history import Entries, Position, position

#: Below the connection's read time-out. A new record ends the read at once.
_BLOCK_MS = 2000
_BATCH = 200
_BELL_SECONDS = 60


class Closed(Exception):
    """This process is stopping."""


@dataclass(eq=False)
class _Waiter:
    stream: str
    after: Position
    entries: asyncio.Future[Entries]


class Watch:
    """However many wait, they hold one connection, so that clicks always find a free one."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._waiters: set[_Waiter] = set()
        self._reader: asyncio.Task[None] | None = None
        #: A stream of this process's own. Adding to it ends the read, so a new waiter can join.
        self._bell = keys.bell(secrets.token_hex(8))
        self._rung = False
        self._closed = False

    async def entries(self, run_id: str, after: Position = (0, 0)) -> Entries:
        """The history's next entries, once there are any. The caller bounds the wait."""
        if self._closed:
            raise Closed
        waiter = _Waiter(keys.history(run_id), after, asyncio.get_running_loop().create_future())
        self._waiters.add(waiter)
        try:
            if self._reader is None or self._reader.done():
                self._rung = True
                self._reader = asyncio.create_task(self._read())
            elif not self._rung:
                await self._ring()
            if not not_cancelled():
                raise asyncio.CancelledError
            return await waiter.entries
        finally:
            self._waiters.discard(waiter)

    async def aclose(self) -> None:
        self._closed = True
        self._fail(Closed())
        if self._reader:
            self._reader.cancel()
            await asyncio.wait([self._reader])

    async def _ring(self) -> None:
        self._rung = True
        async with self._redis.pipeline() as pipe:
            pipe.xadd(self._bell, {"rung": ""}, maxlen=1, approximate=False)
            pipe.expire(self._bell, _BELL_SECONDS)
            await pipe.execute()

    async def _read(self) -> None:
        heard = "0-0"
        try:
            while waiters := self._unserved():
                self._rung = False
                # Of several waiters on one run, the one furthest behind comes last and wins.
                waiters.sort(key=lambda waiter: waiter.after, reverse=True)
                streams: Any = {w.stream: "{}-{}".format(*w.after) for w in waiters}
                reply: Any = await self._redis.xread(
                    streams | {self._bell: heard}, count=_BATCH, block=_BLOCK_MS
                )
                found = dict(reply or {})
                if rings := found.pop(self._bell, None):
                    heard = rings[-1][0]
                _serve(waiters, found)
        except Exception as error:
            self._fail(error)

    def _unserved(self) -> list[_Waiter]:
        return [waiter for waiter in self._waiters if not waiter.entries.done()]

    def _fail(self, error: Exception) -> None:
        for waiter in self._unserved():
            waiter.entries.set_exception(error)


def _serve(waiters: list[_Waiter], found: dict[str, Any]) -> None:
    for waiter in waiters:
        new = [entry for entry in found.get(waiter.stream, ()) if position(entry[0]) > waiter.after]
        if new and not waiter.entries.done():
            waiter.entries.set_result(new)
