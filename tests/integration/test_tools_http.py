"""REST calls as tools, against a server that records what reaches it."""

import json
from email import message_from_bytes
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


@pytest.mark.parametrize("how", ["drop", 303, 408, 502, 503, 504, 524])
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
    assert not result.is_error and result.is_cut and "…[truncated" in result.value
    assert len(json.dumps(result.value)) <= OUTPUT_SIZE


async def test_an_echoed_token_is_hidden_when_escaped_or_at_a_cut(rest, call):
    rest.answer(200, json.dumps({"seen": TOKEN}).replace("/", "\\/"))
    escaped = await call(rest.tool("GET", "/"))
    rest.answer(403, "x" * (MAX_REASON - 15) + TOKEN)
    cut = await call(rest.tool("GET", "/"))
    assert escaped.value == json.loads(escaped.text) == {"seen": "[redacted]"}
    assert cut.text.endswith("x[redacted]")


def typed(rest, kind):
    entry = rest.tool("POST", "/")
    return entry | {"headers": entry["headers"] | {"content-type": kind}}


FORM = "application/x-www-form-urlencoded"


@pytest.mark.parametrize(
    ("kind", "arguments", "content"),
    [
        (FORM, {"to": "ops", "body": "a b&c"}, b"to=ops&body=a+b%26c"),
        (f"{FORM}; charset=ISO-8859-1", {"a": ["é", True], "b": None}, b"a=%E9&a=true"),
        ("application/vnd.api+json", {"a": "é"}, '{"a":"é"}'.encode()),
        ("Application/XML", {"body": "<a>é</a>"}, "<a>é</a>".encode()),
        ("text/plain", {"a": 1, "b": 2}, b'{"a":1,"b":2}'),
    ],
)
async def test_the_body_is_of_its_declared_type(rest, call, kind, arguments, content):
    await call(typed(rest, kind), **arguments)
    [got] = rest.received
    assert (got.content, got.headers["Content-Type"]) == (content, kind)


async def test_a_body_is_json_by_default_and_a_multipart_one_names_its_boundary(rest, call):
    await call(rest.tool("POST", "/"), to="ops")
    await call(typed(rest, "multipart/form-data"), to="ops")
    plain, parts = rest.received
    assert plain.headers["Content-Type"] == "application/json"
    head = f"Content-Type: {parts.headers['Content-Type']}\r\n\r\n".encode()
    [part] = message_from_bytes(head + parts.content).get_payload()
    assert (part.get_param("name", header="content-disposition"), part.get_payload()) == (
        "to",
        "ops",
    )


@pytest.mark.parametrize(
    ("kind", "words"),
    [("application/xml", "one text argument"), (f"{FORM}; charset=ascii", "cannot be written")],
)
async def test_a_body_that_cannot_be_written_is_refused_before_approval(
    rest, tmp_path, kind, words
):
    with pytest.raises(ToolError, match=words):
        await toolbox(tmp_path, api=typed(rest, kind)).prepare("api", {"a": "é", "b": 1})


@pytest.mark.parametrize(
    ("kind", "content", "value"),
    [
        ("application/json; charset=ISO-8859-1", b'["Troms\xf8"]', ["Tromsø"]),
        ("text/plain; charset=utf-16", "Tromsø".encode("utf-16"), "Tromsø"),
        ("text/plain; charset=klingon", "\ufeffTromsø".encode(), "Tromsø"),
        ("application/json", '["Tromsø"]'.encode("utf-16"), ["Tromsø"]),
        ("application/json; charset=ISO-8859-1", '["Tromsø"]'.encode(), ["Tromsø"]),
        ("text/plain; charset=ISO-8859-1", b"caf\xe9", "café"),
        ("text/plain; charset=us-ascii", "Tromsø".encode(), "Tromsø"),
        ("text/plain; charset=utf-7", b"+2D0-", "\ufffd"),
        ("text/plain", b"a log\0 goes on", "a log\0 goes on"),
        ("image/png", b"\x89PNG\0\0", "[file left out: image/png]"),
    ],
)
async def test_a_reply_is_read_in_its_declared_charset(rest, call, kind, content, value):
    rest.answer(200, content, headers={"Content-Type": kind})
    assert (await call(rest.tool("GET", "/"))).value == value


async def test_json_that_is_long_only_for_its_indentation_keeps_its_fields(rest, call):
    rows = [{"id": n} for n in range(30_000)]
    rest.answer(200, json.dumps(rows, indent=16))
    result = await call(rest.tool("GET", "/"))
    assert "…[truncated" in result.text
    assert (result.value, result.is_cut) == (rows, False)


async def test_a_declared_schema_may_be_in_openapis_dialect(rest, call):
    shapes = {"a": {"minimum": 0, "exclusiveMinimum": True}, "b": {"enum": [1], "nullable": True}}
    await call(rest.tool("POST", "/", schema={"properties": shapes}), a=0.25, b=None)
    assert rest.received[0].body == {"a": 0.25, "b": None}


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("X-MCP-Toolsets", "pull_requests", False),
        ("Prefer", "return=representation", False),
        ("X-Project-Key", "PLATFORM", False),
        ("X-Auth-Email", "ana@example.com", False),
        ("X-Workspace-Id", "5f1d8c0a7b5f1d8c0a7b5f1d", False),
        ("PRIVATE-TOKEN", "correct-horse", True),
        ("X-Auth-Code", "correct-horse", True),
        ("X-Token-V2", "correct-horse", True),
        ("X-Secret-Id", "correct-horse", True),
        ("apikey", "correct-horse", True),
        ("X-Session-Id", "correct-horse", True),
        ("X-Upstream", "Bearer correct-horse", True),
        ("X-Honeycomb-Team", "hcaik_5f1d8c0a7b5f1d8c0a7b5f", True),
    ],
)
def test_only_a_header_that_is_a_credential_is_a_secret(name, value, is_secret):
    entry = {"url": "https://a.example", "headers": {name: value}}
    for found in (HttpTool(method="GET", **entry).secrets(), McpServer(**entry).secrets()):
        assert found[:1] == ([value] if is_secret else [])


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
        ({"headers": {"Content-Type": "text/plain; charset=klingon"}}, "no charset"),
        ({"headers": {"x-once": "1"}, "idempotency_header": "X-Once"}, "already has a value"),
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
