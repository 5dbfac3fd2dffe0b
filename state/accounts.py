"""People's own accounts with MCP servers: connecting one, and forgetting it.

A link leads a browser to the server's sign-in, and back to a page with a code. Whoever holds the
link can get that far, so the tokens are held apart until the link's own person gives the code.
"""

import asyncio
import secrets
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from engine.imports import imported
from engine.refusal import Refused, TooMany
from engine.suggest import suggest
from engine.tools.settings import McpServer
from engine.tools.sign_ins import SignIn, Slot
from state.vault import Vault

LINK_SECONDS = 600
#: At the authorization server, which may ask for a second factor or an admin's consent.
BROWSER_SECONDS = 1800
CODE_SECONDS = 600
#: Wrong codes that one account may give in CODE_SECONDS.
GUESSES = 5
# RFC 8628's letters, which spell no words and look like no digits.
_LETTERS, _CODE_LENGTH = "BCDFGHJKLMNPQRSTVWXZ", 8
_REVOKE_SECONDS = 0.5


@dataclass(frozen=True)
class Connected:
    account: str
    server: str


@dataclass(frozen=True)
class Code:
    """What the last page shows."""

    server: str
    text: str


class _Link(BaseModel):
    account: str
    server: str
    #: The browser that used it, and where that was sent. A double click sends it there again.
    browser: str | None = None
    url: str | None = None


class _Attempt(BaseModel):
    sign_in: SignIn
    link: str
    code: str


