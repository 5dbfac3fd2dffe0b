"""Whole conversations on Slack and Teams, while replicas are killed 40 times."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.harness.chaos.conversations import Size, crash_test

SIZE = Size(kills=40, at_once=6)


async def measure():
    began = time.monotonic()
    with TemporaryDirectory() as name:
        report = await crash_test(Path(name), SIZE, seed=2)
    for label, count in sorted(report.seen.items()):
        print(f"  {label:<36}{count:6}")
    print(f"  {'seconds':<36}{time.monotonic() - began:6.0f}")
    print(f"  {'harms':<36}{len(report.harms):6}  aim, 0: {'MISSED' if report.harms else 'met'}")
    for harm in report.harms:
        print(f"    {harm[:3000]}")
    assert not report.harms, "A guarantee was broken; the conversations are listed above."
    assert report.seen["deliveries not confirmed"], "No kill met a request."
