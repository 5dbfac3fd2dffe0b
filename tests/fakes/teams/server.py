"""The fake Teams' server: keys, logins, rate limits, injected faults, and delivery to the bot."""

import json
import math
import secrets
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from aiohttp import web

from tests.fakes.chat_server import ChatServer
from tests.fakes.teams import attachments, connector, files, graph, invokes, limits, tokens
from tests.fakes.teams.people import Person
from tests.fakes.teams.registration import SECRET, Registration
from tests.fakes.teams.tenant import APP, TENANT, Message, Refusal, Tenant

SCOPE = "https://api.botframework.com/.default"


@dataclass
class Call:
    #: Its name in `_application`.
    route: str
    path: str
    body: dict
    token: str
    conversation: str = ""
    id: str = ""
    query: dict = field(default_factory=dict)
    at: float = field(default_factory=time.monotonic)
    error: str | int | None = None


@dataclass
class Ack:
    """The bot's HTTP answer to `activity`, which can be delivered again."""

    activity: dict
    status: int
    body: object
    #: What the answer to a click shows to the person who clicked. None closes a dialog.
    shown: Message | None = None


class FakeTeams(ChatServer, Tenant):
    """`fail` takes a route, and a `Refusal`'s error or "no_id" (it works, but answers a bare 202).

    Its `when` is given the `Call`.
    """

    def __init__(self, *, rate_limits=True):
        super().__init__()
        self.rate_limits = rate_limits
        self.endpoint = None  # where activities go
        self.region = "amer"  # the service URL's path; the Connector answers at this one only
        self.keys = {tokens.KEY: ["msteams"]}  # the published keys, and what each is endorsed for
        self.registration = Registration()
        self.token_lifetime = 3599
        self.issued = {}  # the bot's working tokens, and when each expires
        self.graph_tokens = set()
        self._spent = defaultdict(list)

    def _application(self):
        app = web.Application(client_max_size=2**24)
        routes = [
            ("GET", "/v1/.well-known/openidconfiguration", "openid", self._openid),
            ("GET", "/v1/.well-known/keys", "keys", self._keys),
            ("POST", "/{id}/oauth2/v2.0/token", "login", self._login),
            *(
                (method, "/{region}/v3/conversations" + path, name, partial(self._connector, route))
                for method, path, name, route in connector.ROUTES
            ),
            ("GET", "/{region}/v3/teams/{id}", "team", partial(self._connector, connector.team)),
            *((method, path, name, partial(do, self)) for method, path, name, do in graph.ROUTES),
            (
                "GET",
                "/{region}/v3/attachments/{id}/views/original",
                "pasted",
                partial(self._connector, attachments.pasted),
            ),
            ("GET", "/download/{id}", "download", partial(attachments.download, self)),
            ("PUT", "/onedrive/{id}", "upload", partial(files.upload, self)),
            ("*", "/{path:.*}", "unknown", self._unknown),
        ]
        for method, path, name, perform in routes:
            app.router.add_route(method, path, partial(self._answer, name, perform))
        return app

    @property
    def service_url(self):
        return f"{self.url}/{self.region}/"

    def env(self):
        """The variables that point the bot here."""
        return {
            "TEAMS_APP_ID": APP,
            "TEAMS_APP_SECRET": SECRET,
            "TEAMS_TENANT_ID": TENANT,
            "TEAMS_OPENID_URL": f"{self.url}/v1/.well-known/openidconfiguration",
            "TEAMS_LOGIN_URL": self.url,
            "TEAMS_GRAPH_URL": f"{self.url}/graph",
        }

    def person(self, name="Ana", **details):
        """The member with this name, who joins every channel and group at the first call."""
        known = next((person for person in self.people if person.name == name), None)
        if known is None:
            self.people.append(known := Person(self, name, **details))
            self.kinds[known.chat] = "personal"
        return known

    def called(self, route):
        return [call for call in self.calls if call.route == route]

    def directory_outage(self):
        """No member can be looked up until `release`."""
        for route in ("member", "roster"):
            self.fail(route, 503, times=math.inf)

    def token(self, **changes):
        """An Authorization header. The keywords are those of `tokens.sign`."""
        return f"Bearer {tokens.sign(self.service_url, **changes)}"

    async def deliver(self, activity, *, via=None, authorization=None):
        """Send an activity to `via` (a replica's endpoint), or else to the usual one."""
        authorization = self.token() if authorization is None else authorization
        headers = {"Authorization": authorization} if authorization else {}
        async with self._session.post(via or self.endpoint, json=activity, headers=headers) as got:
            is_json = got.content_type == "application/json"
            ack = Ack(activity, got.status, await (got.json() if is_json else got.text()))
        if ack.status == 200:
            with suppress(Refusal):  # recorded as a breach; the person sees nothing
                if shown := invokes.shown(self, activity, ack.body):
                    ack.shown = shown
                    self.member(activity["from"]["id"]).answers.append(shown)
        return ack

    def _openid(self, call):
        return {
            "issuer": tokens.ISSUER,
            "jwks_uri": f"{self.url}/v1/.well-known/keys",
            "id_token_signing_alg_values_supported": ["RS256"],
        }

    def _keys(self, call):
        return {"keys": [tokens.published(*key) for key in self.keys.items()]}

    def _login(self, call):
        form = call.body
        if call.id not in (TENANT, "botframework.com"):
            return _login_error(400, "invalid_request", f"90002: Tenant '{call.id}' not found.")
        scopes = (SCOPE, f"{self.url}/graph/.default")
        if form.get("grant_type") != "client_credentials" or form.get("scope") not in scopes:
            raise self.refuse("BadArgument", "A login needs client_credentials and its scope.")
        if form.get("client_id") != APP:
            return _login_error(400, "unauthorized_client", "700016: Application was not found.")
        if fault := self.registration.fault(form, f"{self.url}{call.path}"):
            return _login_error(401, "invalid_client", fault)
        token = secrets.token_urlsafe()
        if form["scope"] != SCOPE:
            self.graph_tokens.add(token)
        elif call.id == TENANT:  # the shared tenant gives one too, which the Connector refuses
            self.issued[token] = call.at + self.token_lifetime
        return {"token_type": "Bearer", "expires_in": self.token_lifetime, "access_token": token}

    def _connector(self, route, call):
        if self.issued.get(call.token, 0) < call.at:
            raise Refusal(401)
        if not call.path.startswith(f"/{self.region}/"):
            raise Refusal(404)
        if self.rate_limits:
            self._spend(call)
        return route(self, call)

    def _unknown(self, call):
        raise self.refuse(404, f"There is no such route as {call.path}")

    def _spend(self, call):
        reads, now = call.route in ("member", "roster"), time.monotonic()
        budgets = [(self._spent[TENANT], limits.PER_TENANT)]
        if conversation := call.conversation.partition(";")[0]:
            budgets += [(self._spent[conversation, reads], limits.READS if reads else limits.SENDS)]
        for times, windows in budgets:
            for allowed, seconds in windows:
                if len(times) >= allowed and (wait := times[-allowed] + seconds - now) > 0:
                    raise Refusal("Throttled", "Too many requests.", math.ceil(wait))
        for times, _ in budgets:
            times.append(now)

    async def _answer(self, route, perform, request):
        ids = {key: request.match_info.get(key, "") for key in ("conversation", "id")}
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        self.calls.append(call := Call(route, request.path, dict(request.query), token, **ids))
        call.query = dict(request.query)
        try:
            if route == "login":
                call.body = dict(await request.post())
            elif route == "upload":
                call.body = {
                    "range": request.headers["Content-Range"],
                    "bytes": await request.read(),
                }
            elif request.can_read_body:
                call.body = self._json(request, await request.read())
                if call.body.get("type") == "typing":  # so that a fault meant for a post hits one
                    call.route = "typing"
            answer = await self._with_faults(call, perform)
        except Refusal as refusal:
            call.error = refusal.error
            if refusal.error == "drop" and request.transport:
                request.transport.abort()
            return _error(refusal)
        except ConnectionError:
            raise
        except Exception as error:
            self.breaches.append(f"{call.path} could not be understood ({error!r}): {call.body}")
            raise
        if isinstance(answer, web.Response):
            return answer
        if answer is None:
            return web.Response(status=202)
        return web.json_response(answer, status=201 if route in ("send", "open") else 200)

    def _json(self, request, raw):
        if request.content_type != "application/json":
            raise self.refuse(415, f"The body is {request.content_type}, not JSON.")
        if not raw.isascii() and (request.charset or "").lower() != "utf-8":
            raise self.refuse("BadArgument", "The body's charset is not given as utf-8.")
        return json.loads(raw)

    async def _with_faults(self, call, perform):
        fault = self._strike(call.route, call)
        if fault is None:
            return perform(call)
        answer = perform(call) if fault.stored or fault.how == "no_id" else None
        if fault.how == "no_id":
            return None
        if fault.how == "hold":
            await fault.released.wait()
            return answer if fault.stored else perform(call)
        raise Refusal(fault.how, retry_after=fault.retry_after)


def _login_error(status, error, description):
    body = {"error": error, "error_description": f"AADSTS{description}"}
    return web.json_response(body, status=status)


def _error(refusal):
    if refusal.error == "drop":
        return web.Response(status=500)
    headers = {"Retry-After": str(refusal.retry_after)} if refusal.status == 429 else {}
    if refusal.status == 401:
        body = {"message": "Authorization has been denied for this request."}
    elif refusal.error == "MessageWritesBlocked":
        body = {"errorCode": 209, "message": json.dumps({"subCode": refusal.error})}
    elif refusal.error == refusal.status:
        return web.Response(status=refusal.status, text="<h1>Error</h1>", headers=headers)
    else:
        body = {"error": {"code": refusal.error, "message": refusal.message}}
    return web.json_response(body, status=refusal.status, headers=headers)
