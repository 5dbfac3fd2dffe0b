"""What the gateway changes of a server's tools and results, so that any client can take them."""

import re

import aiohttp
import pytest

from tests.acceptance.api.test_gateway import server, team, tracker, words  # noqa: F401
from tests.fakes.mcp_server import TOOLS
from tests.harness.programs import bearer, mcp_over_http

pytestmark = pytest.mark.platforms("slack", "teams")


async def test_any_model_takes_the_names_and_no_argument_is_asked_for_as_a_header(team, tracker):  # noqa: F811
    odd = ["get.user", "get/user", "get_" + "x" * 100]
    tracker.offer(*odd)
    tracker.want_header()
    async with mcp_over_http(await team.serve()) as agent:
        listed = {each.name: each for each in (await agent.list_tools()).tools}
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in listed)
        for name in list(listed)[:-2]:
            if name.removeprefix("tracker_") not in TOOLS:
                assert words(await agent.call_tool(name, {})) == "Done"
        assert sorted(name for name, _ in tracker.calls()) == sorted(odd)

        assert listed["tracker_search_issues"].input_schema == TOOLS["search_issues"]
        assert "about doors" in words(
            await agent.call_tool("tracker_search_issues", {"query": "doors"})
        )


async def test_a_client_gets_only_content_that_its_version_has(team, tracker):  # noqa: F811
    link = {"type": "resource_link", "name": "plan", "uri": "file:///plan.md"}
    params = {"name": "tracker_get_echo", "arguments": {"result": {"content": [link]}}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    url = f"{(await team.serve()).url}/mcp"
    for version, part in [
        ({}, {"type": "text", "text": "[link to plan: file:///plan.md]"}),
        ({"MCP-Protocol-Version": "2025-06-18"}, link),
    ]:
        async with aiohttp.request("POST", url, json=body, headers=bearer("ci") | version) as got:
            assert (await got.json())["result"]["content"] == [part]
