"""Letting a write hold up a process that is stopping."""

import asyncio
import time
from collections.abc import Coroutine

import structlog

log = structlog.get_logger()


async def outlasting(
    work: Coroutine[None, None, None], is_writing: asyncio.Event, grace: float, run_id: str
) -> None:
    """Do the work. Once it `is_writing`, cancels reach it only `grace` seconds after the first."""
    task, deadline = asyncio.create_task(work), None
    while not task.done():
        try:
            await asyncio.wait([task], timeout=deadline and max(0, deadline - time.monotonic()))
        except asyncio.CancelledError:
            if is_writing.is_set():
                if deadline is None:
                    log.info("waiting for a write before stopping", run_id=run_id)
                    deadline = time.monotonic() + grace
                continue
        # A library's time-out can swallow a cancel, so the next is passed on too.
        is_writing.clear()
        deadline = None
        task.cancel()
    task.result()
