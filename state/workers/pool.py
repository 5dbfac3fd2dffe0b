"""The two pydocket queues, their workers, and the sweeper that refills them from the outbox."""

import asyncio
import random
import secrets
import time
from collections.abc import AsyncIterator, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from typing import Any, cast

import structlog
from docket import Docket, Worker
from redis.asyncio import Redis
from redis.exceptions import OutOfMemoryError, RedisError

from state import connection, keys, metrics
from state.commit.change import Claim
from state.commit.jobs import VIEW_JOBS, Job, not_cancelled, spawn
from state.runs.retention import Retention
from state.runs.store import Store
from state.timings import Timings
from state.workers.claims import SWEEP_BATCH, Handler, Outbox

log = structlog.get_logger()

_CONCURRENCY = 300
_HAND_OVER_SECONDS = 2
_SWEEPS_PER_RETENTION = 10
#: Only pydocket's own list of workers reads it. A dead worker is noticed by its claims.
_HEARTBEAT = timedelta(seconds=30)


class _Worker(Worker):
    async def _cancellation_listener(self) -> None:
        """No task is ever cancelled, and listening wakes an idle process ten times a second."""
        assert self._processing_session
        self._processing_session.cancellation_ready.set()

    async def _worker_loop(self, redis: Any, forever: bool = False) -> None:
        try:
            await super()._worker_loop(redis, forever)
        except Exception:
            await _reconnect(self.docket)
            raise


async def _reconnect(docket: Docket) -> None:
    """A demoted primary can keep its clients, though its address now leads to the new one."""
    with suppress(RedisError):
        async with docket.redis() as redis:
            await cast(Redis, redis).connection_pool.disconnect(inuse_connections=False)


