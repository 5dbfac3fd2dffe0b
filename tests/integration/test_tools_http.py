"""REST calls as tools, against a server that records what reaches it."""

import json
from urllib.parse import unquote

import pytest

from engine.limits import OUTPUT_SIZE
from engine.tools.http_settings import HttpTool
from engine.tools.http_tools import MAX_BYTES, MAX_REASON
from engine.tools.settings import McpServer
from engine.tools.toolbox import Toolbox
from engine.tools.types import OutcomeUnknown, ToolError
from tests.fakes.mcp_server import FakeMcp
from tests.fakes.rest import TOKEN, FakeRest


@pytest.fixture
async def rest():
    async with FakeRest() as server:
        yield server


def toolbox(folder, servers=None, **entries):
    tools = {name: HttpTool(**entry) for name, entry in entries.items()}
    return Toolbox(
        servers or {}, folder, allow_outside=False, protected=[], timeout=60, http_tools=tools
    )


@pytest.fixture
def call(tmp_path):
    async def call(entry, **arguments):
        box = toolbox(tmp_path, api=entry)
        return await box.send(await box.prepare("api", arguments))

    return call


async def test_awkward_text_stays_one_segment_and_one_query_value(rest, call):
    texts = ["../../a", "a?b=c&d#e", "@localhost/", "%2e%2e", "a\r\nX-Evil: 1", "{user} +é\\..;"]
    for text in texts:
        await call(
            rest.tool("GET", "/users/{user}/grants?q={q}"), user=text, q=text, **{text: text}
        )
        got = rest.received[-1]
        assert [unquote(part) for part in got.path.split("/")] == ["", "users", text, "grants"]
        assert got.query == [("q", text), (text, text)]
        assert got.headers == rest.received[0].headers


@pytest.mark.parametrize(
    ("path", "arguments"),
    [
        *(("/users/{a}/grants", {"a": value}) for value in ("..", ".", "", None)),
        ("/users/{a}", {}),
        ("/users/{a}{b}", {"a": ".", "b": "."}),
        ("/users/.{a}", {"a": "."}),
        ("/users?a=viewer", {"a": "admin"}),
    ],
)
async def test_what_would_change_the_url_is_refused_before_approval(
    rest, tmp_path, path, arguments
):
    with pytest.raises(ToolError, match='"a"'):
        await toolbox(tmp_path, api=rest.tool("POST", path)).prepare("api", arguments)


async def test_other_arguments_go_in_the_body_or_the_query(rest, call):
    schema = {"properties": {"hours": {"type": "integer"}}}
    given = {"user": 7, "hours": "4", "tags": ["a", "b"], "Host": True, "none": None}
    made = await call(rest.tool("post", "/users/{user}", schema=schema), **given)
    await call(rest.tool("DELETE", "/users/{user}", schema=schema), **given)
    with pytest.raises(ToolError, match="hours"):
        await call(rest.tool("POST", "/", schema=schema), hours="many")

    post, delete = rest.received
    assert made.value == {"ok": True, "id": 1}
    assert post.target == "/users/7"
    assert post.body == {"hours": 4, "tags": ["a", "b"], "Host": True, "none": None}
    assert (delete.target, delete.body) == ("/users/7?hours=4&tags=a&tags=b&Host=true", None)


@pytest.mark.parametrize("status", [302, 307, 404, 500])
async def test_an_error_or_a_redirect_fails_after_one_request(rest, call, status):
    rest.redirect(f"{rest.url}/elsewhere", status)
    result = await call(rest.tool("PUT", "/grants"))
    assert result.is_error and f"HTTP {status}" in result.text
    assert len(rest.received) == 1


@pytest.mark.parametrize("how", ["drop", 504])
async def test_a_lost_answer_is_an_unknown_outcome_and_is_not_sent_again(rest, tmp_path, how):
    box = toolbox(tmp_path, api=rest.tool("DELETE", "/grants"))
    prepared = await box.prepare("api", {})
    await box.send(prepared)  # which a client that kept connections would reuse
    rest.answer(how, times=1)
    with pytest.raises(OutcomeUnknown):
        await box.send(prepared)
    assert len(rest.received) == 2


async def test_a_call_to_a_stopped_server_was_certainly_not_sent(call):
    async with FakeRest() as stopped:
        entry = stopped.tool("POST", "/hooks/secret-path")
    with pytest.raises(ToolError, match="was not sent") as raised:
        await call(entry)
    assert "secret-path" not in str(raised.value)


@pytest.mark.parametrize("size", [OUTPUT_SIZE + 1, 2 * MAX_BYTES])
async def test_a_huge_reply_is_cut_and_the_write_still_succeeds(rest, call, size):
    rest.answer(200, "x" * size)
    result = await call(rest.tool("POST", "/"))
    assert not result.is_error and "…[truncated" in result.value
    assert len(json.dumps(result.value)) <= OUTPUT_SIZE


async def test_an_echoed_token_is_hidden_when_escaped_or_at_a_cut(rest, call):
    rest.answer(200, json.dumps({"seen": TOKEN}).replace("/", "\\/"))
    escaped = await call(rest.tool("GET", "/"))
    rest.answer(403, "x" * (MAX_REASON - 15) + TOKEN)
    cut = await call(rest.tool("GET", "/"))
    assert escaped.value == json.loads(escaped.text) == {"seen": "[redacted]"}
    assert cut.text.endswith("x[redacted]")


def test_a_credential_is_a_secret_under_any_scheme_and_a_version_is_not():
    headers = {"Authorization": "SSWS one\n", "Cookie": "a=two; b=three", "X-Api-Version": "four"}
    tool = HttpTool(method="GET", url="https://a.example?key=five&token={six}", headers=headers)
    assert set(tool.secrets()) == {"SSWS one", "one", "a=two; b=three", "two", "three", "five"}


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        *(
            ({"url": url}, "fixed host")
            for url in ("https://{h}/", "https://a{x}", "https://a:{p}/", "https://u:p@a/", "a/b")
        ),
        ({"url": "https://a/{{ x }}"}, "as {name}"),
        ({"url": "https://a/?{x}=1"}, "is a value"),
        ({"headers": {"X-User": "{user}"}}, "No argument can fill"),
        ({"headers": {"X-Key": "a\nb"}}, "one line"),
        ({"schema": {"required": "user"}}, "JSON Schema"),
    ],
)
def test_a_faulty_declaration_is_refused_with_the_remedy(entry, words):
    with pytest.raises(ValueError, match=words):
        HttpTool(**{"method": "GET", "url": "https://a.example/"} | entry)


async def test_a_name_that_an_mcp_tool_has_too_calls_neither(rest, tmp_path):
    entry = rest.tool("POST", "/")
    async with FakeMcp(tmp_path, "http") as tracker:
        servers = {"tracker": McpServer(**tracker.config)}
        async with toolbox(tmp_path, servers, tracker_create_issue=entry, tracker_x=entry) as box:
            with pytest.raises(ToolError, match="Rename one"):
                await box.find("tracker_create_issue")
            assert not (await box.find("tracker_x")).read_only
