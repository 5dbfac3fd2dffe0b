"""A person's own accounts with tool servers: their links, their codes, and signing out."""

from collections.abc import Mapping

from bots.chat.context import Context
from bots.views import accounts, listings
from bots.views.blocks import Action, Form, View
from engine.refusal import Refused, Unanswered
from engine.suggest import suggest_or_list
from engine.tools.toolbox import Toolbox
from state.sign_ins import SignIns


class SigningIn(Context):
    @property
    def sign_ins(self) -> SignIns:
        return SignIns(self.relay)

    async def account(self) -> str:
        return await self.sign_ins.account_of(self.request.person)

    async def toolbox(self) -> Toolbox:
        """The tools as this person has them."""
        toolbox = self.relay.toolbox
        return toolbox.of(await self.account()) if self.relay.accounts.servers else toolbox

    async def connected(self) -> list[str]:
        held = self.relay.accounts
        return await held.connected(await self.account()) if held.servers else []

    def server_named(self, name: str) -> str | None:
        servers, name = self.relay.accounts.servers, name.strip("`")
        if name in servers:
            return name
        return next((server for server in servers if server.lower() == name.lower()), None)

    def _server(self, name: str) -> str:
        if server := self.server_named(name):
            return server
        if not (servers := self.relay.accounts.servers):
            raise Refused("No server here uses people's own accounts.")
        if not name:
            raise Refused(f"Name a server: {self.prefix}signout {' | '.join(servers)}")
        raise Refused(
            f'No server named "{name}" uses your own account.{suggest_or_list(name, servers)}'
        )

    async def signout(self, rest: str) -> View:
        server = self._server(rest)
        if not await self.relay.accounts.sign_out(await self.account(), server):
            return listings.message(f"Your {server} account was not connected.")
        return listings.message(f"I have forgotten your {server} account.")

    async def connect(self, name: str, why: str = "") -> View:
        server, account = self._server(name), await self.account()
        if server in await self.relay.accounts.connected(account):
            return accounts.connected(server, await self.sign_ins.resume(account))
        url = await self.sign_ins.link(account, server)
        return accounts.invitation(server, url, why or f"This connects your own {server} account.")

    async def sign_in(self, action: Action) -> View:
        """The button on a waiting run's note."""
        relay, request = self.relay, self.request
        run, account = await relay.read(action.target), await self.account()
        if account != relay.account_of(run.acting):
            await relay.read_as(run.id, request.person, request.place)
            raise Refused(f"Only {run.acting.name} can sign in for this run, which acts as them.")
        question = run.question
        if not (question and question.server and question.number == action.question):
            raise Refused("That run no longer waits for a sign-in.")
        await self.sign_ins.enlist(run, account)
        return await self.connect(
            question.server, f"{run.title} needs your own {question.server} account."
        )

    async def enter_code(self, action: Action, values: Mapping[str, str] | None) -> View | Form:
        if values is None:
            return accounts.code_form(action)
        code, account = values.get(accounts.CODE, ""), await self.account()
        try:
            return accounts.connected(*await self.sign_ins.confirm(account, code))
        except Unanswered:
            raise
        except Refused as refusal:
            # The reply to an earlier sending of this form may have been lost.
            if action.target in await self.connected():
                return await self.connect(action.target)
            return accounts.code_form(action, code, str(refusal))

    async def take_code(self, text: str) -> View | None:
        """None unless the words are a code, from someone who has lately had a link."""
        if not (self.relay.accounts.servers and self.relay.accounts.is_code(text)):
            return None
        account = await self.account()
        if not await self.sign_ins.is_open(account):
            return None
        return accounts.connected(*await self.sign_ins.confirm(account, text))
