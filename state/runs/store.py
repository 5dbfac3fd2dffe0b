"""Runs in Redis: loading them, and saving one together with its effects."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast
from weakref import WeakValueDictionary

import structlog
from pydantic import TypeAdapter
from redis.asyncio import Redis

from engine.approvals.rules import TERMINAL
from engine.machine.effects import Edit, Effect, Keep, Post, Record, RunCard, Transcribe, Work
from engine.machine.questions.model import Settlement
from engine.machine.records import RECORDS
from engine.machine.run import Run
from engine.refusal import Refused
from engine.skills.model import Skill
from state import conversations, holds, keys, ledger, lines, metrics, standing, transcripts
from state.commit import jobs
from state.commit.change import Change, Claim, Stored
from state.commit.committer import Committer, Conflict
from state.commit.jobs import Job
from state.runs import audit, formats, history, indexes, parts, relayed
from state.runs.formats import Shape

log = structlog.get_logger()

_SKILLS_CACHED = 256
_RUN, _SKILL = Shape("run", TypeAdapter(Run)), Shape("skill", TypeAdapter(Skill))
_WORK = Shape[Work]("work", TypeAdapter(Work))


class NoSuchRun(Refused):
    def __init__(self, run_id: str) -> None:
        super().__init__(
            f'There is no run "{run_id}" here. Check the id; a run is removed some time after '
            "it ends."
        )
        self.run_id = run_id


def job_of(run: Run, name: str) -> Job:
    return Job(run.id, name, own=run.place.surface == TERMINAL)


def work_in(claim: Claim) -> Work | None:
    text = claim.found.work if claim.found else None
    return _WORK.read(text) if text else None


class Store:
    def __init__(self, redis: Redis, committer: Committer, retention: float = 30 * 86400) -> None:
        """`retention` is how many seconds a conversation is kept."""
        self.retention = retention
        self.redis = redis
        self.committer = committer
        self.lines = lines.Lines(redis)
        self._skills: OrderedDict[str, Skill] = OrderedDict()
        self._pinned: set[str] = set()
        self._awaited: dict[str, asyncio.Future[Run]] = {}
        #: By a gateway call's name: held while this process notes that its result has gone out.
        self.releasing = WeakValueDictionary[str, asyncio.Lock]()
        self._parts = parts.Cache()
        self._history = history.Writer()
        self._load = redis.register_script(parts.LOAD)

    async def load(self, run_id: str) -> Stored:
        known = self._parts.of(run_id)
        fields = dict(await self._load([keys.run(run_id)], list(known)))
        record = (fields.get(name) for name in ("format", "version", "json"))
        return self._read(run_id, parts.Reader(known, fields), *record)

    def works_on(self, run: Run) -> bool:
        """Whether this process would perform the effect that the run awaits."""
        workers = self.committer.workers
        return bool(workers and workers.have_room_for(job_of(run, str(run.awaiting))))

    async def next_saved(self, run_id: str, seconds: float) -> Run | None:
        """The run as this process next commits it, if it does so in time."""
        saved = self._awaited.setdefault(run_id, asyncio.get_running_loop().create_future())
        try:
            await asyncio.wait([saved], timeout=seconds)
        finally:
            self._awaited.pop(run_id, None)
        return saved.result() if saved.done() else None

    async def stored_in(self, claim: Claim) -> Stored:
        """The run as it was when the claim's round began, or later if a part had to be fetched."""
        found, run_id = claim.found, claim.job.run
        assert found
        if claim.known and str(claim.known.version) == found.version:
            return claim.known
        reader = parts.Reader(self._parts.of(run_id), {})
        try:
            return self._read(run_id, reader, found.format, found.version, found.run)
        except parts.MissingPart:
            return await self.load(run_id)

    def _read(self, run_id: str, reader: parts.Reader, *record: str | None) -> Stored:
        format, version, text = record
        keys.check_format(format)  # A newer one may keep the run in other fields.
        if version is None or text is None:
            raise NoSuchRun(run_id)
        # Format 1 has no parts, and its text may look like the name of one.
        run = _RUN.read(text, format, None if format == "1" else reader)
        stored = Stored(run, int(version), list(reader.parts.values()))
        self._parts.keep(run_id, stored.parts)
        return stored

    async def skill(self, run: Run) -> Skill:
        if (skill := self._skills.get(digest := run.digest)) is None:
            format, text = cast(Any, await self.redis.hmget(keys.skill(digest), ["format", "json"]))
            if text is None:  # It has gone with its last run, since that was read.
                raise NoSuchRun(run.id)
            self._skills[digest] = skill = _SKILL.read(text, format)
            if len(self._skills) > _SKILLS_CACHED:
                self._skills.popitem(last=False)
        return skill

    async def history(self, run_id: str, question: int | None = None) -> list[Record]:
        return await history.read(self.redis, run_id, question)

    async def settlement(self, run_id: str, question: int) -> Settlement | None:
        records = await self.history(run_id, question) if 0 < question < 2**32 else []
        found = (record for record in records if "how" in record.detail)
        return next((Settlement(**record.detail, by=record.by) for record in found), None)

    async def create(
        self, skill: Skill, run: Run, effects: Sequence[Effect], change: Change
    ) -> None:
        run.digest = formats.pinned(skill.digest)
        pinned = keys.skill(run.digest)
        change.add("HINCRBY", pinned, "runs", 1)
        lines.enter(change, run)
        # Each turn of a conversation is a run, and its skill can be megabytes long.
        if run.turn and pinned in self._pinned:
            with suppress(Conflict):  # The skill may have gone with its last run.
                await self.save(None, run, effects, replace(change.copy(), needs=pinned))
                return
        change.add("HSETNX", pinned, "format", keys.FORMAT)
        change.add("HSETNX", pinned, "json", skill.model_dump_json(exclude_defaults=True))
        await self.save(None, run, effects, change)
        if run.turn:
            self._pinned.add(pinned)

    async def save(
        self, before: Stored | None, run: Run, effects: Sequence[Effect], change: Change
    ) -> Stored:
        """Commit the run, its effects and `change` together, or raise `Conflict`."""
        await holds.check_entries(self.redis, change, before.run if before else None, run)
        apart = parts.write(change, run, before.parts if before else ())
        records = []
        for effect in effects:
            if relayed.is_unseen(run, effect):
                continue
            if isinstance(effect, Record):
                records.append(effect)
                audit.write(change, run, effect)
                ledger.write(change, run, effect)
            elif isinstance(effect, Keep):
                standing.write(change, effect, self.retention)
            elif not isinstance(effect, Transcribe):
                _queue(change, run, effect)
            elif run.transcript:
                transcripts.write(change, run.transcript, effect, time.time(), self.retention)
        conversations.update(change, before.run if before else None, run, self.retention)
        timer = job_of(run, jobs.TIMER)
        if run.wake_at is None:
            change.add("ZREM", timer.due, str(timer))
        else:
            change.add("ZADD", timer.due, run.wake_at, str(timer))
        indexes.update(change, before.run if before else None, run)
        holds.update(change, before.run if before else None, run, self.retention)
        relayed.update(change, before.run if before else None, run)
        version = before.version if before else 0
        change.stores = stored = Stored(run, version + 1, apart)
        chain = self._history.write(change, run, version, records)
        try:
            await self.committer.commit(change, run.id, version)
        except Conflict:
            self._history.refused(run.id, version)
            raise
        self._history.keep(run.id, chain)
        self._parts.keep(run.id, apart)
        if awaited := self._awaited.pop(run.id, None):
            awaited.set_result(run)
        metrics.committed(before.run if before else None, run, effects)
        for effect in effects:
            if isinstance(effect, Record) and RECORDS[effect.what].logged:
                ending = {"status": run.status} if effect.what == "ended" else {}
                log.info(effect.what, run_id=run.id, skill=run.skill, step=effect.step, **ending)
        return stored


def _queue(change: Change, run: Run, effect: Work | Post | Edit) -> None:
    text = effect.model_dump_json()
    if isinstance(effect, Post):
        change.add("RPUSH", keys.posts(run.id), formats.stamped(text))
        change.wake(job_of(run, jobs.POST), lazily=change.posts_lazily)
    elif not isinstance(effect, Edit):
        change.add("HSET", keys.run(run.id), f"work:{effect.id}", formats.stamped(text))
        change.wake(job_of(run, str(effect.id)))
    elif isinstance(effect.card, RunCard):
        # Progress can wait a moment, which merges edits: platforms allow few of them.
        change.wake(job_of(run, jobs.CARD), lazily=not run.ended)
    else:
        change.add("HSET", keys.edits(run.id), effect.card.card, formats.stamped(text))
        change.wake(job_of(run, jobs.EDIT))
