"""Calls to Microsoft Graph, whose token goes only to TEAMS_GRAPH_URL."""

from functools import partial
from urllib.parse import quote

import structlog

from bots.surface import Busy, Rejected, Unconfirmed, Unreachable, patiently
from bots.teams.connector import Connector, retry_seconds
from bots.teams.credentials import Credentials, TeamsSetupError
from bots.teams.http import Http, Json
from bots.teams.login import Login
from bots.ttl_cache import TtlCache
from engine.directory import LONG_CACHE_SECONDS

log = structlog.get_logger()

PERMISSION = "ChannelMessage.Read.Group"
#: For one page, since a caller that started again would meet the same rate limit.
_ATTEMPTS = 4
_NO_PERMISSION = (
    "My app may not read this team's messages. A team owner can update the app in Teams, "
    f"which grants it {PERMISSION}."
)


class NotAllowed(Unreachable):
    """The operator, the team or the kind of conversation keeps the bot from reading it."""


class Graph:
    def __init__(
        self, http: Http, login: Login, credentials: Credentials, connector: Connector
    ) -> None:
        self.url = credentials.graph_url
        self._http = http
        self._login = login
        self._connector = connector
        self._groups = TtlCache[str]()

    async def messages_of(self, service_url: str, team: str, channel: str) -> str:
        """The address of a channel's posts."""
        find = partial(self._connector.group_id, service_url, team)
        group = await self._groups.get(team, find, max_age=LONG_CACHE_SECONDS)
        return below(f"{self.url}/v1.0", "teams", group, "channels", channel, "messages")

    async def get(self, url: str) -> Json:
        try:
            return await patiently(partial(self._request, url), _ATTEMPTS)
        except Busy as error:  # The run would wait for minutes, with nothing shown.
            raise Unreachable("Microsoft Graph is busy, or cannot be reached.") from error

    async def token_for(self, url: str) -> str:
        # The address of a next page comes in an answer, and that of a picture from Redis.
        if not (self.url and url.startswith(f"{self.url}/")):
            raise Rejected("Microsoft Graph named a page outside TEAMS_GRAPH_URL.")
        try:
            return await self._login.token(f"{self.url}/.default")
        except TeamsSetupError as error:
            log.warning(str(error))
            raise Unreachable(
                "I could not log in to Microsoft Graph. Tell the operator."
            ) from error

    async def _request(self, url: str) -> Json:
        token = await self.token_for(url)
        reply = await self._http.request("GET", url, headers={"Authorization": f"Bearer {token}"})
        match reply.status:
            case 200:
                return reply.body
            case 401 | 403:
                self._login.discard(token)
                raise NotAllowed(_NO_PERMISSION)
            case 404:
                raise Unreachable("It has been deleted, or is not in this thread.")
            case 429:
                raise Busy(retry_seconds(reply))
            case status if status >= 500:
                raise Unconfirmed("Microsoft Graph had a fault of its own.")
        raise Rejected(f"Microsoft Graph refused the request (HTTP {reply.status}).")


def below(url: str, *parts: str) -> str:
    return "/".join([url, *(quote(part, safe="") for part in parts)])
