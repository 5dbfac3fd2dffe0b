"""One replica: the platforms, the HTTP server and the workers."""

import asyncio
import signal
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import structlog
from aiohttp import web

from bots.api import routes as api
from bots.api.calls import ApiCaller
from bots.api.hooks.receive import Receiver
from bots.chat.handlers import Chat
from bots.delivery.alerts import alert
from bots.links import Links
from bots.web import graph_page, local_page, sign_in_page
from engine.approvals.rules import LOCAL
from engine.review.hooks import hook_faults
from skillrelay import probes, review
from skillrelay.local import LocalChat, announce, for_local_chat
from skillrelay.platforms import connected
from skillrelay.settings import Settings
from skillrelay.wiring import App, wired
from state.connection import durability_warnings
from state.sign_ins import resuming
from state.timings import Timings
from state.workers.rule_changes import following_rules
from state.workers.scheduler import Clock, Scheduler

log = structlog.get_logger()


@dataclass(frozen=True)
class Server:
    port: int
    app: App
    #: The local chat's address, if it is on.
    url: str | None = None


async def serve(settings: Settings, host: str, port: int, role: str) -> None:
    stopping = asyncio.Event()
    async with serving(settings, host=host, port=port, role=role) as server:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        if server.url:
            await announce(server.url)
        log.info("ready", host=host, port=server.port, role=role)
        await stopping.wait()
        log.info("stopping")


async def serve_mcp(settings: Settings, token: str) -> None:
    """It works on the token's runs itself, so it needs no `serve` beside it."""
    from bots.api.mcp.transports import serve_stdio

    async with AsyncExitStack() as stack:
        app = await stack.enter_async_context(wired(settings))
        caller = ApiCaller(app.relay, app.watch, token)
        surfaces = (await stack.enter_async_context(connected(app))).surfaces
        pool = app.pool(surfaces, only_for=lambda who: who.key == caller.person.key)
        await stack.enter_async_context(pool.open())
        await stack.enter_async_context(pool.working(app.retention))
        await serve_stdio(caller)


@asynccontextmanager
async def serving(
    settings: Settings,
    *,
    host: str,
    port: int,
    role: str = "all",
    timings: Timings | None = None,
    clock: Clock = time.time,
) -> AsyncIterator[Server]:
    """Stops in the reverse order: first taking requests, then working, then Redis."""
    is_local = not (settings.env.has_slack or settings.env.has_teams or settings.api_tokens)
    if is_local:
        settings = for_local_chat(settings, host, role)
    async with AsyncExitStack() as stack:
        app = await stack.enter_async_context(wired(settings, timings, serving=True))
        relay = app.relay
        await relay.skills()  # Hundreds take longer to load than a request may wait.
        stack.callback(asyncio.create_task(_warn(app)).cancel)
        platforms = await stack.enter_async_context(connected(app))
        surfaces = dict(platforms.surfaces)
        local = await LocalChat.open(app) if is_local else None
        if local:
            surfaces[LOCAL] = local.surface
            relay.identities.add(LOCAL, local.surface)
        # The local chat's stand-ins and rules must not touch real runs in the same data folder.
        pool = app.pool(surfaces, (lambda who: who.surface == LOCAL) if local else None)
        await stack.enter_async_context(pool.open())
        if role != "web":
            if relay.models.unavailable(None) is None:
                await relay.models.warm()
            await stack.enter_async_context(pool.working(app.retention))
            await stack.enter_async_context(resuming(relay, app.timings))
            if not local:
                tell = partial(alert, surfaces)
                scheduler = Scheduler(
                    relay, app.store.redis, settings.schedules, app.timings, clock, tell
                )
                await stack.enter_async_context(scheduler.running())
                await stack.enter_async_context(
                    following_rules(relay, app.store.redis, app.timings)
                )

        http = web.Application(middlewares=[local_page.guard] if local else [])
        http.add_routes(probes.routes(app.connection.replication, platforms))
        if role != "worker":
            base = "" if local else settings.public_url
            links = None if base is None else Links(app.store.redis, base)
            chat = Chat(relay, surfaces, links)
            if links:
                http.add_routes(graph_page.routes(relay, app.watch, links))
                http.add_routes(local.routes(chat, links) if local else [])
            if relay.accounts.servers:
                http.add_routes(sign_in_page.routes(relay.accounts))
            stack.push_async_callback(chat.close)
            stack.push_async_callback(platforms.stop)
            http.add_routes(await platforms.listen(chat))
            http.add_routes(_api_routes(app))
            if not local:
                hooks = await stack.enter_async_context(aclosing(Receiver(relay, surfaces)))
                http.add_routes(hooks.routes())
            elif settings.hooks:
                log.warning("The local chat takes no webhooks. Connect Slack or Teams for them.")
            # A call that is waiting gets its run as it stands, and not a broken connection.
            http.on_shutdown.append(lambda _: app.watch.aclose())
        runner = web.AppRunner(http, access_log=None, shutdown_timeout=3)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, host, port).start()
        port, name = runner.addresses[0][1], f"[{host}]" if ":" in host else host
        yield Server(port, app, f"http://{name}:{port}/?token={local.token}" if local else None)


def _api_routes(app: App) -> list[web.RouteDef]:
    routes = api.routes(app.relay, app.watch)
    if app.settings.api_tokens:
        from bots.api.mcp import transports

        routes += transports.routes(app.relay, app.watch, app.settings.public_url)
    return routes


async def _warn(app: App) -> None:
    for warning in await durability_warnings(app.store.redis):
        log.warning(warning)
    is_safe, verdict = await app.connection.replication.verdict()
    if not is_safe:
        log.warning(verdict)
    for loaded in await app.relay.skills():
        for problem in loaded.problems:
            log.warning(str(problem))
    for _, fault in hook_faults(app.settings.hooks, app.catalog):
        log.warning(fault)
    for warning in await review.warnings(app.relay, app.settings):
        log.warning(warning)
