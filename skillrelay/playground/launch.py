"""Starts the proxy, a Redis, the bot and the Playground, and stops them in the reverse order."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
from aiohttp import web

from bots.teams.package import MESSAGES_PATH
from engine.refusal import Refused
from skillrelay.playground import tenant
from skillrelay.playground.activities import Activities
from skillrelay.playground.dialogs import Dialogs
from skillrelay.playground.program import Program
from skillrelay.playground.proxy import Proxy
from skillrelay.serve import serving
from skillrelay.settings import Settings
from skillrelay.stand_ins import staffed_skills
from state.connection import connect

_HOST = "127.0.0.1"


@dataclass(frozen=True)
class Playground:
    url: str
    program: Program
    process: asyncio.subprocess.Process


@asynccontextmanager
async def playing(settings: Settings, port: int) -> AsyncIterator[Playground]:
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        # The Playground forgets its messages when it stops, so no run outlives it either.
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="playground-")))
        program = Program.found(folder)
        settings, members = tenant.populated(settings)

        socket = aiohttp.UnixConnector(str(program.socket))
        to_playground = await enter(aiohttp.ClientSession("http://localhost", connector=socket))
        to_bot = await enter(aiohttp.ClientSession())
        activities = Activities(to_bot, Dialogs(to_playground), members)
        proxy = Proxy(to_playground, activities)
        url = await enter(_listening(proxy.application(), port)) + proxy.prefix

        redis = await enter(connect(None, folder))
        bot = await enter(serving(tenant.confined(settings, url, redis.url), host=_HOST, port=0))
        activities.endpoint = f"http://{_HOST}:{bot.port}{MESSAGES_PATH}"
        activities.prepare = partial(staffed_skills, bot.app)
        activities.service_url = f"{url}/_connector"

        configuration = tenant.configuration(members)
        running = program.running(configuration, url + MESSAGES_PATH, activities.service_url)
        yield Playground(f"{url}/", program, await enter(running))


@asynccontextmanager
async def _listening(app: web.Application, port: int) -> AsyncIterator[str]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, _HOST, port).start()
        except OSError as error:
            raise Refused(
                f"Cannot listen on {_HOST}:{port}: {os.strerror(error.errno or 0)}. "
                'Give another port, as in: make playground ARGS="--port 0"'
            ) from None
        yield f"http://{_HOST}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
