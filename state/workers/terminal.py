"""Serving one terminal run's own queue, in the process that the person is looking at."""

import asyncio

from state.commit.jobs import CARD, EDIT, POST, TIMER
from state.runs.retention import Retention
from state.runs.store import Store
from state.timings import Timings
from state.workers.claims import Handler, Outbox


class TerminalWorker:
    def __init__(
        self, store: Store, timings: Timings, retention: Retention, work: Handler, show: Handler
    ) -> None:
        self._store = store
        self._timings = timings
        self._retention = retention
        self._outbox = Outbox(store, timings)
        self._work = work
        self._show = show

    async def drive(self, run_id: str) -> None:
        """Return when the run waits for a person or has ended, with all its views shown."""
        await self._retention.apply(self._store)
        while jobs := await self._outbox.own_jobs(run_id):
            due = {job.name: job for job, wait in jobs if wait <= 0}
            # An answered card is closed before anything that follows from the answer is shown.
            view = next((n for n in (EDIT, POST, CARD) if n in due), None)
            if due:
                for claim in await self._outbox.take([due[view or next(iter(due))]]):
                    await self._outbox.perform(claim, self._show if view else self._work)
            elif all(job.name == TIMER for job, _ in jobs):
                if (await self._store.load(run_id)).run.question:
                    return
                await asyncio.sleep(self._timings.sweep)
            else:
                # Another process holds a job, or did until it was killed.
                await asyncio.sleep(self._timings.sweep)
