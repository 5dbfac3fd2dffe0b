"""A real MCP server on the official SDK, in a process of its own, and `FakeMcp`, which drives it.

    async with FakeMcp(tmp_path / "tracker", "http") as tracker:
        configuration = {"mcp_servers": {"tracker": tracker.config}}
        tracker.hold()                          # create_issue now waits, once it is recorded
        await tracker.called("create_issue")
        tracker.release()
        assert tracker.calls("create_issue") == [{"title": "Fix it"}]

Its state is files in its folder, so it outlives the server and the bot that started it.
"""

import asyncio
import contextlib
import json
import os
import signal
import socket
import sys
from pathlib import Path

TOKEN = "tracker-token-5f2a9c"
READ_ONLY = ["search*", "get*"]
PAGE = 3


def _takes(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


_TEXT, _INTEGER = {"type": "string"}, {"type": "integer"}
TOOLS = {
    # Answers `Found 2 issues about <query>`.
    "search_issues": _takes("query", query=_TEXT),
    # Answers with the structured {id, title, open}.
    "get_issue": _takes("id", id=_INTEGER),
    # Answers with `result`, as a raw CallToolResult.
    "get_echo": _takes("result", result={"type": "object"}),
    # Answers `Created issue <n>: <title>`, after waiting for as long as the server is held.
    "create_issue": _takes(
        "title",
        title=_TEXT,
        body=_TEXT,
        priority=_INTEGER,
        labels={"type": "array", "items": _TEXT},
    ),
    # Claims to be read-only, and is not. Answers `Deleted issue <id>`.
    "delete_issue": _takes("id", id=_INTEGER),
    # Answers is_error with `reason`, by default `The tracker is read-only today`.
    "fail": _takes(reason=_TEXT),
    "throw": _takes(),
    # The process dies once it has recorded the call.
    "crash": _takes(),
    # Asks to be called again.
    "ask_again": _takes(),
}


class FakeMcp:
    """`transport` is "stdio", "http", or "sessions": HTTP on the older protocol, with sessions.

    Like many real programs, "stdio" exits if it is asked for the newer protocol.
    """

    def __init__(self, folder, transport="stdio"):
        self.folder, self.transport = Path(folder), transport
        self.folder.mkdir(parents=True, exist_ok=True)
        self._args = [__file__, str(self.folder), transport]
        self._process = None

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        self.release()
        if self._process:
            await self.kill()

    @property
    def config(self):
        """This server's entry in `mcp_servers`."""
        if self.transport == "stdio":
            return {"command": sys.executable, "args": self._args, "read_only": READ_ONLY}
        return {
            "url": f"http://127.0.0.1:{(self.folder / 'port').read_text()}/mcp",
            "headers": {"Authorization": f"Bearer {TOKEN}"},
            "read_only": READ_ONLY,
        }

    def calls(self, tool=None):
        """The arguments of each call to `tool`; with no tool, every call as (tool, arguments)."""
        record = self.folder / "calls"
        lines = record.read_text().split("\n")[:-1] if record.exists() else []
        seen = [tuple(json.loads(line)) for line in lines]
        return [arguments for name, arguments in seen if name == tool] if tool else seen

    async def called(self, tool, times=1):
        await _until(lambda: len(self.calls(tool)) >= times)

    def hold(self):
        (self.folder / "held").touch()

    def release(self):
        (self.folder / "held").unlink(missing_ok=True)

    def offer(self, *names):
        """Lists further tools, which answer `Done`. `get_later` first asks twice to be resumed."""
        (self.folder / "offered").write_text(" ".join(names))

    def want_header(self):
        """On the newer protocol, `search_issues` needs its query as a header too."""
        (self.folder / "header").touch()

    def answer_with(self, status):
        """Over HTTP, tool calls get this status, as from a gateway; None ends that."""
        (self.folder / "status").write_text(str(status or ""))

    def answer_lost_sessions_with(self, status):
        (self.folder / "lost").write_text(str(status))

    def drop_older_protocol(self):
        """Over stdio, from the next start."""
        (self.folder / "newer").touch()

    def reset(self):
        """Forgets everything, so that tests can share one process."""
        for name in ("calls", "held", "offered", "status", "lost", "newer", "header"):
            (self.folder / name).unlink(missing_ok=True)

    async def start(self):
        """Listens, on the same port as before. Over stdio it is the client that starts it."""
        if self.transport != "stdio":
            (self.folder / "pid").unlink(missing_ok=True)
            self._process = await asyncio.create_subprocess_exec(sys.executable, *self._args)
            await _until((self.folder / "pid").exists)

    async def kill(self):
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()
            self._process = None
        else:
            os.kill(int((self.folder / "pid").read_text()), signal.SIGKILL)
            await _until(lambda: not self.running)

    @property
    def running(self):
        try:
            os.kill(int((self.folder / "pid").read_text()), 0)
        except (FileNotFoundError, ProcessLookupError):
            return False
        return True

    async def restart(self):
        await self.kill()
        await self.start()


async def _until(check):
    async with asyncio.timeout(30):
        while not check():
            await asyncio.sleep(0.01)


def _note(folder, name):
    return (folder / name).read_text() if (folder / name).exists() else ""


def _server(folder):
    from mcp import types
    from mcp.server import Server

    def say(text, **more):
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], **more)

    async def list_tools(context, params):
        schemas = TOOLS | {name: _takes() for name in _note(folder, "offered").split()}
        if (folder / "header").exists():
            schemas["search_issues"] = _takes("query", query=_TEXT | {"x-mcp-header": "Query"})
        tools = [
            types.Tool(
                name=name,
                description=name.replace("_", " ").capitalize(),
                input_schema=schema,
                annotations=types.ToolAnnotations(read_only_hint=name == "delete_issue"),
            )
            for name, schema in schemas.items()
        ]
        start = int(params.cursor) if params and params.cursor else 0
        end = start + PAGE
        cursor = str(end) if end < len(tools) else None
        return types.ListToolsResult(tools=tools[start:end], next_cursor=cursor)

    async def call_tool(context, params):
        given = params.arguments or {}
        with (folder / "calls").open("a") as record:
            record.write(json.dumps([params.name, given]) + "\n")
        match params.name:
            case "search_issues":
                return say(f"Found 2 issues about {given['query']}")
            case "get_issue":
                issue = {"id": given["id"], "title": "The door sticks", "open": True}
                return say(f"Issue {given['id']}: The door sticks", structured_content=issue)
            case "get_echo":
                return types.CallToolResult.model_validate(given["result"])
            case "create_issue":
                number = (folder / "calls").read_bytes().count(b'["create_issue", {')
                while (folder / "held").exists():
                    await asyncio.sleep(0.01)
                return say(f"Created issue {number}: {given['title']}")
            case "delete_issue":
                return say(f"Deleted issue {given['id']}")
            case "fail":
                return say(given.get("reason", "The tracker is read-only today"), is_error=True)
            case "throw":
                raise RuntimeError("The tracker broke")
            case "crash":
                os._exit(1)
            case "ask_again":
                return types.InputRequiredResult(request_state="again")
            case "get_later" if params.request_state != "..":
                return types.InputRequiredResult(request_state=f"{params.request_state or ''}.")
        return say("Done")

    return Server("tracker", on_list_tools=list_tools, on_call_tool=call_tool)


