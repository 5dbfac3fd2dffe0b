"""Calls to Slack: one attempt each, with every failure as a `SendError`."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from urllib.request import proxy_bypass

import aiohttp
from redis.asyncio import Redis
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from bots.slack.richtext import Json
from bots.surface import Busy, Rejected, SendError, SignedOut, Unconfirmed, Unreachable
from state.pauses import Pauses

_TIMEOUT = aiohttp.ClientTimeout(total=15, connect=5)
_RETRY_SECONDS = 2.0
#: Whatever goes to a response_url has another way, and so does not wait long.
_RESPONSE_TIMEOUT = aiohttp.ClientTimeout(total=5, connect=2)
_RESPONSES, _RESPONSES_PAUSE = "slack:response_url", 10

_INVITE = (
    "I can't post in that conversation. Invite me to the channel with /invite, "
    "or send me the command in a direct message."
)
_UNREACHABLE = {
    "not_in_channel": _INVITE,
    "channel_not_found": _INVITE,
    "is_archived": "That channel is archived. Use another, or send me a direct message.",
    "missing_scope": "The Slack app lacks a scope. The operator can run `skillrelay doctor`.",
    **dict.fromkeys(
        ("restricted_action", "cannot_reply_to_message", "ekm_access_denied", "no_permission"),
        "Slack does not let me post there. Use another channel, or send me a direct message.",
    ),
    **dict.fromkeys(
        ("user_not_found", "user_not_in_channel", "user_disabled", "messages_tab_disabled"),
        "Slack does not let me reach that person there.",
    ),
    **dict.fromkeys(
        ("message_not_found", "cant_update_message", "edit_window_closed", "is_inactive"),
        "That message can no longer be edited.",
    ),
    "block_mismatch": "That message can no longer be edited.",
    "thread_not_found": "That thread has been deleted. Start again in another.",
}
_RATE_LIMITED = {"ratelimited", "rate_limited"}
TOKEN_ERRORS = {"invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired"}
_MAY_HAVE_WORKED = {"internal_error", "fatal_error", "request_timeout", "service_unavailable"}
# Both pass, during a move to Enterprise Grid.
_MAY_HAVE_WORKED |= {"team_added_to_org", "org_login_required"}


@dataclass
class Api:
    client: AsyncWebClient
    _session: aiohttp.ClientSession
    _pauses: Pauses
    #: Set while it is not known who the bot is. No reply could be understood without that.
    is_held: bool = False

    async def call(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        """Call a Web API method. A failure's cause is Slack's own error, if it gave one."""
        if self.is_held and method != "auth.test":
            raise SignedOut(_RETRY_SECONDS)
        # Posts are limited by channel, and everything else by workspace.
        limited = f"{method}:{arguments['channel']}" if method == "chat.postMessage" else method
        if seconds := await self._pauses.left(f"slack:{limited}"):
            raise Busy(seconds)
        try:
            with _connection_failures():
                reply: AsyncSlackResponse = await (
                    # The SDK would put its payload in the address, which has no room for it.
                    self.client.api_call(method, data=arguments)
                    if method == "blocks.validate"
                    else getattr(self.client, method.replace(".", "_"))(**arguments)
                )
        except SlackApiError as error:
            failure = _failure(error)
            # Another replica may already have a new token, so only a rate limit holds them all.
            if isinstance(failure, Busy) and not isinstance(failure, SignedOut):
                await self._pauses.begin(f"slack:{limited}", failure.seconds)
            raise failure from error
        if not isinstance(reply.data, dict):
            raise Unconfirmed("The reply did not come from Slack's API. Check SLACK_API_URL.")
        return reply

    async def respond(self, response_url: str, message: Json) -> None:
        """The address is a credential, so no failure names it or has a cause that does."""
        if seconds := await self._pauses.left(_RESPONSES):
            raise Busy(seconds)
        try:
            with _connection_failures():
                async with self._session.post(
                    response_url,
                    json=message,
                    proxy=self.client.proxy,
                    allow_redirects=False,
                    timeout=_RESPONSE_TIMEOUT,
                ) as reply:
                    status, body = reply.status, await reply.read()
        except SendError as failure:
            if isinstance(failure, Busy):
                # It is another host than the API's, which a firewall may block.
                await self._pauses.begin(_RESPONSES, _RESPONSES_PAUSE)
            raise failure from None
        if status == 429:
            raise Busy(_RETRY_SECONDS)
        if status >= 500:
            raise Unconfirmed("Slack had a fault of its own. Try again in a moment.")
        if status != 200 or not _is_ok(body):
            raise Unreachable(f"Slack refused the reply (HTTP {status}).")

    async def upload(self, upload_url: str, content: bytes) -> bool:
        """Whether Slack took the bytes. The address authorises them, so no token goes along."""
        with suppress(aiohttp.ClientError, OSError):
            async with self._session.post(
                upload_url, data=content, proxy=self.client.proxy, allow_redirects=False
            ) as reply:
                return reply.status == 200
        return False

    def download(self, url: URL) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """The token goes along, so the caller has checked the address. It also limits the time."""
        return self._session.get(
            url,
            headers={"Authorization": f"Bearer {self.client.token}"},
            proxy=self.client.proxy,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=_TIMEOUT.connect),
        )


@asynccontextmanager
async def open_api(token: str | None, url: str | None, redis: Redis | None) -> AsyncIterator[Api]:
    url = url or AsyncWebClient.BASE_URL
    async with aiohttp.ClientSession(timeout=_TIMEOUT) as session:
        # The SDK's own retries would post twice after a dropped connection.
        client = AsyncWebClient(token, base_url=url, session=session, retry_handlers=[])
        # It also reads HTTPS_PROXY, but not NO_PROXY.
        if client.proxy and proxy_bypass(urlsplit(url).netloc):
            client.proxy = None
        yield Api(client, session, Pauses(redis))


def error_code(failure: SendError | TimeoutError) -> str | None:
    """Slack's name for the failure, if Slack answered."""
    return _code(failure.__cause__) if isinstance(failure.__cause__, SlackApiError) else None


