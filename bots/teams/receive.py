"""Teams' messages, clicks and installs, translated into calls on the chat."""

import asyncio
import secrets
import time
from dataclasses import dataclass, replace

import structlog
from aiohttp import web
from redis.exceptions import RedisError

from bots.chat.handlers import Chat
from bots.chat.request import NotConfirmed, Request, Spoken
from bots.surface import Busy, SendError, is_transient
from bots.teams import forms, render
from bots.teams.activities import Envelope, Incoming
from bots.teams.conversation import attachments, quotes
from bots.teams.conversation.files import Consent
from bots.teams.credentials import TeamsSetupError
from bots.teams.directory import Directory, Unidentified
from bots.teams.http import Json
from bots.teams.rosters import Address
from bots.teams.surface import TeamsSurface
from bots.teams.tokens import CHANNEL, BadToken, Verifier
from bots.views import listings, skills
from bots.views.blocks import Action, Form, Heading, Mono, View, say
from engine.approvals.rules import Rules
from engine.people import Place
from state.shared_values import SharedValues

log = structlog.get_logger()

_REDIS_SECONDS = 2.0
_ORIGIN_SECONDS = 1.5
_WELCOMED_SECONDS = 24 * 3600
#: The longest reply that is shown under the card that was clicked.
_MAX_NOTE = 400
_UNIDENTIFIED = (
    "Teams did not tell me which organisation you belong to, so I did nothing. Please try again."
)
_STARTED_THERE = listings.message("It starts where you asked for this card.")
_IN_OUR_CHAT = listings.message("You wrote to me privately, so I answer in our chat.")


class _Done(str):
    """Words that say that a form was taken, so that there is no draft to keep."""


