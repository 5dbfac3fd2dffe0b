"""One connection to an MCP server, and what each of its failures says about a call."""

import asyncio
import contextlib
import os
import re
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from typing import Any, Literal, TextIO

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from engine.imports import imported
from engine.secrets import Secrets
from engine.tools.mcp_leniency import charset, lenient
from engine.tools.mcp_results import read_result, state_to_resume
from engine.tools.oauth import Credentials
from engine.tools.results import failure, quoted
from engine.tools.settings import McpServer
from engine.tools.types import OutcomeUnknown, ToolError, ToolResult

#: To connect, and again to list the tools.
ANSWER_SECONDS = 30
MAX_TOOLS = 5_000
# The SDK's own 1 MiB would make the outcome unknown of a call that returns a screenshot.
MAX_EVENT_BYTES = 32 * 2**20
_STDERR_BYTES = 16_384
_PROBE_SECONDS = 5
#: Seconds before each sending of a read that the server has asked to have again.
_RESUMING = (0.05, 0.1, 0.25, 0.5, 1, 1, 2, 2, 2)

# The SDK reports a lost or unreadable reply with these codes, as if the server had sent them.
_NO_ANSWER = {
    types.CONNECTION_CLOSED,
    types.REQUEST_TIMEOUT,
    types.PARSE_ERROR,
    types.INVALID_REQUEST,
}
_TURNED_AWAY = (307, 308, 401, 403)
# The HTTP statuses that the current call has had. The SDK's errors do not tell a 401 from a 504.
# A request counts as 0 until it is answered.
_statuses: ContextVar[list[int]] = ContextVar("statuses")


