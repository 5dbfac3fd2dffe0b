"""A task that is cancelled in the middle of a Redis command does not go on after it.

redis-py sends within `asyncio.wait_for`, which on Python 3.11 swallows a cancellation that comes
as the send finishes. A deadline would then pass unnoticed, and a worker whose claim has lapsed
would post beside its successor.
"""

import asyncio
from typing import Any

from redis.asyncio import BlockingConnectionPool
from redis.asyncio.connection import AbstractConnection


class CancellablePool(BlockingConnectionPool):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        #: Who has each connection, and how often they had been cancelled when they asked for it.
        self._lent: dict[AbstractConnection, tuple[asyncio.Task[Any], int]] = {}

    async def get_connection(self, *args: Any, **options: Any) -> AbstractConnection:
        task = asyncio.current_task()
        assert task
        cancelled = task.cancelling()
        connection: AbstractConnection
        connection = await super().get_connection(*args, **options)  # type: ignore[no-untyped-call]
        self._lent[connection] = task, cancelled
        return connection

    async def release(self, connection: AbstractConnection) -> None:
        task, cancelled = self._lent.pop(connection, (None, 0))
        await super().release(connection)
        if task and task is asyncio.current_task() and task.cancelling() > cancelled:
            raise asyncio.CancelledError
