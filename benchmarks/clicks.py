"""From a click to its acknowledgement, and to the next card."""

from benchmarks.support import report
from benchmarks.support.games import click, start_games
from benchmarks.support.rig import resident_bytes, running

GAMES = 300
SECONDS = 20


async def _play(rig, games, rate):
    used, unconfirmed = rig.processor_seconds(), sum(game.unconfirmed for game in games)
    turns = await click(games, per_second=rate, seconds=SECONDS)
    before = [turn.model_asked - turn.clicked for turn in turns]
    after = [turn.card_posted - turn.model_replied for turn in turns]
    both = map(sum, zip(before, after, strict=True))
    print(f"  {len(turns)} clicks, {rate} a second")
    report.times("acknowledgement", (t.acknowledged - t.clicked for t in turns), p99=100)
    report.times("next card, less the model's time", both, median=50)
    report.times("  from the click to the model", before)
    report.times("  from the model to the card", after)
    each = (rig.processor_seconds() - used) / len(turns)
    report.figure("processor time for a click, with Redis's", 1000 * each, "ms")
    print(f"  not confirmed: {sum(game.unconfirmed for game in games) - unconfirmed}")


async def measure():
    for roles, rates in ((("all",), (3, 15, 30)), (("web", "worker"), (15, 30))):
        print(f"  roles: {', '.join(roles)}")
        async with running(roles) as rig:
            games = await start_games(rig, GAMES)
            for rate in rates:
                await _play(rig, games, rate)
            for role, replica in zip(roles, rig.replicas, strict=True):
                report.figure(
                    f"resident memory, {role}", resident_bytes(replica.process) / 1e6, "MB"
                )
