import asyncio
import json
import subprocess
import sys

import pytest
import pytest_asyncio
from pydantic import ValidationError

from engine.limits import OUTPUT_SIZE
from engine.tools.settings import McpServer
from engine.tools.toolbox import Toolbox
from engine.tools.types import NoSuchTool, OutcomeUnknown, ToolError
from tests.fakes.mcp_server import TOKEN, TOOLS, FakeMcp

# One loop, so that the tests can share server processes.
pytestmark = pytest.mark.asyncio(loop_scope="module")
shared = pytest_asyncio.fixture(scope="module", loop_scope="module")

DEAD = {"command": "/nowhere/tracker-mcp"}
SILENT = {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}


def toolbox(folder, connect=True, **configs):
    servers = {name: McpServer(**config) for name, config in configs.items()}
    return Toolbox(servers, folder, allow_outside=False, protected=[], timeout=60, connect=connect)


async def call(box, name, **arguments):
    return await box.send(await box.prepare(name, arguments))


@shared
async def servers(tmp_path_factory):
    async with (
        FakeMcp(tmp_path_factory.mktemp("mcp"), "http") as http,
        FakeMcp(tmp_path_factory.mktemp("mcp"), "sessions") as sessions,
    ):
        yield {"stdio": FakeMcp(tmp_path_factory.mktemp("mcp")), "http": http, "sessions": sessions}


@shared
async def box(servers, tmp_path_factory):
    configs = {name: server.config for name, server in servers.items()}
    async with toolbox(tmp_path_factory.mktemp("workspace"), **configs) as box:
        yield box


@pytest.fixture(params=["stdio", "http", "sessions"])
def server(request, servers):
    servers[request.param].reset()
    return servers[request.param]


@pytest.fixture
def http(servers):
    servers["http"].reset()
    return servers["http"]


async def test_every_page_is_listed_and_only_the_operator_declares_reads(box, server):
    prefix = f"{server.transport}_"
    tools = {t.name.removeprefix(prefix): t for t in await box.tools() if t.name.startswith(prefix)}
    assert list(tools) == list(TOOLS)
    reads = [name for name, tool in tools.items() if tool.read_only]
    assert reads == ["search_issues", "get_issue", "get_echo"]


async def test_only_send_reaches_the_tool_and_with_fitted_arguments(box, server):
    prepared = await box.prepare(f"{server.transport}_create_issue", {"title": 7, "priority": "2"})
    await box.ready(prepared)
    assert server.calls() == []
    result = await box.send(prepared)
    assert (result.value, result.is_error) == ("Created issue 1: 7", False)
    assert server.calls() == [("create_issue", {"title": "7", "priority": 2})]


async def test_a_structured_result_is_the_value(box, server):
    result = await call(box, f"{server.transport}_get_issue", id=4)
    assert result.value == {"id": 4, "title": "The door sticks", "open": True}
    assert result.text == "Issue 4: The door sticks"


async def test_a_tool_that_fails_or_throws_gives_an_error_result(box, server):
    failed = await call(box, f"{server.transport}_fail", reason="No such project")
    assert (failed.is_error, failed.text) == (True, "No such project")
    assert (await call(box, f"{server.transport}_throw")).is_error


async def test_a_cancelled_send_is_not_repeated_and_breaks_no_other_call(box, server):
    server.hold()
    name = f"{server.transport}_create_issue"
    first, second = (asyncio.create_task(call(box, name, title=title)) for title in "ab")
    await server.called("create_issue", 2)
    first.cancel()
    await asyncio.wait([first])
    server.release()
    assert first.cancelled()
    assert (await second).text.endswith(": b")
    assert len(server.calls()) == 2


async def test_a_server_that_dies_mid_call_leaves_the_outcome_unknown(box, server):
    with pytest.raises(OutcomeUnknown, match=server.transport):
        await call(box, f"{server.transport}_crash")
    assert server.calls() == [("crash", {})]
    if server.transport != "stdio":
        await server.restart()
    assert not (await call(box, f"{server.transport}_get_issue", id=1)).is_error


