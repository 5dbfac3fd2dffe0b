"""The outbox: which jobs are due, and who is working on each.

A job stays in its `due` set until a worker has finished it. Handing it over, claiming it and
renewing the claim only push its time back, so whatever is dropped becomes overdue again.

Each attempt at a job is noted when it begins and struck out when it ends, so those that stay
count the workers that died. Only a sweeper takes over such a job.
"""

import asyncio
import json
import secrets
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from redis.exceptions import RedisError

from state import keys
from state.commit import scripts
from state.commit.change import Change, Claim, Found
from state.commit.jobs import ALONE, CARD, EDIT, TIMER, VIEW_JOBS, Job, Later, not_cancelled, spawn
from state.runs.store import Store
from state.timings import Timings

#: Does one round of a job: what its claim has found.
Handler = Callable[[Claim], Awaitable[None]]

SWEEP_BATCH = 200


class Outbox:
    def __init__(self, store: Store, timings: Timings) -> None:
        self._redis = redis = store.redis
        self._committer = store.committer
        self._timings = timings
        self._take = redis.register_script(scripts.TAKE)
        self._hold = redis.register_script(scripts.HOLD)
        self._sweep = redis.register_script(scripts.SWEEP)
        #: By job and token: what this process is performing.
        self._performing: dict[tuple[Job, str], Claim] = {}
        #: Attempts that ended while Redis could not be told.
        self._ended: list[tuple[Job, str]] = []
        self._swept_at, self._patient_until = time.monotonic(), 0.0

    async def overdue(self) -> list[Job]:
        """Jobs to hand over now. No other sweeper gets them until they are overdue again."""
        members = await self._sweep([keys.DUE], [self._timings.grace, SWEEP_BATCH])
        now, renewal = time.monotonic(), self._timings.lease / 2
        if now - self._swept_at > renewal:
            # Redis was away, so live workers' claims have lapsed too. They get time to renew them.
            self._patient_until = now + renewal
        self._swept_at = now
        while self._ended:
            job, token = self._ended[0]
            await self._redis.srem(keys.attempts(str(job)), token)
            del self._ended[0]
        return [Job.parse(member) for member in members]

    async def own_jobs(self, run_id: str) -> list[tuple[Job, float]]:
        """The jobs of a run with a queue of its own, each with the seconds until it is due."""
        async with self._redis.pipeline() as pipe:
            pipe.zrange(keys.own_due(run_id), 0, -1, withscores=True)
            pipe.time()
            members, (seconds, micros) = await pipe.execute()
        now = seconds + micros / 1e6
        return [(Job.parse(member, own=True), at - now) for member, at in members]

    async def take(self, jobs: Sequence[Job], *, taking_over: bool = True) -> list[Claim]:
        """Claims on those of the jobs that are neither done nor being performed.

        Calls that are `taking_over` dead workers' jobs must not overlap.
        """
        # A worker on views stops when its claim lapses. Any other goes on.
        busy = {job for job, _ in self._performing if job.name not in VIEW_JOBS}
        if not (jobs := [job for job in jobs if job not in busy]):
            return []
        token, timings = secrets.token_hex(8), self._timings
        wanted = json.dumps([job.for_script for job in jobs])
        most = self._most_deaths() if taking_over else 0
        until = time.time() + timings.lease
        try:
            reply = await self._take([], [wanted, token, timings.lease, most, timings.sweep])
        except RedisError:
            self._ended += [(job, token) for job in jobs]
            raise
        taken = zip(jobs, reply, strict=True)
        return [Claim(job, token, Found(*found), until) for job, found in taken if found]

    def _most_deaths(self) -> int:
        """How many workers may have died on a job that this process takes now."""
        deaths = max((c.found.deaths for c in self._performing.values() if c.found), default=0)
        if deaths >= ALONE or time.monotonic() < self._patient_until:
            return 0
        return ALONE - 1 if deaths else sys.maxsize

    async def hold(self, claim: Claim, seconds: float, *, ends: bool = False) -> bool:
        """Keep the job from others for that long. False if the claim is no longer this one's."""
        job, wakes = json.dumps(claim.job.for_script), claim.found.wakes if claim.found else 0
        until = time.time() + seconds
        is_held = bool(await self._hold([], [job, claim.token, seconds, int(ends), wakes]))
        claim.until = until if is_held else 0
        return is_held

    async def perform(self, claim: Claim, handler: Handler) -> None:
        """Run the handler until the job has nothing more to do.

        An error that waiting would not cure counts against the job as a worker's death does.
        """
        attempt = claim.job, claim.token
        self._performing[attempt] = claim
        try:
            try:
                await (self._tick if claim.job.name == TIMER else self._rounds)(claim, handler)
            except Later as later:
                if claim.outcome.commands or claim.outcome.guarded:
                    claim.outcome.finishes = None
                    await self._committer.commit(claim.outcome)
                await self.hold(claim, later.seconds, ends=True)
        except asyncio.CancelledError:
            await self.release(claim)
            raise
        except (RedisError, TimeoutError, keys.NewerFormat):
            self._ended.append(attempt)
            raise
        finally:
            del self._performing[attempt]
            claim.outcome = Change()  # It names the claim, and that cycle would keep the run.

    async def _tick(self, claim: Claim, handler: Handler) -> None:
        await handler(claim)
        await self._redis.delete(keys.attempts(str(claim.job)))

    async def _rounds(self, claim: Claim, handler: Handler) -> None:
        async def renew() -> None:
            while not_cancelled():
                with suppress(RedisError):
                    if await self.hold(claim, lease) and stops and not held.expired():
                        held.reschedule(loop.time() + claim.seconds_left)
                await asyncio.sleep(lease / 3)

        # Two workers on one queue of views would repeat posts, so one that loses its claim stops.
        # Other work goes on: its result is accepted once, whoever brings it.
        lease, stops = self._timings.lease, claim.job.name in VIEW_JOBS
        held = asyncio.timeout(claim.seconds_left if stops else None)
        # Once its edits are made, nothing waits for such a job to finish.
        can_wait = claim.job.name in (EDIT, CARD) and not claim.job.own
        commit = self._committer.commit_batched if can_wait else self._committer.commit
        # Most jobs are over before their first renewal, and so need no task for it.
        loop, renewing = asyncio.get_running_loop(), set[asyncio.Task[None]]()
        timer = loop.call_later(
            claim.seconds_left - lease * 2 / 3, lambda: spawn(renewing, renew())
        )
        try:
            async with held:
                while found := claim.found:
                    claim.outcome = Change(finishes=claim)
                    await handler(claim)
                    if claim.found is found:
                        await commit(claim.outcome)
        finally:
            timer.cancel()
            for task in renewing:
                task.cancel()

    async def release(self, claim: Claim) -> None:
        """Lets another process take the job at once, as this one is stopping."""
        with suppress(RedisError, TimeoutError):
            await asyncio.wait_for(self.hold(claim, 0, ends=True), 1)
