"""Reading a channel's thread, or one message in it, through Microsoft Graph."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from bots.chat import words
from bots.surface import Messages, Rejected, Said, SendError, Transcript, Unreachable
from bots.teams import reading
from bots.teams.conversation import attachments
from bots.teams.conversation.graph import Graph, NotAllowed, below
from bots.teams.credentials import Credentials
from bots.teams.directory import Directory
from bots.teams.http import Json
from bots.teams.render import SURFACE
from bots.teams.rosters import Member
from bots.transcripts import transcript
from bots.ttl_cache import TtlCache
from engine.conversation import Attachment
from engine.people import Person, Place
from state.shared_values import SharedValues

#: The longest that a turn waits for the thread. It then goes on with the pages that have come.
_TURN_SECONDS = 8
_CARD_WORDS = ("title", "subtitle", "text", "name", "value", "messagePreview")
_QUOTE_TYPE = "messageReference"
_FORWARD_TYPE = "forwardedMessageReference"
_Shape = TypeVar("_Shape", bound=BaseModel)


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Identity(_Part):
    id: str = ""
    display_name: str | None = None
    tenant_id: str | None = None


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
    content_url: str | None = None
    name: str | None = None
    #: A card is JSON in a string.
    content: str | None = None


class _Forwarded(_Part):
    original_message_content: str
    original_message_sender: _Who | None = None


class _Message(_Part):
    id: str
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
    def is_shown(self) -> bool:
        return self.message_type == "message" and not self.deleted_date_time

    @property
    def html(self) -> str:
        return self.body.content or "" if self.body.content_type == "html" else ""

    def said(self, *, quotes: bool = True) -> Said:
        text = self.body.content or ""
        if self.html:
            mentions = [
                reading.Mention(each.mention_text or "", each.mentioned.identity.id)
                for each in self.mentions
            ]
            text = reading.as_text(text, mentions, quotes=quotes)
        attached = [each for each in self.attachments if quotes or each.content_type != _QUOTE_TYPE]
        lines = filter(None, (self.subject, text, *map(_attached, attached)))
        author = self.author.display_name or "someone"
        return Said(self.created_date_time, author, "\n".join(lines), self.id)


class _Page(_Part):
    value: list[_Message]
    next_link: str | None = Field(default=None, alias="@odata.nextLink")


#: Messages, and a sentence on those that could not be fetched.
_Found = tuple[list[_Message], str | None]


class Threads:
    def __init__(
        self,
        graph: Graph,
        credentials: Credentials,
        directory: Directory,
        shared_values: SharedValues,
    ) -> None:
        self._graph = graph
        self._us = credentials
        self._directory = directory
        self._shared_values = shared_values
        self._stored = TtlCache[None]()

    @property
    def is_on(self) -> bool:
        return bool(self._graph.url)

    async def learn(self, place: Place, team: str) -> None:
        """Graph finds a channel only within its team."""
        put = partial(self._shared_values.put, _team_of(place), team)
        if self.is_on:
            await self._stored.get(place.conversation, put, team)

    async def read(self, place: Place, message: str | None) -> Transcript | None:
        """Without the bot's own messages. None if there is nothing to read but the command."""
        root, us = await self._root(place), self._us.app_id
        if message:
            found, gap = [await self._get(_Message, _url_of(message, root, place))], None
        else:
            whole, gap = await self._all(root)
            found = [each for each in whole if each.author.id != us]
            if len(found) == 1 and any(m.mentioned.identity.id == us for m in whole[0].mentions):
                return None
        said = [each.said() for each in _in_order(found)]
        return transcript(said, gap) if said else None

    async def messages(self, thread: Place, since: float | None) -> Messages | None:
        deadline = asyncio.get_running_loop().time() + _TURN_SECONDS
        try:
            async with asyncio.timeout_at(deadline):
                root = await self._root(thread)
                address = await self._directory.conversation(thread.conversation)
                roster = await self._directory.rosters.get(thread.conversation, address)
            found, gap = await self._all(root, since, deadline)
        except NotAllowed:
            return None
        except TimeoutError as error:
            raise Unreachable("Microsoft Graph did not answer in time.") from error
        members = {member.object_id: member for member in roster}
        said = [
            # What a message quotes is in the thread too, under the name of whoever wrote it.
            replace(
                each.said(quotes=False),
                sender=self._sender(each, members),
                is_ours=each.author.id == self._us.app_id,
                attachments=_files(each, _url_of(each.id, root, thread)),
            )
            for each in _in_order(found)
        ]
        return Messages(said, gap)

    def _sender(self, message: _Message, members: Mapping[str, Member]) -> Person | None:
        who, ours = message.author, self._us.tenant
        id, tenant = who.id.lower(), (who.tenant_id or "").lower()
        person = Person(surface=SURFACE, id=id, name=who.display_name or id)
        if message.sender and message.sender.application:
            return person
        if id and id in members:
            return members[id].person(id, ours)
        # They have left, and Graph does not say who was a guest.
        facts = {"outside": None if tenant == ours else tenant, "guest": True}
        return person.model_copy(update=facts) if tenant else None

    async def _root(self, place: Place) -> str:
        """The address of the thread's first message."""
        if not self.is_on:
            raise NotAllowed("The operator can set TEAMS_GRAPH_URL to let me read Teams messages.")
        if not (place.thread and (team := await self._shared_values.get(_team_of(place)))):
            raise NotAllowed("Teams lets me read messages only in a channel.")
        address = await self._directory.conversation(place.conversation)
        posts = await self._graph.messages_of(address.service_url, team, place.conversation)
        return below(posts, place.thread)

    async def _all(
        self, root: str, since: float | None = None, deadline: float | None = None
    ) -> _Found:
        """The first message, and at least the replies after `since`."""
        async with asyncio.timeout_at(deadline):
            found = [await self._get(_Message, root)]
        url: str | None = f"{root}/replies?$top=50"
        while url:
            try:
                async with asyncio.timeout_at(deadline):
                    page = await self._get(_Page, url)
            except (SendError, TimeoutError):
                if len(found) == 1:
                    raise
                return found, (
                    "Microsoft Graph did not give the rest of the thread: only its first message "
                    f"and {len(found) - 1:,} of the replies were read."
                )
            found += page.value
            url = None if since and _goes_back_to(page, since) else page.next_link
        return found, None

    async def _get(self, shape: type[_Shape], url: str) -> _Shape:
        try:
            return shape.model_validate(await self._graph.get(url))
        except ValidationError as error:
            raise Rejected("Microsoft Graph's answer could not be understood.") from error


