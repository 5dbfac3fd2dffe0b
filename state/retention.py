"""Removing runs some time after they end."""

from contextlib import suppress
from typing import cast

from state import indexes, keys
from state.commit import Change, Conflict
from state.store import NoSuchRun, Store

_BATCH = 100

_RELEASE_SKILL = """
if tonumber(redis.call('HGET', KEYS[1], 'runs') or 1) <= 0 then redis.call('DEL', KEYS[1]) end
"""


async def forget_runs(store: Store, ended_before: float) -> None:
    old = await store.redis.zrangebyscore(keys.ENDED, "-inf", ended_before, 0, _BATCH)
    for run_id in cast(list[str], old):
        with suppress(Conflict, NoSuchRun, keys.NewerFormat):
            await _forget(store, run_id, ended_before)


async def _forget(store: Store, run_id: str, ended_before: float) -> None:
    stored = await store.load(run_id)
    run = stored.run
    if run.ended_at is None or run.ended_at > ended_before:
        return
    change = Change()
    beside = (keys.run, keys.history, keys.posts, keys.edits, keys.cards, keys.own_due)
    change.add("DEL", *(key(run_id) for key in beside))
    change.add("HINCRBY", keys.skill(run.digest), "runs", -1)
    indexes.update(change, run, None)
    await store.committer.commit(change, run_id, stored.version)
    await store.redis.eval(_RELEASE_SKILL, 1, keys.skill(run.digest))