class Connection:
    def __init__(self, name: str, server: McpServer, oauth: Credentials | None = None) -> None:
        self._name, self._server, self._oauth = name, server, oauth
        self._secrets = oauth.secrets if oauth else Secrets(server.secrets())
        self._client: Client | None = None
        self._error: BaseException | None = None
        self._stderr = b""
        self._status = 0
        self._challenge = ""
        self._speaks_sse = False
        self._has_session = False
        self._calls: set[asyncio.Task[Any]] = set()
        self._opened = asyncio.Event()
        self._retired = asyncio.Event()
        self._scope = anyio.CancelScope()
        # The SDK's client must be entered and left by one task.
        self._owner = asyncio.create_task(self._own())

    @property
    def usable(self) -> bool:
        return self._client is not None and not self._retired.is_set()

    @property
    def closed(self) -> bool:
        return self._owner.done()

    async def close(self) -> None:
        for call in self._calls:
            call.cancel()
        self._retire()
        await asyncio.wait([self._owner], timeout=5)
        self._scope.cancel()
        await asyncio.wait([self._owner])

    async def tools(self) -> list[types.Tool]:
        """Every page. After a ToolError the connection is no longer usable."""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._opened.wait()
            if self._client is None:
                raise self._error or ConnectionError("it closed the connection")
            async with asyncio.timeout(ANSWER_SECONDS):
                listed = await _every_page(self._client)
        except Exception as error:
            self._retire()
            raise self._unauthorized(error) or ToolError(self._trouble(error)) from None
        return await asyncio.to_thread(self._without_tokens, listed) if self._oauth else listed

    def _without_tokens(self, tools: list[types.Tool]) -> list[types.Tool]:
        return [types.Tool.model_validate(self._secrets.scrub(t.model_dump())) for t in tools]

    def _unauthorized(self, error: BaseException) -> ToolError | None:
        cause = _oauth_error(error)
        return self._oauth.refusal(cause) if self._oauth and cause else None

    async def call(self, name: str, arguments: dict[str, Any], *, is_read: bool) -> ToolResult:
        if self._client is None or not self.usable:
            raise ToolError(self._trouble(ConnectionError("it closed the connection")))
        pauses = iter(_RESUMING if is_read else ())
        # A task of its own, so that the owner can wait for it and `close` can end it.
        call = asyncio.create_task(self._call(self._client, name, arguments, pauses))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        try:
            await asyncio.wait([call])
        finally:
            call.cancel()
        if call.cancelled():
            raise OutcomeUnknown(f'skillrelay stopped before "{self._name}" answered.')
        return call.result()

    async def _call(
        self, client: Client, name: str, arguments: dict[str, Any], pauses: Iterator[float]
    ) -> ToolResult:
        state = None
        while True:
            statuses: list[int] = []
            _statuses.set(statuses)
            try:
                # Not client.call_tool, which sends even a write again when a server asks it to.
                reply = await client.session.call_tool(name, arguments, request_state=state)
            except Exception as error:
                return self._judge(error, statuses)
            state = state_to_resume(result := reply.structured_content)
            if state is None or not (pause := next(pauses, None)):
                return await asyncio.to_thread(read_result, result, self._secrets)
            await asyncio.sleep(pause)

    def _judge(self, error: Exception, statuses: list[int]) -> ToolResult:
        """A failed result if the server refused the call; otherwise raises what is known."""
        # Once a reply has begun, a failure to resume it says nothing about the call.
        begun = any(200 <= status < 300 for status in statuses)
        # OAuth sends a request again only after it was turned away. If each sending was, the call
        # was not carried out.
        turned_away = all(status in _TURNED_AWAY for status in statuses)
        if turned_away and (refusal := self._unauthorized(error)):
            raise refusal from None
        status = statuses[-1] if statuses and not begun else 0
        unreached = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
        if not begun and (unreached or isinstance(error, SessionNotFoundError)):
            self._retire()
            raise ToolError(self._trouble(error)) from None
        reason = self._reason(error, status)
        refused = 400 <= status < 500 and status != 408
        answered = isinstance(error, MCPError) and error.code not in _NO_ANSWER and not status
        is_stale = isinstance(error, MCPError) and error.code == types.HEADER_MISMATCH
        # A tool's schema has changed which arguments are headers too. Or the server has forgotten
        # the session: many answer 400 to that, in place of the protocol's 404.
        if status == 400 and (is_stale or self._has_session):
            self._retire()
        if refused or answered:
            return failure(f'The MCP server "{self._name}" answered with an error: {reason}.')
        if isinstance(error, ConnectionClosedError):
            self._retire()
        raise OutcomeUnknown(f'The MCP server "{self._name}" gave no result: {reason}.') from None

    def _retire(self) -> None:
        self._retired.set()
        if self._client is None:
            self._scope.cancel()

    async def _own(self) -> None:
        try:
            with self._scope:
                if self._server.url:
                    await self._hold(self._http(self._server.url), "auto")
                else:
                    await self._hold_program()
        except Exception as error:
            self._error = error
        finally:
            self._retired.set()
            self._opened.set()

    async def _hold_program(self) -> None:
        """The older handshake comes first: many programs exit on any other first message."""
        try:
            await self._hold(self._stdio(), "legacy")
        except Exception as error:
            cause = _innermost(error)
            answered = isinstance(cause, MCPError) and not isinstance(cause, ConnectionClosedError)
            if self._client or not answered:
                raise
            self._retired.clear()
            await self._hold(self._stdio(), "auto")

    async def _hold(self, transport: Any, mode: Literal["auto", "legacy"]) -> None:
        # Checking a result would raise after the tool has run, and lose what it said.
        async with Client(
            transport, mode=mode, validate_tool_results=False, cache=None, middleware=[lenient]
        ) as client:
            self._client = client
            self._opened.set()
            await self._retired.wait()
            if self._calls:
                await asyncio.wait(self._calls)

    @contextlib.asynccontextmanager
    async def _http(self, url: str) -> AsyncIterator[Any]:
        async def sending(request: httpx2.Request) -> None:
            if self._oauth and "authorization" not in request.headers:
                # After a sign-out, the SDK would go on as nobody.
                raise AuthorizationRequiredError
            _statuses.get([]).append(0)

        async def note(response: httpx2.Response) -> None:
            if 0 in (statuses := _statuses.get([])):
                statuses.remove(0)
            statuses.append(response.status_code)
            charset.set(response.charset_encoding)
            if response.request.method == "POST":
                self._status = response.status_code
                self._challenge = response.headers.get("www-authenticate", "")
                self._has_session |= "mcp-session-id" in response.request.headers

        await imported("httpcore2")  # or the client would, in its thread
        http = await asyncio.to_thread(
            httpx2.AsyncClient,
            headers=self._server.headers,
            timeout=httpx2.Timeout(None, connect=10),
            # On a kept connection that the server has just closed, nobody could say whether
            # the call arrived.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
            auth=self._oauth.auth if self._oauth else None,
            event_hooks={"request": [sending], "response": [note]},
        )
        async with http:
            try:
                async with streamable_http_client(
                    url,
                    http_client=http,
                    max_sse_event_size=MAX_EVENT_BYTES,
                    keep_open_on_network_error=True,
                ) as pair:
                    yield pair
            finally:
                if self._client is None and self._status in (400, 404, 405):
                    self._speaks_sse = await _speaks_sse(http, url)

    @contextlib.asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        server = self._server
        program = StdioServerParameters(
            command=server.command or "", args=server.args, env=server.env
        )
        inlet, outlet = anyio.create_memory_object_stream[Any]()

        async def relay(messages: Any) -> None:
            # The SDK tells of a program's exit only by failing the next call, too late to know
            # that it was not sent.
            with inlet, contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in messages:
                    await inlet.send(message)
            self._retired.set()

        with self._stderr_pipe() as stderr, outlet:
            async with (
                stdio_client(program, errlog=stderr) as (reader, writer),
                anyio.create_task_group() as group,
            ):
                group.start_soon(relay, reader)
                yield outlet, writer
                group.cancel_scope.cancel()

    @contextlib.contextmanager
    def _stderr_pipe(self) -> Iterator[TextIO]:
        """Keeps the end of the program's standard error. In our own, its secrets would show."""
        loop = asyncio.get_running_loop()
        source, sink = os.pipe()

        def read() -> None:
            with contextlib.suppress(BlockingIOError):
                self._stderr = (self._stderr + os.read(source, 65_536))[-_STDERR_BYTES:]

        os.set_blocking(source, False)
        loop.add_reader(source, read)
        with os.fdopen(sink, "w") as stderr:
            try:
                yield stderr
            finally:
                loop.remove_reader(source)
                read()
                os.close(source)

    def _trouble(self, error: BaseException) -> str:
        if self._speaks_sse:
            return (
                f'The MCP server "{self._name}" speaks the older HTTP+SSE transport at its "url", '
                "which skillrelay does not. Give its streamable HTTP address, which often ends in "
                '/mcp, in "mcp_servers".'
            )
        wants_oauth = re.search("resource_metadata|oauth", self._challenge, re.I)
        if self._status == 401 and wants_oauth and not self._oauth:
            has_token = "authorization" in map(str.lower, self._server.headers)
            refused = 'refused the token in its "headers", and ' if has_token else ""
            return (
                f'The MCP server "{self._name}" {refused}wants OAuth sign-in (HTTP 401). In '
                '"mcp_servers", give it "oauth: {as: person}" for each person\'s own account, or '
                '"oauth: {as: bot, client_id: …, client_secret: …}". If it also takes an API '
                'token, a valid one in its "headers" will do.'
            )
        keys = '"url" and "headers"' if self._server.url else '"command", "args" and "env"'
        reason = self._reason(error, self._status)
        if said := _complaint(self._stderr.decode(errors="replace")):
            reason += f' (it printed "{quoted(said, self._secrets)}")'
        return (
            f'The MCP server "{self._name}" cannot be reached: {reason}. '
            f'Check that it works, and its {keys} in "mcp_servers".'
        )

    def _reason(self, error: BaseException, status: int) -> str:
        error = _innermost(error)
        if isinstance(error, TimeoutError):
            return f"it did not answer within {ANSWER_SECONDS} s"
        if isinstance(error, OSError) and error.strerror and self._server.command:
            return f'"{self._server.command}" cannot be started ({error.strerror})'
        if isinstance(error.__cause__, httpx2.ConnectError):
            return quoted(f"no connection could be made ({error.__cause__})", self._secrets)
        if isinstance(error, ConnectionClosedError):
            return "the connection was lost"
        reason = quoted(str(error) or type(error).__name__, self._secrets)
        return f"{reason} (HTTP {status})" if status >= 300 else reason


async def _speaks_sse(http: httpx2.AsyncClient, url: str) -> bool:
    """The protocol's own test: such a server answers a GET with an `endpoint` event."""
    with contextlib.suppress(httpx2.HTTPError, OAuthError), anyio.move_on_after(_PROBE_SECONDS):
        async with http.stream("GET", url, headers={"Accept": "text/event-stream"}) as reply:
            async for event in httpx2.EventSource(reply):
                return event.event == "endpoint"
    return False


def _innermost(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _oauth_error(error: BaseException) -> OAuthError | None:
    error = _innermost(error)
    return next((one for one in (error, error.__cause__) if isinstance(one, OAuthError)), None)


def _complaint(stderr: str) -> str:
    """The last line, unless that is only the tail of a crash report, as "Node.js v22" is."""
    lines = stderr.strip().splitlines() or [""]
    return next((line for line in lines[::-1] if re.search(r"Error\b.*: ", line)), lines[-1])


async def _every_page(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if len(tools) > MAX_TOOLS:
            raise ValueError(f"it lists over {MAX_TOOLS:,} tools")
        if not (cursor := page.next_cursor):
            return tools
