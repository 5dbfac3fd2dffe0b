"""An agent using skills as tools, through the official client."""

import json
import re

import aiohttp
import pytest

from tests.harness import terminal
from tests.harness.programs import Caller, bearer, mcp_over_http, mcp_over_stdio, token

cli = terminal.cli
SIZED = """
    name: Sized
    description: Says a size.
    inputs:
      - {name: size, type: number, description: In metres.}
      - {name: tone, enum: [dry, warm], default: dry}
    steps: [{id: say, type: llm, message: "{{ inputs.size }}", output: said}]
"""


@pytest.fixture(autouse=True)
def tokens(deployment):
    deployment.skill("sized", SIZED)
    deployment.configure(api_tokens=token("ci", ["gate", "sized"]) | token("other"))


async def open_gate(agent):
    run = (await agent.call_tool("gate", {})).structured_content
    assert (run["status"], run["question"]["text"]) == ("waiting", "Open the gate?")
    which = {"run_id": run["run_id"]}
    assert (await agent.call_tool("skillrelay_read_run", which)).structured_content == run
    answer = which | {"question": run["question"]["id"], "option": "Open"}
    done = await agent.call_tool("skillrelay_answer", answer)
    assert not done.is_error and json.loads(done.content[0].text) == done.structured_content
    assert done.structured_content["summary"] == "The gate is open."


@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}], ids=["current", "legacy"])
async def test_each_skill_in_the_list_is_a_typed_tool(bot, options):
    async with mcp_over_http(bot, **options) as agent:
        tools = {tool.name: tool for tool in (await agent.list_tools()).tools}
        await open_gate(agent)
    assert list(tools) == ["gate", "sized", "skillrelay_read_run", "skillrelay_answer"]
    assert tools["sized"].description == "Says a size."
    assert tools["sized"].input_schema == {
        "type": "object",
        "properties": {
            "size": {"type": "number", "description": "In metres."},
            "tone": {"type": "string", "default": "dry", "enum": ["dry", "warm"]},
        },
        "required": ["size"],
        "additionalProperties": False,
    }


async def test_an_agent_is_told_why_a_call_is_refused(bot, model):
    theirs = {"run_id": (await Caller(bot, "other").start("gate"))["run_id"]}
    async with mcp_over_http(bot) as agent:
        for name, arguments, words in [
            ("sized", {"size": "big"}, '"size" must be a number'),
            ("sized", {}, '"size" is required'),
            ("loop", {}, "may not start"),
            ("skillrelay_read_run", {}, "run_id"),
            ("skillrelay_read_run", theirs, "There is no run"),
            ("skillrelay_answer", theirs | {"question": "1", "option": "Open"}, "There is no run"),
        ]:
            result = await agent.call_tool(name, arguments)
            assert result.is_error and words in result.content[0].text
    assert model.requests == []
    async with aiohttp.request("POST", f"{bot.url}/mcp", json={}) as response:
        assert response.status == 401


@pytest.mark.parametrize(
    ("public_url", "own"), [(None, 403), ("https://Bot.example.com:443/relay", 200)]
)
async def test_the_only_origin_let_in_is_that_of_public_url(deployment, public_url, own):
    if public_url:
        deployment.configure(public_url=public_url)
    bot = await deployment.serve(role="web")
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    for origin, status in [
        ("https://bot.example.com", own),
        ("http://bot.example.com", 403),
        ("https://bot.example.com:8443", 403),
        ("https://other.example.com", 403),
        ("null", 403),
        (bot.url, 403),
    ]:
        headers = bearer("ci") | {"Origin": origin}
        async with aiohttp.request("POST", f"{bot.url}/mcp", json=listing, headers=headers) as got:
            assert got.status == status, origin


async def test_stdio_needs_no_server_and_leaves_others_runs_alone(deployment):
    other = Caller(await deployment.serve(role="web"), "other")
    theirs = await other.start("gate", params={"wait": 0})
    async with mcp_over_stdio(deployment) as agent:
        await open_gate(agent)
    assert (await other.read(theirs, wait=0))["status"] == "running"
    await deployment.serve(role="worker")
    assert (await other.read(theirs))["status"] == "waiting"


async def test_an_unknown_name_is_refused_on_standard_error(cli):
    done = await cli("mcp", "--as", "othre")
    assert (done.exit_code, done.stdout) == (2, "") and '"other"' in done.stderr


async def test_any_id_gives_a_name_that_every_client_takes(deployment, model):
    model.respond = lambda body: "Said."
    ids = ["release 1.2", "release_1_2", "日本語", "中国語", "x" * 70]
    for id in ids:
        deployment.skill(id, SIZED.replace("Sized", f"Skill {id}"))
    async with mcp_over_http(await deployment.serve(), "other") as agent:
        names = {tool.title: tool.name for tool in (await agent.list_tools()).tools}
        assert all(re.fullmatch(r"[\w-]{1,64}", name, re.ASCII) for name in names.values())
        assert names["Skill release 1.2"] == "release_1_2_ba0030"
        for id in ids:
            run = await agent.call_tool(names[f"Skill {id}"], {"size": 1})
            assert run.structured_content["skill"] == id
