"""The tokens that prove a request came from Teams, and the one that the bot sends with."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, urlsplit

import jwt

from bots.surface import SendError
from bots.teams.http import Http

CHANNEL = "msteams"
_OPENID_URL = "https://login.botframework.com/v1/.well-known/openidconfiguration"
_LOGIN_URL = "https://login.microsoftonline.com"
_SKEW_SECONDS = 300
_KEYS_SECONDS = 24 * 3600
#: The least time between reloads that a request can cause, with keys and without any.
_RELOAD_SECONDS = 60
_FIRST_LOAD_SECONDS = 1
_RENEW_EARLY_SECONDS = 300
_TOKENS_REMEMBERED = 500
_NETWORK = "Check the network, HTTPS_PROXY and {}, then try again."


class TeamsSetupError(Exception):
    """The bot cannot work with these settings. Its text says what to change."""


@dataclass(frozen=True)
class Credentials:
    app_id: str
    secret: str = field(repr=False)
    tenant: str
    openid_url: str
    login_url: str
    other_graph_url: str | None = None

    @classmethod
    def of(
        cls,
        app_id: str | None,
        secret: str | None,
        tenant: str | None,
        openid_url: str | None = None,
        login_url: str | None = None,
        graph_url: str | None = None,
    ) -> Self:
        if not (app_id and secret and tenant):
            given = {"TEAMS_APP_ID": app_id, "TEAMS_APP_SECRET": secret, "TEAMS_TENANT_ID": tenant}
            missing = " and ".join(name for name, value in given.items() if not value)
            raise TeamsSetupError(
                f"Teams also needs {missing}. The Azure Bot's Configuration page has the ids, "
                "and its Manage Password link makes a secret."
            )
        login_url = (login_url or _LOGIN_URL).rstrip("/")
        openid_url = openid_url or _OPENID_URL
        return cls(app_id.lower(), secret, tenant.lower(), openid_url, login_url, graph_url)

    @property
    def graph_url(self) -> str:
        """Microsoft Graph in this cloud."""
        usual = self.service.replace("api.botframework", "graph.microsoft")
        return (self.other_graph_url or usual).rstrip("/")

    @property
    def service(self) -> str:
        """The Bot Framework's name in this cloud: its tokens' issuer, and the scope of ours."""
        government = (urlsplit(self.login_url).hostname or "").endswith(".us")
        return f"https://api.botframework.{'us' if government else 'com'}"


class BadToken(Exception):
    """The request is not proven to come from Teams."""


class Verifier:
    def __init__(self, http: Http, credentials: Credentials) -> None:
        self._http = http
        self._credentials = credentials
        self._keys: dict[str, jwt.PyJWK] = {}
        self._fresh_until = self._next_reload = 0.0
        self._loading = asyncio.Lock()
        # Teams sends one token with many requests, so its signature is checked once.
        self._verified: dict[str, tuple[float, str]] = {}

    async def service_url(self, authorization: str) -> str:
        """The service URL that this header's token names. `TeamsSetupError` without keys."""
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not token.isascii():
            raise BadToken("It has no bearer token.")
        if time.monotonic() > self._fresh_until:
            await self._reload()
        expires, url = self._verified.get(token) or await self._verify(token)
        if time.time() > expires + _SKEW_SECONDS:
            raise BadToken("Its token has expired.")
        return url

    async def load(self) -> None:
        """Fetch the signing keys. On a `TeamsSetupError` the old ones stay."""
        url, listed = self._credentials.openid_url, None
        with suppress(SendError):
            document = await self._http.request("GET", url)
            reply = await self._http.request("GET", str(document.body.get("jwks_uri")))
            listed = reply.body.get("keys")
        keys = {}
        for key in listed if isinstance(listed, list) else ():
            with suppress(jwt.PyJWTError, AttributeError, LookupError, TypeError, ValueError):
                if CHANNEL in (key.get("endorsements") or [CHANNEL]):
                    keys[key["kid"]] = jwt.PyJWK(key, "RS256")
        if not keys:
            remedy = _NETWORK.format("TEAMS_OPENID_URL")
            raise TeamsSetupError(f"No signing keys for Teams could be read from {url}. {remedy}")
        self._keys, self._verified = keys, {}
        self._fresh_until = time.monotonic() + _KEYS_SECONDS

    async def _reload(self) -> None:
        async with self._loading:
            if time.monotonic() >= self._next_reload:
                with suppress(TeamsSetupError, TimeoutError):
                    async with asyncio.timeout(3):
                        await self.load()
                wait = _RELOAD_SECONDS if self._keys else _FIRST_LOAD_SECONDS
                self._next_reload = time.monotonic() + wait
        if not self._keys:
            raise TeamsSetupError(
                "The signing keys for Teams are not loaded. Run: skillrelay doctor"
            )

    async def _verify(self, token: str) -> tuple[float, str]:
        try:
            name = str(jwt.get_unverified_header(token).get("kid"))
            if name not in self._keys:
                await self._reload()
            if name not in self._keys:
                raise BadToken("Its token is signed with a key that Teams does not use.")
            claims = jwt.decode(
                token,
                self._keys[name].key,
                algorithms=["RS256"],
                audience=self._credentials.app_id,
                issuer=self._credentials.service,
                leeway=_SKEW_SECONDS,
                options={"require": ["exp", "serviceurl"]},
            )
        except jwt.PyJWTError as error:
            raise BadToken(f"Its token is not valid ({type(error).__name__}).") from error
        if len(self._verified) >= _TOKENS_REMEMBERED:
            self._verified.clear()
        self._verified[token] = float(claims["exp"]), str(claims["serviceurl"]).rstrip("/")
        return self._verified[token]


