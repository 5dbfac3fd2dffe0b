"""Serving one terminal run's own queue, in the process that the person is looking at."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from state.commit.change import Claim
from state.commit.jobs import CARD, EDIT, LINE, POST, TIMER, Job
from state.runs.retention import Retention
from state.runs.store import Store
from state.timings import Timings
from state.workers.claims import Handler, Outbox


@dataclass(frozen=True)
class TerminalWorker:
    _store: Store
    _timings: Timings
    _retention: Retention
    _work: Handler
    _show: Handler

    async def drive(self, run_id: str) -> None:
        """Return when the run waits for a person or has ended, with all its views shown."""
        await self._retention.apply(self._store)
        working: set[asyncio.Task[None]] = set()
        try:
            await self._serve(run_id, working)
        finally:
            for task in working:
                task.cancel()
            await asyncio.gather(*working, return_exceptions=True)

    async def _serve(self, run_id: str, working: set[asyncio.Task[None]]) -> None:
        outbox = Outbox(self._store, self._timings)
        while True:
            # Before its jobs, as another terminal may give it its key or replace it.
            stored = await self._store.load(run_id)
            run, jobs = stored.run, await outbox.own_jobs(run_id)
            due = {job.name: job for job, wait in jobs if wait <= 0}
            # An answered card is closed before anything that follows from the answer is shown.
            if view := next((n for n in (EDIT, POST, CARD) if n in due), None):
                for claim in await outbox.take([due[view]]):
                    with suppress(TimeoutError):  # It lapsed, as during Ctrl-Z, and is taken again.
                        await outbox.perform(claim, self._show)
                continue
            for job in due.values():
                for claim in await outbox.take([job]):
                    working.add(asyncio.create_task(outbox.perform(claim, self._work)))
            if working:
                done, _ = await asyncio.wait(working, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    working.remove(task)
                    task.result()
                continue
            if wanted := [hold.key for hold in run.holds if not hold.is_held]:
                for key in wanted:
                    await self._work(Claim(Job(key, LINE), "", None))
                if (await self._store.load(run_id)).version != stored.version:
                    continue
            elif not jobs or (
                (run.question or run.ended) and all(j.name == TIMER for j, _ in jobs)
            ):
                return
            # A timer is not due, or another process holds a job, or did until it was killed.
            await asyncio.sleep(self._timings.sweep)
