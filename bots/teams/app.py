"""The connection to Teams, and the way in."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress

import structlog
from aiohttp import web

from bots.chat.handlers import Chat
from bots.chat.routing import converses
from bots.teams.connector import Connector
from bots.teams.conversation.attachments import Fetcher
from bots.teams.conversation.files import Files
from bots.teams.conversation.graph import Graph
from bots.teams.conversation.threads import Threads
from bots.teams.credentials import Credentials, TeamsSetupError
from bots.teams.directory import Directory
from bots.teams.http import Http, open_http
from bots.teams.login import Login
from bots.teams.package import MESSAGES_PATH
from bots.teams.receive import Receiver
from bots.teams.surface import TeamsSurface
from bots.teams.tokens import Verifier
from state.pauses import Pauses
from state.relay import Relay
from state.shared_values import SharedValues

log = structlog.get_logger()

#: The longest that a start, and so the other platform, waits for the signing keys.
_KEYS_SECONDS = 5


class Teams:
    def __init__(
        self, http: Http, login: Login, credentials: Credentials, shared_values: SharedValues
    ) -> None:
        connector = Connector(http, login, Pauses(shared_values.redis))
        self._shared_values = shared_values
        self.sign_in = login.token
        self._tenant = credentials.tenant
        self._verifier = Verifier(http, credentials)
        self.people = Directory(connector, shared_values, credentials)
        graph = Graph(http, login, credentials, connector)
        threads = Threads(graph, credentials, self.people, shared_values)
        files, fetcher = Files(http, shared_values, credentials), Fetcher(http, login, graph)
        self.surface = TeamsSurface(connector, self.people, shared_values, threads, files, fetcher)

    async def routes(self, relay: Relay, chat: Chat) -> list[web.RouteDef]:
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._verifier.load(), _KEYS_SECONDS)
        except TeamsSetupError as error:  # A request tries again, and gets 503 until that works.
            log.warning(str(error))
        tenants = {self._tenant, *map(str.lower, relay.rules.allow_external)}
        receiver = Receiver(
            self._verifier,
            self.people,
            self.surface,
            tenants,
            self._shared_values,
            chat,
            relay.rules,
            converses(relay),
        )
        return [web.post(MESSAGES_PATH, receiver.receive)]


@asynccontextmanager
async def connect_teams(
    credentials: Credentials, shared_values: SharedValues
) -> AsyncIterator[Teams]:
    async with open_http() as http:
        teams = Teams(http, Login(http, credentials), credentials, shared_values)
        async with aclosing(teams.surface.typing):
            yield teams
