"""The platforms' cache of look-ups."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from engine.directory import CACHE_SECONDS

_CACHE_ENTRIES = 2000
_Value = TypeVar("_Value")


class TtlCache(Generic[_Value]):
    """Work done in the last minute. Simultaneous callers share it, and a failure is forgotten."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[float, object, asyncio.Future[_Value]]] = {}

    async def get(
        self,
        key: str,
        work: Callable[[], Awaitable[_Value]],
        version: object = None,
        max_age: float = CACHE_SECONDS,
    ) -> _Value:
        begun, known, task = self._entries.get(key, (0.0, None, None))
        if task is None or known != version or time.monotonic() - begun > max_age:
            self._entries.pop(key, None)
            if len(self._entries) >= _CACHE_ENTRIES:
                del self._entries[next(iter(self._entries))]
            task = asyncio.ensure_future(work())
            task.add_done_callback(lambda done: self._forget_failure(key, done))
            self._entries[key] = (time.monotonic(), version, task)
        # A caller that stops waiting leaves the answer for the next one.
        return await asyncio.shield(task)

    def _forget_failure(self, key: str, task: asyncio.Future[_Value]) -> None:
        if task.cancelled() or task.exception():
            self._entries.pop(key, None)
