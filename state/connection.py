"""Opens Redis: the server at REDIS_URL, or else the embedded one."""

import re
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from redis.asyncio import Redis
from redis.asyncio.sentinel import MasterNotFoundError
from redis.exceptions import AuthenticationError, OutOfMemoryError, RedisError, ResponseError

from state import keys, sentinel
from state.replication import ConfirmingPool, Replication, Unreplicated

FULL = (
    "Redis is full, so it refuses starts and answers. Raise its maxmemory, or shorten `retention` "
    "or `audit_retention`: whatever is past them is still removed."
)
#: Redis counts a request's own bytes, so one that refuses commits can still take a small write.
_COMMIT_BYTES = 100_000

_SPELLING = (
    "Write redis://[user:password@]host:6379/0, rediss:// for TLS, unix:///path, or "
    "redis+sentinel://[user:password@]host:26379,host:26379/name/0, and percent-encode any "
    "/ ? # or @ in the password."
)
_OPTIONS: dict[str, Any] = {"decode_responses": True, "timeout": 5}


class Unavailable(Exception):
    """Redis cannot be used. The message names the cause and the remedy, and no password."""


@dataclass(frozen=True)
class Connection:
    redis: Redis
    url: str = field(repr=False)
    """For pydocket, which opens its own connections."""
    replication: Replication


@asynccontextmanager
async def connect(url: str | None, data: Path, replicas: int = 0) -> AsyncIterator[Connection]:
    """`replicas` must confirm each reply. The embedded server cannot fail over, and needs none."""
    async with AsyncExitStack() as stack:
        if not url:
            url, replicas = await _start_embedded(stack, data), 0
        direct = await _client(stack, url)
        await _check(direct, url)
        redis = await _client(stack, url, replicas) if replicas else direct
        yield Connection(redis, _for_queue(url), Replication(direct, replicas))


def explain(error: RedisError) -> str:
    """The cause and the remedy, for a command that Redis has failed half-way."""
    if isinstance(error, OutOfMemoryError):
        return FULL
    if isinstance(error, Unreplicated):
        return str(error)
    return "Redis stopped answering. Check it with: skillrelay doctor"


async def check_room(redis: Redis, size: int = _COMMIT_BYTES) -> None:
    """Raises `OutOfMemoryError` if Redis would refuse a write of that size. It stores nothing."""
    await redis.set(keys.NOTHING, bytes(size), xx=True)


async def is_full(redis: Redis) -> bool:
    try:
        await check_room(redis)
    except OutOfMemoryError:
        return True
    return False


async def durability_warnings(redis: Redis) -> list[str]:
    """The server's settings under which it could lose something that it has acknowledged."""
    try:
        info = await redis.info()
    except ResponseError:
        return [
            "Redis does not allow INFO, so its settings were not checked. It needs "
            "appendonly yes, appendfsync always and maxmemory-policy noeviction."
        ]
    warnings = []
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        warnings.append(
            f"Redis has maxmemory-policy {policy}, so it may delete waiting runs when its memory "
            "is full. Set maxmemory-policy noeviction."
        )
    if not info.get("aof_enabled"):
        warnings.append(
            "Redis has appendonly no, so a restart of Redis can lose runs and answers. "
            "Set appendonly yes and appendfsync always."
        )
    else:
        with suppress(ResponseError):  # hosted services often block CONFIG
            sync = (await redis.config_get("appendfsync")).get("appendfsync", "always")
            if sync != "always":
                warnings.append(
                    f"Redis has appendfsync {sync}, so a power cut can lose the latest answers. "
                    "Set appendfsync always."
                )
    return warnings


async def _start_embedded(stack: AsyncExitStack, data: Path) -> str:
    if sys.platform == "win32":
        raise Unavailable("The embedded Redis server does not run on Windows. Set REDIS_URL.")
    from state.embedded import EmbeddedError, embedded_server

    try:
        return await stack.enter_async_context(embedded_server(data))
    except EmbeddedError as error:
        raise Unavailable(str(error)) from None


async def _client(stack: AsyncExitStack, url: str, replicas: int = 0) -> Redis:
    try:
        pool = (sentinel.pool if sentinel.is_in(url) else _pool)(url, **_OPTIONS)
        pool.make_connection()  # type: ignore[no-untyped-call]  # refuses unknown options
    except (ValueError, TypeError, RedisError):
        # The library's own message can quote part of the password.
        raise Unavailable(f"REDIS_URL is not a Redis URL. {_SPELLING}") from None
    pool.replicas = replicas
    # A client made from a pool never repeats a command, which could apply it twice.
    return await stack.enter_async_context(Redis.from_pool(pool))


def _pool(url: str, **options: Any) -> ConfirmingPool:
    parts = urlsplit(url)
    # redis-py would read these as database 0, or take half of the password for the host.
    stray = parts.fragment or re.search(r"^[^=]*@", parts.query)
    if parts.scheme != "unix" and (stray or not re.fullmatch(r"/?\d*/?", parts.path)):
        raise ValueError
    return ConfirmingPool.from_url(url, **options)


async def _check(redis: Redis, url: str) -> None:
    place = url.partition("://")[2].partition("?")[0].rpartition("@")[2]
    place = place if url.startswith("unix") else place.partition("/")[0]
    try:
        await redis.ping()
        info = {}
        with suppress(ResponseError):  # an access list may forbid INFO
            info = await redis.info()
    except AuthenticationError:
        raise Unavailable(
            f"Redis at {place} did not accept the user name and password. Check REDIS_URL."
        ) from None
    except MasterNotFoundError:
        raise Unavailable(await sentinel.why_no_primary(redis)) from None
    except (RedisError, OSError) as error:
        # A server that lacks HELLO quotes the command's arguments, the password among them.
        reason = str(error).partition(", with args")[0].rstrip(".")
        raise Unavailable(
            f"Cannot use Redis at {place}: {reason}. Check that Redis 6.2 or later runs there, "
            "or unset REDIS_URL to use the embedded server."
        ) from None
    if info.get("cluster_enabled"):
        raise Unavailable(f"Redis at {place} is a Cluster. Point REDIS_URL at a single server.")
    if "sentinel" in (info.get("redis_mode"), info.get("server_mode")):
        raise Unavailable(f"{place} is a Sentinel. Write redis+sentinel://{place}/NAME/0.")
    if info.get("role") == "slave":
        raise Unavailable(f"Redis at {place} is a replica. Point REDIS_URL at the primary.")
    if str(info.get("redis_version")).startswith("6.0."):
        raise Unavailable(f"Redis at {place} is version 6.0. Upgrade it to 6.2 or later.")


def _for_queue(url: str) -> str:
    # pydocket's pool fails when it is full, and a read time-out would cut its blocking reads short.
    base, _, query = url.partition("?")
    options = dict(parse_qsl(query)) | {"max_connections": "1000"}
    options.pop("socket_timeout", None)
    return f"{base}?{urlencode(options)}"
