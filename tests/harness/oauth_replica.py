"""A toolbox with its accounts and sign-in pages, and the server that it signs in to."""

import contextlib
from dataclasses import dataclass

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from bots.web import assets, sign_in_page
from engine.tools.settings import McpServer
from engine.tools.toolbox import Toolbox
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

    async def has(self, account, name):
        return name in await self.names(account)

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
    async def start(key=SECRET_KEY, public_url=PUBLIC_URL, port=None, **configured):
        servers = {n: McpServer(**c) for n, c in (configured or {"wiki": wiki.config}).items()}
        vault = Vault(redis, key)
        box = Toolbox(servers, tmp_path, allow_outside=False, protected=[], timeout=60, vault=vault)
        accounts, app = Accounts(servers, vault, public_url), web.Application()
        app.add_routes([*sign_in_page.routes(accounts), *assets.routes()])
        http = await stack.enter_async_context(Server(app, port=port))
        return Replica(await stack.enter_async_context(box), accounts, str(http.make_url("")))

    async with contextlib.AsyncExitStack() as stack:
        yield start
