"""Processor time for a click, against the rival's."""

import asyncio
import re

from benchmarks.support import report
from benchmarks.support.games import click, settle, start_games, start_loops
from benchmarks.support.rival import side_by_side

GAMES = 20  # so each is clicked every 2 s, and no two of its clicks share a redrawing
RATE = 10
SECONDS = 20


async def _cost(bot, start):
    games = await start(bot, GAMES)
    await click(games, per_second=RATE, seconds=GAMES // RATE)  # to warm up
    await settle()
    before = bot.processor_seconds()
    turns = await click(games, per_second=RATE, seconds=SECONDS)
    await settle()
    return 1000 * (bot.processor_seconds() - before) / len(turns), _thread(games[0])


def _thread(game):
    """What the person is left with, less the ids and the dots between words."""
    return [(re.sub(r"\b\w{12}\b|(?i:u|tag-)\d+|· ", "", m.words), m.labels) for m in game.shown]


async def measure():
    async with side_by_side() as bots:
        for label, start in (("no model", start_loops), ("mind-reader", start_games)):
            results = await asyncio.gather(*(_cost(bot, start) for bot in bots.values()))
            (ours, rival, thrifty), threads = zip(*results, strict=True)
            assert all(thread == threads[0] for thread in threads), threads
            for name, (cost, _) in zip(bots, results, strict=True):
                report.figure(f"{label}: {name}", cost, "ms")
            report.figure(f"{label}: ours over the rival's", ours / rival, "times", 2 / 3, 0.85)
            report.figure("  when it saves only at waits", ours / thrifty, "times")
