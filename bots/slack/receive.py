"""Slack's commands, events and interactions, translated into calls on the chat."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import structlog

from bots.chat.handlers import Chat
from bots.chat.request import NotConfirmed, Request, Spoken
from bots.chat.words import Typed
from bots.slack import events, files, modals, reading, render
from bots.slack.api import Api, error_code
from bots.slack.home import HomeTab
from bots.slack.identity import Directory, Unidentified
from bots.slack.payloads import (
    Click,
    Command,
    HomeOpened,
    Interaction,
    Message,
    Overheard,
    Shortcut,
    Stopped,
    Submission,
)
from bots.slack.richtext import Json
from bots.slack.status import Statuses
from bots.slack.surface import make_handle, voucher_of
from bots.surface import SendError
from bots.views import listings
from bots.views.blocks import Form, View, say
from engine.people import Person, Place
from state.conversations import Floor
from state.marks import Marks

log = structlog.get_logger()

#: For look-ups and opening a form together, of the 3 s that Slack waits for the ack.
_SLACK_CALL_SECONDS = 2.0
_LEAST_OPENING_SECONDS = 0.3
#: Past Slack's last retry of an event.
_TWIN_SECONDS = 600
_UNIDENTIFIED = listings.message(
    "Slack did not tell me which workspace you belong to, so I did nothing. Please try again."
)
_SEE_MESSAGES = say("My reply is in the Messages tab.")


class Unavailable(Exception):
    """Slack should deliver this event again, or tell the person that their press failed."""


class Receiver:
    """Each handler returns the body of the ack."""

    def __init__(
        self,
        api: Api,
        directory: Directory,
        home: HomeTab,
        statuses: Statuses,
        marks: Marks,
        chat: Chat,
    ) -> None:
        self._statuses = statuses
        self._marks = marks
        self._home = home
        self._api = api
        self._directory = directory
        self._chat = chat

    async def command(self, command: Command) -> Json | None:
        arrived = time.monotonic()
        (person, known), typed = await asyncio.gather(
            self._identify(command.user_id, command.team_id, command.user_name),
            self._typed({"text": command.text}),
        )
        place = _place(command.channel_id)
        request = _request(person, place, command.trigger_id, arrived, command.response_url)
        reply = await self._reply(request, typed.text) if known else _UNIDENTIFIED
        if reply is None:
            return None
        first, *more = render.split(reply)
        if not more:
            return {"response_type": "ephemeral", **render.message(first)}
        self._chat.send_private(request, reply)
        return None

    async def message(self, message: Message, floor: Floor | None = None) -> None:
        """With a `floor`, it was only overheard."""
        arrived, us, whole = time.monotonic(), self._directory.installation, message.model_dump()
        (person, known), typed = await asyncio.gather(
            self._identify(message.user, message.user_team or message.team, None),
            self._typed(whole),
        )
        root = message.thread_ts or message.ts
        said = Spoken(
            message.ts,
            float(message.ts),
            _place(message.channel, root),
            us.link(message.channel, root),
            is_addressed=floor is None,
            mentions_others=events.mentions_others(message.text, us),
            attachments=files.attachments(whole),
            prose=typed.prose,
        )
        place = _place(message.channel, _thread(message.thread_ts, message.ts))
        request = _request(person, place, f"{message.channel}:{message.ts}", arrived)
        request = replace(request, forwarded=typed.forwarded, said=said)
        if floor and not known:
            raise Unavailable
        reply = await self._chat.hear(request, typed.text, floor) if known else _UNIDENTIFIED
        if reply and not await self._is_twin(request, message.type):
            self._chat.send_private(request, reply)

    async def _is_twin(self, request: Request, kind: str) -> bool:
        """A mention in a group's direct messages may come as both kinds of event."""
        if request.is_direct:
            return False
        first = await self._marks.add(f"replied:{request.key}", kind, _TWIN_SECONDS)
        return first not in (None, kind)

    async def overheard(self, heard: Overheard) -> None:
        sender = f"{render.SURFACE}:{heard.user or heard.bot_id}"
        floor = await self._chat.overhear(_place(heard.channel, heard.thread_ts), sender, heard.ts)
        if floor and events.is_by_person(event := heard.model_dump()):
            await self.message(Message.model_validate(event), floor)

    async def stopped(self, stopped: Stopped) -> None:
        arrived, thread = time.monotonic(), _place(stopped.channel, stopped.thread_ts)
        person, known = await self._identify(stopped.user, None, None)
        if not known:
            raise Unavailable
        request = _request(person, thread, f"{stopped.channel}:stop:{stopped.event_ts}", arrived)
        if refusal := await self._statuses.stopping(thread, partial(self._chat.stop, request)):
            self._chat.send_private(request, refusal)

    async def home_opened(self, opened: HomeOpened) -> None:
        if opened.tab != "home":
            return
        person, known = await self._identify(opened.user, None, None)
        if not known:
            raise Unavailable
        self._home.refresh(self._chat, Request(person, _place(opened.channel), "home"))

    async def shortcut(self, shortcut: Shortcut) -> None:
        """A slash command cannot be used in a thread; this lists the skills to run in one."""
        message = shortcut.message
        place = _place(shortcut.channel.id, message.thread_ts or message.ts)
        request, known = await self._interaction(shortcut, place, message.thread_ts, message.ts)
        if reply := await self._reply(request, "list") if known else _UNIDENTIFIED:
            self._chat.send_private(request, reply)

    async def click(self, click: Click) -> None:
        arrived = time.monotonic()
        deadline = asyncio.get_running_loop().time() + _SLACK_CALL_SECONDS
        container, pressed = click.container, click.actions[0]
        root = container.thread_ts or (click.message.thread_ts if click.message else None)
        thread = _thread(root, container.message_ts)
        carried, subject = render.carried_by(pressed.action_id)
        at_home = container.channel_id is None
        channel = container.channel_id or await self._direct(click.user.id)
        request, known = await self._interaction(
            click, _place(channel, thread or carried), thread, subject
        )
        request = replace(request, arrived=arrived, voucher=voucher_of(click))
        try:
            reply = await self._chat.press(request, pressed.value) if known else _UNIDENTIFIED
        except NotConfirmed as failure:
            self._chat.send_private(request, failure.view)
            # That message can be lost too, and then an ack would pass for a click that counted.
            raise Unavailable from failure
        if isinstance(reply, Form):
            reply = await self._open(_modal(reply, request, at_home), click.trigger_id, deadline)
        if reply:
            self._chat.send_private(request, reply)
        if at_home and known:
            self._home.refresh(self._chat, request, _SEE_MESSAGES if reply else None)

    async def submission(self, submission: Submission) -> Json | None:
        arrived = time.monotonic()
        origin, values, user = submission.view.private_metadata, submission.values, submission.user
        person, known = await self._identify(user.id, user.team_id, user.username)
        if not known:
            return _keep_open(submission, {"": render.words(_UNIDENTIFIED)})
        handle = make_handle(None, None, origin.message)
        request = _request(
            person, origin.place, submission.trigger_id, arrived, handle, origin.message
        )
        try:
            reply = await self._chat.press(request, origin.action, values)
        except NotConfirmed as failure:
            return _keep_open(submission, {"": render.words(failure.view)})
        if origin.home:
            self._home.refresh(self._chat, request)
        if reply is None:
            return None
        if isinstance(reply, Form):
            if reply.errors:
                return _keep_open(submission, reply.errors)
            return {"response_action": "update", "view": _modal(reply, request, origin.home)}
        first, *more = render.split(reply)
        if not more and not first.buttons:
            return {"response_action": "update", "view": modals.notice(first)}
        self._chat.send_private(request, reply)
        return None

    async def _reply(self, request: Request, text: str) -> View | None:
        """For a command that Slack will not deliver again."""
        try:
            return await self._chat.command(request, text)
        except NotConfirmed as failure:
            return failure.view

    async def _direct(self, user: str) -> str:
        try:
            async with asyncio.timeout(_SLACK_CALL_SECONDS / 2):
                return await self._directory.direct(user)
        except (SendError, TimeoutError) as failure:
            raise Unavailable from failure  # Slack marks the button as having failed.

    async def _open(self, modal: Json, trigger: str, deadline: float) -> View | None:
        least = asyncio.get_running_loop().time() + _LEAST_OPENING_SECONDS
        try:
            async with asyncio.timeout_at(max(deadline, least)):
                await self._api.call("views.open", trigger_id=trigger, view=modal)
        except (SendError, TimeoutError) as failure:
            cause = error_code(failure)
            log.warning("A Slack form did not open", cause=cause or type(failure).__name__)
            said = f" (Slack said: {cause})" if cause else ""
            return listings.message(f"The form did not open{said}. Please press again.")
        return None

    async def _interaction(
        self, interaction: Interaction, place: Place, shown_in: str | None, subject: str | None
    ) -> tuple[Request, bool]:
        user, arrived = interaction.user, time.monotonic()
        person, known = await self._identify(user.id, user.team_id, user.username)
        handle = make_handle(interaction.response_url, shown_in, subject)
        return _request(person, place, interaction.trigger_id, arrived, handle, subject), known

    async def _identify(self, user: str, team: str | None, name: str | None) -> tuple[Person, bool]:
        """The person, and whether it is known whose they are. If not, they can only be told so."""
        try:
            return await self._directory.person(user, team, name), True
        except Unidentified:
            return Person(surface=render.SURFACE, id=user, name=user, outside="unknown"), False

    async def _typed(self, message: Json) -> Typed:
        return await reading.command(self._directory, message)


def _place(channel: str, thread: str | None = None) -> Place:
    return Place(surface=render.SURFACE, conversation=channel, thread=thread)


def _request(
    person: Person,
    place: Place,
    key: str,
    arrived: float,
    handle: str | None = None,
    message: str | None = None,
) -> Request:
    is_direct = place.conversation.startswith("D")
    return Request(person, place, key, handle, arrived, message, is_direct=is_direct)


def _thread(root: str | None, message: str | None) -> str | None:
    """A message with replies names itself as its thread, though it stands in the channel."""
    return None if root == message else root


def _modal(form: Form, request: Request, home: bool) -> Json:
    origin = modals.Origin(
        action=form.action, place=request.place, message=request.message, home=home
    )
    return modals.modal(form, origin)


def _keep_open(submission: Submission, errors: Mapping[str, str]) -> Json:
    """Slack shows an error only under a field, so one about no field goes under the first."""
    inputs = submission.view.state.values
    shown: dict[str, str] = {}
    for name, reason in errors.items():
        field = name if name in inputs else next(iter(inputs))
        shown[field] = f"{shown.get(field, '')} {reason}".strip()
    return {"response_action": "errors", "errors": shown}
