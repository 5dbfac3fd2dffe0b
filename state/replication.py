"""`redis_replicas`: this process learns nothing from Redis that its replicas do not have.

Reads wait as writes do. A second press, a retry or a worker that finds a commit already made would
otherwise act on one that a failover can still undo.
"""

import asyncio
import sys
from typing import Any, NamedTuple, cast

from redis.asyncio import Redis
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.exceptions import ReadOnlyError, RedisError, ResponseError

from state import keys
from state.cancelling import CancellablePool

#: Well within the three seconds that Slack gives an acknowledgement.
_WAIT_MS = 1000
#: A report must fit in a probe's second.
_REPORT_MS = 500
_PAGE = "See docs/operations.md#failover."


class Unreplicated(RedisError):
    """The primary has done what it was asked, but too few replicas have it yet."""


def shortfall(confirmed: int, wanted: int) -> str:
    return (
        f"Too few Redis replicas confirm: {confirmed}, and `redis_replicas` is {wanted}. Nothing "
        "is acknowledged or sent meanwhile. Bring the replicas back, or lower `redis_replicas`."
    )


def _waiting(replicas: int, milliseconds: int) -> list[tuple[Any, ...]]:
    # WAIT covers the stream up to its own connection's last write. PUBLISH is one that stores
    # nothing, needs no fsync, and is allowed when Redis is full.
    return [("PUBLISH", keys.NOTHING, ""), ("WAIT", replicas, milliseconds)]


class ConfirmingPool(CancellablePool):
    """A reply reaches its caller only after its connection is released, so that is what waits."""

    replicas = 0

    async def watched(self) -> int:
        """How many replicas could be promoted, where something else than the primary knows."""
        return 0

    async def release(self, connection: AbstractConnection) -> None:
        try:
            if self.replicas:
                await self._confirm(connection)
            elif isinstance(sys.exception(), ReadOnlyError):
                await self._leave_server(connection)
        finally:
            await super().release(connection)

    async def _confirm(self, connection: AbstractConnection) -> None:
        if not connection.is_connected:
            # Mostly the command has failed. But a failover can close it just after the reply.
            if isinstance(failure := sys.exception(), RedisError | asyncio.CancelledError):
                raise failure
            raise RedisConnectionError("Redis closed the connection.")
        try:
            commands = connection.pack_commands(_waiting(self.replicas, _WAIT_MS))
            await connection.send_packed_command(commands, check_health=False)
            await connection.read_response()
            if (confirmed := await connection.read_response()) < self.replicas:
                raise Unreplicated(shortfall(confirmed, self.replicas))
        except ResponseError:  # as a replica gives for WAIT
            await self._leave_server(connection)
            raise
        except RedisError:
            # The replicas may have left for a new primary, which a new connection finds.
            await connection.disconnect(nowait=True)
            raise

    async def _leave_server(self, connection: AbstractConnection) -> None:
        """A demoted primary can keep its clients, though its address now leads to the new one."""
        await connection.disconnect(nowait=True)
        await self.disconnect(inuse_connections=False)


class Replication(NamedTuple):
    """For reports. Its client must be one that does not wait."""

    redis: Redis
    wanted: int

    async def shortfall(self) -> str | None:
        if not self.wanted:
            return None
        async with self.redis.pipeline(transaction=False) as pipe:
            for command in _waiting(self.wanted, _REPORT_MS):
                pipe.execute_command(*command)
            _, confirmed = await pipe.execute()
        return shortfall(confirmed, self.wanted) if confirmed < self.wanted else None

    async def verdict(self) -> tuple[bool | None, str]:
        """Whether a failover keeps the guarantees: None if some failovers do not."""
        if short := await self.shortfall():
            return False, short
        try:
            connected = (await self.redis.info("replication"))["connected_slaves"]
        except ResponseError:  # an access list may forbid INFO
            return None, f"Redis does not allow INFO, so its replicas were not counted. {_PAGE}"
        count = max(connected, await cast(ConfirmingPool, self.redis.connection_pool).watched())
        if not count:
            return True, "one server with no replica, so nothing can be lost in a failover"
        has = f"Redis has {count} replica{'s' * (count > 1)}"
        if not self.wanted:
            return None, (
                f"{has} and `redis_replicas` is not set, so a failover can lose a click or send a "
                f"write twice. Set `redis_replicas: {count}`. {_PAGE}"
            )
        if self.wanted < count:
            return None, (
                f"{has} and `redis_replicas` is {self.wanted}. A failover keeps the guarantees "
                "only if it promotes the replica that is furthest ahead, which Sentinel does not "
                "always do, and the old primary has stopped. "
                f"`redis_replicas: {count}` keeps them in any failover. {_PAGE}"
            )
        return True, (
            f"{has}, and each must confirm, so any failover keeps the guarantees, unless it "
            f"promotes a server that has lost its disk. {_PAGE}"
        )
