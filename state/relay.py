"""The few calls through which every surface reaches a run."""

import base64
import hashlib
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from engine.approvals.rules import API, KEPT_APART, TERMINAL
from engine.conversation import Turn
from engine.machine import events, reducer
from engine.machine.hold import Ticket
from engine.machine.questions.asking import NotOpen
from engine.machine.run import Run
from engine.models.client import Models
from engine.people import Person, Place
from engine.refusal import Refused
from engine.secrets import Secrets
from engine.skills.conversational import equipped
from engine.skills.loader import Loaded
from engine.skills.model import Skill
from engine.skills.offered import Offered
from engine.skills.terms import REQUESTER
from engine.tools.toolbox import Toolbox
from engine.tools.types import SignInNeeded, ToolError
from state import keys, starts
from state.accounts import Accounts
from state.attachments import Attachments
from state.commit.change import Change, Stored
from state.commit.committer import Conflict
from state.conversations import Conversations
from state.ledger import Ledger
from state.lookups import Lookups
from state.memory import Memory
from state.named_people import NamedPeople
from state.packages import Packages
from state.runs import mailbox
from state.runs.store import NoSuchRun
from state.transcripts import Transcripts

#: Platforms redeliver an event for up to a day.
_REDELIVERY_SECONDS = 25 * 3600
_TOOL_WAIT = 0.5


class Applied(NamedTuple):
    run: Run
    #: What Redis holds now. An event with no effects leaves that as it was.
    stored: Stored


