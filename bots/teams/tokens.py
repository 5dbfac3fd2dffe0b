"""The tokens that prove a request came from Teams."""

import asyncio
import time
from contextlib import suppress

import jwt

from bots.surface import SendError
from bots.teams.credentials import NETWORK, Credentials, TeamsSetupError
from bots.teams.http import Http

CHANNEL = "msteams"
_SKEW_SECONDS = 300
_KEYS_SECONDS = 24 * 3600
#: The least time between reloads that a request can cause, with keys and without any.
_RELOAD_SECONDS = 60
_FIRST_LOAD_SECONDS = 1
_TOKENS_REMEMBERED = 500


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
            remedy = NETWORK.format("TEAMS_OPENID_URL")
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
