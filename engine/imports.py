"""Imports what is slow to import, off the event loop and one module at a time.

Two threads that enter one package at different modules can each get it half initialised. So no
other thread may be the first to import a library, and a server awaits these before it listens.
"""

import asyncio
import functools
import gc
import importlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_THREAD = ThreadPoolExecutor(1, "imports")


async def imported(name: str) -> Any:
    return await asyncio.get_running_loop().run_in_executor(_THREAD, _import, name)


@functools.cache
def _import(name: str) -> Any:
    module = importlib.import_module(name)
    # An import leaves so many objects that each full collection would stall every request.
    gc.freeze()
    return module