@dataclass
class Relay(Lookups):
    _packages: Packages
    _offered: Offered
    models: Models
    toolbox: Toolbox
    ledger: Ledger
    memory: Memory
    secrets: Secrets
    starts_per_minute: int
    attachments: Attachments = field(default_factory=Attachments)
    accounts: Accounts = field(default_factory=Accounts)

    def __post_init__(self) -> None:
        self.conversations = Conversations(self._store.redis, self._store.retention)
        self.lines = self._store.lines
        self.transcripts = Transcripts(self._store.redis, self._store.retention)

    async def skills(self) -> list[Loaded]:
        """The skills on offer, with the packages that are installed now."""
        await self._packages.refresh()
        return await self._offered.all()

    async def skill(self, ref: str) -> Skill:
        await self._packages.refresh()
        return await self._offered.get(ref)

    async def start(
        self,
        skill: Skill,
        given: Mapping[str, Any],
        person: Person,
        place: Place,
        key: str | None = None,
        handle: str | None = None,
        message: str | None = None,
        on_behalf_of: str | None = None,
        occasion: str | None = None,
        starts_thread: bool = False,
        turn: Turn | None = None,
        chosen: events.Chosen | None = None,
        is_direct: bool = False,
        lazily: bool = False,
    ) -> Run:
        """Returns the new run, or the first one that was started with this `key`.

        `handle` is the surface's way to reach the person if the run card cannot be posted.
        `lazily`, the run is stored now, and begins about a second later.
        """
        run_id = run_id_for(key or secrets.token_hex())
        with suppress(NoSuchRun):
            return await self.read(run_id)
        skill, given = equipped(skill, self.rules.assistant), self.secrets.scrub(dict(given))
        person = await self._as_requester(person, skill)
        behalf = await self.identities.named(on_behalf_of) if on_behalf_of else None
        owner = await self.owner_of(person)
        given = await self.named_people(owner or person, place).in_inputs(skill, given)
        owed = await self.ledger.owed(self.rules.roster.account(person), skill.prices)
        started = events.Started(
            run_id=run_id,
            inputs=given,
            requester=person,
            place=place,
            message=message,
            on_behalf_of=behalf,
            owner=owner,
            is_direct=is_direct,
            owed=owed,
            occasion=occasion,
            starts_thread=starts_thread,
            turn=turn and turn.model_copy(update={"opening": self.secrets.scrub(turn.opening)}),
            chosen=chosen or events.Chosen(),
        )
        run, effects = reducer.start(skill, started, time.time(), self.rules)
        for each in skill.with_called:
            await self._check_can_run(each, self.tools_of(run))
        asks_model = any(step.facts.asks_model for each in skill.with_called for step in each.steps)
        if asks_model and (reason := await self.ledger.over_budget(run)):
            raise Refused(reason)
        is_counted = not (occasion or person.surface == TERMINAL)
        most = (self.rules.hook_of(person) or self).starts_per_minute
        while True:
            change = Change(posts_lazily=lazily)
            if handle:
                mailbox.keep_handle(change, run_id, handle)
            if is_counted:
                starts.count_in(change, person, most)
            try:
                await self._store.create(skill, run, effects, change)
            except Conflict:
                # It has been started meanwhile, or is one too many, or its key's line has changed.
                with suppress(NoSuchRun):
                    return await self.read(run_id)
                if is_counted:
                    starts.check(int(await self.redis.get(keys.starts(person.key)) or 0) + 1, most)
            else:
                return run

    async def answer(
        self,
        run_id: str,
        person: Person,
        place: Place,
        question: int,
        choice: int,
        values: Mapping[str, str] | None = None,
        typed_in: str | None = None,
        also: Change | None = None,
    ) -> Run:
        """Raises `FormNeeded` if the choice has fields and no `values` are given.

        `typed_in` is the key of the message, if the answer is one and no press of a button.
        `also`, here and below, goes into the same commit.
        """
        also = _marking(typed_in, also)

        async def answer_to(run: Run) -> events.Answered:
            who, typed = person, None
            if (asked := run.question) and asked.number == question:
                if asked.survey and not asked.survey.asked_as(person, self.rules.roster):
                    # They may have been asked under another account.
                    who = await self.identities.complete(person, ())
                elif asked.poll or self.rules.principals:
                    who = await self.identified(person, run)
            if values is not None:
                people = self.named_people(run.acting, run.place)
                typed = await people.in_form(run, choice, self.secrets.scrub(dict(values)))
            return events.Answered(who, place, question, choice, typed, bool(typed_in))

        if values is None and (left := self._store.committer.recent.take(run_id)):
            event, change = await answer_to(left.stored.run), also.copy() if also else Change()
            left.expect_in(change)
            # Nobody is refused but by the run as Redis has it.
            with suppress(Refused, Conflict):
                return (await self._apply_once(left.stored, event, change)).run
        stored = await self._store.load(run_id)
        try:
            return (await self.apply(run_id, await answer_to(stored.run), also, loaded=stored)).run
        except NotOpen:
            raise Refused(await self._what_became_of(run_id, question, person, place)) from None

    async def cancel(
        self,
        run_id: str,
        person: Person,
        place: Place | None = None,
        key: str | None = None,
        force: bool = False,
        also: Change | None = None,
    ) -> Run:
        if force:
            person = await self.identities.complete(person, self.rules.admins)
        cancelled = partial(events.Cancelled, force=force)
        return await self._manage(await self.read(run_id), cancelled, person, place, key, also)

    async def retry(
        self,
        run_id: str,
        person: Person,
        place: Place | None = None,
        key: str | None = None,
        failure: int = 0,
        also: Change | None = None,
    ) -> Run:
        run = await self.read(run_id)
        # After a lost reply the event is applied again, and must not retry a later failure.
        retried = partial(events.Retried, failure=failure or run.failures)
        return await self._manage(run, retried, person, place, key, also)

    async def _manage(
        self,
        run: Run,
        event: Callable[[Person], events.Event],
        person: Person,
        place: Place | None,
        key: str | None,
        also: Change | None,
    ) -> Run:
        person = await self._manager(person, run)
        try:
            return (await self.apply(run.id, event(person), _marking(key, also))).run
        except Refused:
            # The refusal names the requester, which is for those who may see the run.
            await self.read_as(run.id, person, place or run.place)
            raise

    async def ask_to_give_way(self, older: Ticket, newer: Ticket, requester: Person) -> bool:
        """Whether the older run has left the line for it."""
        stored = await self._store.load(older.run)
        # If the directory does not answer, they have the rights that were known at their start.
        with suppress(Refused):
            requester = await self._manager(requester, stored.run)
        event = events.Replaced(older, newer, requester)
        return not (await self.apply(older.run, event, loaded=stored)).run.hold_with(older)

    async def end_standing(
        self, run_id: str, person: Person, place: Place, question: int, also: Change | None = None
    ) -> None:
        run = await self.read_as(run_id, person, place)
        event = events.StandingEnded(await self._manager(person, run), question)
        await self.apply(run_id, event, also)

    async def owner_of(self, person: Person) -> Person | None:
        """The person behind a token, under the name that the configuration has for them."""
        token = self.rules.token_of(person)
        if not (token and token.owner):
            return None
        owner = await self.identities.named(token.owner)
        if owner.surface == "email":
            # Their sign-ins are kept under the account that they have in chat.
            for found in await self.identities.people([token.owner], ["slack", "teams"]):
                owner = found.model_copy(update={"name": token.owner})
        return await self.identities.complete(owner, self.rules.runners)

    def named_people(self, requester: Person, place: Place) -> NamedPeople:
        return NamedPeople(self.identities, self.rules, requester, place.surface)

    def account_of(self, person: Person) -> str | None:
        """What their sign-ins are kept under. A token has none."""
        if person.surface in KEPT_APART:
            return person.key
        if person.surface == API:
            return None
        # Not their name in `people`, which may be given to someone else.
        entry = self.rules.roster.people.get(self.rules.roster.account(person))
        return " ".join(entry.addresses) if entry else person.key

    def tools_of(self, run: Run) -> Toolbox:
        return self.toolbox.of(self.account_of(run.acting))

    async def identified(self, person: Person, run: Run) -> Person:
        """The person as the directory knows them, unless nobody but the requester is in play."""
        poll = run.question.poll if run.question else None
        named = {*(poll.approvers if poll else ()), *run.approvers, *self.rules.principals}
        if person.key == run.requester.key and named <= {REQUESTER}:
            return person
        return await self.identities.complete(person, named)

    async def _as_requester(self, person: Person, skill: Skill) -> Person:
        # An admin's typed call shows more.
        admins = self.rules.admins if skill.id.startswith("#") else ()
        try:
            return await self.identities.complete(person, {*self.rules.principals, *admins})
        except Refused:
            # A skill that approves and calls nothing is not worth refusing over it.
            if self.rules.principals or any(
                s.approval or s.tool or s.tools or s.ref or s.needs_approval for s in skill.steps
            ):
                raise
            return person

    async def apply(
        self,
        run_id: str,
        event: events.Event,
        also: Change | None = None,
        *,
        loaded: Stored | None = None,
    ) -> Applied:
        """Put an event through the machine and commit the outcome.

        `also` goes into the same commit. `loaded` saves the first read. If `also` expects
        something, a `Conflict` is the caller's, who must look at that again.
        """
        while True:
            stored, loaded = loaded or await self._store.load(run_id), None
            try:
                return await self._apply_once(stored, event, also)
            except Conflict:
                if also and also.expected:
                    raise

    async def _apply_once(
        self, stored: Stored, event: events.Event, also: Change | None
    ) -> Applied:
        skill = await self.skill_of(stored.run)
        run, effects = reducer.advance(skill, stored.run, event, time.time(), self.rules)
        if not (effects or also):
            return Applied(run, stored)
        change = also.copy() if also else Change()
        if run.questions > stored.run.questions and run.requester.surface not in KEPT_APART:
            change.add("HINCRBY", keys.RULES, self.rules.digest, 1)
        return Applied(run, await self._store.save(stored, run, effects, change))

    def lacks_model(self, skill: Skill) -> str | None:
        """What to set, if no model would serve one of the skill's own steps."""
        asking = (step for step in skill.steps if step.facts.asks_model)
        reasons = (self.models.unavailable(skill.model_for(s), skill.mode_for(s)) for s in asking)
        return next(filter(None, reasons), None)

    async def _check_can_run(self, skill: Skill, toolbox: Toolbox) -> None:
        if reason := self.lacks_model(skill):
            raise Refused(reason)
        try:
            # A server that is slow to connect is left to the step that needs it, as a sign-in is.
            for name in skill.required_tools:
                with suppress(SignInNeeded):
                    await toolbox.find(name, wait=_TOOL_WAIT)
        except TimeoutError:
            return
        except ToolError as error:
            raise Refused(self.secrets.scrub(f"{skill.name} cannot start. {error}")) from None


def _marking(key: str | None, also: Change | None) -> Change | None:
    if not key:
        return also
    change = also.copy() if also else Change()
    change.add("SET", keys.handled(key), "", "EX", _REDELIVERY_SECONDS)
    return change


def run_id_for(key: str) -> str:
    """A hash of the request's key, so that the commit that creates a run also dedupes it."""
    return base64.b32encode(hashlib.sha256(key.encode()).digest())[:12].decode().lower()
