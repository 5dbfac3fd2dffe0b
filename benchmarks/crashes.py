"""1,000 runs with quorums and writes, while replicas, Redis and the platforms fail."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.harness.chaos.trial import Size, crash_test

SIZE = Size(runs=1000, rounds=10, share=0.01, patience=60)


async def measure():
    began = time.monotonic()
    with TemporaryDirectory() as name:
        report = await crash_test(Path(name), SIZE)
    for label, count in sorted(report.seen.items()):
        print(f"  {label:<36}{count:6}")
    print(f"  {'seconds':<36}{time.monotonic() - began:6.0f}")
    for harm, runs in report.harms.items():
        print(f"  {harm:<36}{len(runs):6}  aim, 0: {'MISSED' if runs else 'met'}", flush=True)
        for run in runs:
            print(f"    {run[:800]}")
    assert not any(report.harms.values()), "A guarantee was broken; the runs are listed above."
    assert not report.breaches, report.breaches
    assert not report.faults_missing, f"These never happened: {report.faults_missing}"
    assert report.seen["writes taken over from a frozen replica"], "No freeze met a write."
    assert report.seen["runs"] == SIZE.runs, f"Not all runs started within {SIZE.limit} s."
