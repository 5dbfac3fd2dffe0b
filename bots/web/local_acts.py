"""What a person does on the local chat's page: send a message, press a button, or stop a turn."""

import secrets
from dataclasses import dataclass, replace

from pydantic import BaseModel, Field

from bots.chat.handlers import Chat
from bots.chat.request import NotConfirmed, Request, Spoken
from bots.views import listings
from bots.views.blocks import Action, Form, View
from bots.web.local_reader import is_working
from bots.web.local_surface import PLACE, thread_holding
from bots.web.local_threads import OnShow, Threads
from bots.web.local_views import Json, described, described_form
from engine.approvals.rules import LOCAL
from engine.conversation import Attachment
from state.relay import run_id_for

_GONE = "That conversation is no longer kept, or is not this person's to see. Start another."


class _File(BaseModel):
    name: str
    #: What its upload was answered with.
    id: str
    size: int


class Act(BaseModel):
    person: str
    #: The run or the conversation on show.
    run: str | None = None
    thread: str | None = None
    #: The same each time that the page sends one message.
    key: str = Field(default_factory=secrets.token_hex)
    #: A message, or else a button's action with its form's values, or else Stop.
    text: str | None = None
    files: list[_File] = []
    action: str = ""
    values: dict[str, str] | None = None
    stop: bool = False


@dataclass(frozen=True)
class Acting:
    _chat: Chat
    _reader: Threads
    _act: Act

    async def answer(self) -> Json:
        """A `form` to fill in, or any of a private `reply`, a run to `open` and a `thread`."""
        person = self._reader.person
        request = Request(person, PLACE, f"{person.key}:{self._act.key}")
        try:
            if self._act.text is None and not self._act.stop:
                return await self._press(request)
            shown = await self._reader.on_show(self._act.run, self._act.thread)
            if self._act.thread and not shown:
                return _told(replace(listings.message(_GONE), tone="bad"))
            if self._act.text is not None:
                return await self._say(request, shown or OnShow(), self._act.text)
            thread = shown.thread if shown else None
            return _told(await self._chat.stop(replace(request, place=thread)) if thread else None)
        except NotConfirmed as failure:
            return _told(failure.view) | {"unconfirmed": True}

    async def _press(self, request: Request) -> Json:
        action = Action.decode(self._act.action)
        run = await self._reader.run(action.target)
        if run and action.verb == "show":
            return {"open": run.id}
        if action.verb != "start":
            request = replace(request, place=self._reader.place(run))
        reply = await self._chat.press(request, action, self._act.values)
        if isinstance(reply, Form):
            return {"form": described_form(reply, self._reader.surface.people.values())}
        started = await self._reader.run(run_id_for(request.key))
        return _told(reply) | {"open": started and started.id}

    async def _say(self, request: Request, shown: OnShow, text: str) -> Json:
        """The message is stored first, so that no reply is ever without it."""
        surface, relay = self._reader.surface, self._reader.relay
        files = [
            Attachment(surface=LOCAL, name=file.name, source=file.id, size=file.size)
            for file in self._act.files
        ]
        words = relay.secrets.scrub(text)
        message = await surface.add(
            shown.thread or PLACE, request.person, words, files, request.key
        )
        thread = thread_holding(message)
        said = Spoken(str(message["id"]), message["at"], thread, attachments=tuple(files))
        is_answering = any(map(is_working, await self._reader.live_in(shown)))
        about = None if shown.is_conversation or is_answering else self._act.run
        # Outside a conversation, a skill that is typed opens a thread of its own.
        place = thread if shown.is_conversation else thread.model_copy(update={"thread": None})
        is_direct = thread.conversation != PLACE.conversation
        request = replace(request, place=place, about=about, is_direct=is_direct, said=said)
        try:
            reply = await self._chat.hear(request, text)
        except NotConfirmed:
            await surface.changed()
            raise
        started = await self._reader.run(run_id_for(request.key))
        if started:
            stands = bool(started.turn or place.thread) and (is_direct or not started.private)
        else:
            stands = bool(shown.thread) and await relay.has_handled(request.key)
        # A command whose reply is private, or whose run is elsewhere, is no part of this thread.
        await (surface.changed() if stands else surface.withdraw(message))
        if stands:
            return _told(reply) | {"thread": thread.thread}
        return _told(reply) | {"open": started and started.id}


def _told(reply: View | None) -> Json:
    return {"reply": reply and described(reply), "open": None}
