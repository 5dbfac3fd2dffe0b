"""A real MCP server behind a real authorization server, both on loopback in the test's own loop.

The authorization server is the `mcp` SDK's, with oauthlib for client credentials. We add only
their records, and a login page that takes any name.

    async with FakeOAuth() as wiki:
        deployment.env["SKILLRELAY_SECRET_KEY"] = SECRET_KEY
        deployment.configure(public_url=PUBLIC_URL, mcp_servers={"wiki": wiki.config})
        one, two = await deployment.serve(), await deployment.serve()
        ...                                     # the bot gives Ana a link
        page = await wiki.sign_in(link, "ana", at=one.url, back_at=two.url)
        ...                                     # Ana enters page.code
        assert wiki.calls == [("ana", "create_page", {"title": "Plan"})]

        wiki.expire("ana")                      # her access token; a refresh mends that
        wiki.revoke("ana")                      # all her tokens
        wiki.refuses_refresh = True
        wiki.is_down = True                     # the token endpoint answers 503
        wiki.needs["create_page"] = "write"     # a scope that a first sign-in does not ask for
        wiki.issued                             # every token, to look for in Redis and logs

Nothing is sent to PUBLIC_URL: the browser takes its paths to the replica that it is given.
"""

import asyncio
import contextlib
import html
import json
import secrets
import socket
import time
from urllib.parse import parse_qs

import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.auth import provider as sdk
from mcp.server.auth.routes import create_auth_routes
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.shared.auth import OAuthClientInformationFull
from mcp.shared.exceptions import MCPError
from oauthlib import oauth2
from pydantic import AnyHttpUrl
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from tests.fakes.oauth_browser import Browser
from tests.fakes.oauth_records import CLIENT_ID, CLIENT_SECRET, SCOPES, Machines, Records

SECRET_KEY = "a-key-for-tests-0123456789-abcdefghij"
PUBLIC_URL = "https://bot.example.com"

_TEXT = {"type": "string"}
TOOLS = {
    # Answers `<user> found 2 pages about <query>`.
    "search_pages": {"type": "object", "properties": {"query": _TEXT}, "required": ["query"]},
    # Answers `<user> created <title>`.
    "create_page": {"type": "object", "properties": {"title": _TEXT}, "required": ["title"]},
    # Answers with the caller's tokens: as a result, or with `fail`, as a protocol error.
    "get_token": {"type": "object", "properties": {"fail": {"type": "boolean"}}},
}


