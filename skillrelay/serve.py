"""One replica: the platforms, the HTTP server and the workers."""

import asyncio
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import structlog
from aiohttp import web
from redis.exceptions import RedisError

from bots.chat import Chat
from bots.slack.app import connect_slack
from bots.slack.checks import NO_WAY_IN, SlackSetupError
from bots.surface import Surface
from skillrelay.settings import Settings
from skillrelay.wiring import App, wired
from state.connection import durability_warnings
from state.memo import Memo
from state.pace import Pace

log = structlog.get_logger()


@dataclass(frozen=True)
class Server:
    port: int
    app: App


def has_platform(settings: Settings) -> bool:
    env = settings.env
    return bool(env.slack_bot_token or env.slack_app_token or env.slack_signing_secret)


async def serve(settings: Settings, host: str, port: int, role: str) -> None:
    stopping = asyncio.Event()
    async with serving(settings, host=host, port=port, role=role) as server:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        log.info("ready", host=host, port=server.port, role=role)
        await stopping.wait()
        log.info("stopping")


@asynccontextmanager
async def serving(
    settings: Settings, *, host: str, port: int, role: str = "all", pace: Pace | None = None
) -> AsyncIterator[Server]:
    """Stops in the reverse order: first taking requests, then working, then Redis."""
    env = settings.env
    async with AsyncExitStack() as stack:
        app = await stack.enter_async_context(wired(settings, pace))
        relay = app.relay
        await _warn(app)
        slack = await stack.enter_async_context(
            connect_slack(
                bot_token=env.slack_bot_token or "",
                signing_secret=env.slack_signing_secret,
                app_token=env.slack_app_token,
                api_url=env.slack_api_url,
                memo=Memo(relay.store.redis),
            )
        )
        surfaces: dict[str, Surface] = {slack.surface.name: slack.surface}
        queues = app.queues(surfaces)
        await stack.enter_async_context(queues.open())
        if role != "web":
            if relay.models.unavailable(None) is None:
                await relay.models.warm()
            await stack.enter_async_context(queues.working(settings.retention))

        http = web.Application()
        http.router.add_get("/healthz", _alive)
        http.router.add_get("/readyz", partial(_ready, app))
        if role != "worker":
            if not (env.slack_signing_secret or env.slack_app_token):
                raise SlackSetupError(NO_WAY_IN)
            chat = Chat(relay, surfaces)
            stack.push_async_callback(chat.close)
            http.add_routes(slack.routes(chat))
            await stack.enter_async_context(slack.socket(chat))
        runner = web.AppRunner(http, access_log=None, shutdown_timeout=3)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, host, port).start()
        yield Server(runner.addresses[0][1], app)


async def _warn(app: App) -> None:
    for warning in await durability_warnings(app.relay.store.redis):
        log.warning(warning)
    for loaded in app.relay.catalog.all():
        for problem in loaded.problems:
            log.warning(str(problem))


async def _alive(request: web.Request) -> web.Response:
    return web.Response(text="ok")


async def _ready(app: App, request: web.Request) -> web.Response:
    try:
        await asyncio.wait_for(app.relay.store.redis.ping(), 1)
    except (RedisError, TimeoutError):
        return web.Response(status=503, text="Redis does not answer")
    return web.Response(text="ok")
