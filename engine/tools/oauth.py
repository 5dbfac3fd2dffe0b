"""The SDK's OAuth client, set up for the bot or for one sign-in, and its errors in our words."""

import re
from dataclasses import dataclass, replace

import structlog
from mcp.client import oauth as sdk

from engine.refusal import Refused
from engine.secrets import TOKENS, Secrets
from engine.tools.oauth_addresses import guarded_clients
from engine.tools.results import quoted
from engine.tools.settings import McpServer, OAuth
from engine.tools.sign_ins import SignIn, Slot
from engine.tools.types import SignInNeeded, ToolError

log = structlog.get_logger()

CLIENT_NAME = "skillrelay"
#: Spellings of one connection's latest tokens, which are hidden in whatever its server says.
_REMEMBERED = 60
_LEAST_PAUSE = 1.0
# Advice to programmers, which an operator cannot follow.
_SDK_ADVICE = re.compile(r"\. [^.]*(ServerSettings|\w=).*", re.DOTALL)


class ScopeRefused(Refused):
    """The authorization server does not give this client a scope that was asked for."""


@dataclass(frozen=True)
class Credentials:
    name: str
    server: McpServer
    app: sdk.OAuthApp
    auth: sdk.UserAuth
    #: The server's configured secrets, and each token that `auth` has held.
    secrets: Secrets

    def refusal(self, error: sdk.OAuthError) -> ToolError:
        """For a request that this error has stopped."""
        if self.server.is_personal and isinstance(error, sdk.AuthorizationRequiredError):
            if error.reason == "insufficient_scope":
                return SignInNeeded(self.name, error.challenge.scopes if error.challenge else ())
            return SignInNeeded(self.name)
        pause = max(error.retry_after or 0, _LEAST_PAUSE) if _is_outage(error) else None
        return ToolError(_explained(self.name, error, self.secrets), pause)


def for_bot(name: str, server: McpServer) -> Credentials:
    settled: list[sdk.ServerSettings] = []

    async def settings(_: sdk.AuthContext) -> sdk.ServerSettings:
        if not settled:
            found = await _discover(server)
            own = _settings(server, found.authorization_server.issuer)
            scopes, grant = own.scopes or (), sdk.client_credentials
            settled.append(replace(own, grant=grant, scopes=scopes, resource=found.resource))
        return settled[0]

    return _credentials(name, server, "bot", sdk.InMemoryOAuthStore(), settings)


def for_person(
    server: McpServer, sign_in: SignIn, slot: Slot, redirect_uri: str | None = None
) -> Credentials:
    async def settings(_: sdk.AuthContext) -> sdk.ServerSettings:
        return replace(_settings(server, sign_in.issuer), redirect_uri=redirect_uri)

    return _credentials(sign_in.server, server, sign_in.id, _InSlot(slot, sign_in), settings)


async def begin(
    server: McpServer, sign_in: SignIn, slot: Slot, redirect_uri: str, browser: str
) -> tuple[SignIn, sdk.AuthorizationRequest]:
    """The sign-in as `finish` needs it, and where to send the browser."""
    try:
        if _oauth(server).client_id:
            issuer = (await _discover(server)).authorization_server.issuer
            sign_in = sign_in.model_copy(update={"issuer": issuer})
        auth = for_person(server, sign_in, slot, redirect_uri).auth
        asked = await auth.start_authorization(session_id=browser, additional_scopes=sign_in.scopes)
    except sdk.OAuthError as error:
        raise Refused(_explained(sign_in.server, error, Secrets(server.secrets()))) from None
    return sign_in, asked


async def finish(
    server: McpServer, sign_in: SignIn, slot: Slot, callback_url: str, browser: str
) -> None:
    """Puts the tokens in `slot`."""
    own = for_person(server, sign_in, slot)
    try:
        await own.app.finish_authorization(callback_url, user_id=sign_in.id, session_id=browser)
    except sdk.OAuthError as error:
        if error.reason == "wrong_session":
            raise Refused("This sign-in was started in another browser.") from None
        if error.reason == "access_denied":
            raise Refused(f"Access was not granted{_said(error, own.secrets)}.") from None
        kind = ScopeRefused if error.error_code == "invalid_scope" else Refused
        raise kind(_explained(sign_in.server, error, own.secrets)) from None


async def revoke(server: McpServer, sign_in: SignIn) -> None:
    """Asks the authorization server to end tokens that have been forgotten here."""
    if sign_in.tokens and (tokens := sdk.StoredTokens.model_validate_json(sign_in.tokens).tokens):
        try:
            await sdk.OAuthSteps().revoke(_context(server, sign_in.issuer), tokens)
        except sdk.OAuthError as error:
            log.warning("tokens were not revoked", server=sign_in.server, reason=str(error))


