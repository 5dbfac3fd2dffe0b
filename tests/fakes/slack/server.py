"""The fake Slack's server: tokens, scopes, rate limits, response URLs and injected faults."""

import asyncio
import json
import math
import time
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from aiohttp import web

from tests.fakes.chat_server import ChatServer
from tests.fakes.slack import events
from tests.fakes.slack.delivery import Ack, Sockets, over_http
from tests.fakes.slack.methods import METHODS
from tests.fakes.slack.people import Person
from tests.fakes.slack.workspace import TEAM, Message, Refusal, Workspace

MANIFEST = Path(__file__).parents[3] / "manifests" / "slack.yaml"
BOT_TOKEN = "xoxb-fake-bot-token"
APP_TOKEN = "xapp-fake-app-token"
SIGNING_SECRET = "fake-signing-secret"


@dataclass
class Call:
    method: str
    params: dict
    at: float
    error: str | None = None


@dataclass
class ResponseUrl:
    user: str
    channel: str
    original: Message | None
    made: float = field(default_factory=time.monotonic)
    uses: int = 0


class FakeSlack(ChatServer, Workspace):
    """`fail` takes a method, "response_url" or "upload_url", and an error's name or "ratelimited".

    Its `when` is given a call's parameters.
    """

    def __init__(self, *, rate_limits=True):
        super().__init__()
        self.manifest = yaml.safe_load(MANIFEST.read_text(encoding="utf-8"))
        self.scopes = set(self.manifest["oauth_config"]["scopes"]["bot"])
        self.rate_limits = rate_limits
        self.request_url = None  # where payloads go; None is Socket Mode
        self.sockets = Sockets()
        self.organisation = None  # its id, if the app is installed for the whole of one
        self.changed = asyncio.Condition()  # notified after each call, for those who cannot poll
        self._allowances = {}
        self.response_urls = {}  # by the end of the address

    def _application(self):
        app = web.Application()
        app.router.add_route("*", "/api/{method}", self._api)
        app.router.add_post("/respond/{id}", self._respond)
        app.router.add_post("/upload/{id}", self._upload)
        app.router.add_get("/files-pri/{team}-{id}/{name}", self._download)
        app.router.add_get("/socket", self.sockets.serve)
        return app

    def env(self, *, socket_mode=False):
        """The variables that point the bot here."""
        env = {"SLACK_API_URL": f"{self.url}/api/", "SLACK_BOT_TOKEN": BOT_TOKEN}
        if socket_mode:
            return env | {"SLACK_APP_TOKEN": APP_TOKEN}
        return env | {"SLACK_SIGNING_SECRET": SIGNING_SECRET}

    def person(self, id=None, *, team=TEAM, name=None, email=True):
        """`email` may be an address, or None. By default it is the id at example.com."""
        id = id or self.new_id("U")
        profile = self.profiles.setdefault(id, {})
        profile |= {"display_name": name} if name else {}
        profile |= {} if email is True else {"email": email}
        self.teams[id] = team
        return Person(self, id, team)

    def called(self, method):
        return [call for call in self.calls if call.method == method]

    def directory_outage(self):
        """No person or group can be looked up until `release`."""
        for method in ("users.info", "users.lookupByEmail", "usergroups.users.list"):
            self.fail(method, "service_unavailable", times=math.inf)

    def require(self, scope):
        if scope not in self.scopes:
            raise self.refuse("missing_scope", needed=scope, provided=",".join(sorted(self.scopes)))

    async def deliver(self, delivery, *, via=None, retry=0, secret=SIGNING_SECRET, age=0):
        """Send a payload to `via` (a replica's request URL), or else by the usual route."""
        began = time.perf_counter()
        if url := via or self.request_url:
            signed = {"secret": secret, "age": age, "retry": retry}
            status, body = await over_http(self._session, url, delivery, **signed)
        else:
            status, body = await self.sockets.send(delivery, retry=retry)
        return Ack(delivery, status, body, time.perf_counter() - began)

    @property
    def events(self):
        """Those that the app is subscribed to."""
        return self.manifest["settings"]["event_subscriptions"]["bot_events"]

    async def announce(self, message, **how):
        """Deliver every event of a message, at once. The worst Ack, or None with no event."""
        sent = (self.deliver(each, **how) for each in events.of_message(self, message))
        return max(await asyncio.gather(*sent), key=lambda ack: ack.status, default=None)

    def new_trigger(self, user):
        id = self.new_id("trigger.")
        self.triggers[id] = (user, time.monotonic())
        return id

    def new_response_url(self, user, channel, original=None):
        id = self.new_id("R")
        self.response_urls[id] = ResponseUrl(user, channel, original)
        return f"{self.url}/respond/{id}"

    def reply(self, user, channel, body, thread_ts=None):
        """Show a reply that came in a command's ack or through a response URL."""
        only_for = None if body.get("response_type") == "in_channel" else user
        self.store(channel, *self.content(body), thread_ts=thread_ts, only_for=only_for)

    async def _api(self, request):
        name, params = request.match_info["method"], await _parameters(request)
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")

        def perform():
            if name not in METHODS:
                raise self.refuse("unknown_method", req_method=name)
            self._authenticate(name, token or params.get("token"))
            if METHODS[name].is_optional and METHODS[name].scope not in self.scopes:
                raise Refusal("missing_scope", needed=METHODS[name].scope)
            if METHODS[name].scope:
                self.require(METHODS[name].scope)
            self._spend(name, params)
            return METHODS[name].perform(self, params)

        return await self._answer(request, name, params, perform, refusal_status=200)

    async def _respond(self, request):
        """A fault's `when` also finds the `ts` of the message that the call would replace."""
        target, body = self.response_urls[request.match_info["id"]], await request.json()
        original = target.original
        replaces = original and body.get("replace_original") is not False
        if "Authorization" in request.headers:
            self.breach("a token was sent to a response_url")

        def perform():
            target.uses += 1
            if target.uses > 5:
                raise self.refuse("used_url")
            if time.monotonic() - target.made > 30 * 60:
                raise Refusal("expired_url")
            if original and body.get("delete_original"):
                self.delete(original)
            elif replaces:
                self._replace(original, body)
            elif body.get("replace_original"):
                raise self.refuse("cant_update_message")
            else:
                self.reply(target.user, target.channel, body, body.get("thread_ts"))
            return {}

        params = body | {"ts": original.ts if replaces else None}
        return await self._answer(request, "response_url", params, perform, refusal_status=404)

    def _replace(self, original, body):
        """Where Slack's documentation is silent, this does what would hurt most."""
        if "replace_original" not in body:
            self.breach(f"a reply without replace_original overwrote {original}")
        if body.keys() & {"thread_ts", "response_type"}:
            self.breach(f"a replacement cannot move {original}, or change who sees it")
        if original not in self.messages:
            raise Refusal("message_not_found")
        if len((body.get("text") or "").encode()) > 4000:
            raise self.refuse("msg_too_long")
        self.rewrite(original, body)
        original.metadata = body.get("metadata")

    async def _upload(self, request):
        upload, content = self.uploads[request.match_info["id"]], await request.content.read()

        def perform():
            if len(content) != upload.length:
                raise self.refuse("wrong_length", announced=upload.length, sent=len(content))
            upload.content = content
            return {}

        return await self._answer(request, "upload_url", {}, perform, refusal_status=500)

    async def _download(self, request):
        """Whoever may not have the file gets a page to sign in on, with no error status."""
        self.calls.append(Call("download", dict(request.match_info), time.monotonic()))
        file = self.uploads.get(request.match_info["id"])
        is_bot = request.headers.get("Authorization") == f"Bearer {BOT_TOKEN}"
        if not (is_bot and "files:read" in self.scopes):
            return web.Response(text="<!DOCTYPE html><title>Sign in", content_type="text/html")
        if file is None or file.details.get("mode") in ("tombstone", "hidden_by_limit"):
            raise web.HTTPNotFound
        if file.redirect:
            raise web.HTTPFound(file.redirect)
        return web.Response(body=file.content, content_type=file.type)

    async def _answer(self, request, name, params, perform, refusal_status):
        call = Call(name, params, time.monotonic())
        self.calls.append(call)
        headers = {"x-oauth-scopes": ",".join(sorted(self.scopes))}
        try:
            body, status = {"ok": True} | await self._with_faults(call, perform), 200
        except Refusal as refusal:
            body, status, call.error = refusal.body, refusal_status, refusal.body["error"]
        except Exception as error:
            self.breach(f"{name} could not be understood ({error!r}): {params}")
            raise
        async with self.changed:
            self.changed.notify_all()
        if call.error == "drop" and request.transport:
            request.transport.abort()
        if call.error == "internal_error" and name == "response_url":
            status = 500
        if call.error == "ratelimited":
            status, headers["Retry-After"] = 429, str(body.pop("retry_after"))
        return web.json_response(body, status=status, headers=headers)

    async def _with_faults(self, call, perform):
        fault = self._strike(call.method, call.params)
        if fault is None:
            return perform()
        body = perform() if fault.stored else None
        if fault.how == "hold":
            await fault.released.wait()
            return body if fault.stored else perform()
        if fault.how == "ratelimited":
            raise Refusal("ratelimited", retry_after=fault.retry_after)
        raise Refusal(fault.how)

    def _authenticate(self, name, token):
        if not token:
            raise Refusal("not_authed")
        if token not in (BOT_TOKEN, APP_TOKEN):
            raise Refusal("invalid_auth")
        if name != "auth.test" and (token == APP_TOKEN) != (name == "apps.connections.open"):
            raise self.refuse("not_allowed_token_type")

    def _spend(self, name, params):
        """A token bucket for each method; posts have one for each channel."""
        if not self.rate_limits:
            return
        method, now = METHODS[name], time.monotonic()
        key = (name, params.get("channel") if name == "chat.postMessage" else None)
        left, then = self._allowances.get(key, (method.burst, now))
        left = min(method.burst, left + (now - then) * method.per_minute / 60)
        if left < 1:
            raise Refusal("ratelimited", retry_after=math.ceil((1 - left) * 60 / method.per_minute))
        self._allowances[key] = (left - 1, now)


async def _parameters(request):
    params = dict(request.query)
    if request.content_type == "application/json" and request.can_read_body:
        params |= await request.json()
    else:
        params |= await request.post()
    for key in ("blocks", "metadata", "view", "message", "files"):
        if isinstance(params.get(key), str):
            params[key] = json.loads(params[key])
    return params
