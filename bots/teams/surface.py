"""Sending to Teams."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import structlog
from botbuilder.schema import Activity, Attachment  # type: ignore[import-untyped]
from redis.exceptions import RedisError

from bots.surface import Busy, Messages, Posted, Rejected, SendError, Surface, Transcript, patiently
from bots.teams import forms, render
from bots.teams.connector import Connector, Missing, conversation_id
from bots.teams.conversation.attachments import Fetcher
from bots.teams.conversation.files import Consent, Files
from bots.teams.conversation.private import PrivateReplies
from bots.teams.conversation.threads import Threads
from bots.teams.conversation.typing import Typing
from bots.teams.directory import Directory
from bots.teams.http import RETRY_SECONDS, Json
from bots.views.blocks import View, aside, say
from engine import conversation
from engine.people import Person, Place
from engine.tools.types import WrittenFile
from state.shared_values import SharedValues

log = structlog.get_logger()

_MAX_NOTIFICATION = 150
_OFFER_ATTEMPTS = 3


class TeamsSurface(Surface):
    """It finds no messages, because the Connector cannot."""

    name = render.SURFACE
    prefix = render.PREFIX

    def __init__(
        self,
        connector: Connector,
        directory: Directory,
        shared_values: SharedValues,
        threads: Threads,
        files: Files,
        fetcher: Fetcher,
    ) -> None:
        self.typing = Typing(connector, directory, shared_values)
        self._fetcher = fetcher
        self.threads = threads
        self.reads_threads = threads.is_on
        self._files = files
        self.private = PrivateReplies(self, connector, directory, shared_values, self._drawn)
        self._connector = connector
        self._directory = directory

    def split(self, view: View) -> Sequence[View]:
        return render.split(view)

    async def can_attach(self, place: Place) -> bool:
        address = await self._directory.conversation(place.conversation)
        return not self._files.why_not_in(address.kind)

    async def post(self, place: Place, view: View, key: str) -> Posted:
        address = await self._directory.conversation(place.conversation)
        turn = self._connector.turn(address.service_url, conversation_id(place))
        if view.file and (why := self._files.why_not_in(address.kind)):
            if view.needs_file:
                raise Rejected(why)
            view = replace(view, footer=(*view.footer, aside(why)), file=None)
        if view.file and view.needs_file:
            return await self._post_offer(place, view, view.file)
        activity = await self._activity(view, address.kind)
        try:
            [sent] = await self._connector.send_activities(turn, [activity])
        except Missing:
            if not place.thread:
                raise
            # The thread has been deleted, so this message starts another.
            return await self.post(place.model_copy(update={"thread": None}), view, key)
        if view.file and view.file.content:  # OneDrive takes no empty upload.
            await self._offer(place, view.file)
        root = place.thread or (sent.id if address.kind == "channel" else None)
        thread = place.model_copy(update={"thread": root})
        link = self._directory.link(thread, address, sent.id)
        return Posted(place=place, id=sent.id, thread=thread, link=link)

    async def edit(self, posted: Posted, view: View) -> None:
        address = await self._directory.conversation(posted.place.conversation)
        turn = self._connector.turn(address.service_url, conversation_id(posted.thread))
        await self._connector.update_activity(
            turn, await self._activity(view, address.kind, posted.id)
        )

    async def send_private(
        self, place: Place, person: Person, view: View, handle: str | None
    ) -> None:
        try:
            await self.private.send(place, person, view, handle)
        except RedisError as error:  # It holds the addresses.
            raise Busy(RETRY_SECONDS) from error

    async def direct(self, person: Person) -> Place:
        return Place(surface=self.name, conversation=await self._directory.direct(person))

    async def has_guests(self, place: Place) -> bool:
        return await self._directory.has_guests(place.conversation)

    async def outsiders(self, place: Place) -> frozenset[str]:
        return await self._directory.outsiders(place.conversation)

    async def read(self, place: Place, message: str | None) -> Transcript | None:
        return await self.threads.read(place, message)

    async def thread_messages(self, thread: Place, since: float | None) -> Messages | None:
        return await self.threads.messages(thread, since)

    async def fetch(self, attachment: conversation.Attachment, most: int) -> bytes:
        return await self._fetcher.fetch(attachment, most)

    async def show_activity(
        self, thread: Place, activity: conversation.Activity, person: Person
    ) -> None:
        if activity == "working":  # It ends by itself, or with the next message.
            self.typing.show(thread)

    async def send_copy(self, chat: Place, consent: Consent) -> None:
        """Uploads an offered file if the person allows it, and tells them how that went."""
        address = await self._directory.conversation(chat.conversation)
        try:
            copy = await self._files.answer(chat, consent, address.service_url)
        except Rejected as failure:
            await self.post(chat, View("No copy was sent", (say(str(failure)),)), "")
            return
        if copy:
            await self._attach(chat, copy)

    async def _post_offer(self, chat: Place, view: View, file: WrittenFile) -> Posted:
        """The offer carries the view's words, so that it is one message that fails as one."""
        try:
            offer = await self._files.offer(chat, file, render.words(view) or "")
        except RedisError as error:
            raise Busy(RETRY_SECONDS) from error
        await self._attach(chat, offer)
        return Posted(place=chat, id=None, thread=chat)

    async def _offer(self, chat: Place, file: WrittenFile) -> None:
        """A failure is only logged: the card that names the file must not be posted twice."""
        try:
            await self._attach(chat, await self._files.offer(chat, file))
        except (SendError, RedisError) as error:
            log.warning("copy of a file not offered", reason=repr(error))

    async def _attach(self, chat: Place, attachment: Json) -> None:
        address = await self._directory.conversation(chat.conversation)
        turn = self._connector.turn(address.service_url, chat.conversation)
        activity = Activity(type="message", attachments=[Attachment.deserialize(attachment)])
        await patiently(partial(self._connector.send_activities, turn, [activity]), _OFFER_ATTEMPTS)

    async def _drawn(self, view: View) -> Json:
        return dict((await self._activity(view, "channel")).serialize())

    async def _activity(self, view: View, kind: str, message: str | None = None) -> Activity:
        """`kind` is the conversation's."""
        users = {
            person.id: address.user
            for person in render.mentioned(view)
            if (address := await self._directory.user(person))
        }
        content = (kind == "personal" and forms.on_card(view, users)) or render.card(view, users)
        card = Attachment(content_type=render.CARD_TYPE, content=content)
        # With text beside the card, Teams would post two messages and name neither.
        summary = view.title[:_MAX_NOTIFICATION]
        return Activity(type="message", id=message, summary=summary, attachments=[card])
