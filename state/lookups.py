"""The part of the relay that finds and reads runs, and changes none."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from redis.asyncio import Redis

from engine.approvals.rules import Rules
from engine.machine import access
from engine.machine.effects import Record
from engine.machine.questions.model import Standing
from engine.machine.run import Run
from engine.people import Person, Place
from engine.skills.model import Skill
from state import keys, standing
from state.commit.change import Change, Claim, Stored
from state.identities import Identities
from state.runs import indexes
from state.runs.overview import Overview
from state.runs.store import NoSuchRun, Store

MOST_LISTED = 20


@dataclass
class Lookups:
    _store: Store
    identities: Identities
    rules: Rules

    @property
    def store(self) -> Store:
        return self._store

    @property
    def redis(self) -> Redis:
        return self._store.redis

    @cached_property
    def overview(self) -> Overview:
        return Overview(self._store)

    async def has_handled(self, key: str) -> bool:
        """Whether a typed answer, a cancel or a retry with this key has been committed."""
        return bool(await self._store.redis.exists(keys.handled(key)))

    async def card(self, run_id: str, name: str) -> str | None:
        """The delivering side's note on a card, once that is posted."""
        return cast(str | None, await self._store.redis.hget(keys.cards(run_id), name))

    async def keep(self, change: Change) -> None:
        """Commit something that is kept beside a run, and changes none."""
        await self._store.committer.commit(change)

    async def standing(self, scope: str) -> list[Standing]:
        return await standing.read(self._store.redis, scope, time.time())

    async def has_run(self, run_id: str) -> bool:
        return bool(await self._store.redis.exists(keys.run(run_id)))

    async def read(self, run_id: str) -> Run:
        return (await self._store.load(run_id)).run

    async def stored_in(self, claim: Claim) -> Stored:
        return await self._store.stored_in(claim)

    async def read_as(self, run_id: str, person: Person, place: Place) -> Run:
        """A run that the person may not see is refused just like one that does not exist."""
        run = await self.read(run_id)
        if access.may_see(run, person, place, self.rules):
            return run
        person = await self._manager(person, run)
        if not access.may_see(run, person, place, self.rules):
            raise NoSuchRun(run_id)
        return run

    async def asking(self, run_id: str, person: Person) -> tuple[Run, Person] | None:
        """The run, if one of its ask steps has asked them, and who they are to it."""
        run = await self.read(run_id)
        if run.asked and not access.was_asked(run, person, self.rules):
            person = await self.identities.complete(person, ())
        return (run, person) if access.was_asked(run, person, self.rules) else None

    async def skill_of(self, run: Run) -> Skill:
        return await self._store.skill(run)

    async def history(self, run_id: str, question: int | None = None) -> list[Record]:
        return await self._store.history(run_id, question)

    async def runs(self, *names: str, most: int = MOST_LISTED) -> list[Run]:
        """The newest runs in any of these `indexes`. It never scans."""
        async with self._store.redis.pipeline(transaction=False) as pipe:
            for name in names:
                pipe.zrevrange(name, 0, most - 1, withscores=True)
            scores = {id: score for found in await pipe.execute() for id, score in found}
        runs = []
        for run_id in sorted(scores, key=scores.__getitem__, reverse=True)[:most]:
            with suppress(NoSuchRun, keys.NewerFormat):
                runs.append(await self.read(run_id))
        return runs

    async def live_first(self, *names: str) -> list[Run]:
        live = await self.runs(*map(indexes.live, names))
        return (live + [run for run in await self.runs(*names) if run.ended])[:MOST_LISTED]

    async def inbox(self, person: Person) -> list[Run]:
        """The runs whose open question waits for this person."""
        roster = self.rules.roster
        platform_groups = cast(set[str], await self._store.redis.smembers(keys.WAITED_GROUPS))
        named = [*roster.groups, *platform_groups]
        # Proving a sign-in name takes a search, so that is done only if a run waits for it.
        sign_in = await self.identities.sign_in_name(person)
        if sign_in and await self._store.redis.exists(indexes.waiting_for(sign_in)):
            named.append(sign_in)
        person = await self.identities.complete(person, named)
        nobody = Person(surface="", id="", name="")
        ours = [group for group in roster.groups if roster.includes([group], person, nobody)]
        names = map(indexes.waiting_for, [*roster.aliases(person), *person.groups, *ours])
        # More are read than are listed, since the person may have voted on some.
        runs = await self.runs(*names, most=MOST_LISTED * 5)
        return [r for r in runs if r.question and access.is_awaited(r, r.question, person, roster)]

    async def _manager(self, person: Person, run: Run) -> Person:
        if person.key == run.requester.key:
            return person
        return await self.identities.complete(person, [*run.approvers, *self.rules.admins])

    async def _what_became_of(self, run_id: str, number: int, person: Person, place: Place) -> str:
        try:
            run = await self.read_as(run_id, person, place)
        except NoSuchRun:
            if await self.asking(run_id, person):
                return (
                    "That question has closed. Any answer that you gave before then still counts."
                )
            raise
        settlement = await self._store.settlement(run_id, number)
        if settlement is None:
            return "That question is no longer open."
        ending = f" The run has ended: its status is {run.status}." if run.ended else ""
        return f"That question is already settled. {settlement.describe()}{ending}"
