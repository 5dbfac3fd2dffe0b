"""The tools of one MCP server, across however many connections it takes."""

import asyncio
from typing import TYPE_CHECKING

from engine.imports import imported
from engine.tools.provider import Provider
from engine.tools.settings import McpServer
from engine.tools.types import Call, NoSuchTool, SignInNeeded, Tool, ToolError, ToolResult

if TYPE_CHECKING:
    from engine.tools.mcp_connection import Connection
    from engine.tools.oauth import Credentials

FIRST_PAUSE = 1.0
#: Also how often a healthy server is asked for its tools.
LONGEST_PAUSE = 60.0


class McpTools(Provider):
    def __init__(self, name: str, server: McpServer, oauth: "Credentials | None" = None) -> None:
        """`oauth` is one person's. The bot's own follows from `server`."""
        super().__init__(name)
        self._server, self._oauth = server, oauth
        #: Set if the trouble is one that a sign-in would end.
        self.sign_in_needed: SignInNeeded | None = None
        # The last is the one in use. Earlier ones stay open for the calls that they still carry.
        self._connections: list[Connection] = []
        self._refreshing: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[None] | None = None
        self._closed = False

    def start(self) -> None:
        self._watching = asyncio.create_task(self._watch())

    async def close(self) -> None:
        self._closed = True
        tasks = [task for task in (self._watching, self._refreshing) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.gather(*(connection.close() for connection in self._connections))

    async def refresh(self) -> None:
        if self._closed:
            raise ToolError("skillrelay is stopping. Try again once it is back.")
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = asyncio.create_task(self._refresh())
        # Shared, so one caller's giving up must not end it.
        await asyncio.shield(self._refreshing)

    async def ready(self, call: Call) -> None:
        await self.refresh()
        if self.sign_in_needed:
            raise SignInNeeded(self.name, self.sign_in_needed.scopes)
        if self.trouble:
            raise ToolError(self.trouble, self.retry_after)
        if call.tool.name not in (self.tools or {}):
            raise NoSuchTool(
                f'The MCP server "{self.name}" no longer offers "{call.tool.name}". '
                "Check the server, or change the skill."
            )

    async def send(self, call: Call) -> ToolResult:
        name, is_read = call.tool.name.removeprefix(f"{self.name}_"), call.tool.read_only
        if self._connections:
            connection = self._connections[-1]
            # A new connection may carry a call that was certainly not sent, or a read.
            try:
                result = await connection.call(name, call.arguments, is_read=is_read)
                if connection.usable or not (result.is_error and is_read):
                    return result
            except SignInNeeded:
                raise
            except ToolError:
                pass
        await self.ready(call)
        return await self._connections[-1].call(name, call.arguments, is_read=is_read)

    async def _watch(self) -> None:
        pause = FIRST_PAUSE
        while True:
            await self.refresh()
            await asyncio.sleep(pause if self.trouble else LONGEST_PAUSE)
            pause = min(pause * 2, LONGEST_PAUSE) if self.trouble else FIRST_PAUSE

    async def _refresh(self) -> None:
        if self._connections and self._connections[-1].usable:
            try:
                return await self._list()
            except ToolError:
                pass  # Only a new connection can tell whether the server is gone.
        module = await imported("engine.tools.mcp_connection")
        if self._server.oauth and not self._oauth:
            self._oauth = (await imported("engine.tools.oauth")).for_bot(self.name, self._server)
        self._connections = [one for one in self._connections if not one.closed]
        self._connections.append(module.Connection(self.name, self._server, self._oauth))
        try:
            await self._list()
        except ToolError as error:
            self.trouble, self.retry_after = str(error), error.retry_after
            self.sign_in_needed = error if isinstance(error, SignInNeeded) else None

    async def _list(self) -> None:
        tools = [
            Tool(
                name=self.full_name(listed.name),
                description=listed.description or "",
                parameters=listed.input_schema,
                read_only=self._server.reads_only(listed.name),
                personal=self.name if self._server.is_personal else None,
            )
            for listed in await self._connections[-1].tools()
        ]
        self.tools, self.trouble = {tool.name: tool for tool in tools}, None
        self.sign_in_needed = None
