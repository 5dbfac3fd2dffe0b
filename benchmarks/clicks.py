"""From a click to its acknowledgement, and to the next card."""

from benchmarks import report
from benchmarks.games import click, start_games
from benchmarks.rig import running

GAMES = 300
SECONDS = 20


async def measure():
    async with running() as rig:
        games = await start_games(rig, GAMES)
        for rate in (3, 30):
            used = rig.processor_seconds()
            turns = await click(games, per_second=rate, seconds=SECONDS)
            before = [turn.model_asked - turn.clicked for turn in turns]
            after = [turn.card_posted - turn.model_replied for turn in turns]
            both = map(sum, zip(before, after, strict=True))
            print(f"  {len(turns)} clicks, {rate} a second")
            report.times("acknowledgement", (t.acknowledged - t.clicked for t in turns), p99=100)
            report.times("next card, less the model's time", both, median=50)
            report.times("  from the click to the model", before)
            report.times("  from the model to the card", after)
        # Of the last, busiest round, where idling counts for least.
        each = (rig.processor_seconds() - used) / len(turns)
        print(f"  processor time for a click, with Redis's: {1000 * each:.0f} ms")
        print(f"  clicks that were not confirmed: {sum(game.unconfirmed for game in games)}")
