"""Calls with people's own accounts, and with the bot's, against a real authorization server."""

import asyncio
import base64
import logging
import re
import time
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import structlog
from redis.exceptions import RedisError

from engine.secrets import Secrets
from engine.tools import oauth_addresses, personal_connections, personal_tools, toolbox
from engine.tools.types import OutcomeUnknown, SignInNeeded, ToolError
from skillrelay.logs import configure_logs
from tests.fakes.oauth import FakeOAuth
from tests.fakes.oauth_browser import Browser
from tests.fakes.oauth_records import CLIENT_ID, CLIENT_SECRET
from tests.harness import oauth_replica
from tests.harness.waiting import eventually

replica, wiki = oauth_replica.replica, oauth_replica.wiki


async def test_each_person_signs_in_on_any_replica_and_has_their_own_tools(
    wiki, replica, monkeypatch
):
    one, two = await replica(), await replica()
    wiki.extra["bo"] = ["purge"]
    assert await one.names("ana") == {"wiki_sign_in"}
    with pytest.raises(SignInNeeded):
        await one.box.of("ana").find("wiki_create_page")
    with pytest.raises(SignInNeeded):
        await one.call("ana", "wiki_sign_in")
    assert wiki.asked == []

    link = await one.accounts.link("ana", "wiki")
    page = await wiki.sign_in(link, "ana", at=one.url, back_at=two.url)
    assert "Never pass this code on" in page.text
    assert await one.names("ana") == {"wiki_sign_in"}
    await one.accounts.confirm("ana", f" `{page.code.lower().replace('-', ' – ')}`\n")
    await two.connect(wiki, "bo")

    assert "is connected" in (await two.call("ana", "wiki_sign_in")).text
    assert await one.names("ana") == {"wiki_search_pages", "wiki_create_page", "wiki_get_token"}
    assert await one.names("bo") - await one.names("ana") == {"wiki_purge"}
    wiki.extra["bo"] = ["archive"]
    monkeypatch.setattr(personal_tools, "LONGEST_PAUSE", 0)
    await eventually(lambda: one.has("bo", "wiki_archive"))
    tool = await one.box.of("ana").find("wiki_search_pages")
    assert (tool.personal, tool.read_only) == ("wiki", True)
    callers = [(at, who) for at in (one, two) for who in ("ana", "bo")]
    await asyncio.gather(*(at.call(who, "wiki_create_page", title=who) for at, who in callers))
    assert sorted((user, given["title"]) for user, _, given in wiki.calls) == [
        *[("ana", "ana")] * 2,
        *[("bo", "bo")] * 2,
    ]

    assert await two.accounts.connected("ana") == ["wiki"]
    assert await two.accounts.sign_out("ana", "wiki")
    assert not await two.accounts.sign_out("ana", "wiki")
    await eventually(lambda: not wiki.has_tokens("ana"))
    assert wiki.has_tokens("bo")
    with pytest.raises(SignInNeeded):
        await one.call("ana", "wiki_search_pages", query="x")
    assert await one.accounts.connected("ana") == []


async def test_a_token_is_refreshed_once_and_a_dead_one_needs_a_sign_in(wiki, replica):
    one, two = await replica(), await replica()
    await one.connect(wiki, "ana")

    async def readied(at):
        box = at.box.of("ana")
        return partial(box.send, await box.prepare("wiki_create_page", {"title": "Plan"}))

    sends = [await readied(at) for at in (one, two) * 3]
    wiki.expire("ana")
    assert {r.text for r in await asyncio.gather(*(s() for s in sends))} == {"ana created Plan"}
    assert (len(wiki.calls), wiki.grants.count("refresh_token")) == (6, 1)

    def refuse_refresh():
        wiki.expire("ana")
        wiki.refuses_refresh = True

    for spoil in (
        partial(wiki.revoke, "ana"),
        refuse_refresh,
        partial(wiki.needs.update, create_page="write"),
    ):
        send, done = await readied(one), len(wiki.calls)
        spoil()
        with pytest.raises(SignInNeeded):
            await send()
        assert (len(wiki.calls), await two.accounts.connected("ana")) == (done, [])
        await two.connect(wiki, "ana")
        assert (await send()).text == "ana created Plan"
        assert (len(wiki.calls), await two.accounts.connected("ana")) == (done + 1, ["wiki"])


