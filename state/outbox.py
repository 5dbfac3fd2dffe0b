"""The outbox: which jobs are due, and who is working on each.

A job stays in its `due` set until a worker has finished it. Handing it over, claiming it and
renewing the claim only push its time back, so whatever is dropped becomes overdue again.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import structlog
from redis.asyncio import Redis
from redis.exceptions import RedisError

from state import keys
from state.pace import Pace

log = structlog.get_logger()

#: Jobs that show views: a run's posts in order, its questions' edits, and its run card's.
POST, EDIT, CARD = VIEW_JOBS = ("post", "edit", "card")
TIMER = "timer"


@dataclass(frozen=True)
class Job:
    run: str
    #: One of the names above, or an effect's id.
    name: str
    #: Whether the run has a queue of its own.
    own: bool = False

    @classmethod
    def parse(cls, member: str, own: bool = False) -> Self:
        run, _, name = member.partition(":")
        return cls(run, name, own)

    def __str__(self) -> str:
        return f"{self.run}:{self.name}"

    @property
    def due(self) -> str:
        return keys.own_due(self.run) if self.own else keys.DUE


@dataclass
class Later(Exception):
    """Raised by a job that cannot go on yet."""

    seconds: float


Handler = Callable[[Job], Awaitable[None]]

# Times come from Redis, so that replicas' clocks need not agree.
LUA_PRELUDE = """
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

-- Whether the job now needs a worker. One that holds it is told to look again instead.
local function wake(due, job, claim, delay)
  if redis.call('EXISTS', claim) == 1 then
    redis.call('HSET', claim, 'again', 1)
    redis.call('ZADD', due, 'NX', now + delay, job)
    return false
  end
  redis.call('ZADD', due, 'LT', now + delay, job)
  return true
end
"""

_CLAIM = """
local due, claim = KEYS[1], KEYS[2]
local job, token, verb, seconds = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local holder = redis.call('HGET', claim, 'token')
if verb == 'take' then
  if holder or not redis.call('ZSCORE', due, job) then return 0 end
  redis.call('HSET', claim, 'token', token)
elseif holder ~= token then
  return 0
elseif verb == 'finish' and redis.call('HDEL', claim, 'again') == 0 then
  redis.call('DEL', claim)
  redis.call('ZREM', due, job)
  return 0
end
redis.call('PEXPIRE', claim, math.floor(seconds * 1000))
redis.call('ZADD', due, 'XX', now + seconds, job)
return 1
"""

_SWEEP = """
local jobs = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', now, 'LIMIT', 0, ARGV[2])
for _, job in ipairs(jobs) do redis.call('ZADD', KEYS[1], now + ARGV[1], job) end
return jobs
"""

SWEEP_BATCH = 200


def not_cancelled() -> bool:
    """For endless loops: a time-out inside redis-py can swallow the CancelledError itself."""
    task = asyncio.current_task()
    return not (task and task.cancelling())


class Outbox:
    def __init__(self, redis: Redis, pace: Pace) -> None:
        self._redis = redis
        self._pace = pace
        self._claim = redis.register_script(LUA_PRELUDE + _CLAIM)
        self._sweep = redis.register_script(LUA_PRELUDE + _SWEEP)

    async def overdue(self) -> list[Job]:
        """Jobs to hand over now. No other sweeper gets them until they are overdue again."""
        members = await self._sweep([keys.DUE], [self._pace.grace, SWEEP_BATCH])
        return [Job.parse(member) for member in members]

    async def own_jobs(self, run_id: str) -> list[tuple[Job, float]]:
        """The jobs of a run with a queue of its own, each with the seconds until it is due."""
        async with self._redis.pipeline() as pipe:
            pipe.zrange(keys.own_due(run_id), 0, -1, withscores=True)
            pipe.time()
            members, (seconds, micros) = await pipe.execute()
        now = seconds + micros / 1e6
        return [(Job.parse(member, own=True), at - now) for member, at in members]

    async def perform(self, job: Job, handler: Handler) -> None:
        """Run the handler under a claim, unless the job is done or another worker has it."""
        if job.name == TIMER:
            # A tick is harmless to repeat, and its commit sets the job's next time.
            await handler(job)
            return
        token = secrets.token_hex(8)

        async def claim(verb: str, seconds: float = self._pace.lease) -> bool:
            args = [str(job), token, verb, str(seconds)]
            return bool(await self._claim([job.due, keys.claim(str(job))], args))

        async def renew() -> None:
            while not_cancelled():
                await asyncio.sleep(self._pace.lease / 3)
                with suppress(RedisError):
                    if await claim("hold") and lapse and not held.expired():
                        held.reschedule(asyncio.get_running_loop().time() + lapse)

        if not await claim("take"):
            return
        # Two workers on one queue of views would repeat posts, so one that loses its claim stops.
        # Other work goes on: its result is accepted once, whoever brings it.
        lapse = self._pace.lease if job.name in VIEW_JOBS else None
        held = asyncio.timeout(lapse)
        renewing = asyncio.create_task(renew())
        try:
            async with held:
                await handler(job)
                while await claim("finish"):
                    await handler(job)
        except Later as later:
            renewing.cancel()
            await claim("hold", later.seconds)
        except asyncio.CancelledError:
            renewing.cancel()
            # This process is stopping: let another take over at once.
            with suppress(RedisError, TimeoutError):
                await asyncio.wait_for(claim("hold", 0), 1)
            raise
        finally:
            renewing.cancel()
