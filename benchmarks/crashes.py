"""10,000 runs of every kind that writes, while replicas, Redis and the platforms fail.

CRASHES_RUNS sets another number, and CRASHES_SEED other dice. CRASHES_REDIS_REPLICAS=0 shows what
the failovers do without that setting.
"""

import math
import os
import shutil
import time
from pathlib import Path
from tempfile import mkdtemp

from tests.harness.chaos.trial import Size, crash_test

_RUNS_A_ROUND = 400


async def measure():
    runs, seed, replicas = (
        int(os.environ.get(f"CRASHES_{name}", default))
        for name, default in (("RUNS", 10_000), ("SEED", 1), ("REDIS_REPLICAS", 1))
    )
    rounds = math.ceil(runs / _RUNS_A_ROUND)
    size = Size(runs, rounds, share=0.01, patience=60, longest_outage=3, redis_replicas=replicas)
    began, folder = time.monotonic(), Path(mkdtemp(prefix="crashes-"))
    print(f"  The logs are in {folder}, which is kept if anything goes wrong.", flush=True)

    def progress(world):
        harmed = [story.case for story in world.stories.values() if story.harms]
        done = f"{time.monotonic() - began:5.0f} s {world.seen['runs']:6} runs"
        print(f"  {done}, {len(harmed)} harmed", *harmed[-3:], flush=True)

    report = await crash_test(folder, size, seed, progress)
    for label, count in sorted(report.seen.items()):
        print(f"  {label:<48}{count:9}")
    print(f"  {'seconds':<48}{time.monotonic() - began:9.0f}")
    for harm, accounts in report.harms.items():
        for account in accounts:
            print(f"\n{harm}: {account}\n")
    for harm, accounts in report.harms.items():
        print(f"  {harm:<48}{len(accounts):9}  aim, 0: {'MISSED' if accounts else 'met'}")
    assert not any(report.harms.values()), "A guarantee was broken; the cases are listed above."
    assert not report.breaches, report.breaches
    assert not report.missing, f"These never happened: {report.missing}"
    assert report.seen["writes taken over from a frozen replica"], "No freeze met a write."
    shutil.rmtree(folder)
