"""From a click to the next card, at turn 200 against turn 2."""

import asyncio
from statistics import median

from benchmarks.support import report
from benchmarks.support.games import settle, start_loops
from benchmarks.support.rival import side_by_side

OLD = 5
ROUNDS = 10


async def _prepare(bot):
    games = await start_loops(bot, OLD + OLD * ROUNDS)
    old, young = games[:OLD], games[OLD:]
    await asyncio.gather(*(game.play(199) for game in old))
    for game in young:
        await game.turn()
    return old, young


async def measure():
    async with side_by_side(rivals=1) as bots:
        games = dict(zip(bots, await asyncio.gather(*map(_prepare, bots.values())), strict=True))
        times = {name: {2: [], 200: []} for name in bots}
        for round in range(ROUNDS):
            await settle()
            for name, (old, young) in games.items():
                for game in old:
                    pair = [(200, game), (2, young.pop())]
                    # The first click after a pause is slower, so the ages take turns at it.
                    for age, played in pair[:: 1 if round % 2 else -1]:
                        times[name][age].append(await played.time_alone())
        for name, taken in times.items():
            for age, seconds in taken.items():
                report.times(f"{name}, turn {age}", seconds)
            ratio, aim = (
                median(taken[200]) / median(taken[2]),
                1.1 if name == "skillrelay" else None,
            )
            report.figure(f"{name}, turn 200 over turn 2", ratio, "times", aim)