async def test_a_write_after_a_restart_is_sent_once_on_a_new_connection(box, server):
    await call(box, f"{server.transport}_get_issue", id=1)
    prepared = await box.prepare(f"{server.transport}_create_issue", {"title": "a"})
    await server.restart()
    if server.transport == "stdio":
        # Sent in the very instant of the program's exit, the call would rightly be unknown.
        await call(box, "http_get_issue", id=1)
    assert (await box.send(prepared)).text == "Created issue 1: a"
    assert server.calls("create_issue") == [{"title": "a"}]


async def test_after_a_400_for_a_lost_session_only_a_read_is_sent_again(box, servers):
    server = servers["sessions"]
    server.reset()
    server.answer_lost_sessions_with(400)
    await server.restart()
    assert not (await call(box, "sessions_get_issue", id=1)).is_error
    await server.restart()
    assert "HTTP 400" in (await call(box, "sessions_create_issue", title="a")).text
    assert server.calls("create_issue") == []
    assert not (await call(box, "sessions_create_issue", title="a")).is_error


async def test_a_program_that_speaks_only_the_newer_protocol_works(tmp_path):
    server = FakeMcp(tmp_path)
    server.drop_older_protocol()
    async with toolbox(tmp_path, tracker=server.config) as box:
        assert (await call(box, "create_issue", title="a")).text == "Created issue 1: a"


async def test_a_crash_report_is_quoted_by_its_error_and_not_its_tail(tmp_path):
    report = "Error: Cannot find module 'x'\n    at load (loader:1)\n\nNode.js v22.1.0"
    crashes = {"command": sys.executable, "args": ["-c", f"raise SystemExit({report!r})"]}
    async with toolbox(tmp_path, crashes=crashes) as box:
        await box.tools()
        assert "Cannot find module" in box.troubles()["crashes"]


async def test_a_server_that_is_down_is_not_sent_to_and_keeps_its_bare_names(box, http):
    http.offer("only_here")
    prepared = await box.prepare("only_here", {})
    await http.kill()
    try:
        for attempt in (box.send, box.ready):
            with pytest.raises(ToolError, match='"http" cannot be reached: no connection'):
                await attempt(prepared)
        assert list(box.troubles()) == ["http"]
        with pytest.raises(ToolError, match="stdio_fail, http_fail, sessions_fail"):
            await box.find("fail")
    finally:
        await http.start()
    await box.ready(prepared)
    assert (box.troubles(), http.calls()) == ({}, [])


async def test_a_tool_that_is_withdrawn_is_not_ready(box, http):
    http.offer("fleeting")
    prepared = await box.prepare("http_fleeting", {})
    http.offer()
    with pytest.raises(NoSuchTool, match="no longer offers"):
        await box.ready(prepared)


async def test_a_gateway_time_out_is_unknown_but_a_refusal_is_a_failure(box, http):
    http.answer_with(504)
    with pytest.raises(OutcomeUnknown, match="HTTP 504"):
        await call(box, "http_create_issue", title="a")
    http.answer_with(403)
    result = await call(box, "http_create_issue", title="a")
    assert result.is_error and "HTTP 403" in result.text


async def test_a_server_can_have_a_read_resumed_but_no_write(http, tmp_path):
    http.offer("get_later")
    async with toolbox(tmp_path, http=http.config) as box:
        assert (await call(box, "http_get_later")).value == "Done"
        write = await call(box, "http_ask_again")
    assert write.is_error and "did not finish" in write.text
    assert [name for name, _ in http.calls()] == [*["get_later"] * 3, "ask_again"]


async def test_a_read_follows_a_tool_that_now_wants_an_argument_as_a_header(http, tmp_path):
    async with toolbox(tmp_path, http=http.config) as box:
        prepared = await box.prepare("http_search_issues", {"query": "dør"})
        http.want_header()
        assert (await box.send(prepared)).value == "Found 2 issues about dør"
    assert len(http.calls()) == 1


async def test_text_is_parsed_other_parts_are_named_and_secrets_are_hidden(box):
    async def value(*parts):
        return (await call(box, "http_get_echo", result={"content": list(parts)})).value

    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    assert await value({"type": "text", "text": '{"n": 1}'}) == {"n": 1}
    assert await value({"type": "text", "text": '{"n": NaN}'}) == '{"n": NaN}'
    assert await value({"type": "text", "text": TOKEN}, image) == (
        "[redacted]\n[image left out: image/png]"
    )


