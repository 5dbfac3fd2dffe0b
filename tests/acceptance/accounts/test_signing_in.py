"""People sign in to a real authorization server from chat, and their runs go on as them."""

import asyncio
import logging

import pytest
from redis.asyncio import Redis

from state.sign_ins import SignIns
from tests.harness import signing_in, terminal
from tests.harness import team as teamwork
from tests.harness.chats.slack import SlackThread, run_cards
from tests.harness.clock import Clock
from tests.harness.contents import everything_in
from tests.harness.programs import Caller, mcp_over_http, token
from tests.harness.signing_in import LINK, Signer, link_of

team, wiki, cli = teamwork.team, signing_in.wiki, terminal.cli
pytestmark = pytest.mark.platforms("slack", "teams")


@pytest.fixture(autouse=True)
def without_a_model(deployment):
    del deployment.env["SKILLRELAY_MODEL"]


def who_did(wiki, tool):
    return [user for user, name, _ in wiki.calls if name == tool]


async def test_two_people_sign_in_on_two_replicas_and_each_call_is_their_own(
    team, deployment, wiki, redis_url, cli, capsys, caplog
):
    caplog.set_level(logging.INFO)
    approval = {"approvers": ["sre"], "allow_self": False}
    deployment.configure(policies=[{"tools": ["wiki_create_page"], "approval": approval}])
    one, two = await team.serve(), await deployment.serve()
    ana, bo = Signer(team.ana.slack, wiki, "ana"), Signer(team.bo.teams, wiki, "bo")
    ana.chat.alternate(one)
    bo.chat.alternate(two)
    hers, his = await ana.chat.start("write"), await bo.chat.start("find")
    note, forwarded = await hers.question("Sign in to wiki"), await ana.invitation()

    # Bo has her link: neither his pressing nor his code connects anybody.
    assert "Only Ana can sign in" in await team.bo.refusal(note, "Sign in")
    invitation = await bo.invitation()
    assert "not the code" in await bo.enter(invitation, await bo.code_from(forwarded, two))
    assert "not the code" in await ana.enter(forwarded, "BCDF-GHJK")
    for chat in (ana.chat, bo.chat):
        assert "wiki account is not connected" in (await chat.ask("whoami")).words
    assert not link_of(await team.cy.slack.ask(f"status {hers.run_id}")) and not wiki.calls

    inbox = await ana.chat.ask("inbox")
    assert "Sign in to wiki" in inbox.words and not link_of(inbox)
    await ana.person.press(inbox, "Sign in")
    await ana.sign_in(one)
    assert await bo.enter(invitation, await bo.code_from(invitation, two, one)) is None
    await his.ends("completed")
    await hers.settled(note)
    await team.bo.press(await hers.question("wiki_create_page"))
    await hers.ends("completed")
    # One account serves both of a linked person's platforms.
    await (await team.ana.teams.start("find")).ends("completed")
    assert who_did(wiki, "create_page") == ["ana"]
    assert who_did(wiki, "search_pages") == ["bo", "ana"]

    assert "wiki_create_page (write)" in (await bo.chat.ask("tools")).words
    assert "forgotten" in (await bo.chat.ask("signout Wiki")).words
    assert "wiki_create_page" not in (await bo.chat.ask("tools")).words
    assert "wiki account is connected" in (await ana.chat.ask("whoami")).words

    theirs = [*ana.person.private, *bo.person.private]
    shown = [*team.slack.messages, *team.teams.messages]
    assert all(message in theirs for message in shown if link_of(message))
    await one.stop()
    await two.stop()
    logs = "".join(capsys.readouterr()) + caplog.text
    async with Redis.from_url(redis_url, decode_responses=True, encoding_errors="replace") as raw:
        stored = await everything_in(raw)
    audit = (await cli("audit", "--json")).stdout
    assert "ana created Plan" in audit and "ana created Plan" in stored and len(wiki.issued) >= 6
    links = [link_of(message).removeprefix(LINK) for message in theirs if link_of(message)]
    for secret in (*wiki.issued, *links):
        assert secret not in stored and secret not in logs and secret not in audit


async def test_expiry_revocation_and_a_refused_refresh_lose_no_run_and_repeat_no_write(
    team, deployment, wiki
):
    team.teams.targeting = "shown to all"
    deployment.configure(people={"ana": {"email": "ana@example.com"}}, groups={})
    replica = await team.serve()
    ana = Signer(team.ana.teams, wiki, "ana")
    await ana.person.press(await ana.chat.ask("whoami"), "Sign in")
    await ana.sign_in(replica)

    async def write_after(mishap):
        thread = await ana.chat.start("write")
        await thread.question("wiki_create_page")
        mishap("ana")
        await thread.choose("Approve")
        return thread

    await (await write_after(wiki.expire)).ends("completed")
    assert wiki.grants == ["authorization_code", "refresh_token"]
    wiki.refuses_refresh = True
    for sent, mishap in enumerate((wiki.expire, wiki.revoke), 1):
        thread = await write_after(mishap)
        await thread.question("Sign in to wiki")
        assert len(wiki.calls) == sent
        await ana.sign_in(replica)
        await thread.ends("completed")
    assert who_did(wiki, "create_page") == ["ana"] * 3
    assert {m.thread for m in team.teams.messages if link_of(m)} == {ana.person.chat}