class Accounts:
    """`account` is `Relay.account_of` a person. Whatever cannot be done raises `Refused`."""

    def __init__(
        self,
        servers: Mapping[str, McpServer] | None = None,
        vault: Vault | None = None,
        public_url: str | None = None,
    ) -> None:
        self._servers = {name: one for name, one in (servers or {}).items() if one.is_personal}
        #: The servers with `as: person`.
        self.servers = tuple(self._servers)
        self.public_url = public_url or ""
        self._given_vault = vault
        self._revoking: set[asyncio.Task[None]] = set()

    async def link(self, account: str, server: str) -> str:
        """The address of a sign-in, under `public_url`. It is good once, and for ten minutes."""
        self._server(server)
        if not self.public_url:
            raise Refused("Signing in is off here, as public_url is not set.")
        token, link = secrets.token_urlsafe(32), _Link(account=account, server=server)
        await self._vault.swap(f"link/{token}", None, link.model_dump_json(), LINK_SECONDS)
        return f"{self.public_url}/oauth/sign-in/{token}"

    async def server_of(self, token: str, browser: str) -> str:
        """Where a link would sign in. Looking does not use it up."""
        return (await self._link(token, browser))[1].server

    async def begin(self, token: str, browser: str) -> str:
        """Uses up the link, and returns where to send the browser. After a failure it is unused."""
        stored, link = await self._link(token, browser)
        if link.url:
            return link.url
        code = "".join(secrets.choice(_LETTERS) for _ in range(_CODE_LENGTH))
        server, held = self._server(link.server), self._held(code)
        earlier = await Slot.of(self._vault, link.account, link.server).get()
        fresh = SignIn(
            id=secrets.token_hex(16),
            account=link.account,
            server=link.server,
            url=server.url,
            scopes=earlier.scopes if earlier and earlier.is_with(server) else (),
        )
        oauth, back = await imported("engine.tools.oauth"), "/oauth/{issuer_hash}/callback"
        sign_in, asked = await oauth.begin(server, fresh, held, self.public_url + back, browser)
        attempt = _Attempt(sign_in=sign_in, link=token, code=code).model_dump_json()
        await self._vault.swap(f"attempt/{asked.state}", None, attempt, BROWSER_SECONDS)
        used = link.model_copy(update={"browser": browser, "url": asked.url}).model_dump_json()
        await self._vault.swap(f"link/{token}", stored, used, LINK_SECONDS)
        return await self.begin(token, browser)  # Whichever of two requests was first.

    async def finish(self, state: str, path: str, browser: str) -> Code:
        """For the callback, with its path and query as they arrived. It connects nobody."""
        stored = await self._vault.get(f"attempt/{state}")
        if stored is None:
            raise Refused("This sign-in is unknown, or took over half an hour.")
        attempt = _Attempt.model_validate_json(stored)
        sign_in, code = attempt.sign_in, attempt.code
        server, held = self._server(sign_in.server), self._held(code)
        if not sign_in.is_with(server):
            raise Refused(f"The address of {sign_in.server} has changed since this sign-in began.")
        if link := await self._vault.get(f"link/{attempt.link}"):
            await self._vault.swap(f"link/{attempt.link}", link, None)
        oauth = await imported("engine.tools.oauth")
        try:
            await oauth.finish(server, sign_in, held, self.public_url + path, browser)
        except oauth.ScopeRefused:
            # Or every later sign-in would ask for it, and be refused too.
            await Slot.of(self._vault, sign_in.account, sign_in.server).update(
                lambda kept: kept and kept.model_copy(update={"scopes": ()})
            )
            raise
        if not await held.get():
            raise Refused("The code of this sign-in has been used, or is over ten minutes old.")
        return Code(sign_in.server, f"{code[:4]}-{code[4:]}")

    def is_code(self, text: str) -> bool:
        """Whether it is shaped like a code, however it was typed. No word is."""
        code = _plain(text)
        return len(code) == _CODE_LENGTH and set(code) <= set(_LETTERS)

    async def confirm(self, account: str, code: str) -> Connected:
        """Connect the sign-in whose last page showed this code, if it is this account's."""
        if not self.is_code(code):
            raise Refused(
                "That is not a code. The last page of the sign-in shows eight consonants."
            )
        # Counted before it is looked up, so that guesses made at once are limited too.
        guesses = f"guesses/{account}"
        if await self._vault.count(guesses, 1, CODE_SECONDS) > GUESSES:
            raise TooMany("That was too many wrong codes. Wait ten minutes, then sign in again.")
        held = self._held(_plain(code))
        sign_in = await held.get()
        if sign_in is None or sign_in.account != account:
            # The link was passed on, and its person must not get hold of the code after all.
            await held.update(lambda _: None)
            raise Refused(
                "That is not the code of a sign-in from your own link, or it is over ten minutes "
                "old. Check it, or sign in again."
            )
        # The tokens that it replaces are not revoked: some servers would end the new ones too.
        await Slot.of(self._vault, account, sign_in.server).update(
            lambda kept: kept if kept and kept.id == sign_in.id else sign_in
        )
        await held.update(lambda _: None)
        await self._vault.count(guesses, -1, CODE_SECONDS)
        return Connected(account, sign_in.server)

    async def connected(self, account: str) -> list[str]:
        """Not one for which `SignInNeeded` has been raised, until its next sign-in."""
        kept = [await Slot.of(self._vault, account, server).get() for server in self.servers]
        whole = [one for one in kept if one and not one.lacks_scope]
        return [one.server for one in whole if one.works_with(self._servers[one.server])]

    async def sign_out(self, account: str, server: str) -> bool:
        """Whether there was an account to forget."""
        settings, slot = self._server(server), Slot.of(self._vault, account, server)
        if not (sign_in := await slot.update(lambda _: None)):
            return False
        if not sign_in.is_with(settings):
            return True  # Revoking could give this server's client secret to the earlier one.

        async def revoke() -> None:
            await (await imported("engine.tools.oauth")).revoke(settings, sign_in)

        # A chat waits for the answer, so a slow server is left to finish without it.
        task = asyncio.create_task(revoke())
        self._revoking.add(task)
        task.add_done_callback(self._revoking.discard)
        await asyncio.wait([task], timeout=_REVOKE_SECONDS)
        return True

    @property
    def _vault(self) -> Vault:
        if not (self._given_vault and self.servers):
            raise Refused("No server here uses people's own accounts.")
        return self._given_vault

    def _server(self, name: str) -> McpServer:
        if name not in self._servers:
            hint = suggest(name, self.servers)
            raise Refused(f'No server "{name}" uses people\'s own accounts.{hint}')
        return self._servers[name]

    def _held(self, code: str) -> Slot:
        return Slot(self._vault, f"held/{self._vault.digest(code)}", CODE_SECONDS)

    async def _link(self, token: str, browser: str) -> tuple[str, _Link]:
        if stored := await self._vault.get(f"link/{token}"):
            link = _Link.model_validate_json(stored)
            if link.browser is None or secrets.compare_digest(link.browser, browser):
                return stored, link
        raise Refused("This link has been used, or is over ten minutes old.")


def _plain(code: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", code).upper()))
