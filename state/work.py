"""Performing the effects that are not views, and putting their results through the machine."""

import asyncio
from contextlib import suppress

import structlog
from redis.exceptions import RedisError

from engine.machine import events
from engine.machine.effects import Work
from engine.models.types import ModelError
from state import keys, outbox
from state.outbox import Job
from state.pace import Pace
from state.relay import Relay
from state.store import NoSuchRun

log = structlog.get_logger()

#: How often a result is offered to a Redis that does not answer before the work is left to repeat.
_COMMIT_ATTEMPTS = 60


class Performer:
    def __init__(self, relay: Relay, pace: Pace) -> None:
        self._relay = relay
        self._pace = pace

    async def perform(self, job: Job) -> None:
        with suppress(NoSuchRun):
            if job.name == outbox.TIMER:
                await self._relay.apply(job.run, events.Tick())
            elif work := await self._relay.store.work(job):
                await self._perform(job, work)

    async def _perform(self, job: Job, work: Work) -> None:
        try:
            await self._report(job, await self._result(job, work))
        except (RedisError, NoSuchRun):
            raise
        except Exception:
            # Repeating it would only fail again, with the run silent meanwhile.
            log.exception("work failed", run=job.run)
            message = "skillrelay met an internal error. Its operator can find it in the log."
            await self._report(job, events.WorkFailed(work.id, message))

    async def _result(self, job: Job, work: Work) -> events.Event:
        relay = self._relay
        if (await relay.read(job.run)).awaiting != work.id:
            return events.WorkFailed(work.id, "The run no longer waits for this.")
        try:
            completion = await relay.models.complete(work.request)
        except ModelError as error:
            return events.WorkFailed(work.id, relay.secrets.scrub(str(error)))
        completion.text = relay.secrets.scrub(completion.text)
        return events.ModelReplied(work.id, completion)

    async def _report(self, job: Job, event: events.Event) -> None:
        for _ in range(_COMMIT_ATTEMPTS):
            with suppress(RedisError):
                await self._relay.apply(
                    job.run, event, ("HDEL", keys.run(job.run), f"work:{job.name}")
                )
                return
            await asyncio.sleep(self._pace.backoff)
        raise RedisError("The result could not be stored.")
