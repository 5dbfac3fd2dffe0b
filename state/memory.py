"""Memory collections: kept in Redis, and indexed by each process when they have changed."""

import asyncio
import json
import re
import secrets
import time
from collections import OrderedDict, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, cast

from redis.asyncio import Redis

from engine.passages import Index, cut
from engine.people import Person
from engine.refusal import Refused
from engine.skills.sections import IDENTIFIER
from state import keys
from state.runs import audit

MOST_PASSAGES = 50_000
MOST_SOURCES = 10_000
_INDEXES_KEPT = 20

Passages = list[dict[str, str]]

_REMEMBER = """
local marker, sources, collections, audit = unpack(KEYS)
local collection, version, source, stored, format, entry = unpack(ARGV)
local longer_than_any_redelivery = 25 * 3600
if not redis.call('SET', marker, '', 'NX', 'EX', longer_than_any_redelivery) then return end
redis.call('HSET', sources, source, stored)
redis.call('HSET', collections, collection, version)
redis.call('XADD', audit, '*', 'format', format, 'json', entry)
"""


class Memory:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._remember = redis.register_script(_REMEMBER)
        self._indexes: OrderedDict[str, tuple[str, Index]] = OrderedDict()
        self._building: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def has(self, collection: str) -> bool:
        return bool(await self._redis.hexists(keys.COLLECTIONS, collection))

    async def add(
        self, collection: str, texts: Mapping[str, str], *, replace: bool = False
    ) -> dict[str, Passages]:
        """`texts` is by source. All are checked before any is stored. Returns those that were."""
        _check_name(collection)
        had = await self.sources(collection)
        given = await asyncio.to_thread(lambda: {s: cut(text) for s, text in texts.items()})
        changed = {source: found for source, found in given.items() if found != had.get(source)}
        if not replace and (taken := sorted(changed.keys() & had.keys())):
            raise _taken(collection, taken[0])
        after = had | changed
        if len(after) > MOST_SOURCES or sum(map(len, after.values())) > MOST_PASSAGES:
            raise _full(collection)
        for source, passages in changed.items():  # one by one, so that no click waits for all
            async with self._redis.pipeline() as pipe:
                store = pipe.hset if replace else pipe.hsetnx
                store(keys.memory(collection), source, _stored(passages))
                pipe.hset(keys.COLLECTIONS, collection, secrets.token_hex(8))
                if not (await pipe.execute())[0] and not replace:
                    raise _taken(collection, source)
        return changed

    async def remember(self, collection: str, text: str, person: Person, key: str) -> None:
        """Stores and audits a note, once for any number of deliveries of `key`."""
        _check_name(collection)
        if await self._redis.hlen(keys.memory(collection)) >= MOST_SOURCES:
            raise _full(collection)
        now = time.time()
        when = datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%d %H:%M UTC")
        source = f"{person.name}, {when} ({sha256(key.encode()).hexdigest()[:8]})"
        entry = audit.remembered(now, person, collection=collection, source=source, text=text)
        note = source, _stored(await asyncio.to_thread(cut, text))
        await self._remember(
            [keys.handled(key), keys.memory(collection), keys.COLLECTIONS, keys.AUDIT],
            [collection, secrets.token_hex(8), *note, keys.FORMAT, entry],
        )

    async def remove(self, collection: str, source: str | None = None) -> bool:
        """One source, or the whole collection. Returns whether it was there."""
        async with self._redis.pipeline() as pipe:
            if source is None:
                pipe.unlink(keys.memory(collection))
                pipe.hdel(keys.COLLECTIONS, collection)
            else:
                pipe.hdel(keys.memory(collection), source)
                pipe.hset(keys.COLLECTIONS, collection, secrets.token_hex(8))
            return bool((await pipe.execute())[0])

    async def collections(self) -> dict[str, int]:
        """How many sources each has."""
        names = sorted(cast(list[str], await self._redis.hkeys(keys.COLLECTIONS)))
        return {name: n for name in names if (n := await self._redis.hlen(keys.memory(name)))}

    async def sources(self, collection: str) -> dict[str, Passages]:
        """The passages of each. Read a little at a time, so that no click waits behind it."""
        found = {}
        async for source, text in self._redis.hscan_iter(keys.memory(collection), count=5):
            stored = json.loads(text)
            keys.check_format(stored["format"])
            found[source] = stored["passages"]
        return dict(sorted(found.items()))

    async def search(self, collection: str, query: str, limit: int) -> list[dict[str, Any]]:
        """Passages, best first, each with its `text`, `heading` and `source`."""
        return await asyncio.to_thread((await self._index(collection)).search, query, limit)

    async def _index(self, collection: str) -> Index:
        async with self._building[collection]:
            # Read before the content, so that a change in between only costs another build.
            version = str(await self._redis.hget(keys.COLLECTIONS, collection))
            built, index = self._indexes.pop(collection, (None, None))
            if index is None or built != version:
                sources = (await self.sources(collection)).items()
                passages = (p | {"source": source} for source, found in sources for p in found)
                index = await asyncio.to_thread(Index, passages)
            self._indexes[collection] = version, index
            if len(self._indexes) > _INDEXES_KEPT:
                self._indexes.popitem(last=False)
            return index


def _stored(passages: Passages) -> str:
    return json.dumps({"format": keys.FORMAT, "passages": passages}, ensure_ascii=False)


def _check_name(collection: str) -> None:
    if not re.fullmatch(IDENTIFIER, collection):
        raise Refused(
            f'"{collection}" cannot name a collection. Use a letter, then letters, digits, _ or -.'
        )


def _taken(collection: str, source: str) -> Refused:
    return Refused(
        f'{collection} already has a different "{source}". '
        "Give --replace to put this in its place, or rename the file to keep both."
    )


def _full(collection: str) -> Refused:
    return Refused(
        f"A collection holds at most {MOST_SOURCES:,} sources and {MOST_PASSAGES:,} passages. "
        f"Remove some from {collection}, or use another."
    )