class Login:
    def __init__(self, http: Http, credentials: Credentials) -> None:
        self._http = http
        self._credentials = credentials
        self._token = ""
        self._renew_at = self._expires = 0.0
        self._fetching = asyncio.Lock()

    async def token(self) -> str:
        """Raises `TeamsSetupError` if there is none to be had."""
        async with self._fetching:
            if time.monotonic() >= self._renew_at:
                try:
                    await self._fetch()
                except TeamsSetupError:
                    if time.monotonic() >= self._expires:
                        raise
                    self._renew_at = min(self._expires, time.monotonic() + _RELOAD_SECONDS)
            return self._token

    def discard(self, token: str) -> None:
        if token == self._token:
            self._renew_at = self._expires = 0.0

    async def _fetch(self) -> None:
        us = self._credentials
        form = {
            "grant_type": "client_credentials",
            "client_id": us.app_id,
            "client_secret": us.secret,
            "scope": f"{us.service}/.default",
        }
        url = f"{us.login_url}/{quote(us.tenant, safe='')}/oauth2/v2.0/token"
        body = {}
        with suppress(SendError):
            reply = await self._http.request("POST", url, data=form)
            body = reply.body if reply.status < 429 else {}
        if "error" in body:
            raise TeamsSetupError(_refusal(str(body["error"]), str(body.get("error_description"))))
        if "access_token" not in body:
            remedy = _NETWORK.format("TEAMS_LOGIN_URL")
            raise TeamsSetupError(f"Microsoft's login did not answer at {us.login_url}. {remedy}")
        lifetime = float(body.get("expires_in", 3600))
        self._token, self._expires = body["access_token"], time.monotonic() + lifetime
        self._renew_at = self._expires - min(_RENEW_EARLY_SECONDS, lifetime / 2)


def _refusal(error: str, description: str) -> str:
    if error == "invalid_client":
        remedy = "Set TEAMS_APP_SECRET to the Value, not the ID, of a secret that has not expired."
    elif error == "unauthorized_client":
        remedy = "Check TEAMS_APP_ID, and that TEAMS_TENANT_ID is the tenant it is registered in."
    else:
        remedy = "Check TEAMS_TENANT_ID, TEAMS_APP_ID and TEAMS_APP_SECRET."
    code = description.partition(":")[0] if description.startswith("AADSTS") else error
    return f"Microsoft refused the bot's login ({code}). {remedy}"