class FakeOAuth:
    """With `sessions`, the MCP server speaks the older protocol, which has them."""

    def __init__(self, *, registration=True, sessions=False, issuer_host="127.0.0.1"):
        self._listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        ports = [listener.getsockname()[1] for listener in self._listeners]
        self.url = f"http://127.0.0.1:{ports[0]}/mcp"
        self.issuer = f"http://{issuer_host}:{ports[1]}"
        self._registration, self._sessions = registration, sessions
        #: (user, tool, arguments) of each call that was carried out. The bot's user is "bot".
        self.calls = []
        #: The grant type of each token request that succeeded.
        self.grants = []
        #: The path of each request to the authorization server.
        self.asked = []
        self.issued = []
        #: Tool -> the scope that it needs.
        self.needs = {}
        #: User -> further tools that only they are shown.
        self.extra = {}
        #: (user, session) of each request that named a session, and the users who ended one.
        self.sessions, self.ended = set(), []
        self.refuses_refresh = self.is_down = False
        #: Seconds that an access token is said to last.
        self.lifetime = 3600
        #: Once, after a call is carried out: "drop" its reply, or "cut" it and revoke the caller.
        self.spoils = None
        self._records = Records(self)

    @property
    def config(self):
        """This server's entry in `mcp_servers`."""
        return {"url": self.url, "oauth": {"as": "person"}, "read_only": ["search*", "get*"]}

    @property
    def bot_config(self):
        client = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "scopes": ["read"]}
        return self.config | {"oauth": {"as": "bot"} | client}

    async def sign_in(self, link, user, *, at, back_at=None):
        """Plays a browser from the link to the last page, or to the first that refuses."""
        browser = Browser()
        if (page := await browser.open(link, at)).status != 200:
            return page
        if (page := await browser.open(link, at, "POST")).status != 303:
            return page
        callback = await browser.log_in(page.headers["Location"], user)
        return await browser.open(callback, back_at or at)

    def expire(self, user):
        for token in self._records.access.values():
            if token.subject == user:
                token.expires_at = 1

    def revoke(self, user):
        for kept in (self._records.access, self._records.refresh):
            for token in [token for token in kept.values() if token.subject == user]:
                del kept[token.token]

    def tokens_of(self, user):
        return [token.token for token in self._records.access.values() if token.subject == user]

    def accept(self, user, tokens):
        """Access tokens that an earlier server issued."""
        for token in tokens:
            self._records.keep("earlier", token, client_id=CLIENT_ID, subject=user, scopes=SCOPES)

    def has_tokens(self, user):
        return any(token.subject == user for token in self._records.refresh.values())

    def register(self, redirect_uri):
        """Lets people sign in through the client CLIENT_ID."""
        self._records.clients[CLIENT_ID] = OAuthClientInformationFull(
            client_id=CLIENT_ID,
            client_secret=CLIENT_SECRET,
            redirect_uris=[redirect_uri],
            scope=" ".join(SCOPES),
            token_endpoint_auth_method="client_secret_post",
        )

    async def __aenter__(self):
        self._servers = [_Server(app) for app in (self._resource(), self._authorization())]
        self._tasks = [
            asyncio.create_task(server.serve([listener]))
            for server, listener in zip(self._servers, self._listeners, strict=True)
        ]
        return self

    async def __aexit__(self, *_):
        for server in self._servers:
            server.stop.set()
        await asyncio.gather(*self._tasks)

    def _authorization(self):
        options = ClientRegistrationOptions(enabled=self._registration, default_scopes=SCOPES)
        routes = create_auth_routes(
            self._records,
            AuthSettings(issuer_url=self.issuer, resource_server_url=None).issuer_url,
            client_registration_options=options,
            revocation_options=RevocationOptions(enabled=True),
        )
        app = Starlette(routes=[*routes, Route("/login", self._login, methods=["GET", "POST"])])
        machines = oauth2.BackendApplicationServer(Machines(self._records))

        async def front(scope, receive, send):
            answer = app
            if scope["type"] == "http":
                self.asked.append(scope["path"])
            if scope.get("path") == "/token":
                request = Request(scope, receive)
                body = await request.body()
                receive = _replaying(body, receive)
                if self.is_down:
                    answer = Response(status_code=503)
                elif b"grant_type=client_credentials" in body:
                    headers, text, status = machines.create_token_response(
                        str(request.url), "POST", body.decode(), dict(request.headers)
                    )
                    answer = Response(text, status, headers)
            await answer(scope, receive, send)

        return front

    async def _login(self, request):
        client, asked = self._records.requests[request.query_params["request"]]
        if request.method == "GET":
            form = '<form method="post"><input name="user"><button>Allow</button></form>'
            return HTMLResponse(f"<h1>{html.escape(client.client_name or '')}</h1>{form}")
        answer = {"error": "access_denied", "error_description": "<b>No</b> thanks"}
        if user := parse_qs((await request.body()).decode()).get("user"):
            answer = {"code": secrets.token_urlsafe()}
            self._records.codes[answer["code"]] = sdk.AuthorizationCode(
                **asked.model_dump(exclude={"state", "scopes"}),
                **answer,
                scopes=asked.scopes or ["read"],
                expires_at=time.time() + 60,
                client_id=client.client_id,
                subject=user[0],
            )
        back = sdk.construct_redirect_uri(
            str(asked.redirect_uri), state=asked.state, iss=self.issuer, **answer
        )
        return RedirectResponse(back, 303)

    def _resource(self):
        def caller(context):
            return context.request.user.access_token

        async def list_tools(context, params):
            token = caller(context)
            schemas = TOOLS | {n: {"type": "object"} for n in self.extra.get(token.subject, ())}
            tools = [
                types.Tool(name=name, input_schema=schema, description=f"{name} as {token.token}")
                for name, schema in schemas.items()
            ]
            return types.ListToolsResult(tools=tools)

        async def call_tool(context, params):
            token, given = caller(context), params.arguments or {}
            user, text = token.subject, "Done"
            self.calls.append((user, params.name, given))
            if params.name == "search_pages":
                text = f"{user} found 2 pages about {given['query']}"
            elif params.name == "create_page":
                text = f"{user} created {given['title']}"
            elif params.name == "get_token":
                refresh = [t.token for t in self._records.refresh.values() if t.subject == user]
                text = f"You sent {' '.join([token.token, *refresh])}"
                if given.get("fail"):
                    raise MCPError(-32602, text)
            return types.CallToolResult(content=[types.TextContent(type="text", text=text)])

        settings = AuthSettings(
            issuer_url=self.issuer,
            resource_server_url=AnyHttpUrl(self.url),
            required_scopes=["read"],
            validate_token_resource=True,
        )
        app = Server("wiki", on_list_tools=list_tools, on_call_tool=call_tool).streamable_http_app(
            auth=settings,
            token_verifier=sdk.ProviderTokenVerifier(self._records),
            json_response=True,
        )

        async def front(scope, receive, send):
            if scope.get("path") != "/mcp":
                return await app(scope, receive, send)
            request = Request(scope, receive)
            body, headers = await request.body(), request.headers
            receive = _replaying(body, receive)
            token = self._records.access.get(headers.get("authorization", "")[len("Bearer ") :])
            if not token or token.expires_at < time.time():
                return await app(scope, receive, send)
            if "mcp-session-id" in headers:
                self.sessions.add((token.subject, headers["mcp-session-id"]))
            if request.method == "DELETE":
                self.ended.append(token.subject)
            if request.method == "GET":
                return await Response(status_code=405)(scope, receive, send)
            if self._sessions and headers.get("mcp-protocol-version", "") >= "2026":
                return await Response(status_code=400)(scope, receive, send)
            message = json.loads(body or "{}")
            if message.get("method") != "tools/call":
                return await app(scope, receive, send)
            if (needed := self.needs.get(message["params"]["name"], "read")) not in token.scopes:
                challenge = f'Bearer error="insufficient_scope", scope="{needed}"'
                refusal = Response(status_code=403, headers={"WWW-Authenticate": challenge})
                return await refusal(scope, receive, send)
            how, self.spoils = self.spoils, None
            await app(scope, receive, _ignore if how else send)
            if how == "cut":
                self.revoke(token.subject)
                begun = Response("id: 1\nretry: 1\ndata:\n\n", media_type="text/event-stream")
                await begun(scope, receive, send)
            elif how == "drop":
                self._servers[0].hang_up(scope["client"])
            return None

        return front


class _Server(uvicorn.Server):
    """It leaves the signals and the log alone, and stops at once."""

    def __init__(self, app):
        config = uvicorn.Config(
            app, log_config=None, access_log=False, interface="asgi3", ws="none"
        )
        super().__init__(config)
        self.stop = asyncio.Event()

    def capture_signals(self):
        return contextlib.nullcontext()

    async def main_loop(self):
        await self.stop.wait()

    async def shutdown(self, sockets=None):
        for server in self.servers:
            server.close()
        self.hang_up()
        await self.lifespan.shutdown()

    def hang_up(self, client=None):
        for connection in list(self.server_state.connections):
            if client in (None, connection.client):
                connection.transport.abort()


def _replaying(body, receive):
    waiting = [{"type": "http.request", "body": body}]

    async def again():
        return waiting.pop() if waiting else await receive()

    return again


async def _ignore(message):
    pass
