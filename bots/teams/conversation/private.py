"""Replies for one person: a targeted message where they asked, or else one in their own chat."""

from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

import structlog

from bots.surface import Busy, Posted, SendError, Surface, Unreachable
from bots.teams.activities import Incoming
from bots.teams.connector import Connector, Forbidden, Invalid, Missing, conversation_id
from bots.teams.directory import Directory
from bots.teams.http import Json
from bots.ttl_cache import TtlCache
from bots.views.blocks import Inline, Link, Mention, Row, View, aside, say
from engine.people import Person, Place
from state.shared_values import SharedValues

log = structlog.get_logger()

#: Anyone may come to see it. It is plain text, so that Teams has no other reason to refuse it.
_PROBE = {"type": "message", "text": "I am sending my reply privately."}
_PROOF_SECONDS = 3600
#: As long as Teams keeps a targeted message.
_ORIGIN_SECONDS = 24 * 3600
_RUNS_THERE = aside("For a day, Run starts the skill where you asked, for everyone there to see.")
_THERE = "My reply is in your chat with me."
_NO_CHAT = (
    "I have a private reply for you, but Teams does not let me message you. "
    "Open a chat with me, then ask again."
)
#: A request's place and handle, which stay the same when its reply is tried again.
_Asked = tuple[Place, str | None]


@dataclass(frozen=True)
class PrivateReplies:
    _surface: Surface
    _connector: Connector
    _directory: Directory
    _shared_values: SharedValues
    _draw: Callable[[View], Awaitable[Json]]
    _proofs: TtlCache[bool] = field(default_factory=TtlCache)
    #: Probes that everyone can see, until each is made the pointer to its request's reply.
    _probes: dict[_Asked, str | None] = field(default_factory=dict)
    #: Requests that were answered in a chat. A reply's further pages follow without a pointer.
    _diverted: deque[str] = field(default_factory=lambda: deque(maxlen=200))

    async def send(self, place: Place, person: Person, view: View, handle: str | None) -> None:
        address = await self._directory.conversation(place.conversation)
        if address.kind == "personal":
            await self._surface.post(await self._surface.direct(person), view, "")
            return
        if handle in self._diverted:
            await self._divert(place, person, view)
            return
        asked = place, handle
        if await self._target(address.service_url, asked, person, view):
            return
        try:
            sent = await self._divert(place, person, view)
        except Unreachable:
            await self._point(asked, person, _NO_CHAT)
            raise
        self._diverted.extend([handle] if handle else [])
        await self._point(asked, person, Link(_THERE, sent.link) if sent.link else _THERE)

    async def origin(self, click: Incoming) -> Place | None:
        """Where the card that was clicked in a chat was asked for, if the person is still there."""
        if not (kept := await self._shared_values.get(_origin(click.place, click.reply_to_id))):
            return None
        place = Place.model_validate_json(kept)
        try:
            address = await self._directory.conversation(place.conversation)
            await self._connector.member(address.service_url, place.conversation, click.sender.id)
        except (Missing, Forbidden):
            return None
        return place

    async def _target(self, service_url: str, asked: _Asked, person: Person, view: View) -> bool:
        """Whether it was sent."""
        where = conversation_id(asked[0])

        async def can_target() -> bool:
            # A service that does not know the flag would show the reply to everyone. One that
            # does refuses a targeted message with no recipient.
            try:
                self._probes[asked] = await self._connector.send_targeted(
                    service_url, where, _PROBE
                )
            except Invalid:
                return True
            return False

        if not (user := await self._directory.user(person)):
            return False
        try:
            # A refusal proves nothing for another thread: this one may refuse every message.
            if await self._proofs.get(where, can_target, service_url, _PROOF_SECONDS):
                recipient = {"id": user.user, "name": person.name, "isTargeted": True}
                body = {**await self._draw(view), "recipient": recipient}
                await self._connector.send_targeted(service_url, where, body)
                return True
        except Busy:
            raise
        except SendError as error:
            log.info("targeted message not sent", reason=str(error))
        return False

    async def _divert(self, place: Place, person: Person, view: View) -> Posted:
        buttons = [*view.buttons, *(row.button for row in view.body if isinstance(row, Row))]
        starts = any(button.action.verb == "start" for button in buttons)
        if starts:
            view = replace(view, footer=(*view.footer, _RUNS_THERE))
        sent = await self._surface.post(await self._surface.direct(person), view, "")
        if starts and sent.id:
            name = _origin(sent.place, sent.id)
            await self._shared_values.settle(name, place.model_dump_json(), _ORIGIN_SECONDS)
        return sent

    async def _point(self, asked: _Asked, person: Person, words: Inline) -> None:
        """A failure is only logged, since a caller that tried again would repeat the reply."""
        pointer = View("A private reply", (say(Mention(person), " · ", words),))
        place, probe = asked[0], self._probes.pop(asked, None)
        try:
            if probe:
                await self._surface.edit(Posted(place=place, id=probe, thread=place), pointer)
            else:
                await self._surface.post(place, pointer, "")
        except SendError as error:
            log.warning("pointer to a private reply not sent", reason=repr(error))


def _origin(chat: Place, message: str | None) -> str:
    return f"teams:asked:{chat.conversation}:{message}"