def complaints(failure: SendError) -> list[str]:
    """What `blocks.validate` found wrong, and where."""
    cause = failure.__cause__
    errors = cause.response.get("errors") if isinstance(cause, SlackApiError) else None
    return [f"{error.get('message')} at {error.get('pointer')}" for error in errors or ()]


@contextmanager
def _connection_failures() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise Busy(_RETRY_SECONDS) from error
    except (aiohttp.ClientError, OSError) as error:
        raise Unconfirmed("Slack did not answer. Try again in a moment.") from error


def _is_ok(body: bytes) -> bool:
    """Slack answers a response_url in plain text or in JSON."""
    with suppress(ValueError, AttributeError):
        return bool(json.loads(body).get("ok"))
    return body.strip() == b"ok"


def _code(error: SlackApiError) -> str | None:
    data = getattr(error.response, "data", None)
    return data.get("error") if isinstance(data, dict) else None


def _failure(error: SlackApiError) -> SendError:
    code = _code(error)
    if getattr(error.response, "status_code", None) == 429 or code in _RATE_LIMITED:
        headers = {name.lower(): value for name, value in error.response.headers.items()}
        wait = str(headers.get("retry-after", ""))
        return Busy(max(1.0, float(wait)) if wait.isdecimal() else _RETRY_SECONDS)
    if code in TOKEN_ERRORS:
        return SignedOut(_RETRY_SECONDS)
    if code is None or code in _MAY_HAVE_WORKED:
        return Unconfirmed("Slack had a fault of its own. Try again in a moment.")
    if remedy := _UNREACHABLE.get(
        "restricted_action" if code.startswith("restricted_action") else code
    ):
        return Unreachable(f"{remedy} (Slack said: {code})")
    return Rejected(f"Slack refused the message ({code}). If it does so again, tell the operator.")
