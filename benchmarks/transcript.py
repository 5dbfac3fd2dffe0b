"""Redis bytes of a conversation's turn 200 against its turn 20, on one replica and on two."""

import asyncio
import itertools
import time
from statistics import mean

from redis.asyncio import Redis

from benchmarks.support import report
from benchmarks.support.rig import running
from benchmarks.support.talking import Thread, with_assistant
from tests.harness.repeating import traffic

TURNS = 220
AIM = 1.1
#: Seconds for what a turn does after its reply.
_SETTLE = 0.06
_IDLE = 3


async def _play(replicas):
    """By turn, from 1: its bytes. And the turns that summed up."""
    async with (
        running(["all"] * replicas, with_assistant) as rig,
        Redis.from_url(rig.redis.url) as redis,
    ):
        urls = itertools.cycle(replica.slack_url for replica in rig.replicas)
        for _ in rig.replicas:  # Or the first turns would pay for loading scripts and the skill.
            await Thread(rig).say(via=next(urls))
        await asyncio.sleep(1)
        asking = -await traffic(redis) + (before := await traffic(redis))
        await asyncio.sleep(_IDLE)
        idling = (await traffic(redis) - before - asking) / _IDLE
        thread, sizes, summing = Thread(rig), {}, []
        before, began = await traffic(redis), time.monotonic()
        for turn in range(1, TURNS + 1):
            summaries = thread.model.summaries
            await thread.say(mention=turn == 1, via=next(urls))
            await asyncio.sleep(_SETTLE)
            after, ended = await traffic(redis), time.monotonic()
            sizes[turn] = after - before - asking - idling * (ended - began)
            summing += [turn] * (thread.model.summaries > summaries)
            before, began = after, ended
    return sizes, summing


async def measure():
    # Side by side, since bytes do not depend on how busy the machine is.
    played = await asyncio.gather(_play(1), _play(2))
    for side, (sizes, summing) in zip(("one replica", "two in turn"), played, strict=True):
        assert summing and summing[0] > 20, summing
        print(f"  {side}; these turns summed up: {', '.join(map(str, summing))}")
        early, late = (mean(map(sizes.get, turns)) for turns in (range(11, 21), range(181, 221)))
        late_summing = mean(sizes[turn] for turn in summing if turn > 180)
        for label, size in {"turn 20": sizes[20], "turn 200": sizes[200]}.items():
            report.figure(label, size / 1000, "kB")
        report.figure("turn 200 over turn 20", sizes[200] / sizes[20], "times", AIM)
        report.figure("turns 181 to 220, all, over turns 11 to 20", late / early, "times", AIM)
        report.figure("of those, the ones that summed up", late_summing / early, "times", AIM)
