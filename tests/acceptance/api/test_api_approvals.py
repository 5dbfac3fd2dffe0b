"""A program starts a write, and only people in chat can approve it."""

import asyncio

import pytest

from tests.harness import team as teamwork
from tests.harness.programs import Caller, mcp_over_http, token

team = teamwork.team
pytestmark = pytest.mark.platforms("slack", "teams")


async def test_a_token_s_write_is_approved_in_chat_by_someone_it_does_not_act_for(team, deployment):
    team.needs(approvers=["requester"], allow_self=False)
    deployment.configure(api_tokens=token("ci", approvers=["sre"], to="board"))
    ci = Caller(await team.serve())
    run = await ci.start("grant", on_behalf_of="ana")
    assert (run["status"], run["question"]["kind"]) == ("waiting", "approval")
    ending = asyncio.create_task(ci.read(run, until="end"))
    card = await team.on_board()

    for option in ("Approve", "Reject"):
        assert "cannot vote" in (await ci.answer(run, option, status=403))["error"]
    async with mcp_over_http(ci.replica) as agent:
        vote = {"run_id": run["run_id"], "question": run["question"]["id"], "option": "Approve"}
        refusal = await agent.call_tool("skillrelay_answer", vote)
    assert refusal.is_error and "cannot vote" in refusal.content[0].text
    assert "Only sre" in await team.ana.refusal(card)
    assert "Only sre" in await team.di.refusal(card)
    assert not team.granted

    await team.bo.press(card)
    assert (await ending)["status"] == "completed" and team.granted
    await team.shown("Approved by Bo", card)


async def test_a_write_fails_if_the_token_has_no_approvers(team, deployment):
    team.needs(approvers=["requester"])
    deployment.configure(policies=[], api_tokens=token("ci"))
    run = await Caller(await team.serve()).start("grant")
    assert run["status"] == "failed" and "has no approvers" in run["error"]
    assert not team.granted


async def test_a_token_cannot_reach_a_run_from_chat(team, deployment):
    deployment.configure(api_tokens=token("ci"))
    ci = Caller(await team.serve())
    thread = await team.ana.slack.start("gate")
    await thread.question()
    run = {"run_id": thread.run_id, "question": {"id": "1"}}
    await ci.read(run, 404)
    await ci.answer(run, "Open", status=404)
    await ci.cancel(run, status=404)


async def test_a_token_s_approvers_can_be_asked_in_their_direct_messages(team, deployment):
    team.needs(approvers=["requester"])
    deployment.configure(policies=[], api_tokens=token("ci", approvers=["bo"], to="dm"))
    ci = Caller(await team.serve())
    run = await ci.start("grant")
    cards = await team.bo.slack.until(lambda: [m for m in team.slack.messages if m.labels])
    await team.bo.press(cards[0], "Reject")
    assert (await ci.read(run, until="end"))["ended"] == {"reason": "rejected", "by": "Bo"}
    assert not team.granted
