"""Installed packages: kept in Redis, and noticed by each process with one read."""

import asyncio
import json
import secrets
from pathlib import Path
from typing import cast

from redis.asyncio import Redis

from engine.packages.package import Package
from engine.problems import Problem
from engine.refusal import Refused
from engine.skills.catalog import Catalog
from engine.skills.loader import Loaded
from state import keys

_INSTALL = """
redis.call('HSETNX', KEYS[2], ARGV[1], ARGV[2])
if redis.call('HGET', KEYS[2], ARGV[1]) ~= ARGV[2] then return 0 end
redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[3])
redis.call('LREM', KEYS[4], 0, ARGV[1])
redis.call('RPUSH', KEYS[4], ARGV[1])
redis.call('SET', KEYS[3], ARGV[4])
return 1
"""


class Packages:
    def __init__(self, redis: Redis, catalog: Catalog) -> None:
        self._redis = redis
        self._catalog = catalog
        self._seen: object = None
        self._loaded: dict[tuple[str, str], Loaded] = {}
        self._refreshing = asyncio.Lock()

    async def refresh(self) -> Catalog:
        """Returns the catalog, brought up to date with what is installed."""
        if await self._redis.get(keys.PACKAGES_CHANGED) == self._seen:
            return self._catalog
        async with self._refreshing, self._redis.pipeline() as pipe:
            pipe.get(keys.PACKAGES_CHANGED)
            pipe.hkeys(keys.PACKAGES)
            pipe.hgetall(keys.PACKAGE_DIGESTS)
            pipe.lrange(keys.PACKAGE_ORDER, 0, -1)
            token, refs, digests, order = await pipe.execute()
            # Format 1 kept no order.
            position = {ref: position for position, ref in enumerate(order)}
            current = {}
            for ref in sorted(refs, key=lambda ref: position.get(ref, -1)):
                content = ref, digests[ref]
                if content not in self._loaded:
                    stored = await self._redis.hget(keys.PACKAGES, ref)
                    if stored is None:  # uninstalled just now
                        continue
                    self._loaded[content] = await asyncio.to_thread(_load, ref, cast(str, stored))
                current[content] = self._loaded[content]
            self._catalog.set_installed({ref: loaded for (ref, _), loaded in current.items()})
            self._loaded, self._seen = current, token
        return self._catalog

    async def check_version(self, package: Package) -> None:
        """Refuses a version that is taken, before anyone is asked. `install` checks again."""
        if await self._redis.hget(keys.PACKAGE_DIGESTS, package.ref) not in (None, package.digest):
            raise _taken(package)

    async def install(self, package: Package) -> None:
        stored = json.dumps({"format": keys.FORMAT, "texts": package.texts}, ensure_ascii=False)
        if not await self._redis.register_script(_INSTALL)(
            [keys.PACKAGES, keys.PACKAGE_DIGESTS, keys.PACKAGES_CHANGED, keys.PACKAGE_ORDER],
            [package.ref, package.digest, stored, secrets.token_hex(8)],
        ):
            raise _taken(package)

    async def uninstall(self, refs: list[str]) -> None:
        """Runs have their own copy of the skill. The digests stay, so a pin keeps its meaning."""
        async with self._redis.pipeline() as pipe:
            pipe.hdel(keys.PACKAGES, *refs)
            for ref in refs:
                pipe.lrem(keys.PACKAGE_ORDER, 0, ref)
            pipe.set(keys.PACKAGES_CHANGED, secrets.token_hex(8))
            await pipe.execute()


def _taken(package: Package) -> Refused:
    return Refused(
        f"{package.ref} has been installed with other content, and a version never changes. "
        f'Raise "version" in {package.loaded.manifest}.'
    )


def _load(ref: str, text: str) -> Loaded:
    name, _, version = ref.partition("@")
    stored = json.loads(text)
    try:
        keys.check_format(stored["format"])
    except keys.NewerFormat as error:
        return Loaded(name, Path(ref, name), None, [Problem(ref, None, "error", str(error))])
    return Package(name, version, stored["texts"]).loaded
