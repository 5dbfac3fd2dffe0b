"""The two things that happen in any chat: someone types, or presses a button."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

import structlog
from redis.exceptions import RedisError

from bots.chat import routing
from bots.chat.commands import Commands
from bots.chat.pictures import Pictures
from bots.chat.request import NotConfirmed, Request
from bots.links import Links
from bots.surface import SendError, ShowsPictures, Surface, patiently
from bots.views import accounts, listings, skills
from bots.views.blocks import Action, Form, View
from bots.views.question import question_form
from bots.views.run import draw
from bots.views.survey import own_card
from engine.machine import access
from engine.machine.effects import QuestionCard
from engine.machine.questions.asking import FormNeeded
from engine.machine.questions.model import Question
from engine.machine.run import Run
from engine.people import Person, Place
from engine.refusal import Delayed, InvalidValues, Refused
from engine.skills.model import Skill
from state.commit.change import Change
from state.commit.jobs import spawn
from state.conversations import Floor
from state.keys import NewerFormat
from state.relay import Relay
from state.runs import vouchers
from state.runs.store import NoSuchRun

log = structlog.get_logger()

#: From a request's arrival. Slack allows three seconds in all.
_SECONDS = 2.3
_HOME_SECONDS = 5
_PRIVATE_ATTEMPTS = 3

_Reply = TypeVar("_Reply")


class Chat:
    """What `command`, `hear` and `press` return is for that person alone.

    When they return, the request has been committed or refused. Otherwise they raise
    `NotConfirmed`.
    """

    def __init__(
        self, relay: Relay, surfaces: Mapping[str, Surface], links: Links | None = None
    ) -> None:
        self._links = links
        self._relay = relay
        self._surfaces = surfaces
        self._pictures = Pictures()
        self._showing_pictures = {n: s for n, s in surfaces.items() if isinstance(s, ShowsPictures)}
        self._sending: set[asyncio.Task[None]] = set()

    async def command(self, request: Request, text: str) -> View | None:
        async def act(commands: Commands) -> View | None:
            return await commands.take_code(text) or await commands.dispatch(text)

        return await self._handle(request, act, True)

    async def overhear(self, thread: Place, sender: str, message: str) -> Floor | None:
        """For every message in a thread that is not addressed to the bot, other bots' included.

        `sender` is a key, as `Person.key` is. Only if this returns a floor is the message worth
        reading, and if a person wrote it, passing to `hear` with that floor.
        """
        try:
            async with asyncio.timeout(_SECONDS):
                watch = routing.converses(self._relay)
                return await self._relay.conversations.note(thread, sender, message, watch=watch)
        except (RedisError, TimeoutError) as error:
            raise NotConfirmed(may_start=True) from error

    async def hear(self, request: Request, text: str, floor: Floor | None = None) -> View | None:
        """A message, which `request.said` describes. It need not be a command."""
        said = request.said
        assert said
        if said.is_addressed and not said.starts_thread:
            floor = await self.overhear(said.thread, request.person.key, said.id)
        elif not (said.is_addressed or await self._is_admitted(request)):
            return None
        return await self._handle(request, partial(routing.route, text=text, floor=floor), True)

    async def stop(self, request: Request) -> View | None:
        """A platform's own Stop button. It ends the thread's working turn, and no other run."""
        return await self._handle(request, Commands.stop, False)

    async def _is_admitted(self, request: Request) -> bool:
        """Whoever is not, and did not address the bot, is not told so."""
        try:
            await self._check_admitted(request.person)
        except Delayed as error:
            raise NotConfirmed(may_start=True) from error
        except Refused:
            return False
        return True

    async def _check_admitted(self, person: Person) -> None:
        access.check_admitted(person, self._relay.rules)
        if self._relay.rules.guests_are_outsiders:  # No request says who is one.
            listed = await self._relay.identities.complete(person, ())
            access.check_admitted(listed, self._relay.rules)

    async def press(
        self, request: Request, action: Action, values: Mapping[str, str] | None = None
    ) -> View | Form | None:
        press = partial(self._press, action=action, values=values)
        return await self._handle(request, press, action.verb == "start")

    async def question(self, request: Request, action: Action) -> View:
        """The card that this button belongs to, for a surface whose forms take a card's place."""
        return await self._handle(request, lambda _: self._question(request, action), False)

    async def home(self, request: Request) -> View:
        """What waits for this person, their runs, and the skills."""
        # Nothing waits for it, so it need not fit in the time of an acknowledgement.
        patient = replace(request, arrived=time.monotonic() + _HOME_SECONDS)
        return await self._handle(patient, Commands.home, False)

    def send_private(self, request: Request, view: View) -> None:
        """Send a private reply in the background, so that no acknowledgement waits for it."""
        spawn(self._sending, self._send_private(request, view))

    async def close(self) -> None:
        if self._sending:
            await asyncio.wait(self._sending, timeout=_SECONDS)

    def _send_picture(self, surface: ShowsPictures, request: Request, skill: Skill) -> None:
        async def send() -> None:
            if reply := await self._pictures.send(surface, request, skill):
                await self._send_private(request, reply)

        spawn(self._sending, send())

    async def _handle(
        self, request: Request, act: Callable[[Commands], Awaitable[_Reply]], may_start: bool
    ) -> _Reply | View:
        surface = self._surfaces[request.place.surface]
        shower = self._showing_pictures.get(request.place.surface)
        send = partial(self._send_picture, shower, request) if shower else None
        try:
            await self._check_admitted(request.person)
            async with asyncio.timeout(request.arrived + _SECONDS - time.monotonic()):
                return await act(
                    Commands(self._relay, request, surface.prefix, send, surface.reads_threads)
                )
        except (RedisError, TimeoutError, NewerFormat, Delayed) as error:
            log.warning("request not confirmed", reason=repr(error))
            reason = str(error) if isinstance(error, Delayed) else None
            raise NotConfirmed(may_start=may_start, reason=reason) from error
        except Refused as refusal:
            return replace(listings.message(self._relay.secrets.scrub(str(refusal))), tone="bad")

    async def _press(
        self, commands: Commands, action: Action, values: Mapping[str, str] | None
    ) -> View | Form | None:
        request = commands.request
        if action.verb == "start":
            return await commands.start(await self._relay.skill(action.target))
        if action.verb == "answer":
            return await self._answer(request, action, values)
        if action.verb == skills.TURN_PAGE:
            return await commands.skills(action.target, action.choice)
        if action.verb == skills.SEARCH:
            if values is None:
                return skills.SEARCH_FORM
            return await commands.skills(" ".join(values.values()))
        if action.verb == accounts.SIGN_IN:
            return await commands.sign_in(action)
        if action.verb == accounts.CONNECT:
            return await commands.connect(action.target)
        if action.verb == accounts.CODE:
            return await commands.enter_code(action, values)
        if action.verb == "show":
            return await self._as_asked(request, action) or await commands.show(action.target)
        if action.verb == "graph":
            return await self._graph_link(request, action.target)
        if action.verb == "end":
            await self._relay.end_standing(
                action.target,
                request.person,
                request.place,
                action.question,
                _kept(request, action),
            )
            return listings.message("That approval has ended. The next such call is asked about.")
        if action.verb not in ("cancel", "retry"):
            raise Refused("This version of the bot does not know that button.")
        if not await self._relay.has_handled(request.key):
            retry = partial(self._relay.retry, failure=action.question)
            act = self._relay.cancel if action.verb == "cancel" else retry
            also = _kept(request, action)
            await act(action.target, request.person, request.place, request.key, also=also)
        return None

    async def _as_asked(self, request: Request, action: Action) -> View | None:
        """Their own copy of an ask's card, which takes no right to see the run."""
        if not (asked := await self._relay.asking(action.target, request.person)):
            return None
        (run, person), rules = asked, self._relay.rules
        question = run.question
        survey = question.survey if question and action.question in (0, question.number) else None
        if question and survey and survey.asked_as(person, rules.roster):
            return own_card(run, question, person, rules.roster)
        try:
            await self._relay.read_as(run.id, person, request.place)
        except NoSuchRun:
            raise Refused("That question has closed.") from None
        return None

    async def _question(self, request: Request, action: Action) -> View:
        if own := await self._as_asked(request, action):
            return own
        run = await self._relay.read_as(action.target, request.person, request.place)
        card = QuestionCard(question=_open_question(run, action))
        prefix = self._surfaces[request.place.surface].prefix
        return draw(await self._relay.skill_of(run), run, card, prefix)

    async def _graph_link(self, request: Request, run_id: str) -> View:
        run = await self._relay.read_as(run_id, request.person, request.place)
        if not access.may_see_graph(run, request.person, self._relay.rules):
            raise Refused(
                f"That graph is for {run.requester.name} alone, whose message it answers."
            )
        if self._links is None:
            raise Refused("Live graphs are off. The operator can set public_url to turn them on.")
        return listings.graph_link(run, await self._links.url_for(run.id))

    async def _answer(
        self, request: Request, action: Action, values: Mapping[str, str] | None
    ) -> Form | None:
        try:
            await self._relay.answer(
                action.target,
                request.person,
                request.place,
                action.question,
                action.choice,
                values,
                also=_kept(request, action),
            )
        except (FormNeeded, InvalidValues) as refusal:
            run = await self._relay.read(action.target)
            question = _open_question(run, action)
            if not question.choices[action.choice].fields:
                raise
            if kept := _kept(request, action):  # The form's submission will bring none.
                await self._relay.keep(kept)
            if question.survey and values is None:
                asked = await self._relay.asking(run.id, request.person)
                reply = asked and question.survey.reply_of(asked[1], self._relay.rules.roster)
                values = reply.typed if reply else None
            errors = refusal.errors if isinstance(refusal, InvalidValues) else None
            return question_form(run, question, action.choice, values, errors)
        return None

    async def _send_private(self, request: Request, view: View) -> None:
        surface = self._surfaces[request.place.surface]
        send = partial(surface.send_private, request.place, request.person)
        try:
            for page in surface.split(view):
                await patiently(partial(send, page, request.handle), _PRIVATE_ATTEMPTS)
        except SendError as error:
            log.warning("private reply not sent", reason=repr(error))


def _kept(request: Request, action: Action) -> Change | None:
    return vouchers.keeping(action.target, request.place, request.voucher)


def _open_question(run: Run, action: Action) -> Question:
    if run.question and run.question.number == action.question:
        return run.question
    raise Refused("That question is no longer open.")
