"""Every run of the deployment, read from the indexes, for its admins and its operator."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import structlog
from pydantic import BaseModel, TypeAdapter
from redis.exceptions import RedisError

from engine.approvals.rules import TERMINAL
from engine.machine.run import Run, Status
from engine.people import Person
from state import keys
from state.commit.change import Change, Stored
from state.commit.jobs import TIMER, Job, spawn
from state.runs import indexes
from state.runs.formats import Shape
from state.runs.store import NoSuchRun, Store

log = structlog.get_logger()

_BATCH = 1000
#: Set for this long once the indexes are known to be whole. Until the last replica of format 1
#: has stopped, that can cease to be true.
_WHOLE, _WHOLE_SECONDS = keys.mark("indexes-whole"), 600
#: How long a page waits for that.
_PATIENCE = 0.8
#: How often a page is read at most, while runs keep turning out to have left it.
_READINGS = 3
#: The indexes that format 1 does not have.
_ADDED = (indexes.LIVE, indexes.WAITING)
_IN_TERMINAL = indexes.live(indexes.of_person(f"{TERMINAL}:local"))


class Brief(BaseModel):
    """The little of a run that a long list needs. It is far quicker to read."""

    id: str
    skill: str
    status: Status = "running"
    started_at: float
    ended_at: float | None = None
    requester: Person
    via: list[str] = []


#: Every format has these fields, so there is nothing to upgrade.
_BRIEF = Shape("brief", TypeAdapter(Brief))


@dataclass(frozen=True)
class Page:
    #: By id, in order. None stands for one that a newer version has stored.
    runs: dict[str, Run | None]
    #: Counted from 1.
    number: int
    size: int
    total: int
    #: False while runs of format 1 may be missing.
    is_whole: bool


class Overview:
    def __init__(self, store: Store) -> None:
        self._store, self._redis = store, store.redis
        self._indexing: set[asyncio.Task[None]] = set()

    async def waiting(self, number: int, size: int) -> Page:
        """The one that has waited longest comes first."""
        return await self._page([indexes.WAITING], number, size, newest_first=False)

    async def everything(self, number: int, size: int) -> Page:
        """The live ones, then the ended ones, each with the latest first."""
        return await self._page([indexes.LIVE, keys.ENDED], number, size, newest_first=True)

    async def briefs(self, *, live: bool, ended: bool) -> AsyncIterator[Brief]:
        """In no order, and with a few of the other kind. It writes nothing."""
        # Whatever its format, a live run has a job in the outbox, or else is in `LIVE`.
        names = [indexes.LIVE, keys.DUE, _IN_TERMINAL] if live else []
        names += [keys.ENDED, keys.FLEETING] if ended else []
        # Retry can move a run back while the others are read.
        names += [indexes.LIVE] if live and ended else []
        seen: set[str] = set()
        for name in names:
            async for members in self._members(name):
                ids = {Job.parse(member).run for member in members} - seen
                seen |= ids
                async with self._redis.pipeline(transaction=False) as pipe:
                    for run_id in ids:
                        pipe.hmget(keys.run(run_id), ["format", "json"])
                    found = await pipe.execute()
                for format, text in found:
                    keys.check_format(format)
                    if text:
                        yield _BRIEF.read(text, format)

    async def _members(self, name: str) -> AsyncIterator[list[str]]:
        cursor = None
        while cursor != 0:
            cursor, found = cast(Any, await self._redis.zscan(name, cursor or 0, count=_BATCH))
            if found:
                yield [member for member, _ in found]

    async def _page(
        self, names: Sequence[str], number: int, size: int, *, newest_first: bool
    ) -> Page:
        is_whole = await self._is_whole()
        for _ in range(_READINGS):
            counts = [await self._redis.zcard(name) for name in names]
            number = max(1, min(number, -(-sum(counts) // size)))
            first, listed = (number - 1) * size, []
            for name, count in zip(names, counts, strict=True):
                if first + size > 0:
                    span = max(first, 0), first + size - 1
                    found = await self._redis.zrange(name, *span, newest_first, withscores=True)
                    listed += [(name, *each) for each in cast(list[tuple[str, float]], found)]
                first -= count
            runs: dict[str, Run | None] = {}
            mending = Change(even_if_full=True)
            for name, run_id, score in listed:
                try:
                    stored = await self._load(run_id)
                except keys.NewerFormat:
                    runs[run_id] = None
                    continue
                if _is_stale(name, score, stored):
                    _index(mending, run_id, stored)
                elif stored:
                    runs[run_id] = stored.run
            if not (mending.guarded or mending.commands):
                break
            await self._store.committer.commit(mending)
        return Page(runs, number, size, sum(counts), is_whole)

    async def _load(self, run_id: str) -> Stored | None:
        with suppress(NoSuchRun):
            return await self._store.load(run_id)
        return None

    async def _is_whole(self) -> bool:
        if await self._redis.exists(_WHOLE):
            return True
        if not self._indexing:
            spawn(self._indexing, self._index_older_runs())
        await asyncio.wait(self._indexing, timeout=_PATIENCE)
        return bool(await self._redis.exists(_WHOLE))

    async def _index_older_runs(self) -> None:
        """Each live run of format 1 has a job in the outbox: if it waits, that is its timer."""
        try:
            async for members in self._members(keys.DUE):
                jobs = [*map(Job.parse, members)]
                ids = [job.run for job in jobs]
                live, waiting = [await self._redis.zmscore(name, ids) for name in _ADDED]
                change = Change()
                for job, is_live, is_waiting in zip(jobs, live, waiting, strict=True):
                    if not is_live or (job.name == TIMER and not is_waiting):
                        with suppress(keys.NewerFormat):
                            _index(change, job.run, await self._load(job.run))
                if change.guarded:
                    await self._store.committer.commit(change)
            await self._redis.set(_WHOLE, "", ex=_WHOLE_SECONDS)
        except RedisError as error:
            log.warning("older runs not indexed yet", reason=str(error))


def _is_stale(index: str, score: float, stored: Stored | None) -> bool:
    """A replica of format 1 changes and removes runs, and leaves their entries as they were."""
    return index in _ADDED and (not stored or indexes.holding(stored.run).get(index) != score)


def _index(change: Change, run_id: str, stored: Stored | None) -> None:
    """Sets the run's entries right, unless it changes first."""
    scores = indexes.holding(stored.run) if stored else {}
    commands = [
        ["ZADD", name, repr(scores[name]), run_id] if name in scores else ["ZREM", name, run_id]
        for name in _ADDED
    ]
    if stored:
        change.add_if(["HGET", keys.run(run_id), "version"], str(stored.version), *commands)
    else:
        for command in commands:
            change.add(*command)