def _oauth(server: McpServer) -> OAuth:
    assert server.oauth
    return server.oauth


def _settings(server: McpServer, issuer: str | None) -> sdk.ServerSettings:
    own, client = _oauth(server), None
    if own.client_id and issuer:
        client = sdk.RegisteredClient(
            issuer=own.issuer or issuer, client_id=own.client_id, client_secret=own.client_secret
        )
    return sdk.ServerSettings(client=client, issuer=own.issuer, scopes=own.scopes)


async def _discover(server: McpServer) -> sdk.Discovery:
    return await sdk.OAuthSteps().discover(_context(server, None))


def _context(server: McpServer, issuer: str | None) -> sdk.StepContext:
    url = server.url or ""
    return sdk.StepContext(
        server_url=url,
        settings=_settings(server, issuer),
        http_client_factory=guarded_clients(url, _oauth(server).issuer),
    )


def _credentials(
    name: str,
    server: McpServer,
    user: str,
    store: sdk.OAuthStore,
    settings: sdk.ServerSettingsLookup,
) -> Credentials:
    url, secrets = server.url or "", Secrets(server.secrets(), room=_REMEMBERED)
    app = sdk.OAuthApp(
        CLIENT_NAME,
        store=_Watched(store, secrets),
        server_settings=settings,
        http_client_factory=guarded_clients(url, _oauth(server).issuer),
    )
    return Credentials(name, server, app, app.auth(url, user_id=user), secrets)


def _explained(name: str, error: sdk.OAuthError, secrets: Secrets) -> str:
    if isinstance(error, sdk.PreRegistrationRequiredError):
        return (
            f'The MCP server "{name}" needs a registered client. Register one at {error.issuer} '
            f'with the redirect address {error.redirect_uri}, and give its "client_id" and '
            '"client_secret" under "oauth" in "mcp_servers".'
        )
    reason = quoted(_SDK_ADVICE.sub("", str(error)), secrets) + _said(error, secrets)
    if _is_outage(error):
        return f'OAuth for the MCP server "{name}" is not available just now: {reason}. Try again.'
    remedy = 'Check its "url" and "oauth" in "mcp_servers".'
    if error.reason == "unsafe_url":
        remedy = 'If that is its authorization server, give it as "issuer" under "oauth".'
    return f'OAuth for the MCP server "{name}" failed: {reason}. {remedy}'


def _is_outage(error: sdk.OAuthError) -> bool:
    # A sign-in's last step reports one under another class.
    return isinstance(error, sdk.OAuthUnavailableError) or error.reason == "server_unavailable"


def _said(error: sdk.OAuthError, secrets: Secrets) -> str:
    return f' (it said "{quoted(error.description, secrets)}")' if error.description else ""


@dataclass(frozen=True)
class _InSlot:
    """The SDK's store for one sign-in. Once the slot holds another, this one has no tokens."""

    slot: Slot
    sign_in: SignIn

    async def get(self, key: sdk.StoreKey, /) -> str | None:
        if key.kind != "tokens":
            return await self.slot.records.get(str(key))
        kept = await self.slot.get()
        return kept.tokens if kept and kept.id == self.sign_in.id else None

    async def compare_and_set(
        self, key: sdk.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        if key.kind != "tokens":
            return await self.slot.records.swap(str(key), expected, value, ttl)
        # Only a sign-in that awaits its code may fill an empty slot: a refresh undoes no sign-out.
        blank = self.sign_in if self.slot.seconds else None

        def matching(kept: SignIn | None) -> SignIn | None:
            kept = kept or blank
            return kept if kept and (kept.id, kept.tokens) == (self.sign_in.id, expected) else None

        def change(kept: SignIn | None) -> SignIn | None:
            return own.model_copy(update={"tokens": value}) if (own := matching(kept)) else kept

        return matching(await self.slot.update(change)) is not None


@dataclass
class _Watched:
    """Every token passes through the store before it is used, and so becomes a secret here."""

    store: sdk.OAuthStore
    secrets: Secrets
    _last: str | None = None

    async def get(self, key: sdk.StoreKey, /) -> str | None:
        return self._noted(key, await self.store.get(key))

    async def compare_and_set(
        self, key: sdk.StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await self.store.compare_and_set(key, expected, self._noted(key, value), ttl)

    def _noted(self, key: sdk.StoreKey, value: str | None) -> str | None:
        if value and value != self._last and key.kind in ("tokens", "grant_tokens"):
            self._last = value
            if tokens := sdk.StoredTokens.model_validate_json(value).tokens:
                found = [tokens.access_token, tokens.refresh_token]
                found.append(str(tokens.extra.get("id_token") or ""))
                found.append(tokens.client.client_secret if tokens.client else None)
                self.secrets.add(found)
                TOKENS.add(found)
        return value
