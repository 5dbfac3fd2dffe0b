"""MCP servers that bend the protocol, or speak a part of it that we do not."""

import sys

import pytest
import pytest_asyncio
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from engine.tools.settings import McpServer
from engine.tools.toolbox import Toolbox
from tests.fakes import odd_mcp

pytestmark = pytest.mark.asyncio(loop_scope="module")
transports = pytest.mark.parametrize("server", ["stdio", "json", "stream", "latin"])


async def handle(request):
    match request.match_info["kind"], request.method:
        case "oauth", _:
            challenge = f'Bearer resource_metadata="{request.url.origin()}/metadata"'
            return web.Response(status=401, headers={"WWW-Authenticate": challenge})
        case "sse", "GET":
            text = "event: endpoint\ndata: /messages\n\n"
            return web.Response(text=text, content_type="text/event-stream")
        case ("sse" | "missing", _) | (_, "GET" | "DELETE"):
            return web.Response(status=404)
    kind, reply = request.match_info["kind"], odd_mcp.answer(await request.json())
    if reply is None:
        return web.Response(status=202)
    if kind == "stream":
        return web.Response(text=f"data: {reply}\n\n", content_type="text/event-stream")
    charset = "iso-8859-1" if kind == "latin" else "utf-8"
    return web.Response(text=reply, content_type="application/json", charset=charset)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def box(tmp_path_factory):
    app = web.Application()
    app.router.add_route("*", "/{kind}", handle)
    async with Server(app) as http:
        kinds = ("json", "stream", "latin", "oauth", "sse", "missing")
        servers = {kind: McpServer(url=str(http.make_url(f"/{kind}"))) for kind in kinds}
        servers["stdio"] = McpServer(command=sys.executable, args=[odd_mcp.__file__])
        folder = tmp_path_factory.mktemp("workspace")
        async with Toolbox(servers, folder, allow_outside=False, protected=[], timeout=60) as box:
            await box.tools()
            yield box


@transports
async def test_odd_tools_are_read_leniently_and_take_no_others_away(box, server):
    prefix = f"{server}_"
    tools = {t.name.removeprefix(prefix): t for t in await box.tools() if t.name.startswith(prefix)}
    assert list(tools) == ["say", "either", "empty", "bare", "old"]
    assert tools["bare"].parameters == tools["empty"].parameters == {"type": "object"}
    assert tools["old"].parameters["properties"] == {
        "share": {"type": "number", "exclusiveMinimum": 0}
    }


@transports
async def test_a_result_of_any_nearly_legal_shape_is_kept(box, server):
    for sent, value in [
        (r'{"content": [{"type": "text", "text": "saved \ud83d"}]}', "saved \ufffd"),
        (r'{"structuredContent": {"a": "\ud83d\ude00\ude00"}}', {"a": "😀\ufffd"}),
        ('{"content": [{"type": "text", "text": "Tromsø\tis far"}]}', "Tromsø\tis far"),
        ('{"content": [], "structuredContent": [1], "isError": null}', [1]),
        ('{"content": [{"type": "text", "text": {"n": 1}}]}', {"n": 1}),
        ('{"content": [{"type": "chart", "n": 1}]}', {"type": "chart", "n": 1}),
        ('{"content": [{"type": "image", "data": "AAAA"}]}', "[image left out: no type given]"),
        ('{"content": "saved"}', "saved"),
        ('{"toolResult": {"n": 1}}', {"n": 1}),
        ('{"n": 1}', {"n": 1}),
        ('"saved"', "saved"),
        ("{}", ""),
        ("null", ""),
    ]:
        result = await box.send(await box.prepare(f"{server}_say", {"result": sent}))
        assert (result.value, result.is_error) == (value, False), sent


async def test_a_server_that_wants_oauth_or_speaks_the_old_transport_is_said_to(box):
    troubles = box.troubles()
    assert "wants OAuth sign-in" in troubles["oauth"]
    assert "speaks the older HTTP+SSE transport" in troubles["sse"]
    assert "cannot be reached: Not Found (HTTP 404)" in troubles["missing"]
