"""A program starts a write, and only people in chat can approve it."""

import asyncio

import pytest

from state.commit.committer import Committer, Conflict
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


async def test_whom_a_token_acts_for_is_not_asked_for_a_vote_that_is_barred(team, deployment):
    team.needs(approvers=["requester"], allow_self=False)
    deployment.configure(api_tokens=token("ci", approvers=["ana", "bo"], to="dm"))
    ci = Caller(await team.serve())
    run = await ci.start("grant", on_behalf_of="ana")

    def cards():
        return [m for m in team.slack.messages if "Approve" in m.labels]

    # Cards go out in the order of the names, so Ana's would come first.
    bo_s = team.slack.dm(team.bo.slack.person.id)
    await team.bo.slack.until(lambda: [m for m in cards() if m.channel == bo_s])
    assert len(cards()) == 1
    assert "Nothing waits" in (await team.ana.slack.ask("inbox")).words
    assert run["run_id"] in (await team.bo.slack.ask("inbox")).words


async def test_a_write_s_result_is_committed_at_the_first_attempt(team, deployment, monkeypatch):
    commit, conflicts = Committer.commit, []

    async def counting(self, change, *rest):
        try:
            return await commit(self, change, *rest)
        except Conflict:
            conflicts.append(change.stores.run.status)
            raise

    team.needs(approvers=["requester"])
    deployment.configure(policies=[], api_tokens=token("ci", approvers=["bo"], to="board"))
    ci = Caller(await team.serve())
    run = await ci.start("grant")
    card = await team.on_board()
    monkeypatch.setattr(Committer, "commit", counting)
    await team.bo.press(card)
    assert (await ci.read(run, until="end"))["status"] == "completed"
    assert "completed" not in conflicts