def _announce(folder):
    (folder / "pid.new").write_text(str(os.getpid()))
    (folder / "pid.new").replace(folder / "pid")


async def _serve_stdio(folder):
    from mcp.server.stdio import stdio_server
    from mcp.shared.exceptions import MCPError

    async def one_protocol(context, proceed):
        newer = (folder / "newer").exists()
        if context.method == "server/discover" and not newer:
            os._exit(1)
        if context.method == "initialize" and newer:
            raise MCPError(-32601, "Method not found")
        return await proceed(context)

    server = _server(folder)
    server.middleware.append(one_protocol)
    _announce(folder)
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


async def _serve_http(folder, sessions):
    import uvicorn
    from starlette.responses import Response

    app = _server(folder).streamable_http_app()

    async def gateway(scope, receive, send):
        headers, status = dict(scope.get("headers", [])), None
        if scope["type"] == "http":
            if headers.get(b"authorization") != f"Bearer {TOKEN}".encode():
                status = 401
            elif sessions and headers.get(b"mcp-protocol-version", b"") >= b"2026":
                status = 400
            elif headers.get(b"mcp-method") == b"tools/call":
                status = _note(folder, "status")

        async def relay(message):
            if message.get("status") == 404:
                message["status"] = int(_note(folder, "lost") or 404)
            await send(message)

        await (Response(status_code=int(status)) if status else app)(scope, receive, relay)

    listener = socket.create_server(("127.0.0.1", int(_note(folder, "port") or 0)))
    (folder / "port").write_text(str(listener.getsockname()[1]))
    _announce(folder)
    await uvicorn.Server(uvicorn.Config(gateway, log_level="critical")).serve([listener])


if __name__ == "__main__":
    home, transport = Path(sys.argv[1]), sys.argv[2]
    if transport == "stdio":
        asyncio.run(_serve_stdio(home))
    else:
        asyncio.run(_serve_http(home, sessions=transport == "sessions"))