async def test_a_long_result_is_cut_to_what_can_be_stored_and_says_so(box, server):
    reply = {"content": [{"type": "text", "text": "x" * 2 * OUTPUT_SIZE}]}
    value = (await call(box, f"{server.transport}_get_echo", result=reply)).value
    assert len(json.dumps(value, ensure_ascii=False)) <= OUTPUT_SIZE
    assert value.lstrip("x") == f"…[truncated {2 * OUTPUT_SIZE - value.count('x')} chars]"


async def test_a_misspelt_name_gets_a_suggestion(box):
    with pytest.raises(NoSuchTool, match='Did you mean "http_get_issue"'):
        await box.find("http_get_isue")


async def test_a_dead_server_breaks_only_its_tools_and_lends_no_bare_name(http, tmp_path):
    async with toolbox(tmp_path, live=http.config, dead=DEAD) as box:
        assert not (await call(box, "live_get_issue", id=1)).is_error
        assert (await box.find("createFile")).name == "skiller_createFile"
        with pytest.raises(NoSuchTool, match="cannot be started"):
            await box.find("dead_get_issue")
        with pytest.raises(ToolError, match='If "live_get_issue" is meant'):
            await box.find("get_issue")


async def test_colliding_full_names_are_an_error(http, tmp_path):
    http.offer("issue")
    async with toolbox(tmp_path, a=http.config, a_get=http.config) as box:
        with pytest.raises(ToolError, match='"a" and "a_get" each have'):
            await box.find("a_get_issue")
        assert "a_get_issue" not in [tool.name for tool in await box.tools()]
        assert list(box.troubles()) == ["a", "a_get"]


async def test_a_trouble_names_its_cause_without_the_secret(http, tmp_path):
    script = "import os, sys; sys.exit('Bad key ' + os.environ['API_KEY'])"
    quits = {"command": sys.executable, "args": ["-c", script], "env": {"API_KEY": TOKEN}}
    async with toolbox(tmp_path, quits=quits, locked=http.config | {"headers": {}}) as box:
        await box.tools()
        assert "Bad key [redacted]" in box.troubles()["quits"]
        assert "HTTP 401" in box.troubles()["locked"]


async def test_waiting_for_a_silent_server_runs_out(tmp_path):
    async with toolbox(tmp_path, silent=SILENT) as box:
        assert await box.find("createFile", wait=0)
        with pytest.raises(TimeoutError):
            await box.find("silent_anything", wait=0.2)


async def test_a_program_starts_on_first_use_and_ends_with_the_toolbox(tmp_path):
    server = FakeMcp(tmp_path)
    server.hold()
    async with toolbox(tmp_path, connect=False, tracker=server.config) as box:
        await call(box, "createFile", filePath="a.md", content="a")
        assert not server.running
        sending = asyncio.create_task(call(box, "create_issue", title="a"))
        await server.called("create_issue")
    assert not server.running
    with pytest.raises(OutcomeUnknown):
        await sending


async def test_the_toolbox_imports_neither_the_sdk_nor_jsonschema():
    script = "import sys, engine.tools.toolbox; print({'mcp', 'jsonschema'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"command": "a", "url": "https://a.example"},
        {"command": "a", "headers": {"A": "b"}},
        {"url": "https://a.example", "env": {"A": "b"}},
        {"url": "a.example/mcp"},
        {"command": "a", "readonly": ["*"]},
    ],
)
async def test_a_server_needs_exactly_one_transport_and_only_its_keys(config):
    with pytest.raises(ValidationError):
        McpServer(**config)


async def test_credentials_are_secrets_and_plain_settings_are_not():
    program = McpServer(
        command="a",
        args=["--token", "one", "--api-key=two", "db://me:three@host", "--port", 80],
        env={"GITHUB_PAT": "four", "TRACKER_URL": "https://tracker.example"},
    )
    assert set(program.secrets()) == {"one", "two", "three", "four"}
    remote = McpServer(url="https://a.example?key=one", headers={"Authorization": "Bearer two\n"})
    assert set(remote.secrets()) == {"one", "two", "Bearer two"}
