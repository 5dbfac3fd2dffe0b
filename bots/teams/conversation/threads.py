"""Reading a channel's thread, or one message in it, through Microsoft Graph."""

import json
from contextlib import suppress
from datetime import datetime
from functools import partial
from urllib.parse import quote

import structlog
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from bots.chat import words
from bots.surface import (
    Busy,
    Rejected,
    Said,
    SendError,
    Transcript,
    Unconfirmed,
    Unreachable,
    patiently,
)
from bots.teams import reading
from bots.teams.connector import Connector, retry_seconds
from bots.teams.credentials import Credentials, TeamsSetupError
from bots.teams.directory import Directory
from bots.teams.http import Http, Json
from bots.teams.login import Login
from bots.transcripts import transcript
from bots.ttl_cache import TtlCache
from engine.people import Place
from state.shared_values import SharedValues

log = structlog.get_logger()

#: For one page, since a caller that started again would meet the same rate limit.
_ATTEMPTS = 4
_CARD_WORDS = ("title", "subtitle", "text", "name", "value", "messagePreview")
_NO_PERMISSION = (
    "My app may not read this team's messages. A team owner can update the app in Teams, "
    "which grants it ChannelMessage.Read.Group."
)


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Identity(_Part):
    id: str = ""
    display_name: str | None = None


class _Who(_Part):
    user: _Identity | None = None
    application: _Identity | None = None
    conversation: _Identity | None = None
    tag: _Identity | None = None

    @property
    def identity(self) -> _Identity:
        return self.user or self.application or self.conversation or self.tag or _Identity()


class _Mention(_Part):
    mention_text: str | None = None
    mentioned: _Who = _Who()


class _Body(_Part):
    content_type: str = "text"
    content: str | None = None


class _Attachment(_Part):
    content_type: str | None = None
    name: str | None = None
    #: A card is JSON in a string.
    content: str | None = None


class _Message(_Part):
    message_type: str = "message"
    created_date_time: datetime
    deleted_date_time: datetime | None = None
    sender: _Who | None = Field(default=None, alias="from")
    subject: str | None = None
    body: _Body = _Body()
    mentions: list[_Mention] = []
    attachments: list[_Attachment] = []

    @property
    def author(self) -> _Identity:
        return (self.sender or _Who()).identity

    @property
    def said(self) -> Said:
        text = self.body.content or ""
        if self.body.content_type == "html":
            mentions = [
                reading.Mention(each.mention_text or "", each.mentioned.identity.id)
                for each in self.mentions
            ]
            text = reading.as_text(text, mentions)
        lines = filter(None, (self.subject, text, *map(_attached, self.attachments)))
        return Said(self.created_date_time, self.author.display_name or "someone", "\n".join(lines))


class _Page(_Part):
    value: list[_Message]
    next_link: str | None = Field(default=None, alias="@odata.nextLink")


#: Messages, and a sentence on those that could not be fetched.
_Found = tuple[list[_Message], str | None]


class Threads:
    def __init__(
        self,
        http: Http,
        login: Login,
        credentials: Credentials,
        connector: Connector,
        directory: Directory,
        shared_values: SharedValues,
    ) -> None:
        self._http = http
        self._login = login
        self._us = credentials
        self._connector = connector
        self._directory = directory
        self._shared_values = shared_values
        self._stored = TtlCache[None]()

    @property
    def is_on(self) -> bool:
        return bool(self._us.graph_url)

    async def learn(self, place: Place, team: str) -> None:
        """Graph finds a channel only within its team."""
        put = partial(self._shared_values.put, _team_of(place), team)
        if self.is_on:
            await self._stored.get(place.conversation, put, team)

    async def read(self, place: Place, message: str | None) -> Transcript | None:
        """None if there is nothing to read."""
        if not self._us.graph_url:
            raise Unreachable("The operator can set TEAMS_GRAPH_URL to let me read Teams messages.")
        if not (place.thread and (team := await self._shared_values.get(_team_of(place)))):
            raise Unreachable("Teams lets me read messages only in a channel.")
        address = await self._directory.conversation(place.conversation)
        group = await self._connector.group_id(address.service_url, team)
        parts = ("v1.0", "teams", group, "channels", place.conversation, "messages", place.thread)
        root = "/".join([self._us.graph_url, *(quote(part, safe="") for part in parts)])
        try:
            found, gap = await (self._one(root, place, message) if message else self._all(root))
        except ValidationError as error:
            raise Rejected("Microsoft Graph's answer could not be understood.") from error
        said = [m.said for m in found if m.message_type == "message" and not m.deleted_date_time]
        return transcript(sorted(said, key=lambda each: each.at), gap) if said else None

    async def _one(self, root: str, place: Place, message: str) -> _Found:
        url = root if message == place.thread else f"{root}/replies/{quote(message, safe='')}"
        return [_Message.model_validate(await self._get(url))], None

    async def _all(self, root: str) -> _Found:
        """Without the bot's own messages, and empty if the command is all there is."""
        found = [_Message.model_validate(await self._get(root))]
        url: str | None = f"{root}/replies?$top=50"
        gap = None
        while url:
            try:
                page = _Page.model_validate(await self._get(url))
            except SendError:
                if len(found) == 1:
                    raise
                gap = (
                    "Microsoft Graph did not give the rest of the thread: only its first message "
                    f"and {len(found) - 1:,} of the replies were read."
                )
                break
            found, url = found + page.value, page.next_link
        us = self._us.app_id
        theirs = [message for message in found if message.author.id != us]
        is_command = any(m.mentioned.identity.id == us for m in found[0].mentions)
        return [] if is_command and len(theirs) == 1 else theirs, gap

    async def _get(self, url: str) -> Json:
        # The address of a next page comes in an answer, and our token would follow it.
        if not url.startswith(f"{self._us.graph_url}/"):
            raise Rejected("Microsoft Graph named a page outside TEAMS_GRAPH_URL.")
        try:
            return await patiently(partial(self._request, url), _ATTEMPTS)
        except Busy as error:  # The run would wait for minutes, with nothing shown.
            raise Unreachable("Microsoft Graph is busy, or cannot be reached.") from error

    async def _request(self, url: str) -> Json:
        try:
            token = await self._login.token(f"{self._us.graph_url}/.default")
        except TeamsSetupError as error:
            log.warning(str(error))
            raise Unreachable(
                "I could not log in to Microsoft Graph. Tell the operator."
            ) from error
        reply = await self._http.request("GET", url, headers={"Authorization": f"Bearer {token}"})
        match reply.status:
            case 200:
                return reply.body
            case 401 | 403:
                self._login.discard(token)
                raise Unreachable(_NO_PERMISSION)
            case 404:
                raise Unreachable("It has been deleted, or is not in this thread.")
            case 429:
                raise Busy(retry_seconds(reply))
            case status if status >= 500:
                raise Unconfirmed("Microsoft Graph had a fault of its own.")
        raise Rejected(f"Microsoft Graph refused the request (HTTP {reply.status}).")


def _team_of(place: Place) -> str:
    return f"teams:team:{place.conversation}"


def _attached(attachment: _Attachment) -> str:
    """A file's name, or the words on a card, such as an alert."""
    if attachment.content_type == "reference":
        return f"(file: {attachment.name or 'unnamed'})"
    texts: list[str] = []

    def collect(node: Json) -> None:
        texts.extend(text for key in _CARD_WORDS if isinstance(text := node.get(key), str))

    with suppress(ValueError, RecursionError):
        json.loads(attachment.content or "", object_hook=collect)
    return words.quote("\n".join(filter(None, texts))) if any(texts) else "(an attachment)"
