"""Sending to Teams."""

from collections.abc import Sequence

from botbuilder.schema import Activity, Attachment  # type: ignore[import-untyped]
from redis.exceptions import RedisError

from bots.surface import Busy, Posted, Surface, Unreachable
from bots.teams import render
from bots.teams.connector import THREAD_MARK, Connector, Missing
from bots.teams.directory import Directory
from bots.teams.http import RETRY_SECONDS
from bots.views.blocks import Mention, View, say
from engine.people import Person, Place

_MAX_NOTIFICATION = 150
_NO_CHAT = (
    "I have a private reply for you, but Teams does not let me message you. "
    "Open a chat with me, then ask again."
)


class TeamsSurface(Surface):
    """It neither finds nor reads messages, because the Connector cannot."""

    name = render.SURFACE
    prefix = render.PREFIX

    def __init__(self, connector: Connector, directory: Directory) -> None:
        self._connector = connector
        self._directory = directory

    def split(self, view: View) -> Sequence[View]:
        return render.split(view)

    async def post(self, place: Place, view: View, key: str) -> Posted:
        address = await self._directory.conversation(place.conversation)
        turn = self._connector.turn(address.service_url, _conversation_id(place))
        try:
            [sent] = await self._connector.send_activities(turn, [await self._activity(view)])
        except Missing:
            if not place.thread:
                raise
            # The thread has been deleted, so this message starts another.
            return await self.post(place.model_copy(update={"thread": None}), view, key)
        root = place.thread or (sent.id if address.kind == "channel" else None)
        thread = place.model_copy(update={"thread": root})
        link = self._directory.link(thread, address, sent.id)
        return Posted(place=place, id=sent.id, thread=thread, link=link)

    async def edit(self, posted: Posted, view: View) -> None:
        address = await self._directory.conversation(posted.place.conversation)
        turn = self._connector.turn(address.service_url, _conversation_id(posted.thread))
        await self._connector.update_activity(turn, await self._activity(view, posted.id))

    async def send_private(
        self, place: Place, person: Person, view: View, handle: str | None
    ) -> None:
        """Teams shows every message to the whole conversation, so this one goes to a chat."""
        chat = None
        try:
            chat = await self.direct(person)
            await self.post(chat, view, "")
        except Unreachable:
            if place != chat:
                notice = View("A private reply", (say(Mention(person), " ", _NO_CHAT),))
                await self.post(place, notice, "")
            raise
        except RedisError as error:  # It holds the addresses.
            raise Busy(RETRY_SECONDS) from error

    async def direct(self, person: Person) -> Place:
        return Place(surface=self.name, conversation=await self._directory.direct(person))

    async def has_guests(self, place: Place) -> bool:
        return await self._directory.has_guests(place.conversation)

    async def outsiders(self, place: Place) -> frozenset[str]:
        return await self._directory.outsiders(place.conversation)

    async def _activity(self, view: View, message: str | None = None) -> Activity:
        users = {
            person.id: address.user
            for person in render.mentioned(view)
            if (address := await self._directory.user(person))
        }
        card = Attachment(content_type=render.CARD_TYPE, content=render.card(view, users))
        # With text beside the card, Teams would post two messages and name neither.
        summary = view.title[:_MAX_NOTIFICATION]
        return Activity(type="message", id=message, summary=summary, attachments=[card])


def _conversation_id(place: Place) -> str:
    return place.conversation + (THREAD_MARK + place.thread if place.thread else "")