async def test_a_run_goes_on_whose_note_was_still_on_its_way_when_the_code_came(team, wiki):
    replica = await team.serve()
    ana = Signer(team.ana.slack, wiki, "ana")
    await ana.person.press(await ana.chat.ask("tools"), "Sign in")
    held = team.slack.fail("chat.postMessage", "hold", when=lambda call: "signin:" in str(call))
    thread = await ana.chat.start("find")
    await ana.chat.until(lambda: held.hits)
    await ana.sign_in(replica)
    held.release()
    await thread.ends("completed")
    assert len([m for m in ana.person.private if link_of(m)]) == 1


async def test_one_code_wakes_a_tokens_and_a_schedules_run_though_its_request_dies(
    team, deployment, wiki, monkeypatch
):
    deployment.configure(
        api_tokens=token("ci", owner="ana") | token("stray"),
        destinations={"ops": {"slack": team.ana.slack.channel}},
        schedules=[{"skill": "find", "cron": "0 9 * * *", "to": "ops", "owner": "ana"}],
    )
    web = await deployment.serve(role="web")
    ana, ci = Signer(team.ana.slack, wiki, "ana"), Caller(web)
    clock = Clock(deployment, "2027-01-04T08:00Z")
    async with clock.replica("worker"):
        assert "owner" in (await Caller(web, "stray").start("find", status=422))["error"]
        busy = team.slack.fail(
            "chat.postMessage", "internal_error", when=lambda call: LINK in str(call)
        )
        run = await ci.start("find")
        first = await ana.invitation()
        assert busy.hits and run["status"] == "waiting" and LINK not in str(run)
        clock.set("2027-01-04T09:00Z")
        second = await ana.invitation()
        assert first.channel == second.channel == team.slack.dm(ana.person.id)
        assert (await ana.chat.ask("inbox")).labels == ["Sign in"] * 2

    async def die(*_):
        raise TimeoutError

    with monkeypatch.context() as patch:
        patch.setattr(SignIns, "resume", die)
        assert "not confirmed" in await ana.enter(first, await ana.code_from(first, web))
    await deployment.serve(role="worker")
    assert (await ci.read(run, until="end"))["status"] == "completed"
    await SlackThread(ana.chat, run_cards(team.slack)[0]).ends("completed")
    assert who_did(wiki, "search_pages") == ["ana", "ana"]


async def test_a_typed_call_is_the_persons_own_and_a_denied_one_is_refused_privately(
    team, deployment, wiki
):
    secret = {"tools": ["wiki_search_pages"], "if": "params.query == 'pay'", "deny": "Ask HR."}
    deployment.configure(
        policies=[
            {"tools": ["wiki_search_pages", "wiki_get_token"], "run_by": ["sre"]},
            {"tools": ["wiki_get_token"], "deny": "Never."},
            secret,
        ]
    )
    deployment.skill(
        "signout", {"name": "Leave", "steps": [{"id": "w", "type": "wait", "for": "0.01s"}]}
    )
    replica = await team.serve()
    ana = Signer(team.ana.slack, wiki, "ana")
    assert "Only sre" in (await team.di.slack.ask("#wiki_search_pages query=x")).words
    assert "send it again" in (await ana.chat.ask("#wiki_search_pages query=x")).words
    await ana.sign_in(replica)
    assert "Never." in (await ana.chat.ask("#wiki_get_token")).words
    assert "Ask HR." in (await ana.chat.ask("#wiki_search_pages query=pay")).words
    listed = (await ana.chat.ask("tools wiki")).words
    assert "wiki_search_pages" in listed and "wiki_get_token" not in listed
    assert not run_cards(team.slack)
    await (await ana.chat.start("signout")).ends("completed")
    await (await ana.chat.start("#wiki_search_pages query=x")).ends("completed")
    assert wiki.calls == [("ana", "search_pages", {"query": "x"})]


async def test_a_call_that_needs_a_wider_scope_asks_again_and_keeps_its_approval(team, wiki):
    wiki.needs["create_page"] = "write"
    replica = await team.serve()
    ana = Signer(team.ana.slack, wiki, "ana")
    thread = await ana.chat.start("write")
    await ana.sign_in(replica)
    await thread.choose("Approve")
    invitation = await ana.invitation()
    assert "not the code" in await ana.enter(invitation, "BCDF-GHJK")
    await ana.person.command(await ana.code_from(invitation, replica))
    await thread.ends("completed")
    assert who_did(wiki, "create_page") == ["ana"]


async def test_an_agents_call_through_the_gateway_waits_for_its_owner(team, deployment, wiki):
    deployment.configure(api_tokens=token("ci", tools=["wiki_*"], owner="bo"))
    replica = await team.serve()
    async with mcp_over_http(replica) as agent:
        call = asyncio.create_task(agent.call_tool("wiki_search_pages", {"query": "plans"}))
        await Signer(team.bo.slack, wiki, "bo").sign_in(replica)
        assert (await call).content[0].text == "bo found 2 pages about plans"
