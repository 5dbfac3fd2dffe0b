"""`redis+sentinel://`: connections to whichever server the Sentinels name as the primary."""

from typing import Any, cast

from redis.asyncio import Redis
from redis.asyncio.sentinel import Sentinel, SentinelConnectionPool
from redis.exceptions import AuthenticationError, RedisError, ResponseError

from state.replication import ConfirmingPool

#: For each Sentinel, so that a click can outlast one that is silent.
_SECONDS = 1


class _Pool(SentinelConnectionPool, ConfirmingPool):  # type: ignore[misc]
    sentinel_manager: Sentinel

    async def watched(self) -> int:
        # A replica that is down now can come back behind, and be promoted.
        state = await self.sentinel_manager.sentinels[0].sentinel_masters()
        return int(state[self.service_name]["num-slaves"])

    async def aclose(self) -> None:
        await super().aclose()
        await self.sentinel_manager.aclose()


def is_in(url: str) -> bool:
    return url.startswith(("redis+sentinel://", "rediss+sentinel://"))


def pool(url: str, **options: Any) -> ConfirmingPool:
    # pydocket gets the same URL, and only its own parser is sure to read it alike.
    from docket._redis_sentinel import parse_sentinel_url

    found = parse_sentinel_url(url)
    if "#" in url or "@" in found.service_name:  # half of a password
        raise ValueError
    limits = {"socket_timeout": _SECONDS, "socket_connect_timeout": _SECONDS}
    sentinels = Sentinel(found.sentinels, sentinel_kwargs=limits | found.sentinel_kwargs)
    options |= found.connection_kwargs | {"db": found.db}
    return _Pool(found.service_name, sentinels, **options)  # type: ignore[no-untyped-call]


async def why_no_primary(redis: Redis) -> str:
    pool = cast(_Pool, redis.connection_pool)
    reasons = [await _asked(each, pool.service_name) for each in pool.sentinel_manager.sentinels]
    return f"No Sentinel names a primary: {'; '.join(reasons)}. Check them, and REDIS_URL."


async def _asked(sentinel: Redis, name: str) -> str:
    place = "{host}:{port}".format(**sentinel.connection_pool.connection_kwargs)
    try:
        names: Any = await sentinel.sentinel_masters()
    except AuthenticationError:
        return f"{place} needs the right ?sentinel_password= in the URL"
    except ResponseError:
        return f"{place} does not answer as a Sentinel"
    except (RedisError, OSError) as error:
        return f"{place} cannot be reached ({str(error).rstrip('.')})"
    if name in names:
        return f"{place} finds the primary down"
    return f"{place} watches {', '.join(names) or 'nothing'}, and not that name"
