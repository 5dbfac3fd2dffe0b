"""Performing the effects that are not views, and putting their results through the machine."""

import asyncio
import math
from contextlib import suppress
from functools import partial

import structlog
from redis.exceptions import RedisError

from engine.approvals.lookups import NobodyFound
from engine.directory import LookupFailed
from engine.machine import events
from engine.machine.effects import (
    CallModel,
    CallTool,
    Consult,
    FindPeople,
    PrepareCall,
    Proceed,
    Purchase,
    Retrieve,
    SearchOffer,
    StartSkill,
    Work,
)
from engine.machine.run import Run
from engine.machine.steps.calls import SENDER_GONE
from engine.refusal import Refused
from state import keys
from state.commit.change import Change, Claim, Stored
from state.commit.committer import Conflict
from state.commit.jobs import LINE, TIMER, Job
from state.identities import patiently
from state.relay import Applied, Relay
from state.runs.store import NoSuchRun, work_in
from state.timings import Timings
from state.workers import choices, holds
from state.workers.inquiries import inquire, show_lapses, still_standing
from state.workers.model_calls import call_model
from state.workers.people import find_people
from state.workers.stopping import outlasting
from state.workers.tool_calls import Report, ToolWork

log = structlog.get_logger()

#: How often a result is offered to a Redis that does not answer before the work is left to repeat.
#: What became of a write is offered for as long as it takes.
_COMMIT_ATTEMPTS = 60


class EffectWorker:
    def __init__(self, relay: Relay, timings: Timings) -> None:
        self._relay = relay
        self._timings = timings
        self._tools = ToolWork(relay.toolbox, relay.secrets, timings.lease / 3)

    async def perform(self, claim: Claim) -> None:
        if claim.job.name == LINE:
            await holds.serve(self._relay, claim.job.run)
            return
        with suppress(NoSuchRun):
            if claim.job.name == TIMER:
                await self._relay.apply(claim.job.run, events.Tick())
                return
            stored = await self._relay.stored_in(claim)
            if work := work_in(claim):
                is_writing = asyncio.Event()
                doing = self._perform(claim.job, stored, work, claim.outcome, is_writing)
                if isinstance(work, CallTool):
                    doing = outlasting(doing, is_writing, self._timings.drain * 6, claim.job.run)
                await doing

    async def _perform(
        self, job: Job, stored: Stored, work: Work, done: Change, is_writing: asyncio.Event
    ) -> None:
        done.add("HDEL", keys.run(job.run), f"work:{job.name}")

        async def report(event: events.Event) -> Run:
            nonlocal stored
            if isinstance(event, events.CallStarting):
                assert isinstance(work, CallTool)
                if not (event.read_only and work.call.tool.read_only):
                    is_writing.set()
                    # What became of a write cannot be had again, unlike any other result.
                    done.even_if_full = True
                run, stored = await self._report(job, event)
                done.even_if_full = work.id in run.sendings
                return run
            return (await self._report(job, event, Change(even_if_full=True))).run

        try:
            result = await self._result(stored.run, work, report)
            await self._report(job, result, done, stored)
        except (RedisError, NoSuchRun, keys.NewerFormat):
            raise
        except Exception:
            # Repeating it would only fail again, with the run silent meanwhile.
            log.exception("work failed", run_id=job.run)
            message = "skillrelay met an internal error. Its operator can find it in the log."
            await self._report(job, events.WorkFailed(work.id, message), done)

    async def _result(self, run: Run, work: Work, report: Report) -> events.Event:
        ledger = self._relay.ledger
        if work.id not in run.awaited or work.id in run.sendings:
            # An earlier worker may have taken the credits and died before it could say so.
            if isinstance(work, Purchase) and (paid := await ledger.paid(run, work.prices)):
                return events.Purchased(work.id, paid)
            return events.WorkFailed(work.id, SENDER_GONE)
        if isinstance(work, Proceed):
            return events.Proceeded(work.id)
        if isinstance(work, CallModel):
            if reason := await ledger.over_budget(run, run.model_calls[work.id]):
                return events.WorkFailed(work.id, reason, final=True)
            return await call_model(self._relay, run, work)
        if isinstance(work, SearchOffer):
            return await choices.search_offer(self._relay, run, work)
        if isinstance(work, StartSkill):
            return await choices.start_skill(self._relay, run, work, self._timings.backoff)
        if isinstance(work, Purchase):
            try:
                return events.Purchased(work.id, await ledger.purchase(run, work.prices))
            except Refused as refusal:
                return events.WorkFailed(work.id, str(refusal), final=True)
        if isinstance(work, Retrieve):
            search = self._relay.memory.search
            found = {
                q.collection: await search(q.collection, q.text, q.limit) for q in work.queries
            }
            return events.Retrieved(work.id, self._relay.secrets.scrub(found))
        if isinstance(work, FindPeople):
            return await find_people(self._relay, self._tools, run, work, self._timings.backoff)
        if isinstance(work, PrepareCall):
            return await self._tools.prepare(work, self._relay.tools_of(run))
        return await self._at_the_gate(run, work, report)

    async def _at_the_gate(
        self, run: Run, work: Consult | CallTool, report: Report
    ) -> events.Event:
        asking = partial(inquire, self._relay, self._tools, run, work.inquiry)
        try:
            findings, people = await patiently(asking, self._timings.backoff)
        except NobodyFound as error:
            return events.WorkFailed(work.id, self._relay.secrets.scrub(str(error)), final=True)
        except LookupFailed as error:
            text = f"Its people could not be checked, so it was not sent. {error}"
            return events.WorkFailed(work.id, text, final=True)
        if isinstance(work, Consult):
            return events.Consulted(work.id, findings, people)
        return await self._tools.call(work, self._relay.tools_of(run), people, findings, report)

    async def _report(
        self,
        job: Job,
        event: events.Event,
        also: Change | None = None,
        loaded: Stored | None = None,
    ) -> Applied:
        attempts = math.inf if also and also.even_if_full else _COMMIT_ATTEMPTS
        while True:
            try:
                event, change = await still_standing(self._relay, event, also)
                applied = await self._relay.apply(job.run, event, change, loaded=loaded)
                await show_lapses(self._relay, event, applied.run)
                return applied
            except Conflict:
                continue
            except RedisError:
                if (attempts := attempts - 1) <= 0:
                    raise
            await asyncio.sleep(self._timings.backoff)
