"""REST tools through the gateway, and what counts as a repeat of a write that failed."""

import asyncio
import re

import aiohttp
import pytest

from bots.api.mcp import tools
from engine.tools.toolbox import Toolbox
from state.commit.committer import Committer
from tests.acceptance.api.test_gateway import cards, fill, run_of, words
from tests.fakes.rest import FakeRest
from tests.harness import team as teamwork
from tests.harness.programs import bearer, mcp_over_http, token
from tests.harness.waiting import eventually

team = teamwork.team
pytestmark = pytest.mark.platforms("slack", "teams")


@pytest.fixture
async def rest(team, deployment):
    async with FakeRest() as server:
        amount = {"type": "object", "properties": {"amount": {"type": "number"}}}
        agent = token("ci", [], tools=["pay_*"], owner="ana", approvers=["sre"], to="board")
        deployment.configure(
            http_tools={
                "pay_balance": server.tool("GET", "/balance", read_only=True),
                "pay_refund": server.tool("POST", "/refunds", schema=amount),
            },
            policies=[{"tools": ["pay_refund"], "if": "params.amount < 100", "approval": "none"}],
            api_tokens=agent | token("other", ["*"], tools=["pay_*"]),
        )
        yield server


def amounts(rest):
    return [call.body["amount"] for call in rest.calls("POST")]


async def test_a_failed_write_is_not_sent_unasked_in_another_spelling_or_as_edited(
    team, rest, monkeypatch
):
    rest.answer(500, "Broken.", method="POST")
    replica = await team.serve()
    async with mcp_over_http(replica) as agent, mcp_over_http(replica, "other") as other:
        assert (await agent.call_tool("pay_balance")).structured_content == {"ok": True, "id": 1}
        assert "HTTP 500: Broken." in words(await agent.call_tool("pay_refund", {"amount": 5}))

        monkeypatch.setattr(tools, "WAIT", 0)
        large = run_of(await agent.call_tool("pay_refund", {"amount": 500}))
        assert run_of(await agent.call_tool("pay_refund", {"amount": 500.0})) == large
        read = "skillrelay_read_run", {"run_id": large, "until": "end"}
        assert "There is no run" in words(await other.call_tool(*read))
        await fill(team.bo, await team.on_board(), "Edit", amount="50")
        assert '{"amount": 50}' in words(await agent.call_tool(*read))

        for amount in (5.0, 50):
            told = await agent.call_tool("pay_refund", {"amount": amount})
            assert "needs approval" in words(told)
    assert amounts(rest) == [5, 50]


async def test_a_retry_that_the_agent_does_not_hear_of_leaves_its_repeat_to_be_approved(
    team, rest, monkeypatch
):
    rest.answer(500, "Broken.", method="POST", times=1)
    call, replica = ("pay_refund", {"amount": 5}), await team.serve()
    async with mcp_over_http(replica) as agent:
        first = re.search(r"Run (\w+)", words(await agent.call_tool(*call)))[1]
        repeat = asyncio.create_task(agent.call_tool(*call))
        card = await team.on_board()
        await team.ana.slack.ask(f"retry {first}")
        await eventually(lambda: amounts(rest) == [5, 5])
        retried = await agent.call_tool("skillrelay_read_run", {"run_id": first, "until": "end"})
        assert not retried.is_error
        await team.bo.press(card, "Reject")
        assert "Bo rejected" in words(await repeat)
        monkeypatch.setattr(tools, "WAIT", 0)
        assert "needs approval" in words(await agent.call_tool(*call))
    assert amounts(rest) == [5, 5]


async def test_a_call_just_after_its_result_is_a_new_request(team, rest, monkeypatch):
    commit = Committer.commit

    async def slowly(self, change, *run):
        await asyncio.sleep(0 if run else 0.1)
        await commit(self, change, *run)

    replica = await team.serve()
    monkeypatch.setattr(Committer, "commit", slowly)
    for id in (1, 2):
        params = {"name": "pay_refund", "arguments": {"amount": 5}}
        body = {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}
        # Each on a connection of its own, as one connection's requests are taken in turn.
        async with aiohttp.request(
            "POST", f"{replica.url}/mcp", json=body, headers=bearer("ci")
        ) as got:
            assert (await got.json())["result"]["structuredContent"]["id"] == id


async def test_a_call_does_not_wait_for_the_list_of_all_tools(team, rest, monkeypatch):
    async with mcp_over_http(await team.serve()) as agent:
        await agent.list_tools()
        monkeypatch.setattr(Toolbox, "tools", lambda _: asyncio.Event().wait())
        done = await agent.call_tool("pay_refund", {"amount": 5}, read_timeout_seconds=5)
    assert not done.is_error


async def test_a_lookup_is_the_owner_s_and_a_standing_approval_is_the_token_s(
    team, rest, deployment, monkeypatch
):
    rest.answer(200, {"boss": "bo"}, path="/people/ana")
    approval = {"approvers": ["boss"], "to": "board", "standing": "1h"}
    asked = {"tool": "hr", "params": {"email": "{{ run.requester.email }}"}}
    deployment.configure(
        http_tools={
            "hr": rest.tool("GET", "/people/{email}", read_only=True),
            "pay_refund": rest.tool("POST", "/refunds"),
        },
        lookups={"boss": asked | {"value": "{{ result.boss }}"}},
        policies=[{"tools": ["pay_refund"], "approval": approval}],
        api_tokens=token("ci", [], tools=["pay_*"], owner="ana")
        | token("other", [], tools=["pay_*"], owner="ana"),
    )
    replica = await team.serve()
    async with mcp_over_http(replica) as agent, mcp_over_http(replica, "other") as other:
        first = asyncio.create_task(agent.call_tool("pay_refund", {"amount": 1}))
        card = await team.on_board()
        assert "Only" in await team.cy.refusal(card)
        await team.bo.press(card, "Approve for 1 hour")
        assert not (await first).is_error
        rest.answer(500, "Broken.", method="POST")
        assert "HTTP 500" in words(await agent.call_tool("pay_refund", {"amount": 2}))
        monkeypatch.setattr(tools, "WAIT", 0)
        for who, amount in [(agent, 2), (other, 3)]:
            assert "Nothing is done yet" in words(
                await who.call_tool("pay_refund", {"amount": amount})
            )
        await eventually(lambda: len(cards(team)) == 2)
    assert amounts(rest) == [1, 2]
