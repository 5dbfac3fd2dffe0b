"""Connecting to Slack and Teams, so that trouble with one never stops the other."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import structlog
from aiohttp import web

from bots.chat.handlers import Chat
from bots.surface import SetupError, Surface
from engine.directory import Directory
from skillrelay.wiring import App
from state import metrics
from state.commit.jobs import not_cancelled
from state.shared_values import SharedValues

log = structlog.get_logger()

#: How long a start waits for one platform once the other has answered.
_STRAGGLER_SECONDS = 5
#: Between checks of a platform that works. They also renew Teams' token before it is needed.
_RECHECK_SECONDS = 60
_MALFORMED = "Check that its credential was copied whole, with no line break in it."


@dataclass(eq=False)
class _Platform:
    surface: Surface
    people: Directory
    sign_in: Callable[[], Awaitable[object]]
    routes: Callable[[Chat], Awaitable[list[web.RouteDef]]]
    #: Opens its connection for requests, if it has one and that is not open.
    listen: Callable[[Chat], Awaitable[None]] | None = None
    is_cut_off: Callable[[], Awaitable[bool]] | None = None
    #: What its last attempt met. None if that worked.
    trouble: str | None = "It has not answered yet."
    tried_at: float = 0.0
    has_worked: bool = False
    attempting: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def warning(self) -> str | None:
        return self.trouble and f"{self.surface.name.title()} is not connected. {self.trouble}"


class Platforms:
    def __init__(self, platforms: list[_Platform], app: App, sockets: AsyncExitStack) -> None:
        self.surfaces = {platform.surface.name: platform.surface for platform in platforms}
        self._all, self._app, self._sockets = platforms, app, sockets
        self._chat: Chat | None = None
        self._tasks: list[asyncio.Future[Any]] = []

    @property
    def warnings(self) -> list[str]:
        return [self._app.settings.secrets.scrub(p.warning) for p in self._all if p.warning]

    async def is_cut_off(self) -> bool:
        """Whether no request can arrive. A replica that is not ready loses its other ways in."""
        lost = [(p.is_cut_off and await p.is_cut_off()) or not p.has_worked for p in self._all]
        settings = self._app.settings
        return bool(lost) and all(lost) and not (settings.api_tokens or settings.hooks)

    async def start(self) -> None:
        await self._until_one_works([self._attempt(p, sign_in=True) for p in self._all])
        self._tasks += [asyncio.create_task(self._watch(p)) for p in self._all]

    async def listen(self, chat: Chat) -> list[web.RouteDef]:
        """Starts taking requests, and returns the routes that they come by."""
        self._chat = chat
        working = [platform for platform in self._all if not platform.trouble]
        await self._until_one_works([self._attempt(p, sign_in=False) for p in working])
        return [route for platform in self._all for route in await platform.routes(chat)]

    async def stop(self) -> None:
        """Stops trying and listening. The surfaces can still send."""
        for task in self._tasks:
            # A library's time-out can swallow a cancel.
            while task.cancel():
                await asyncio.wait([task], timeout=1)
        await self._sockets.aclose()

    async def _until_one_works(self, attempts: list[Awaitable[bool]]) -> None:
        """Raises `SetupError` if none does, since the replica would then serve no chat."""
        pending = set(map(asyncio.ensure_future, attempts))
        self._tasks += pending
        while pending:
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            if any(task.result() for task in done):
                break
        if pending:
            await asyncio.wait(pending, timeout=_STRAGGLER_SECONDS)
        if self._all and all(platform.trouble for platform in self._all):
            raise SetupError("\n".join(str(platform.trouble) for platform in self._all))

    async def _attempt(self, platform: _Platform, *, sign_in: bool) -> bool:
        async with platform.attempting:
            try:
                if sign_in:
                    await platform.sign_in()
                if self._chat and platform.listen:
                    await platform.listen(self._chat)
            except SetupError as error:
                platform.trouble = str(error)
            except Exception as error:  # A library may raise anything at a malformed credential.
                log.exception("platform not checked", surface=platform.surface.name)
                platform.trouble = f"Signing in raised {type(error).__name__}. {_MALFORMED}"
            else:
                platform.trouble, platform.has_worked = None, True
            platform.tried_at = time.monotonic()
            return not platform.trouble

    async def _watch(self, platform: _Platform) -> None:
        name, warned = platform.surface.name, False
        metrics.PLATFORM_UP.labels(name).set_function(lambda: not platform.trouble)
        while not_cancelled():
            if platform.warning:
                log.error(f"{platform.warning} Its messages wait, and it is being tried again.")
            elif warned:
                log.info(f"{name.title()} is connected again.")
            warned = bool(platform.trouble)
            await asyncio.sleep(self._app.timings.grace)
            if platform.trouble or time.monotonic() > platform.tried_at + _RECHECK_SECONDS:
                await self._attempt(platform, sign_in=True)


@asynccontextmanager
async def connected(app: App) -> AsyncIterator[Platforms]:
    """Those that are configured. One that is refused or away is tried until it works."""
    env, sockets = app.settings.env, AsyncExitStack()
    async with AsyncExitStack() as stack:
        found = [await _slack(stack, sockets, app)] if env.has_slack else []
        found += [await _teams(stack, app)] if env.has_teams else []
        for platform in found:
            app.relay.identities.add(platform.surface.name, platform.people)
        platforms = Platforms(found, app, sockets)
        stack.push_async_callback(platforms.stop)
        await platforms.start()
        yield platforms


# Each platform's SDK is slow to import, so only a configured one is.
async def _slack(stack: AsyncExitStack, sockets: AsyncExitStack, app: App) -> _Platform:
    from bots.slack.app import open_slack
    from bots.slack.checks import NO_WAY_IN, SlackSetupError

    env = app.settings.env
    slack = await stack.enter_async_context(
        open_slack(
            bot_token=env.slack_bot_token or "",
            signing_secret=env.slack_signing_secret,
            app_token=env.slack_app_token,
            api_url=env.slack_api_url,
            redis=app.store.redis,
        )
    )

    async def routes(chat: Chat) -> list[web.RouteDef]:
        return slack.routes(chat)

    async def listen(chat: Chat) -> None:
        if not (env.slack_signing_secret or env.slack_app_token):
            raise SlackSetupError(NO_WAY_IN)
        if slack.lacks_socket:
            await sockets.enter_async_context(slack.socket(chat))

    return _Platform(slack.surface, slack.people, slack.sign_in, routes, listen, slack.is_cut_off)


async def _teams(stack: AsyncExitStack, app: App) -> _Platform:
    from bots.teams.app import connect_teams
    from bots.teams.credentials import Credentials

    credentials, shared = Credentials.of(**app.settings.env.teams), SharedValues(app.store.redis)
    teams = await stack.enter_async_context(connect_teams(credentials, shared))
    return _Platform(teams.surface, teams.people, teams.sign_in, partial(teams.routes, app.relay))
