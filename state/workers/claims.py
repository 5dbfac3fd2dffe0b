"""The outbox: which jobs are due, and who is working on each.

A job stays in its `due` set until a worker has finished it. Handing it over, claiming it and
renewing the claim only push its time back, so whatever is dropped becomes overdue again.
"""

import asyncio
import json
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from redis.exceptions import RedisError

from state import keys
from state.commit import scripts
from state.commit.change import Change, Claim, Found
from state.commit.jobs import CARD, EDIT, TIMER, VIEW_JOBS, Job, Later, not_cancelled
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

    async def overdue(self) -> list[Job]:
        """Jobs to hand over now. No other sweeper gets them until they are overdue again."""
        members = await self._sweep([keys.DUE], [self._timings.grace, SWEEP_BATCH])
        return [Job.parse(member) for member in members]

    async def own_jobs(self, run_id: str) -> list[tuple[Job, float]]:
        """The jobs of a run with a queue of its own, each with the seconds until it is due."""
        async with self._redis.pipeline() as pipe:
            pipe.zrange(keys.own_due(run_id), 0, -1, withscores=True)
            pipe.time()
            members, (seconds, micros) = await pipe.execute()
        now = seconds + micros / 1e6
        return [(Job.parse(member, own=True), at - now) for member, at in members]

    async def take(self, jobs: Sequence[Job]) -> list[Claim]:
        """Claims on those of the jobs that are neither done nor another worker's."""
        token = secrets.token_hex(8)
        # A tick is harmless to repeat, and its commit sets the job's next time.
        claims = [Claim(job, token, None) for job in jobs if job.name == TIMER]
        if rest := [job for job in jobs if job.name != TIMER]:
            wanted = json.dumps([job.for_script for job in rest])
            reply = await self._take([], [wanted, token, self._timings.lease])
            taken = zip(rest, reply, strict=True)
            claims += [Claim(job, token, Found(*found)) for job, found in taken if found]
        return claims

    async def hold(self, claim: Claim, seconds: float) -> bool:
        """Keep the job from others for that long. False if the claim is no longer this one's."""
        return bool(await self._hold([], [json.dumps(claim.job.for_script), claim.token, seconds]))

    async def perform(self, claim: Claim, handler: Handler) -> None:
        """Run the handler, renewing the claim, until the job has nothing more to do."""
        if claim.job.name == TIMER:
            await handler(claim)
            return

        async def renew() -> None:
            while not_cancelled():
                await asyncio.sleep(self._timings.lease / 3)
                with suppress(RedisError):
                    if await self.hold(claim, self._timings.lease) and lapse and not held.expired():
                        held.reschedule(asyncio.get_running_loop().time() + lapse)

        # Two workers on one queue of views would repeat posts, so one that loses its claim stops.
        # Other work goes on: its result is accepted once, whoever brings it.
        lapse = self._timings.lease if claim.job.name in VIEW_JOBS else None
        held = asyncio.timeout(lapse)
        # Once its edits are made, nothing waits for such a job to finish.
        can_wait = claim.job.name in (EDIT, CARD) and not claim.job.own
        commit = self._committer.commit_batched if can_wait else self._committer.commit
        renewing = asyncio.create_task(renew())
        try:
            async with held:
                while found := claim.found:
                    claim.outcome = Change(finishes=claim)
                    await handler(claim)
                    if claim.found is found:
                        await commit(claim.outcome)
        except Later as later:
            renewing.cancel()
            if claim.outcome.commands or claim.outcome.guarded:
                claim.outcome.finishes = None
                await self._committer.commit(claim.outcome)
            await self.hold(claim, later.seconds)
        except asyncio.CancelledError:
            renewing.cancel()
            await self.release(claim)
            raise
        finally:
            renewing.cancel()

    async def release(self, claim: Claim) -> None:
        """Lets another process take the job at once, as this one is stopping."""
        with suppress(RedisError, TimeoutError):
            await asyncio.wait_for(self.hold(claim, 0), 1)
