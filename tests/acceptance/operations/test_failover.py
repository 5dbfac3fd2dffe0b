"""A replicated Redis: what is acknowledged or sent has reached `redis_replicas` replicas."""

import asyncio

import aiohttp
import pytest

from engine.machine import events
from state.relay import Relay
from tests.fakes.rest import FakeRest
from tests.harness import terminal
from tests.harness.redis_server import frozen
from tests.harness.sentinel import Replicated
from tests.harness.waiting import eventually

cli = terminal.cli

GRANT = {"id": "grant", "type": "tool", "tool": "iam_grant"}


@pytest.fixture(autouse=True)
async def rest(deployment):
    async with FakeRest() as server:
        deployment.configure(http_tools={"iam_grant": server.tool("POST", "/grants")})
        deployment.skill("grant", {"name": "Grant", "steps": [GRANT]})
        yield server


@pytest.fixture
def replicated(deployment, tmp_path):
    async def start(wanted=1, **shape):
        nodes = deployment.enter_context(Replicated(tmp_path / "nodes", **shape))
        await nodes.start()
        deployment.env["REDIS_URL"] = nodes.url
        deployment.configure(redis_replicas=wanted)
        return nodes

    return start


async def fail_over(nodes):
    """To the first replica, whatever it lacks. The old primary comes back as its replica."""
    nodes.primary.kill()
    await nodes.rejoin(await nodes.promoted())


async def is_unconfirmed(ana, card):
    told = len(ana.person.private)
    ack = await ana.person.press(card, "Approve")
    (reply,) = await eventually(lambda: ana.person.private[told:])
    return ack.status >= 500 and "not confirmed" in reply.words


async def approve(ana, card):
    async def is_taken():
        return (await ana.person.press(card, "Approve")).status == 200

    await eventually(is_taken)


async def text_of(replica, path):
    async with aiohttp.request("GET", replica.url + path, raise_for_status=True) as reply:
        return await reply.text()


async def test_an_approval_that_a_failover_loses_was_never_confirmed_or_sent(
    deployment, replicated, ana, rest
):
    nodes = await replicated()
    bot = await deployment.serve()
    thread = await ana.start("grant")
    card = await thread._offering("Approve")
    await eventually(lambda: "Waiting" in thread.run_card.words)
    nodes.cut_off(nodes.replicas[0])
    # The second press finds the vote there, and has nothing to commit.
    assert await is_unconfirmed(ana, card)
    assert await is_unconfirmed(ana, card)
    assert "Too few Redis replicas confirm: 0" in await text_of(bot, "/readyz")
    assert "skillrelay_redis_unconfirmed 1" in await text_of(bot, "/metrics")
    assert not rest.calls("POST")
    assert card.edits == 0

    await fail_over(nodes)
    await approve(ana, card)
    await thread.ends("completed")
    assert len(rest.calls("POST")) == 1
    assert await text_of(bot, "/readyz") == "ok"


@pytest.mark.parametrize(("wanted", "writes"), [(1, 1), (0, 2)])
async def test_an_unattended_write_goes_once_through_a_failover_only_with_the_key(
    deployment, replicated, ana, rest, monkeypatch, wanted, writes
):
    deployment.configure(policies=[{"tools": ["iam_*"], "approval": "none"}])
    nodes, apply, starts = await replicated(wanted), Relay.apply, []

    async def cutting_off(relay, run_id, event, *more, **options):
        if isinstance(event, events.CallStarting):
            if not starts:
                await nodes.in_step()
                nodes.cut_off(nodes.replicas[0])
            starts.append(event)
        return await apply(relay, run_id, event, *more, **options)

    monkeypatch.setattr(Relay, "apply", cutting_off)
    await deployment.serve()
    thread = await ana.start("grant")
    # A third attempt shows that the second, which found the start committed, did not send.
    await eventually(lambda: rest.calls("POST") or len(starts) > 2)
    if not wanted:  # or its worker could still bring the result to the new primary
        await thread.ends("completed")
    await fail_over(nodes)
    await eventually(lambda: len(rest.calls("POST")) >= writes)
    await thread.ends("completed")
    assert len(rest.calls("POST")) == writes


async def test_a_plain_url_waits_too_and_the_run_goes_on_when_the_replica_is_back(
    deployment, replicated, ana, rest, cli
):
    nodes = await replicated(sentinels=0)
    await deployment.serve()
    thread = await ana.start("grant")
    card = await thread._offering("Approve")
    nodes.cut_off(nodes.replicas[0])
    unconfirmed, listed = await asyncio.gather(is_unconfirmed(ana, card), cli("runs"))
    assert unconfirmed
    assert (listed.exit_code, "Too few Redis replicas" in listed.output) == (2, True)
    assert not rest.calls("POST")
    nodes.reconnect(nodes.replicas[0])
    await approve(ana, card)
    await thread.ends("completed")
    assert len(rest.calls("POST")) == 1


async def test_a_web_and_a_worker_leave_a_primary_that_has_gone_silent(
    deployment, replicated, ana, rest
):
    nodes = await replicated(replicas=2)
    await deployment.serve(role="worker")
    await deployment.serve(role="web")
    thread = await ana.start("grant")
    card = await thread._offering("Approve")
    await nodes.in_step()
    with frozen(nodes.primary):  # as when its machine is gone: no connection is closed
        await nodes.promoted()
        await approve(ana, card)
        await thread.ends("completed")
    assert len(rest.calls("POST")) == 1
