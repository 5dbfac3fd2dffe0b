"""Acknowledgements while 200 model calls are in flight."""

import asyncio

from benchmarks.support import report
from benchmarks.support.games import click, settle, start_loops
from benchmarks.support.rival import side_by_side
from tests.fakes.model import Hold

CALLS = 200


async def _hold_calls(bot):
    for _ in range(CALLS):
        bot.model.script(held := Hold())
        await bot.slack.person().command("mind-reader anything", bot.slack.add_channel())
        await asyncio.wait_for(held.arrived.wait(), 30)


async def _prepare(bot):
    games = await start_loops(bot, 20)
    await _hold_calls(bot)
    await settle()
    return games


async def measure():
    async with side_by_side(rivals=1) as bots:
        prepared = await asyncio.gather(*map(_prepare, bots.values()))
        played = await asyncio.gather(*(click(g, per_second=15, seconds=10) for g in prepared))
        for (name, bot), turns in zip(bots.items(), played, strict=True):
            # A call that had timed out would have been tried again, or have ended its run.
            assert len(bot.model.requests) == CALLS
            assert not any("Retry" in message.labels for message in bot.slack.messages)
            aim = {"p99": 100} if name == "skillrelay" else {}
            report.times(name, (turn.acknowledged - turn.clicked for turn in turns), **aim)
