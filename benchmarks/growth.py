"""Redis bytes and processor time for a `for_each` of 20, 200 and 2,000 items."""

from itertools import pairwise

from redis.asyncio import Redis

from benchmarks.support import report
from benchmarks.support.rig import running
from tests.fakes.rest import FakeRest
from tests.harness import repeating
from tests.harness.chats.slack import SlackChat

COUNTS = (20, 200, 2000)


async def _cost(rig, redis, rest, skill, count):
    chat = SlackChat(rig.slack.person(), rig.slack.add_channel())
    sent, used = await repeating.traffic(redis), rig.processor_seconds()
    await repeating.play(chat, rest, skill, count)
    return (await repeating.traffic(redis) - sent) / 1e6, rig.processor_seconds() - used


async def measure():
    async with (
        FakeRest() as rest,
        running(prepare=lambda deployment: repeating.configure(deployment, rest)) as rig,
        Redis.from_url(rig.redis.url) as redis,
    ):
        rig.model.respond = lambda request: "A row of the list."
        for skill in repeating.STEPS:
            await _cost(rig, redis, rest, skill, 5)  # to warm up
            costs = {count: await _cost(rig, redis, rest, skill, count) for count in COUNTS}
            for column, (what, unit) in enumerate([("Redis", "MB"), ("processor", "s")]):
                for count in COUNTS:
                    report.figure(f"{count:,} {skill}: {what}", costs[count][column], unit)
                for few, many in pairwise(COUNTS):
                    ratio = costs[many][column] / costs[few][column]
                    report.figure(f"  {many:,} over {few:,}", ratio, "times", 15)
