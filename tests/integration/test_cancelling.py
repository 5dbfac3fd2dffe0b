"""Deadlines and lapsed claims stop their work by cancelling it, often within a Redis command."""

import asyncio

import pytest

from state.connection import connect
from tests.harness.sentinel import Replicated


@pytest.mark.parametrize("replicas", [0, 1])
async def test_a_task_stops_whenever_in_a_command_it_is_cancelled(tmp_path, replicas):
    with Replicated(tmp_path / "nodes", replicas=replicas, sentinels=0) as nodes:
        await nodes.start()
        async with connect(nodes.url, tmp_path, replicas) as connection:

            async def work():
                await connection.redis.ping()
                await connection.redis.pipeline().ping().execute()

            went_on = []
            for turns in range(30):
                await work()  # on a connection that is open
                task = asyncio.create_task(work())
                for _ in range(turns):
                    await asyncio.sleep(0)
                if task.cancel():
                    await asyncio.wait([task])
                    went_on += [] if task.cancelled() else [turns]
            assert went_on == []
