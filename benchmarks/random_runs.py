"""100,000 seeded random runs through the machine, which mix all of its features.

RANDOM_RUNS sets how many, and FIRST_SEED where to begin. A seed plays about five runs.
"""

import gc
import os
import time
import traceback
from itertools import count

from tests.machine.random_runs import features
from tests.machine.random_runs.trial import Trial

RUNS = int(os.environ.get("RANDOM_RUNS", "100000"))
FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
#: The share of events that are also put through a stored copy, with the run card drawn.
CARE = 0.03


async def measure():
    trial, breaches, began, told = Trial(CARE), [], time.process_time(), 0
    # Or every full collection would go through all that has been imported.
    gc.freeze()
    for seed in count(FIRST_SEED):
        try:
            await trial.play(seed)
        except Exception as breach:
            breaches.append(seed)
            print("  BREACH", *traceback.format_exception_only(breach), end="", flush=True)
        if (twentieths := 20 * trial.runs // RUNS) > told or len(breaches) == 100:
            each, told = 1000 * (time.process_time() - began) / max(trial.runs, 1), twentieths
            print(
                f"  {trial.runs:7} runs, {trial.events:8} events, up to seed {seed}: "
                f"{len(breaches)} breaches, {each:.1f} ms of processor time a run",
                flush=True,
            )
        if trial.runs >= RUNS or len(breaches) == 100:
            break
    gc.unfreeze()
    print(f"  {'feature':<48}{'runs':>8}{'first seed':>12}")
    for name in features.ALL:
        print(f"  {name:<48}{trial.seen[name]:8}{trial.first.get(name, ''):>12}")
    print(f"  {'breaches':<48}{len(breaches):8}  aim, 0: {'MISSED' if breaches else 'met'}")
    assert not breaches, f"These seeds broke a guarantee, as printed above: {breaches}"
    assert not trial.missing, f"No run met these features: {trial.missing}"
