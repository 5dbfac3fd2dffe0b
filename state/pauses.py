"""A platform's rate-limit pauses, which every replica obeys."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import RedisError

from state import keys

#: How soon a replica learns of another's pause. Asking before every call would cost more.
_FRESH_SECONDS = 1
#: Redis being away must not stop a call: it may be the one that tells a person so.
_REDIS_SECONDS = 0.25

# Sets a pause if given one. Returns each that is in force, with its milliseconds left.
_EXCHANGE = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if ARGV[1] then redis.call('ZADD', KEYS[1], 'GT', now + ARGV[2], ARGV[1]) end
local pauses = redis.call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES')
for n = 2, #pauses, 2 do pauses[n] = pauses[n] - now end
return pauses
"""


class Pauses:
    def __init__(self, redis: Redis | None) -> None:
        """Without Redis, they hold for this process alone."""
        self._script = redis.register_script(_EXCHANGE) if redis else None
        self._until: dict[str, float] = {}
        self._fresh_until = 0.0

    async def begin(self, name: str, seconds: float) -> None:
        self._until[name] = time.monotonic() + seconds
        await self._exchange(name, int(seconds * 1000))

    async def left(self, name: str) -> float:
        """The seconds left of a pause, or 0."""
        if time.monotonic() >= self._fresh_until:
            await self._exchange()
        return max(0, self._until.get(name, 0) - time.monotonic())

    async def _exchange(self, *pause: str | int) -> None:
        self._fresh_until = time.monotonic() + _FRESH_SECONDS
        shared: list[Any] = []
        with suppress(RedisError, OSError):
            async with asyncio.timeout(_REDIS_SECONDS):
                shared = await self._script([keys.PAUSES], pause) if self._script else []
        now = time.monotonic()
        self._until = {name: until for name, until in self._until.items() if until > now}
        for name, left in zip(shared[::2], shared[1::2], strict=True):
            self._until[name] = max(self._until.get(name, 0), now + left / 1000)