async def test_an_outage_of_the_authorization_server_is_not_a_sign_in(wiki, replica, monkeypatch):
    monkeypatch.setattr(toolbox, "OUTAGE_SECONDS", 0)
    bot = await replica()
    await bot.connect(wiki, "ana")
    box = bot.box.of("ana")
    call = await box.prepare("wiki_create_page", {"title": "Plan"})
    wiki.expire("ana")
    wiki.is_down = True
    with pytest.raises(ToolError, match=r"not available just now.*HTTP 503") as raised:
        await box.send(call)
    assert not isinstance(raised.value, SignInNeeded)
    assert (wiki.calls, await bot.accounts.connected("ana")) == ([], ["wiki"])
    with pytest.raises(ToolError, match="not available just now"):
        await box.ready(call)
    assert "not available just now" in (await bot.last_page(wiki, "bo")).text

    wiki.is_down = False
    with patch("time.time", lambda now=time.time: now() + 90):  # The SDK's pause between tries.
        assert (await box.send(call)).text == "ana created Plan"


async def test_calls_outlast_a_brief_outage_of_the_authorization_server(wiki, replica, monkeypatch):
    monkeypatch.setattr("mcp.client.oauth._backoff._BACKOFF_SECONDS", (0.5,))
    bot = await replica(wiki=wiki.config, crm=wiki.bot_config)
    for who in ("ana", "bo", "cy"):
        await bot.connect(wiki, who)
    write = await bot.box.of("ana").prepare("wiki_create_page", {"title": "Plan"})
    read = await bot.box.of("bo").prepare("wiki_search_pages", {"query": "x"})
    await bot.box.find("crm_create_page")
    for who in ("ana", "bo", "cy", "bot"):
        wiki.expire(who)
    wiki.is_down, wiki.asked = True, []
    calls = asyncio.gather(
        bot.call("ana", write.tool.name, **write.arguments),
        bot.box.of("bo").send(read),
        bot.call("cy", "wiki_search_pages", query="unlisted so far"),
        bot.call(None, "crm_create_page", title="Plan"),
    )
    await eventually(lambda: wiki.asked.count("/token") >= 4)
    wiki.is_down = False
    assert [result.text.split()[0] for result in await calls] == ["ana", "bo", "cy", "bot"]
    assert len(wiki.calls) == 4


async def test_a_server_whose_url_has_changed_needs_a_sign_in_and_gets_no_old_token(wiki, replica):
    bot = await replica()
    for who in ("ana", "bo"):
        await bot.connect(wiki, who)
    link, browser = await bot.accounts.link("cy", "wiki"), Browser()
    await browser.open(link, bot.url)
    onward = (await browser.open(link, bot.url, "POST")).headers["Location"]
    callback = await browser.log_in(onward, "cy")
    async with FakeOAuth() as other:
        moved, wiki.asked = await replica(wiki=other.config), []
        assert await moved.accounts.connected("ana") == []
        with pytest.raises(SignInNeeded):
            await moved.call("ana", "wiki_search_pages", query="x")
        assert "has changed" in (await browser.open(callback, moved.url)).text
        assert await moved.accounts.sign_out("bo", "wiki")
        assert (wiki.asked, other.asked, await bot.accounts.connected("bo")) == ([], [], [])
        await moved.connect(other, "ana")
        await moved.call("ana", "wiki_search_pages", query="x")
        assert (len(wiki.calls), len(other.calls)) == (0, 1)


