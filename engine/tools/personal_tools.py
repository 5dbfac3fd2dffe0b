"""A server with `as: person`, as it is to one person, to a run with no person, and in general."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from engine.imports import imported
from engine.tools.mcp_tools import LONGEST_PAUSE, McpTools
from engine.tools.personal_connections import Open, PersonalConnections
from engine.tools.provider import Provider
from engine.tools.settings import McpServer
from engine.tools.sign_ins import Records, SignIn, Slot
from engine.tools.types import Call, NoSuchTool, SignInNeeded, Tool, ToolError, ToolResult

T = TypeVar("T")

#: How long a server that has answered before may hold up a look at the tools, as for a "hello".
_PATIENCE = 2.0


def stand_in(server: str) -> Tool:
    """Lets a model ask for a sign-in. It reads nothing of the account, so it is not `personal`."""
    return Tool(
        name=f"{server}_sign_in",
        description=(
            f"Asks the person to sign in to {server} with their own account. The tools of {server} "
            f"are offered only after that. Call it only if the request needs {server}."
        ),
        parameters={"type": "object", "properties": {}},
        read_only=True,
    )


class Nobody(Provider):
    """For a token or a schedule with no owner."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.tools = {}

    def unlisted(self, full_name: str) -> Tool:
        raise self._no_owner()

    async def ready(self, call: Call) -> None:
        raise self._no_owner()

    async def send(self, call: Call) -> ToolResult:
        raise self._no_owner()

    def _no_owner(self) -> ToolError:
        return NoSuchTool(
            f'"{self.name}" is used with a person\'s own account. A token or a schedule needs an '
            '"owner", whose account it then uses.'
        )


class Anybody(Nobody):
    """For checks, which have no account to list with. The server is taken to offer any name."""

    def __init__(self, name: str, server: McpServer) -> None:
        super().__init__(name)
        self._server = server
        self.tools = {tool.name: tool for tool in [stand_in(name)]}

    def unlisted(self, full_name: str) -> Tool:
        reads = self._server.reads_only(full_name.removeprefix(f"{self.name}_"))
        schema = {"type": "object", "additionalProperties": True}
        return Tool(name=full_name, parameters=schema, read_only=reads, personal=self.name)


class Somebody(Provider):
    """It keeps no connection, and reads the sign-in at each use: any replica may change that."""

    def __init__(
        self,
        name: str,
        server: McpServer,
        account: str,
        records: Records,
        connections: PersonalConnections,
    ) -> None:
        super().__init__(name)
        self._server, self._account, self._connections = server, account, connections
        self._slot = Slot.of(records, account, name)
        self._stand_in = stand_in(name)
        self._is_signed_in = False

    async def catch_up(self) -> None:
        await self._list(is_needed=False)

    async def refresh(self) -> None:
        await self._list(is_needed=True)

    def unlisted(self, full_name: str) -> Tool | None:
        if full_name == self._stand_in.name:
            return self._stand_in  # The call that asked for the sign-in is made after it.
        if not self._is_signed_in:
            raise SignInNeeded(self.name)
        return None

    async def ready(self, call: Call) -> None:
        if call.tool.personal:
            return await self._with_account(lambda own: own.tools.ready(call))
        await self.refresh()
        if not self._is_signed_in:
            raise SignInNeeded(self.name)
        if self.trouble:
            raise ToolError(self.trouble, self.retry_after)
        return None

    async def send(self, call: Call) -> ToolResult:
        if call.tool.personal:
            return await self._with_account(lambda own: own.tools.send(call))
        await self.ready(call)
        text = f"The person is signed in to {self.name}, and their account is connected."
        return ToolResult(text=text, value=text)

    async def _list(self, is_needed: bool) -> None:
        async def listed(own: Open) -> McpTools:
            if is_needed or own.listed_at is None:
                await own.tools.refresh()
                own.listed_at = time.monotonic()
            elif time.monotonic() - own.listed_at >= LONGEST_PAUSE:
                own.listed_at = time.monotonic()
                with contextlib.suppress(TimeoutError):  # The listing goes on without us.
                    await asyncio.wait_for(own.tools.refresh(), _PATIENCE)
            if needed := own.tools.sign_in_needed:
                raise SignInNeeded(self.name, needed.scopes)
            return own.tools

        try:
            theirs = await self._with_account(listed)
        except SignInNeeded:
            self._is_signed_in = False
            self.tools, self.trouble = {self._stand_in.name: self._stand_in}, None
        else:
            self._is_signed_in = True
            self.tools, self.trouble = theirs.tools, theirs.trouble
            self.retry_after = theirs.retry_after

    async def _with_account(self, act: Callable[[Open], Awaitable[T]]) -> T:
        while (sign_in := await self._slot.get()) and sign_in.works_with(self._server):
            try:
                return await self._with(sign_in, act)
            except SignInNeeded as needed:
                if await self._note(sign_in, needed):
                    raise
                # They signed out or in meanwhile. Nothing was carried out, so start again.
        self._connections.drop(self._account, self.name)
        raise SignInNeeded(self.name)

    async def _with(self, sign_in: SignIn, act: Callable[[Open], Awaitable[T]]) -> T:
        oauth = await imported("engine.tools.oauth")

        def connect() -> McpTools:
            credentials = oauth.for_person(self._server, sign_in, self._slot)
            return McpTools(self.name, self._server, credentials)

        with self._connections.using(sign_in, connect) as own:
            return await act(own)

    async def _note(self, sign_in: SignIn, needed: SignInNeeded) -> bool:
        """Records why it was refused, and returns whether it is still their sign-in."""

        def change(kept: SignIn | None) -> SignIn | None:
            if not kept or kept.id != sign_in.id:
                return kept
            if needed.scopes is None:
                return kept.model_copy(update={"has_lapsed": True})
            scopes = tuple(sorted({*kept.scopes, *needed.scopes}))
            return kept.model_copy(update={"scopes": scopes, "lacks_scope": True})

        kept = await self._slot.update(change)
        return kept is not None and kept.id == sign_in.id