class WorkerPool:
    """Views have a queue of their own, so that neither they nor a model wait for the other."""

    def __init__(
        self, url: str, store: Store, timings: Timings, work: Handler, show: Handler
    ) -> None:
        self._store = store
        self._timings = timings
        self._outbox = Outbox(store, timings)
        self._handlers = {"work": work, "views": show}
        self._dockets = {
            name: Docket(
                f"sr-{name}", url, execution_ttl=timedelta(0), heartbeat_interval=_HEARTBEAT
            )
            for name in self._handlers
        }
        self._handing_over: set[asyncio.Task[None]] = set()
        #: While this process is a worker: the jobs that it has taken without queueing them.
        self._taken: dict[str, set[asyncio.Task[None]]] = {}

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Hand over the jobs that this process's commits create."""
        async with AsyncExitStack() as stack:
            for docket in self._dockets.values():
                await stack.enter_async_context(docket)
                docket.register(self._take_queued, names=["perform"])
            self._store.committer.workers = self
            try:
                yield
            finally:
                await asyncio.gather(*self._handing_over)

    @asynccontextmanager
    async def working(self, retention: Retention) -> AsyncIterator[None]:
        """Perform jobs, whichever process created them."""
        timings = self._timings
        async with AsyncExitStack() as stack:
            loops: list[Coroutine[Any, Any, None]] = [self._sweep(), self._retain(retention)]
            for docket in self._dockets.values():
                worker = _Worker(
                    docket,
                    name=secrets.token_hex(8),
                    concurrency=_CONCURRENCY,
                    redelivery_timeout=timedelta(seconds=timings.lease),
                    reconnection_delay=timedelta(seconds=timings.backoff),
                    # How long one blocking read lasts. A new job ends it at once.
                    minimum_check_interval=timedelta(seconds=timings.grace),
                    schedule_automatic_tasks=False,
                    # Timers live in the outbox, so pydocket's own schedule is always empty.
                    scheduling_resolution=timedelta(minutes=1),
                )
                loops.append((await stack.enter_async_context(worker)).run_forever())
            tasks = [asyncio.create_task(loop) for loop in loops]
            self._taken = {name: set() for name in self._dockets}
            try:
                yield
            finally:
                taken, self._taken = set().union(*self._taken.values()), {}
                # The first cancel lets jobs finish; the second hands the rest to another replica.
                # A library's time-out can swallow a cancel, so there may be more.
                patience = timings.drain
                while not all(task.done() for task in tasks):
                    for task in tasks:
                        task.cancel()
                    tasks, taken = [*tasks, *taken], set()
                    await asyncio.wait(tasks, timeout=patience)
                    patience = 1

    def have_room_for(self, job: Job) -> bool:
        """A worker with room takes its own jobs, which saves the queue's round trips."""
        taken = self._taken.get(_queue_of(job))
        return taken is not None and len(taken) < _CONCURRENCY

    def hand_over(
        self, claims: Sequence[Claim], jobs: Sequence[Job], occasion: str | None = None
    ) -> None:
        for claim in claims:
            if (taken := self._taken.get(_queue_of(claim.job))) is not None:
                spawn(taken, self._perform(claim, time.time()))
            else:
                spawn(self._handing_over, self._outbox.release(claim))
        if jobs:
            spawn(self._handing_over, self._queue(jobs, occasion or secrets.token_hex(4)))

    async def _take_queued(self, member: str, handed_over: float) -> None:
        # The job stays due, and so comes round again.
        with suppress(RedisError):
            for claim in await self._outbox.take([Job.parse(member)], taking_over=False):
                await self._perform(claim, handed_over)

    async def _perform(self, claim: Claim, handed_over: float) -> None:
        metrics.QUEUE_DELAY.observe(max(0, time.time() - handed_over))
        job = claim.job
        try:
            await self._outbox.perform(claim, self._handlers[_queue_of(job)])
        except (RedisError, TimeoutError, keys.NewerFormat) as error:
            reason = str(error) or "Its claim has lapsed."
            log.warning("job left for later", run_id=job.run, job=job.name, reason=reason)
        except Exception:
            log.exception("job failed and will be repeated", run_id=job.run, job=job.name)

    async def _queue(self, jobs: Sequence[Job], occasion: str) -> None:
        """`occasion` keeps pydocket from taking this for the job's last task, just finishing."""
        # Whatever is not handed over becomes overdue, and the sweeper tries again.
        try:
            for job in jobs:
                async with asyncio.timeout(_HAND_OVER_SECONDS):
                    docket = self._dockets[_queue_of(job)]
                    await docket.add("perform", key=f"{job}:{occasion}")(str(job), time.time())
        except (RedisError, TimeoutError):
            await asyncio.gather(*map(_reconnect, self._dockets.values()))

    async def _retain(self, retention: Retention) -> None:
        """Apart from the sweeper, which a full Redis refuses."""
        while not_cancelled():
            with _logged("retention failed"):
                await retention.apply(self._store)
                await connection.check_room(self._store.redis, 0)
            await asyncio.sleep(self._timings.sweep * _SWEEPS_PER_RETENTION)

    async def _sweep(self) -> None:
        while not_cancelled():
            jobs: list[Job] = []
            with _logged("sweep failed"):
                jobs = await self._outbox.overdue()
                here = [job for job in jobs if self.have_room_for(job)]
                elsewhere = [job for job in jobs if not self.have_room_for(job)]
                self.hand_over(await self._outbox.take(here), elsewhere, "swept")
            if len(jobs) < SWEEP_BATCH:
                # At a steady beat, the replica that put a job off would be the next to get it,
                # though only another may be able to do it.
                await asyncio.sleep(self._timings.sweep * random.uniform(0.5, 1.5))
            elif running := set().union(*self._taken.values()):
                # A backlog goes a batch at a time, or a fresh click would queue behind all of it.
                await asyncio.wait(running, timeout=self._timings.grace)


@contextmanager
def _logged(failure: str) -> Iterator[None]:
    try:
        yield
    except OutOfMemoryError:
        log.error("Redis is full", reason=connection.FULL)
    except RedisError as error:
        log.warning("Redis does not answer", reason=str(error))
    except Exception:
        log.exception(failure)


def _queue_of(job: Job) -> str:
    return "views" if job.name in VIEW_JOBS else "work"
