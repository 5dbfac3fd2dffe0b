"""Waiting on a condition instead of sleeping."""

import asyncio
import inspect
import time

# Only a failing test waits this long, so it is sized for a busy machine importing litellm.
PATIENCE = 30


async def eventually(check, *, seconds=PATIENCE, explain=None):
    """The first truthy result of `check`, which may be async. `explain()` adds to a failure."""
    deadline, pause = time.monotonic() + seconds, 0.002
    while True:
        result = check()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        if time.monotonic() > deadline:
            detail = f": {explain()}" if explain else ""
            raise AssertionError(f"Still {result!r} after {seconds} s{detail}")
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.03)
