"""A replica that was frozen goes on where it stopped, after others have done its work."""

import asyncio
import json
import socket

import pytest
from redis.exceptions import ConnectionError as RedisConnectionError
from structlog.testing import capture_logs

from engine.machine import events
from engine.refusal import Refused
from skillrelay.settings import load_settings
from skillrelay.wiring import wired
from state.commit.committer import Committer
from state.ledger import Ledger
from state.workers.claims import Outbox
from tests.acceptance.operations.test_misfortune import hold_up
from tests.fakes.rest import FakeRest
from tests.harness import team as teamwork
from tests.harness import terminal
from tests.harness.programs import bearer, mcp_over_http, token
from tests.harness.waiting import eventually

team, cli = teamwork.team, terminal.cli
pytestmark = pytest.mark.platforms("slack", "teams")
REFUND = "pay_refund", {"amount": 5}


def freeze_with_claim(monkeypatch, job):
    """Stops the next worker that has claimed such a job. Returns: it has stopped; thaw it."""
    perform, stopped, thawed, done = Outbox.perform, *(asyncio.Event() for _ in range(3))

    async def slowly(outbox, claim, handler):
        if claim.job.name != job or not claim.found.views or stopped.is_set():
            return await perform(outbox, claim, handler)
        stopped.set()
        await thawed.wait()
        try:
            return await perform(outbox, claim, handler)
        finally:
            done.set()

    async def thaw():
        thawed.set()
        await done.wait()

    monkeypatch.setattr(Outbox, "perform", slowly)
    return stopped, thaw


def freeze_without_reply(monkeypatch, words):
    """The next commit with those words is made, and sent again once the returned event is set."""
    send, stopped, thawed = Committer._send, asyncio.Event(), asyncio.Event()

    async def losing_the_reply(committer, text):
        if words in text and not stopped.is_set():
            stopped.set()
            await send(committer, text)
            await thawed.wait()
        return await send(committer, text)

    monkeypatch.setattr(Committer, "_send", losing_the_reply)
    return thawed


@pytest.fixture
async def rest(deployment):
    async with FakeRest() as server:
        deployment.configure(
            http_tools={"pay_refund": server.tool("POST", "/refunds")},
            policies=[{"tools": ["pay_refund"], "approval": "none"}],
            api_tokens=token("ci", [], tools=["pay_*"]),
        )
        yield server


@pytest.mark.parametrize("platform", ["slack", "teams"])
async def test_it_does_not_post_what_another_has_posted(team, monkeypatch, platform):
    await team.serve()
    thread = await getattr(team.ana, platform).start("loop")
    await thread.question()
    stopped, thaw = freeze_with_claim(monkeypatch, "post")
    await thread.choose("Again")
    await stopped.wait()
    await eventually(lambda: thread.text.count("Once more?") == 2)
    await thaw()
    assert thread.text.count("Once more?") == 2


@pytest.mark.parametrize("platform", ["slack", "teams"])
async def test_it_does_not_open_a_settled_card_again(team, monkeypatch, platform):
    team.needs(approvers=["sre"], quorum=2, allow_self=False)
    await team.serve()
    thread = await getattr(team.ana, platform).start("grant")
    card = await thread.shows("needs 2")
    await eventually(lambda: "Waiting" in thread.run_card.words)
    stopped, thaw = freeze_with_claim(monkeypatch, "edit")
    await team.bo.press(card)
    await stopped.wait()
    await team.cy.press(card)
    await team.shown("Approved by Bo and Cy", card)
    await thaw()
    assert "Approved by Bo and Cy" in card.words and not card.labels


async def test_it_sends_no_write_under_an_approval_that_was_ended_meanwhile(team, monkeypatch):
    team.needs(approvers=["bo"], standing="1h")
    await team.serve()
    thread = await team.ana.slack.start("grant")
    card = await thread.shows("with any arguments")
    await team.bo.press(card, "Approve for 1 hour")
    await thread.ends("completed")
    stopped, thawed = hold_up(monkeypatch, events.CallStarting, is_committed=False)
    later = await team.ana.slack.run_from(thread.mention("grant"))
    await stopped.wait()
    await team.bo.press(card, "End it")
    await team.shown("Ended by Bo", card)
    thawed.set()
    await eventually(lambda: "with any arguments" in later.text or "in advance" in later.text)
    assert "in advance" not in later.text


async def test_a_terminal_goes_on_after_its_claim_has_lapsed(cli, monkeypatch):
    take, lapsed = Outbox.take, []

    async def suspended(outbox, jobs):
        claims = await take(outbox, jobs)
        if claims and claims[0].job.name == "post" and not lapsed:
            lapsed.append(claims[0])
            await outbox.hold(claims[0], 0)
        return claims

    monkeypatch.setattr(Outbox, "take", suspended)
    done = await cli("run", "gate", "--choose", "Open")
    assert lapsed and done.exit_code == 0 and "The gate is open." in done.stdout


async def test_a_grant_whose_reply_is_lost_says_that_it_may_have_been_made(team, cli, monkeypatch):
    async def lost(*_):
        raise RedisConnectionError

    monkeypatch.setattr(Ledger, "grant", lost)
    assert "may have been made" in (await cli("credits", "grant", "ana", "5")).output


async def test_it_knows_the_gateway_run_whose_start_it_never_heard_of(team, rest, monkeypatch):
    frozen, other = await team.serve(), await team.serve()
    thawed = freeze_without_reply(monkeypatch, b"pay_refund")
    async with mcp_over_http(frozen) as first, mcp_over_http(other) as repeat:
        calling = asyncio.create_task(first.call_tool(*REFUND))
        await eventually(rest.calls)
        assert not (await repeat.call_tool(*REFUND)).is_error
        await other.stop()  # by when it has noted that the agent has the result
        thawed.set()
        assert not (await calling).is_error
    assert len(rest.calls("POST")) == 1


async def test_one_retry_is_not_taken_for_two(team, rest, deployment, monkeypatch):
    step = {"id": "pay", "type": "tool", "tool": "pay_refund"}
    deployment.skill("pay", {"name": "Pay", "steps": [step]})
    rest.answer(500, "Broken.", method="POST")
    await team.serve()
    thread = await team.ana.slack.start("pay")
    await thread.ends("failed")
    rest.answer(500, "Broken again.", method="POST")
    thawed = freeze_without_reply(monkeypatch, b"retried the run")
    async with wired(load_settings(deployment.config)) as app:
        requester = (await app.relay.read(thread.run_id)).requester
        retrying = asyncio.create_task(app.relay.retry(thread.run_id, requester))
        await thread.shows("Broken again.")
        thawed.set()
        with pytest.raises(Refused, match="has been retried"):
            await retrying
    assert len(rest.calls("POST")) == 2


async def test_it_starts_no_gateway_call_that_the_agent_has_given_up(team, rest):
    replica = await team.serve()
    params = dict(zip(("name", "arguments"), REFUND, strict=True))
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = bearer("ci") | {"Host": "bot", "Content-Length": len(body)}
    headers |= dict.fromkeys(("Content-Type", "Accept"), "application/json")
    lines = ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    with capture_logs() as logged:
        # This blocks the loop, so the replica finds the request and its end together.
        with socket.create_connection(("127.0.0.1", replica.port)) as connection:
            connection.sendall("\r\n".join([*lines, "", body]).encode())
        await eventually(lambda: rest.calls() or "has hung up" in str(logged))
    assert not rest.calls()
