"""Calls with people's own accounts, and with the bot's, against a real authorization server."""

import asyncio
import contextlib
from dataclasses import dataclass

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from bots.web import assets, sign_in_page
from engine.tools.settings import McpServer
from engine.tools.toolbox import Toolbox
from engine.tools.types import SignInNeeded
from state.accounts import Accounts
from state.vault import Vault
from tests.fakes.oauth import PUBLIC_URL, SECRET_KEY, FakeOAuth


@dataclass
class Replica:
    box: Toolbox
    accounts: Accounts
    url: str

    async def call(self, account, name, **arguments):
        """As a worker does."""
        box = self.box.of(account)
        call = await box.prepare(name, arguments)
        await box.ready(call)
        return await box.send(call)

    async def names(self, account):
        tools = await self.box.of(account).tools()
        return {tool.name for tool in tools if not tool.name.startswith("skiller_")}

    async def last_page(self, wiki, account, user=None):
        link = await self.accounts.link(account, "wiki")
        return await wiki.sign_in(link, user or account, at=self.url)

    async def connect(self, wiki, account, user=None):
        await self.accounts.confirm(account, (await self.last_page(wiki, account, user)).code)


@pytest.fixture
async def wiki():
    async with FakeOAuth() as wiki:
        yield wiki


@pytest.fixture
async def replica(redis, tmp_path, wiki):
    async def start(key=SECRET_KEY, public_url=PUBLIC_URL, **configured):
        servers = {n: McpServer(**c) for n, c in (configured or {"wiki": wiki.config}).items()}
        vault = Vault(redis, key)
        box = Toolbox(servers, tmp_path, allow_outside=False, protected=[], timeout=60, vault=vault)
        accounts, app = Accounts(servers, vault, public_url), web.Application()
        app.add_routes([*sign_in_page.routes(accounts), *assets.routes()])
        http = await stack.enter_async_context(Server(app))
        return Replica(await stack.enter_async_context(box), accounts, str(http.make_url("")))

    async with contextlib.AsyncExitStack() as stack:
        yield start


async def test_each_person_signs_in_on_any_replica_and_has_their_own_tools(wiki, replica):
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
    assert (wiki.has_tokens("ana"), wiki.has_tokens("bo")) == (False, True)
    with pytest.raises(SignInNeeded):
        await one.call("ana", "wiki_search_pages", query="x")
    assert await one.accounts.connected("ana") == []
