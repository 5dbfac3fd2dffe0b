"""Removing ended runs and audit entries when their time is up."""

import math
import time
from dataclasses import dataclass
from typing import cast

from pydantic import ValidationError

from engine.approvals.rules import TERMINAL
from state import holds, keys
from state.commit.change import Change
from state.commit.committer import Conflict
from state.runs import audit, indexes, relayed
from state.runs.store import NoSuchRun, Store

_BATCH = 100
#: An agent can make reads far faster than people start runs.
_FLEETING_BATCH = 5000
_PUT_OFF = 3600

_RELEASE_SKILL = """
if tonumber(redis.call('HGET', KEYS[1], 'runs') or 1) <= 0 then redis.call('DEL', KEYS[1]) end
"""


@dataclass(frozen=True)
class Retention:
    """In seconds."""

    runs: float
    audit: float

    async def apply(self, store: Store) -> None:
        """Each of its writes is one that a full Redis takes."""
        await audit.forget(store.redis, time.time() - self.audit)
        await _forget_runs(store, keys.ENDED, time.time() - self.runs, _BATCH)
        ended_before = time.time() - min(self.runs, relayed.FLEETING)
        await _forget_runs(store, keys.FLEETING, ended_before, _FLEETING_BATCH)


async def _forget_runs(store: Store, index: str, ended_before: float, most: int) -> None:
    old = await store.redis.zrangebyscore(index, "-inf", ended_before, 0, most)
    for run_id in cast(list[str], old):
        try:
            await _forget(store, index, run_id, ended_before)
        except Conflict:
            continue
        except NoSuchRun:
            await store.redis.zrem(index, run_id)
        except (keys.NewerFormat, ValidationError):
            # Not this version's to remove, and it must not hold up the runs behind it.
            change = Change(even_if_full=True)
            change.add("ZADD", index, "XX", ended_before + _PUT_OFF, run_id)
            await store.committer.commit(change)


async def _forget(store: Store, index: str, run_id: str, ended_before: float) -> None:
    stored = await store.load(run_id)
    run = stored.run
    if indexes.holding(run).get(index, math.inf) > ended_before:
        return
    if run.holds and run.place.surface != TERMINAL:
        return  # A write of its own can still land. It lets go within minutes.
    change = Change(even_if_full=True)
    if run.turn:  # Its last posts may never have been made.
        await store.lines.leave(run, change)
    beside = (keys.run, keys.history, keys.posts, keys.edits, keys.cards, keys.own_due)
    change.add("DEL", keys.chains(run_id), *(key(run_id) for key in beside))
    change.add("HINCRBY", keys.skill(run.digest), "runs", -1)
    indexes.update(change, run, None)
    holds.update(change, run, None, store.retention)
    await store.committer.commit(change, run_id, stored.version)
    await store.redis.eval(_RELEASE_SKILL, 1, keys.skill(run.digest))