async def test_while_redis_is_away_nobody_counts_as_signed_out(wiki, replica, redis):
    bot = await replica()
    await bot.connect(wiki, "ana")
    box, link = bot.box.of("ana"), await bot.accounts.link("ana", "wiki")
    call = await box.prepare("wiki_create_page", {"title": "Plan"})
    with patch.object(redis, "get", side_effect=RedisError):
        with pytest.raises(RedisError):  # which a worker answers by repeating its job
            await box.ready(call)
        with pytest.raises(ToolError, match="just now"):
            await box.send(call)
        assert (await Browser().open(link, bot.url)).status == 503
    await box.send(call)
    assert len(wiki.calls) == 1


@pytest.mark.parametrize("sessions", [False, True])
async def test_a_write_that_was_carried_out_is_never_sent_again_or_called_unsent(replica, sessions):
    async with FakeOAuth(sessions=sessions) as wiki:
        bot = await replica(wiki=wiki.config)
        await bot.connect(wiki, "ana")
        box = bot.box.of("ana")
        # First a 401, a refresh, and a lost reply. Then a reply whose resumption gets a 401.
        for number, how in enumerate(["drop", "cut"], 1):
            call = await box.prepare("wiki_create_page", {"title": how})
            await box.ready(call)
            wiki.expire("ana")
            wiki.spoils = how
            with pytest.raises(OutcomeUnknown):
                await box.send(call)
            assert len(wiki.calls) == number


async def test_connections_are_never_shared_and_are_bounded(replica, monkeypatch):
    monkeypatch.setattr(personal_connections, "MAX_OPEN", 2)
    async with FakeOAuth(sessions=True) as wiki:
        one, two = await replica(wiki=wiki.config), await replica(wiki=wiki.config)
        for who in ("ana", "bo", "cy"):
            await two.connect(wiki, who)
            await one.call(who, "wiki_search_pages", query="x")
        await eventually(lambda: wiki.ended == ["ana"])

        await two.connect(wiki, "bo", user="bo-admin")
        assert (await one.call("bo", "wiki_search_pages", query="x")).text.startswith("bo-admin")
        assert len(wiki.sessions) == len({session for _, session in wiki.sessions}) == 4

        monkeypatch.setattr(personal_connections, "IDLE_SECONDS", 0)
        await one.names("cy")
        await eventually(lambda: "cy" in wiki.ended)
        assert (await one.call("cy", "wiki_search_pages", query="x")).text.startswith("cy")


async def test_no_token_can_be_read_or_moved_and_a_changed_key_means_a_sign_in(
    wiki, replica, redis, capsys, monkeypatch
):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    monkeypatch.setattr(structlog, "configure", lambda **_: None)
    configure_logs(Secrets())
    bot = await replica(wiki=wiki.config, crm=wiki.bot_config)

    async def lasting():
        return {key for key in await redis.keys() if await redis.ttl(key) < 0}

    await bot.connect(wiki, "ana")
    [anas] = await lasting()
    await bot.connect(wiki, "bo")
    [bos] = await lasting() - {anas}
    wiki.expire("ana")
    shown = [
        await bot.call("ana", f"{server}_get_token", fail=fail)
        for server in ("wiki", "crm")
        for fail in (False, True)
    ]
    assert all("You sent [redacted]" in result.text for result in shown)
    logging.getLogger("mcp").warning("Unreadable: %s", wiki.issued)
    shown += [await bot.box.of("ana").tools(), capsys.readouterr().err]
    assert "Unreadable: ['[redacted]'" in shown[-1]
    stored = [await redis.get(key) for key in await redis.keys()]
    shown += [await redis.keys(), stored, [base64.b64decode(s) for s in stored if len(s) > 9]]
    assert [token for token in wiki.issued if token in repr(shown)] == []

    await redis.set(bos, await redis.get(anas))
    with pytest.raises(SignInNeeded):
        await bot.call("bo", "wiki_search_pages", query="x")
    rekeyed = await replica(key="another-key-" * 3)
    with pytest.raises(SignInNeeded):
        await rekeyed.call("ana", "wiki_search_pages", query="x")
    await rekeyed.connect(wiki, "ana")
    assert (await rekeyed.call("ana", "wiki_search_pages", query="x")).text.startswith("ana")
    assert await lasting() == {anas, bos}


