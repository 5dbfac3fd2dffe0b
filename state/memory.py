"""Memory collections: kept in Redis, and indexed by each process when they have changed."""

import asyncio
import json
import secrets
from collections import OrderedDict
from typing import Any, cast

from redis.asyncio import Redis

from engine.passages import Index, cut
from state import keys

_INDEXES_KEPT = 20


class Memory:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._indexes: OrderedDict[str, tuple[str, Index]] = OrderedDict()
        self._building = asyncio.Lock()

    async def add(self, collection: str, source: str, text: str) -> int:
        """In place of anything with that source. Returns the number of passages."""
        passages = await asyncio.to_thread(cut, text)
        stored = json.dumps({"format": keys.FORMAT, "passages": passages}, ensure_ascii=False)
        async with self._redis.pipeline() as pipe:
            pipe.hset(keys.memory(collection), source, stored)
            pipe.hset(keys.COLLECTIONS, collection, secrets.token_hex(8))
            await pipe.execute()
        return len(passages)

    async def remove(self, collection: str, source: str | None = None) -> bool:
        """One source, or the whole collection. Returns whether it was there."""
        async with self._redis.pipeline() as pipe:
            if source is None:
                pipe.delete(keys.memory(collection))
                pipe.hdel(keys.COLLECTIONS, collection)
            else:
                pipe.hdel(keys.memory(collection), source)
                pipe.hset(keys.COLLECTIONS, collection, secrets.token_hex(8))
            return bool((await pipe.execute())[0])

    async def collections(self) -> list[str]:
        names = sorted(cast(list[str], await self._redis.hkeys(keys.COLLECTIONS)))
        return [name for name in names if await self._redis.exists(keys.memory(name))]

    async def sources(self, collection: str) -> dict[str, list[dict[str, str]]]:
        """The passages of each. Read a little at a time, so that no click waits behind it."""
        found = {}
        async for source, text in self._redis.hscan_iter(keys.memory(collection), count=20):
            stored = json.loads(text)
            keys.check_format(stored["format"])
            found[source] = stored["passages"]
        return dict(sorted(found.items()))

    async def search(self, collection: str, query: str, limit: int) -> list[dict[str, Any]]:
        """Passages, best first, each with its `text`, `heading` and `source`."""
        return await asyncio.to_thread((await self._index(collection)).search, query, limit)

    async def _index(self, collection: str) -> Index:
        version = str(await self._redis.hget(keys.COLLECTIONS, collection))
        async with self._building:
            built, index = self._indexes.pop(collection, (None, None))
            if index is None or built != version:
                sources = (await self.sources(collection)).items()
                passages = (p | {"source": source} for source, found in sources for p in found)
                index = await asyncio.to_thread(Index, passages)
            self._indexes[collection] = version, index
            if len(self._indexes) > _INDEXES_KEPT:
                self._indexes.popitem(last=False)
            return index
