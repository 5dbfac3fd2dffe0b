"""Bringing waiting runs under the rules of the worker that started last.

Each question counts itself under its rules' digest. So one that an old replica asks half-way
through a rolling restart is found too, and nothing is read while there is no other digest.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import cast

import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from engine.approvals.rules import KEPT_APART
from engine.directory import LookupFailed
from engine.machine import events, reducer
from state import keys, standing
from state.commit.jobs import TIMER, Job, not_cancelled
from state.relay import Relay
from state.runs.store import NoSuchRun
from state.timings import Timings
from state.workers import voters

log = structlog.get_logger()

_CURRENT = "current"
_BATCH = 100
_TAKE_OVER = """
local before = redis.call('HGET', KEYS[1], ARGV[1])
if before ~= ARGV[2] then redis.call('HINCRBY', KEYS[1], before or 'unknown', 1) end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
"""
_FORGET = """
if redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] then redis.call('HDEL', KEYS[1], ARGV[1]) end
"""


@asynccontextmanager
async def following_rules(relay: Relay, redis: Redis, timings: Timings) -> AsyncIterator[None]:
    task = asyncio.create_task(_follow(relay, redis, timings))
    try:
        yield
    finally:
        # A library's time-out can swallow a cancel.
        while task.cancel():
            await asyncio.wait([task], timeout=1)


async def _follow(relay: Relay, redis: Redis, timings: Timings) -> None:
    ours, has_begun = relay.rules.digest, False
    while not_cancelled():
        try:
            if not has_begun:
                await redis.eval(_TAKE_OVER, 1, keys.RULES, _CURRENT, ours)
                has_begun = True
            counts = cast(dict[str, str], await redis.hgetall(keys.RULES))
            counts.pop(ours, None)
            if counts.pop(_CURRENT, ours) == ours and counts:
                await _review_all(relay, redis, counts, int(timings.lease * 1000))
        except RedisError as error:
            log.warning("waiting runs left for later", reason=str(error))
        await asyncio.sleep(timings.grace)


async def _review_all(relay: Relay, redis: Redis, counts: dict[str, str], lease: int) -> None:
    """The marker only saves work: two reviews at once do no harm."""
    if not await redis.set(keys.REVIEWING, "", nx=True, px=lease):
        return
    is_whole = True
    async for run_id in _concerned(redis):
        await redis.pexpire(keys.REVIEWING, lease)
        try:
            with suppress(NoSuchRun, keys.NewerFormat):
                await _review(relay, run_id)
        except LookupFailed as error:
            log.warning("run not checked against the rules yet", run_id=run_id, reason=str(error))
            is_whole = False
        except RedisError:
            raise
        except Exception:
            log.exception("run not checked against the rules", run_id=run_id)
    if is_whole:
        for digest, count in counts.items():
            await redis.eval(_FORGET, 1, keys.RULES, digest, count)
        await redis.delete(keys.REVIEWING)


async def _concerned(redis: Redis) -> AsyncIterator[str]:
    for run_id in await standing.givers(redis, time.time()):
        yield run_id
    # Every open question has a timer, for its expiry.
    async for member, _ in redis.zscan_iter(keys.DUE, f"*:{TIMER}", _BATCH):
        yield Job.parse(cast(str, member)).run


async def _review(relay: Relay, run_id: str) -> None:
    run = await relay.read(run_id)
    if not (run.question or run.standing_cards) or run.requester.surface in KEPT_APART:
        return
    # Most runs are not affected, and cost no look-up.
    skill, rules = await relay.skill_of(run), relay.rules
    if reducer.advance(skill, run, events.RulesChanged(), time.time(), rules)[1]:
        people = await voters.look_up(relay, run, rules.principals)
        await relay.apply(run_id, events.RulesChanged(people))
