"""Plays seeds, and counts the runs that have met each feature.

`python -m tests.machine.random_runs.trial SEED` replays one, and prints all that happened in it.
"""

import asyncio
import signal
import sys
from collections import Counter
from dataclasses import dataclass, field

from tests.machine.random_runs import features
from tests.machine.random_runs.world import World

#: Seconds of processor time, which is some hundred times what a seed takes.
_ENDLESS = 10


async def _play(world):
    def interrupt(*_):
        raise AssertionError("an event never ends")

    earlier = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, _ENDLESS)
    try:
        await world.play()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


@dataclass
class Trial:
    care: float
    runs: int = 0
    events: int = 0
    #: By feature: how many runs have met it, and the first seed that had one.
    seen: Counter = field(default_factory=Counter)
    first: dict = field(default_factory=dict)

    async def play(self, seed):
        world = World(seed, self.care)
        try:
            await _play(world)
        except Exception as breach:
            breach.add_note(f"Seed {seed}. To replay it: python -m {__spec__.name} {seed}")
            raise
        finally:
            for seat in world.seats.values():
                self.runs += 1
                self.events += seat.events
                self.seen.update(seat.story.features)
                for name in seat.story.features:
                    self.first.setdefault(name, seed)

    @property
    def missing(self):
        return [name for name in features.ALL if not self.seen[name]]


async def _replay(seed):
    world = World(seed, care=1, log=print)
    for step in world.library.steps.values():
        if step["position"] < 99 and not step["skill"].startswith("#"):
            print(step)
    await _play(world)


if __name__ == "__main__":
    asyncio.run(_replay(int(sys.argv[1])))
