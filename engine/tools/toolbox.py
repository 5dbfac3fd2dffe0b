"""Every tool that the configuration offers, by name. Only `send` changes anything."""

import asyncio
import copy
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from engine.refusal import Unanswered
from engine.schemas.fitting import Misfit, fit
from engine.suggest import suggest
from engine.tools.files import FileTools
from engine.tools.http_settings import HttpTool
from engine.tools.http_tools import HttpTools
from engine.tools.mcp_tools import McpTools
from engine.tools.personal_connections import PersonalConnections
from engine.tools.personal_tools import Anybody, Nobody, Somebody
from engine.tools.provider import Provider
from engine.tools.settings import McpServer
from engine.tools.sign_ins import Records
from engine.tools.types import Call, NoSuchTool, Tool, ToolError, ToolResult
from engine.tools.workspace import Workspace

T = TypeVar("T")

#: How long to wait for an authorization server: the SDK's first three pauses.
OUTAGE_SECONDS = 40.0

_Offer = tuple[Provider, Tool]
_KEYS = '"mcp_servers" or "http_tools"'


class Toolbox:
    def __init__(
        self,
        servers: Mapping[str, McpServer],
        workspace: Path,
        *,
        allow_outside: bool,
        protected: Sequence[Path],
        timeout: float,
        connect: bool = True,
        http_tools: Mapping[str, HttpTool] | None = None,
        vault: Records | None = None,
    ) -> None:
        """With `connect` false, a server is connected to only when it is first needed.

        `vault` has the sign-ins for servers with `as: person`.
        """
        #: How long a call may take. The caller applies it, so as to still hear of a late result.
        self.timeout = timeout
        self._connect = connect
        self._files = FileTools(Workspace(workspace, allow_outside, protected))
        self._personal = {name: server for name, server in servers.items() if server.is_personal}
        self._vault, self._connections = vault, PersonalConnections()
        self._shared: list[Provider] = [
            self._files,
            *(McpTools(name, server) for name, server in servers.items() if not server.is_personal),
            HttpTools(http_tools or {}),
        ]
        self._providers = [*self._shared, *(Anybody(*entry) for entry in self._personal.items())]

    async def __aenter__(self) -> Self:
        if self._connect:
            for provider in self._providers:
                provider.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(self._connections.close(), *(p.close() for p in self._providers))

    def of(self, account: str | None) -> "Toolbox":
        """The tools as one person has them. None stands for a token or a schedule with no owner."""
        if not self._personal:
            return self
        theirs = copy.copy(self)
        theirs._providers = self._shared + [
            Somebody(name, server, account, self._vault, self._connections)
            if account and self._vault
            else Nobody(name)
            for name, server in self._personal.items()
        ]
        return theirs

    async def find(self, name: str, wait: float | None = None) -> Tool:
        """By full name, or by bare name if that is unique. TimeoutError if `wait` runs out."""
        async with asyncio.timeout(wait):
            return (await self._find(name))[1]

    async def tools(self) -> list[Tool]:
        """Those that can be called now; `troubles` then says what is left out."""
        await _catch_up(self._providers)
        await _refresh(p for p in self._providers if p.tools is None and not p.trouble)
        colliding = self._colliding()
        return [
            tool
            for provider in self._providers
            for tool in (provider.tools or {}).values()
            if not provider.trouble and tool.name not in colliding
        ]

    def troubles(self) -> dict[str, str]:
        """What is wrong, by server, as far as is known."""
        found = {p.name: p.trouble for p in self._providers if p.trouble}
        for name in self._colliding():
            offers = _offers(self._providers, name)
            for provider, _ in offers:
                found.setdefault(provider.name, _collision(name, offers))
        return found

    async def prepare(self, name: str, arguments: Any, *, blind: bool = False) -> Call:
        provider, tool = await self._find(name)
        try:
            fitted = await asyncio.to_thread(fit, arguments, tool.parameters)
        except Misfit as misfit:
            raise ToolError(str(misfit)) from None
        call = Call(tool=tool, arguments=fitted, blind=blind)
        call.change = await provider.preview(call)
        return call

    async def ready(self, call: Call) -> None:
        """Checks all that can be checked just before a write is committed as started."""

        async def check() -> None:
            await (await self._provider(call)).ready(call)

        await self._patiently(check)

    async def send(self, call: Call) -> ToolResult:
        """Sends once. ToolError means certainly not sent; OutcomeUnknown, perhaps sent."""

        async def send() -> ToolResult:
            return await (await self._provider(call)).send(call)

        try:
            # A write has waited in `ready`. Here it could go out after its time-out.
            return await (self._patiently(send) if call.tool.read_only else send())
        except Unanswered as error:
            # The sign-in could not be read, which comes before any sending.
            raise ToolError(str(error)) from None

    async def _patiently(self, act: Callable[[], Awaitable[T]]) -> T:
        """A server outlasts a brief outage of an authorization server. A command reports it."""
        until = time.monotonic() + OUTAGE_SECONDS * self._connect
        while True:
            try:
                return await act()
            except ToolError as error:
                if error.retry_after is None or time.monotonic() + error.retry_after > until:
                    raise
                await asyncio.sleep(error.retry_after)

    async def _provider(self, call: Call) -> Provider:
        # Never by bare name: an approved call goes to the tool on the card, or nowhere.
        if offer := await self._by_full_name(call.tool.name):
            return offer[0]
        raise NoSuchTool(f'The tool "{call.tool.name}" is no longer offered. Check {_KEYS}.')

    async def _find(self, name: str) -> _Offer:
        if _offers([self._files], self._files.full_name(name)):
            # Whatever the servers offer, so that no server's trouble can break a file tool.
            name = self._files.full_name(name)

        async def look() -> _Offer:
            return await self._by_full_name(name) or await self._by_bare_name(name)

        return await self._patiently(look)

    async def _by_full_name(self, name: str) -> _Offer | None:
        owners = [provider for provider in self._providers if provider.may_offer(name)]
        await _catch_up(owners)
        works = any(not provider.trouble for provider, _ in _offers(owners, name))
        await _refresh(p for p in owners if not works or (p.tools is None and not p.trouble))
        offers = _offers(owners, name)
        if len(offers) > 1:
            raise ToolError(_collision(name, offers))
        for provider in [provider for provider, _ in offers] or owners:
            if provider.trouble:
                text = f'The tool "{name}" is not available. {provider.trouble}'
                raise NoSuchTool(text, provider.retry_after)
        if offers:
            return offers[0]
        return next(((p, tool) for p in owners if (tool := p.unlisted(name))), None)

    async def _by_bare_name(self, name: str) -> _Offer:
        # Not a person's own servers, or the name would mean one tool or another by who asks.
        def offers() -> list[_Offer]:
            return [found for p in self._shared for found in _offers([p], p.full_name(name))]

        known = bool(offers())
        await _refresh(p for p in self._shared if p.tools is None or not known)
        # A server that is down still counts, with the tools that it had.
        names = [tool.name for _, tool in offers()]
        unlisted = [provider.trouble for provider in self._shared if provider.tools is None]
        if len(names) > 1:
            raise ToolError(f'Several tools are named "{name}". Use one of: {", ".join(names)}.')
        if names and unlisted:
            raise ToolError(
                f'"{name}" may also be a tool of a server that has not listed its tools. '
                f'If "{names[0]}" is meant, use that full name. {unlisted[0]}'
            )
        if names and (offer := await self._by_full_name(names[0])):
            return offer
        spellings = [
            spelling
            for provider in self._shared
            for full in provider.tools or {}
            for spelling in (full, full.removeprefix(f"{provider.name}_"))
        ]
        remedy = suggest(name, spellings) or f" Check its name, and {_KEYS}."
        for server in self._personal:
            if not name.startswith(f"{server}_"):
                remedy += f' If it is a tool of "{server}", write "{server}_{name}".'
        troubles = [provider.trouble for provider in self._providers if provider.trouble]
        raise NoSuchTool(" ".join([f'There is no tool "{name}".{remedy}', *troubles]))

    def _colliding(self) -> set[str]:
        counts = Counter(name for provider in self._providers for name in provider.tools or {})
        return {name for name, count in counts.items() if count > 1}


async def _refresh(providers: Iterable[Provider]) -> None:
    await asyncio.gather(*(provider.refresh() for provider in providers))


async def _catch_up(providers: Iterable[Provider]) -> None:
    if personal := [provider for provider in providers if isinstance(provider, Somebody)]:
        await asyncio.gather(*(provider.catch_up() for provider in personal))


def _offers(providers: Iterable[Provider], full_name: str) -> list[_Offer]:
    return [(p, p.tools[full_name]) for p in providers if p.tools and full_name in p.tools]


def _collision(name: str, offers: list[_Offer]) -> str:
    servers = " and ".join(f'"{provider.name}"' for provider, _ in offers)
    return f'{servers} each have a tool whose full name is "{name}". Rename one in {_KEYS}.'
