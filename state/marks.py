"""Short-lived values by which replicas avoid repeating each other. No run depends on them."""

import asyncio
from contextlib import suppress

from redis.asyncio import Redis
from redis.exceptions import RedisError

from state import keys

_REDIS_SECONDS = 0.5


class Marks:
    """All but `put` return the value that they found. While Redis is away there is none."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def get(self, name: str) -> str | None:
        return await self._read_then("EXISTS", name)

    async def put(self, name: str, value: str, seconds: float) -> bool:
        """Whether Redis has confirmed it."""
        return bool(await self._send("SET", name, value, "PX", int(seconds * 1000)))

    async def add(self, name: str, value: str, seconds: float) -> str | None:
        """Unless it has a value already."""
        return await self._read_then("SET", name, value, "PX", int(seconds * 1000), "NX")

    async def take(self, name: str) -> str | None:
        return await self._read_then("DEL", name)

    async def _read_then(self, command: str, name: str, *arguments: str | int) -> str | None:
        found, *_ = await self._send(command, name, *arguments) or [None]
        return found

    async def _send(self, command: str, name: str, *arguments: str | int) -> list[str | None]:
        with suppress(RedisError, OSError):
            async with asyncio.timeout(_REDIS_SECONDS), self._redis.pipeline() as pipe:
                pipe.get(keys.mark(name))
                pipe.execute_command(command, keys.mark(name), *arguments)
                return await pipe.execute()
        return []