@dataclass(frozen=True)
class Receiver:
    _verifier: Verifier
    _directory: Directory
    _surface: TeamsSurface
    _tenants: set[str]
    _shared_values: SharedValues
    _chat: Chat
    _rules: Rules
    #: Whether words that are no command go to a model.
    _converses: bool

    async def receive(self, request: web.Request) -> web.Response:
        try:
            if activity := await self._verified(request):
                return await self._dispatch(activity)
            return web.Response()
        except BadToken as error:
            log.info("Teams request refused", reason=str(error))
            return web.Response(status=403, text=f"This request is refused. {error}")
        except TeamsSetupError as error:
            log.warning(str(error))
            return web.Response(status=503)
        except (NotConfirmed, RedisError, TimeoutError, Busy):
            return web.Response(status=503)  # Teams delivers it again.

    async def _verified(self, request: web.Request) -> Incoming | None:
        """None for a kind of activity that the bot has no use for."""
        named = await self._verifier.service_url(request.headers.get("Authorization", ""))
        body = await request.read()
        try:
            envelope = Envelope.model_validate_json(body)
            if not named or envelope.service_url.rstrip("/") != named:
                raise BadToken("Its token does not name its service URL.")
            if envelope.channel_id != CHANNEL:
                raise BadToken("It is not from Teams.")
            if envelope.tenant not in self._tenants:
                raise BadToken(
                    f"Its tenant, {envelope.tenant[:40]!r}, is not TEAMS_TENANT_ID "
                    "or in allow_external."
                )
            if envelope.type not in (
                "message",
                "invoke",
                "installationUpdate",
                "conversationUpdate",
            ):
                return None
            return Incoming.model_validate_json(body)
        except ValueError:
            raise web.HTTPBadRequest(text="This is not a request that Teams sends.") from None

    async def _dispatch(self, activity: Incoming) -> web.Response:
        if activity.type == "conversationUpdate":
            await asyncio.wait_for(self._directory.rosters.changed(activity), _REDIS_SECONDS)
        if activity.installing is not None:
            await self._installed(activity)
        elif activity.type == "message":
            await self._message(activity)
        elif activity.name == "adaptiveCard/action":
            return web.json_response(await self._click(activity))
        elif activity.name in ("task/fetch", "task/submit"):
            task = await self._dialog(activity)
            return web.json_response({"task": task}) if task else web.Response()
        elif activity.name == "fileConsent/invoke":
            await self._consented(activity)
        return web.Response()

    async def _learn(self, activity: Incoming) -> None:
        async with asyncio.timeout(_REDIS_SECONDS):
            await self._directory.learn(activity)
            if team := activity.channel_data.team.id:
                await self._surface.threads.learn(activity.place, team)

    async def _request(self, activity: Incoming) -> Request:
        await self._learn(activity)
        started = time.monotonic()
        person = await self._directory.person(activity)
        # Teams waits five seconds, so a slow look-up need not eat all the time for the commit.
        arrived = max(started, time.monotonic() - 0.5)
        key = f"{activity.place.conversation}:{activity.id}"
        is_direct = activity.kind == "personal"
        return Request(person, activity.place, key, key, arrived, is_direct=is_direct)

    async def _message(self, activity: Incoming) -> None:
        sender, place, floor = activity.sender, activity.place, None
        if not (activity.is_addressed and sender.is_person):
            # A team that lets the bot read its channels sends it every message in them.
            if place.thread in (None, activity.id) or activity.is_us(sender):
                return
            floor = await self._chat.overhear(place, sender.person.key, activity.id)
            if not (floor and sender.is_person):
                return
        files = attachments.in_activity(activity)
        if not (activity.text or activity.html or files):
            return
        people, quoted = await asyncio.gather(
            self._directory.mentioned(activity),
            quotes.quoted(activity, self._directory, self._rules),
        )
        typed = activity.command(people)
        if not (request := await self._sender_of(activity)):
            return
        said = Spoken(
            id=activity.id,
            at=activity.timestamp.timestamp() if activity.timestamp else time.time(),
            thread=request.place,
            link=self._link(activity, request),
            is_addressed=activity.is_addressed,
            mentions_others=not all(map(activity.is_us, activity.mentioned)),
            attachments=files,
            prose="\n\n".join(filter(None, (typed.prose or typed.text, *quoted))),
        )
        request = replace(
            request,
            message=activity.quoted,
            forwarded=typed.forwarded,
            starts_thread=said.starts_thread,
            said=said,
        )
        if view := await self._chat.hear(request, typed.text, floor):
            self._chat.send_private(request, view)

    async def _sender_of(self, message: Incoming) -> Request | None:
        """None if the message cannot be answered, which its sender is told if it was for us."""
        try:
            request = await self._request(message)
        except Unidentified as failure:
            if is_transient(failure.__cause__):
                # It may pass, and a message that is acknowledged is never delivered again.
                raise TimeoutError from failure
            if message.is_addressed:
                stranger = Request(message.sender.person, message.place, message.id)
                self._chat.send_private(stranger, listings.message(_UNIDENTIFIED))
            return None
        if request.is_direct or not message.recipient.is_targeted:
            return request
        # Nobody else saw these words, so nothing that comes of them may stand in the thread.
        try:
            async with asyncio.timeout(_ORIGIN_SECONDS):
                chat = await self._surface.direct(request.person)
        except SendError as failure:
            if is_transient(failure):
                raise TimeoutError from failure
            self._chat.send_private(request, listings.message(str(failure)))
            return None
        self._chat.send_private(request, _IN_OUR_CHAT)
        return replace(request, place=chat, is_direct=True)

    def _link(self, message: Incoming, request: Request) -> str | None:
        kind = "personal" if request.is_direct else message.kind
        address = Address(service_url=message.service_url, tenant=message.tenant, kind=kind)
        return self._directory.link(request.place, address, message.id)

    async def _click(self, activity: Incoming) -> Json:
        """The answer is for the clicker alone. Everyone's card is changed by an edit."""
        try:
            action, values = forms.read(activity.value)
        except ValueError:
            error = {"code": "BadRequest", "message": "This bot does not know that button."}
            return _answer("application/vnd.microsoft.error", error, 400)
        reply = await self._press(activity, action, values)
        if isinstance(reply, View):
            return _answer(render.CARD_TYPE, render.card(render.split(reply)[-1]))
        if isinstance(reply, Form):
            return _answer(render.CARD_TYPE, forms.card(reply))
        return _note(reply or "Got it.")

    async def _dialog(self, activity: Incoming) -> Json | None:
        """What the person's dialog shows next. None closes it."""
        try:
            action, values = forms.read(activity.value)
        except ValueError:
            raise web.HTTPBadRequest(text="This bot does not know that button.") from None
        match await self._press(activity, action, values):
            case Form() as form:
                return forms.dialog(form)
            case str(words) if values and any(values.values()) and not isinstance(words, _Done):
                return forms.dialog(forms.draft(action, values, words))
            case str(words):
                return forms.notice(words)
        return None

    async def _press(
        self, activity: Incoming, action: Action, values: dict[str, str] | None
    ) -> Form | View | str | None:
        """A form to show, a card to take the place of this one, or words. None if all is done."""
        try:
            request = await self._request(activity)
            if action.verb == forms.BACK:
                return await self._chat.question(request, action)
            origin = await self._origin(activity) if action.verb == "start" else None
            request = replace(request, place=origin, is_direct=False) if origin else request
            reply = await self._chat.press(request, action, values)
            reply = reply or (_STARTED_THERE if origin else None)
        except Unidentified:
            return _UNIDENTIFIED
        except NotConfirmed as failure:
            return str(failure)
        except (RedisError, TimeoutError, SendError):
            return str(NotConfirmed(may_start=False))
        if not isinstance(reply, View) or action.verb == skills.TURN_PAGE:
            return reply
        if (words := render.words(reply)) and len(words) <= _MAX_NOTE:
            return _Done(words) if reply.tone == "good" else words
        self._chat.send_private(request, reply)
        return "My reply is on its way."

    async def _origin(self, click: Incoming) -> Place | None:
        async with asyncio.timeout(_ORIGIN_SECONDS):
            return await self._surface.private.origin(click)

    async def _consented(self, activity: Incoming) -> None:
        try:
            consent = Consent.model_validate(activity.value)
        except ValueError:
            raise web.HTTPBadRequest(text="This bot offered no such file.") from None
        await self._learn(activity)
        try:
            await self._surface.send_copy(activity.place, consent)
        except SendError as error:
            log.warning("copy of a file not confirmed", reason=repr(error))

    async def _installed(self, activity: Incoming) -> None:
        """Welcomes a conversation once, however often Teams reports that the app was added."""
        await self._learn(activity)
        mark = f"teams:welcomed:{activity.place.conversation}"
        if activity.installing == "remove":
            await self._shared_values.forget(mark)
        # Of several deliveries at once, the one whose claim is kept sends the welcome.
        claim = secrets.token_hex(8)
        if (
            activity.installing != "add"
            or await self._shared_values.settle(mark, claim, _WELCOMED_SECONDS) != claim
        ):
            return
        try:
            await self._surface.post(activity.place, _welcome(self._converses), "")
        except Busy:
            await self._shared_values.forget(mark)
            raise
        except SendError as error:
            log.warning("welcome not sent", reason=str(error))


def _welcome(converses: bool) -> View:
    talk = [say("Just tell me what you need, in your own words.")] if converses else []
    mention = "mention me" if converses else "mention me every time"
    return View(
        "Welcome to skillrelay",
        (
            Heading("Welcome to skillrelay"),
            say("I run your team's skills, and ask before I change anything."),
            *talk,
            say(Mono(f"{render.PREFIX}list"), " shows the skills."),
            say(Mono(f"{render.PREFIX}help"), " lists the commands."),
            say(f"In a channel or a group chat, {mention}. In a chat with me, just type."),
        ),
    )


def _answer(kind: str, value: object, status: int = 200) -> Json:
    return {"statusCode": status, "type": kind, "value": value}


def _note(text: str) -> Json:
    return _answer("application/vnd.microsoft.activity.message", text)
