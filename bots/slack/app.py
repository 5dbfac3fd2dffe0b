"""The connection to Slack, and the two ways in: signed HTTP requests and Socket Mode."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cache, partial

from aiohttp import web
from redis.asyncio import Redis
from slack_bolt import BoltResponse
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_bolt.request.async_request import AsyncBoltRequest
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from bots.chat.handlers import Chat
from bots.slack.api import Api, open_api
from bots.slack.checks import authenticate, socket_url
from bots.slack.home import HomeTab
from bots.slack.identity import Directory, Installation
from bots.slack.listeners import bolt_app
from bots.slack.manifest import EVENTS_PATH
from bots.slack.receive import Receiver
from bots.slack.status import Statuses
from bots.slack.surface import SlackSurface
from state import metrics
from state.marks import Marks

_FORM = "application/x-www-form-urlencoded"


class Slack:
    def __init__(self, api: Api, marks: Marks, signing_secret: str, app_token: str) -> None:
        api.is_held = True
        self.people = Directory(api, Installation("", "", None, "", None))
        self.statuses = Statuses(api, marks)
        self.surface = SlackSurface(api, self.people, self.statuses)
        self.home = HomeTab(api)
        self._api = api
        self._marks = marks
        self._signing_secret = signing_secret
        self._app_token = app_token
        self._socket: SocketModeClient | None = None

    async def sign_in(self) -> None:
        """Until this has worked once, nothing is sent and no request is taken."""
        self.people.installation, _ = await authenticate(self._api)
        self._api.is_held = False

    @property
    def lacks_socket(self) -> bool:
        return bool(self._app_token) and self._socket is None

    async def is_cut_off(self) -> bool:
        """Whether Socket Mode is in use and has lost its connection. Also sets the metric."""
        if self._socket is None:
            return False
        is_up = await self._socket.is_connected()
        metrics.SOCKET_UP.labels(self.surface.name).set(is_up)
        return not is_up

    def _bolt_app(self, chat: Chat) -> AsyncApp:
        receiver = Receiver(self._api, self.people, self.home, self.statuses, self._marks, chat)
        return bolt_app(self._api, self.people.installation, receiver)

    def routes(self, chat: Chat) -> list[web.RouteDef]:
        if not self._signing_secret:
            return []
        verifier = SignatureVerifier(self._signing_secret)
        app = cache(partial(self._bolt_app, chat))

        async def receive(request: web.Request) -> web.Response:
            body = await request.read()
            # Bolt would parse the body before it verified it.
            if not verifier.is_valid_request(body, request.headers):
                return web.Response(status=401, text="The signature is missing, wrong or stale.")
            if self._api.is_held:  # Slack delivers an event again, and marks a click as failed.
                return web.Response(status=503)
            reply = await _dispatch(app(), request)
            headers = reply.first_headers_without_set_cookie()
            return web.Response(status=reply.status, body=reply.body.encode(), headers=headers)

        return [web.post(EVENTS_PATH, receive)]

    @asynccontextmanager
    async def socket(self, chat: Chat) -> AsyncIterator[None]:
        if not self._app_token:
            yield
            return
        # The SDK would retry a bad token for ever.
        url = await socket_url(self._api, self._app_token)
        app = self._bolt_app(chat)
        client = AsyncSocketModeHandler(app, self._app_token).client
        client.wss_uri = url
        client.proxy = self._api.client.proxy
        try:
            await client.connect()  # type: ignore[no-untyped-call]
            self._socket = client
            yield
        finally:
            await client.close()  # type: ignore[no-untyped-call]


async def _dispatch(app: AsyncApp, received: web.Request) -> BoltResponse:
    # Listeners answer for their own failures: these are Bolt's, at a body of the wrong shape.
    with suppress(ValueError, TypeError, AttributeError, LookupError, RecursionError):
        # aiohttp takes a click's JSON out of its form many times faster than Bolt.
        form = await received.post() if received.content_type == _FORM else None
        body = (form and form.get("payload")) or (await received.read()).decode()
        request = AsyncBoltRequest(body=str(body), headers=dict(received.headers))
        if {"type", "command", "ssl_check"} & request.body.keys():
            return await app.async_dispatch(request)
    return BoltResponse(status=400, body="This is not a request that Slack sends.")


@asynccontextmanager
async def open_slack(
    *,
    bot_token: str,
    signing_secret: str | None,
    app_token: str | None,
    api_url: str | None,
    redis: Redis,
) -> AsyncIterator[Slack]:
    """With neither a signing secret nor an app token it can only send, as a worker does."""
    async with open_api(bot_token, api_url, redis) as api:
        slack = Slack(api, Marks(redis), (signing_secret or "").strip(), (app_token or "").strip())
        async with aclosing(slack.home), aclosing(slack.statuses):
            yield slack