async def test_the_bots_own_account_and_runs_with_no_person(wiki, replica):
    wrong = wiki.bot_config | {"oauth": wiki.bot_config["oauth"] | {"client_secret": "mistyped"}}
    bot = await replica(wiki=wiki.config, crm=wiki.bot_config)
    await bot.connect(wiki, "ana")
    for account in (None, "ana", "bo"):
        assert (await bot.call(account, "search_pages", query="x")).text.startswith("bot found")
    wiki.revoke("bot")
    assert (await bot.call(None, "crm_create_page", title="Plan")).text == "bot created Plan"
    assert wiki.grants.count("client_credentials") == 2

    with pytest.raises(ToolError, match='needs an "owner"'):
        await bot.call(None, "wiki_search_pages", query="x")
    assert not any(name.startswith("wiki") for name in await bot.names(None))
    with pytest.raises(ToolError, match='write "wiki_purge"'):
        await bot.call("ana", "purge")

    assert (await bot.box.find("create_page")).name == "crm_create_page"
    call = await bot.box.prepare("wiki_search_pages", {"query": "x"})
    assert (call.tool.personal, call.tool.read_only, bot.box.troubles()) == ("wiki", True, {})
    with pytest.raises(ToolError, match='needs an "owner"'):
        await bot.box.send(call)

    broken = await replica(crm=wrong, bare={"url": wiki.url})
    await broken.box.tools()
    troubles = broken.box.troubles()
    assert "'invalid_client'" in troubles["crm"] and '"oauth"' in troubles["crm"]
    assert '"oauth: {as: person}"' in troubles["bare"]


async def test_a_server_without_registration_names_the_client_to_register(replica):
    async with FakeOAuth(registration=False) as wiki:
        bot = await replica(wiki=wiki.config)
        link = await bot.accounts.link("ana", "wiki")
        refusal = (await wiki.sign_in(link, "ana", at=bot.url)).text
        wiki.register(re.search(r"redirect address (\S+),", refusal)[1])

        client = {"as": "person", "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        bot = await replica(wiki=wiki.config | {"oauth": client | {"scopes": "read, write"}})
        await bot.accounts.confirm("ana", (await wiki.sign_in(link, "ana", at=bot.url)).code)
        wiki.needs["create_page"] = "write"
        wiki.expire("ana")
        assert (await bot.call("ana", "wiki_create_page", title="Plan")).text == "ana created Plan"

        # A scope that this client may never have must not spoil every later sign-in.
        wiki.needs["create_page"] = "admin"
        with pytest.raises(SignInNeeded):
            await bot.call("ana", "wiki_create_page", title="Plan")
        link, browser = await bot.accounts.link("ana", "wiki"), Browser()
        await browser.open(link, bot.url)
        onward = (await browser.open(link, bot.url, "POST")).headers["Location"]
        callback = (await browser.open(onward)).headers["Location"]
        assert "invalid_scope" in (await browser.open(callback, bot.url)).text
        await bot.connect(wiki, "ana")
        assert await bot.accounts.connected("ana") == ["wiki"]


async def test_a_public_server_cannot_lead_the_bot_to_a_private_address(replica, monkeypatch):
    async def resolve(host):
        """Only the judgement sees this. Both servers are the test's own, on loopback."""
        return [SimpleNamespace(is_global=host == "127.0.0.1", is_link_local=False)]

    monkeypatch.setattr(oauth_addresses, "resolve", resolve)
    async with FakeOAuth(issuer_host="localhost") as wiki:
        bot = await replica(wiki=wiki.config, crm=wiki.bot_config)
        assert "Refusing the private address" in (await bot.last_page(wiki, "ana")).text
        with pytest.raises(ToolError, match=r'private address.*"issuer"'):
            await bot.call(None, "crm_search_pages", query="x")
        assert wiki.asked == []

        bot = await replica(wiki=wiki.config | {"oauth": {"as": "person", "issuer": wiki.issuer}})
        await bot.connect(wiki, "ana")
        assert await bot.accounts.connected("ana") == ["wiki"]
