"""A click, and idling, with 100,000 other runs waiting against none."""

import asyncio
from statistics import median

from redis.asyncio import Redis

from benchmarks.lists import OTHERS, store_copies
from benchmarks.support import report
from benchmarks.support.games import settle, start_loops
from benchmarks.support.rig import running
from state import keys

ROUNDS = 150
IDLE_SECONDS = 10


async def _used(rigs, work):
    """Each deployment's processor time while the work goes on."""
    before = [rig.processor_seconds() for rig in rigs]
    await work
    return [rig.processor_seconds() - used for rig, used in zip(rigs, before, strict=True)]


async def _take_turns(games, times):
    for _ in range(ROUNDS):
        for game, taken in zip(games, times, strict=True):
            taken.append(await game.time_alone())
    await settle()


async def measure():
    # Two deployments take turns, so that whatever else the machine does slows both alike.
    async with running() as empty, running() as full:
        rigs, times = (empty, full), ([], [])
        games = [game for [game] in await asyncio.gather(*(start_loops(rig, 1) for rig in rigs))]
        async with Redis.from_url(full.redis.url, decode_responses=True) as redis:
            await store_copies(redis, games[1].run_id, OTHERS)
            assert await redis.zcard(keys.DUE) > OTHERS
        busy = await _used(rigs, _take_turns(games, times))
        idle = await _used(rigs, asyncio.sleep(IDLE_SECONDS))
    for others, seconds in zip((0, OTHERS), times, strict=True):
        report.times(f"next card, {others:,} other runs", seconds)
    report.figure("time to the card, over none", median(times[1]) / median(times[0]), "times", 1.1)
    report.figure("processor time for a click, over none", busy[1] / busy[0], "times", 1.1)
    none, many = (1000 * used / IDLE_SECONDS for used in idle)
    report.figure("idle processor time, no other runs", none, "ms a second")
    report.figure(f"idle processor time, {OTHERS:,} other runs", many, "ms a second", none)
