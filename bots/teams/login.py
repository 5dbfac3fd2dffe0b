"""The tokens that the bot calls Microsoft with, from Microsoft's own library."""

import asyncio
import json
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import msal  # type: ignore[import-untyped]

from bots.surface import SendError, Unconfirmed
from bots.teams.credentials import NETWORK, SECRET, TOKEN_FILE, Credentials, TeamsSetupError
from bots.teams.http import RETRY_SECONDS, Http, Json

_RENEW_EARLY_SECONDS = 300
#: Between attempts to renew a token that still works.
_RENEW_AGAIN_SECONDS = 60


@dataclass
class _Token:
    value: str = field(default="", repr=False)
    expires: float = 0.0
    renew_at: float = 0.0
    #: Why the last attempt gave none.
    failure: str = ""
    fetching: asyncio.Task[None] | None = None


class Login:
    def __init__(self, http: Http, credentials: Credentials) -> None:
        self._http = http
        self._credentials = credentials
        self._tokens = defaultdict[str, _Token](_Token)

    async def token(self, scope: str | None = None) -> str:
        """For a scope such as https://graph.microsoft.com/.default, or else for the Connector.

        Raises `TeamsSetupError` if there is none to be had.
        """
        scope = scope or f"{self._credentials.service}/.default"
        token = self._tokens[scope]
        if not token.fetching and time.monotonic() >= token.renew_at:
            token.fetching = asyncio.create_task(self._renew(token, scope))
        # Nobody waits for a renewal while the old token works.
        if token.fetching and time.monotonic() >= token.expires:
            await asyncio.shield(token.fetching)
        if token.failure and time.monotonic() >= token.expires:
            raise TeamsSetupError(token.failure)
        return token.value

    def discard(self, refused: str) -> None:
        for token in self._tokens.values():
            if token.value == refused:
                token.value, token.renew_at, token.expires = "", 0.0, 0.0

    async def _renew(self, token: _Token, scope: str) -> None:
        transport = _Transport(self._http, self._credentials, asyncio.get_running_loop())
        try:
            answer = await asyncio.to_thread(_acquire, self._credentials, scope, transport)
        except TeamsSetupError as error:
            now, token.failure = time.monotonic(), str(error)
            token.renew_at = max(
                now + RETRY_SECONDS, min(token.expires, now + _RENEW_AGAIN_SECONDS)
            )
        else:
            lifetime = float(answer.get("expires_in", 3600))
            token.value, token.failure = answer["access_token"], ""
            token.expires = time.monotonic() + lifetime
            token.renew_at = token.expires - min(_RENEW_EARLY_SECONDS, lifetime / 2)
        finally:
            token.fetching = None


@dataclass(frozen=True)
class _Response:
    text: str
    status_code: int = 200


class _Transport:
    """msal's HTTP client, for its thread. Whatever msal asks for, only TEAMS_LOGIN_URL is called.

    It uses the bot's own session, which has the proxy and the time limits, and follows no redirect.
    """

    def __init__(self, http: Http, us: Credentials, loop: asyncio.AbstractEventLoop) -> None:
        self._http, self._loop = http, loop
        self._tenant_url = f"{us.login_url}/{quote(us.tenant, safe='')}"
        # msal refuses to be told of a plain HTTP address, which a stand-in on loopback has.
        self.authority = self._tenant_url.replace("http://", "https://", 1)

    def get(self, url: str, **options: Any) -> _Response:
        """msal's only GET is for the tenant's endpoints, which are the same in every cloud."""
        base = f"{self.authority}/oauth2/v2.0"
        found = {"authorization_endpoint": f"{base}/authorize", "token_endpoint": f"{base}/token"}
        return _Response(json.dumps(found))

    def post(self, url: str, data: Json, headers: Json, **options: Any) -> _Response:
        form = {k: v.decode() if isinstance(v, bytes) else str(v) for k, v in data.items()}
        sending = self._http.request(
            "POST", f"{self._tenant_url}/oauth2/v2.0/token", data=form, headers=headers
        )
        reply = asyncio.run_coroutine_threadsafe(sending, self._loop).result()
        if reply.status >= 429 or not reply.body.keys() & {"access_token", "error"}:
            raise Unconfirmed
        return _Response(json.dumps(reply.body), reply.status)


def _acquire(us: Credentials, scope: str, transport: _Transport) -> Json:
    """It blocks. Each attempt has a new client, so that none of msal's caches outlives a file."""
    answer: Json = {}
    # The ValueError is msal's, at a login address that is none.
    with suppress(SendError, ValueError):
        answer = msal.ConfidentialClientApplication(
            us.app_id,
            us.proof(),
            authority=transport.authority,
            http_client=transport,
            instance_discovery=False,
            azure_region=False,
        ).acquire_token_for_client([scope])
    if "error" in answer:
        raise TeamsSetupError(_refusal(us.variable, answer))
    if "access_token" not in answer:
        remedy = NETWORK.format("TEAMS_LOGIN_URL")
        raise TeamsSetupError(f"Microsoft's login did not answer at {us.login_url}. {remedy}")
    return answer


def _refusal(variable: str, answer: Json) -> str:
    error, description = str(answer["error"]), str(answer.get("error_description"))
    code = description.partition(":")[0] if description.startswith("AADSTS") else error
    if error == "unauthorized_client":
        remedy = "Check TEAMS_APP_ID, and that TEAMS_TENANT_ID is the tenant it is registered in."
    elif error != "invalid_client":
        remedy = f"Check TEAMS_TENANT_ID, TEAMS_APP_ID and {variable}."
    elif variable == SECRET:
        remedy = f"Set {SECRET} to the Value, not the ID, of a secret that has not expired."
    elif variable == TOKEN_FILE:
        remedy = (
            "Give the app a federated credential with the issuer, subject and audience of the "
            f"token in {TOKEN_FILE}, and check that the file is being renewed."
        )
    else:
        remedy = f"Upload the certificate in {variable} to the app, and check that it is in date."
    return f"Microsoft refused the bot's login ({code}). {remedy}"