def _in_order(messages: list[_Message]) -> list[_Message]:
    shown = (message for message in messages if message.is_shown)
    return sorted(shown, key=lambda message: (message.created_date_time, message.id))


def _goes_back_to(page: _Page, since: float) -> bool:
    """Graph gives the newest first but does not promise to, so the page must show that it has."""
    times = [message.created_date_time.timestamp() for message in page.value]
    return len(times) > 1 and times == sorted(times, reverse=True) and times[-1] <= since


def _url_of(message: str, root: str, thread: Place) -> str:
    return root if message == thread.thread else below(root, "replies", message)


def _files(message: _Message, url: str) -> tuple[Attachment, ...]:
    shared = (each for each in message.attachments if each.content_type == attachments.SHARED_TYPE)
    return (
        *attachments.hosted(message.html, url),
        *(attachments.shared(each.name, each.content_url or "") for each in shared),
    )


def _team_of(place: Place) -> str:
    return f"teams:team:{place.conversation}"


def _attached(attachment: _Attachment) -> str:
    """A file's name, a forwarded message, or the words on a card, such as an alert."""
    if attachment.content_type == attachments.SHARED_TYPE:
        return f"(file: {attachment.name or 'unnamed'})"
    if attachment.content_type == _FORWARD_TYPE:
        with suppress(ValidationError):
            original = _Forwarded.model_validate_json(attachment.content or "")
            author = (original.original_message_sender or _Who()).identity.display_name
            return words.forwarded(reading.as_text(original.original_message_content, ()), author)
    texts: list[str] = []

    def collect(node: Json) -> None:
        texts.extend(text for key in _CARD_WORDS if isinstance(text := node.get(key), str))

    with suppress(ValueError, RecursionError):
        json.loads(attachment.content or "", object_hook=collect)
    return words.quote("\n".join(filter(None, texts))) if any(texts) else "(an attachment)"
