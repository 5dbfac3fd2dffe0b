"""Small facts that replicas share, such as a platform's order to slow down."""

from typing import cast

from redis.asyncio import Redis

from state import keys


class Memo:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def get(self, name: str) -> str | None:
        return cast(str | None, await self._redis.get(keys.memo(name)))

    async def put(self, name: str, value: str, seconds: float | None = None) -> None:
        px = None if seconds is None else max(1, int(seconds * 1000))
        await self._redis.set(keys.memo(name), value, px=px)

    async def settle(self, name: str, value: str) -> str:
        """Keep the value for good, unless there is one already. Returns the one that is kept."""
        await self._redis.set(keys.memo(name), value, nx=True)
        return await self.get(name) or value

    async def pause(self, name: str, seconds: float) -> None:
        await self.put(f"pause:{name}", "", seconds)

    async def paused_for(self, name: str) -> float:
        """The seconds left of a pause, or 0."""
        return max(0, int(await self._redis.pttl(keys.memo(f"pause:{name}")))) / 1000
