"""Small facts that replicas share, such as where a person's direct messages are."""

from typing import cast

from redis.asyncio import Redis

from state import keys


class SharedValues:
    def __init__(self, redis: Redis) -> None:
        self.redis = redis

    async def get(self, name: str) -> str | None:
        return cast(str | None, await self.redis.get(keys.memo(name)))

    async def put(self, name: str, value: str) -> None:
        await self.redis.set(keys.memo(name), value)

    async def settle(self, name: str, value: str, seconds: int | None = None) -> str:
        """Keep the value, unless there is one already. Returns the one that is kept."""
        await self.redis.set(keys.memo(name), value, nx=True, ex=seconds)
        return await self.get(name) or value

    async def forget(self, name: str) -> None:
        await self.redis.delete(keys.memo(name))
