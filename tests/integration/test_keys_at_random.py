"""Runs that want the same keys, with items in parallel, a vote for each, and writes in flight.

They are on a real Redis, with racing replicas. The test plays the platform, the clock and the
tool's server. A job is performed only if it is in the outbox, so a wake that is missing leaves a
run waiting at the end.
"""

import asyncio
import os
import random
import time
from collections import Counter
from contextlib import chdir, suppress
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from engine.limits import KEY_IN_DOUBT
from engine.machine import events
from engine.machine.effects import CallTool
from engine.people import Person, Place
from engine.refusal import Refused
from engine.tools.types import ToolResult
from skillrelay.settings import load_settings
from skillrelay.wiring import wired
from state import keys
from state.commit.jobs import LINE, TIMER, VIEW_JOBS, Job
from state.runs.store import work_in
from state.timings import Timings
from state.workers.claims import Outbox
from state.workers.effects import EffectWorker

#: More of them, for a longer search: KEY_SEEDS=200.
SEEDS = int(os.environ.get("KEY_SEEDS", 2))
ADMIN, BO = (Person(surface="slack", id=id, name=id) for id in ("U0ANA", "U0BO"))
PLACE = Place(surface="slack", conversation="C1", thread="1.1")
MODES = ("queue", "skip", "replace")


def write(id, file=None, **more):
    params = {"filePath": "{{ skill.id }}-{{ inputs.a }}/" + (file or id), "content": id}
    return {"id": id, "type": "tool", "tool": "skiller_createFile", "params": params, **more}


def add_skills(deployment):
    inputs = [{"name": "a"}, {"name": "b", "required": False}]
    for mode in MODES:
        steps = [
            write("first", "{{ item }}", for_each=[1, 2, 3], parallel=2, approval={"each": True}),
            write("second"),
            write("undo", always=True, depends_on="second"),
        ]
        keyed = {"inputs": inputs, "concurrency": {"key": "{{ inputs.a }}", "on_conflict": mode}}
        deployment.skill(mode, {"name": mode, "steps": steps, **keyed})
        call = {"id": "call", "type": "skill", "ref": mode, "inputs": {"a": "{{ item }}"}}
        each = call | {"for_each": ["{{ inputs.a }}", "{{ inputs.b }}"]}
        deployment.skill(f"calls-{mode}", {"name": mode, "inputs": inputs, "steps": [each]})


def identity(run, call):
    """A run can call a skill twice with the same inputs."""
    return run.id, run.frames[-1].began, call.arguments["filePath"]


@dataclass
class Flight:
    run: str
    effect: int
    write: tuple
    target: str
    key: str
    is_lost: bool = False


class World:
    def __init__(self, seed, apps, redis):
        self.random, self.apps, self.redis = random.Random(seed), apps, redis
        self.ids, self.flights, self.latest = [], [], {}
        self.seen, self.skew, self.is_calm = Counter(), 0, False
        #: Writes that have a vote, that were unticked, and that may not be sent again.
        self.approved, self.rejected, self.spent = set(), set(), set()
        self.skills = MODES[2:] if seed % 2 else MODES

    @property
    def relay(self):
        return self.random.choice(self.apps).relay

    def chance(self, of):
        return not self.is_calm and self.random.random() < of

    async def runs(self):
        """Without those that nothing can come of any more."""
        runs = [await self.relay.read(id) for id in self.ids]
        failed = [run for run in runs if run.status == "failed"][-3:]
        runs = [run for run in runs if run.holds or not run.ended or run in failed]
        self.ids = [run.id for run in runs]
        return runs

    async def start(self):
        relay, pick = self.relay, self.random.choice
        skill = await relay.skill(pick(["", "", "calls-"]) + pick(self.skills))
        inputs = {"a": pick("xxy"), "b": pick("xy")}
        run = await relay.start(skill, inputs, pick([ADMIN, BO]), PLACE)
        self.ids.append(run.id)
        await relay.apply(run.id, events.Placed(PLACE, PLACE))

    async def answer(self, run):
        card = run.question
        verbs = [choice.verb for choice in card.choices]
        shown = [identity(run, call) for call in (card.call, *card.more_calls)]
        # "It happened" is not said, since the test's server may yet carry the write out.
        verb = "approve" if "approve" in verbs else "again" if self.chance(0.5) else "stop"
        ticked, values = shown, None
        if "pick" in verbs and self.random.random() < 0.6:
            verb, ticked = "pick", self.random.sample(shown, len(shown) - 1)
            values = {f"call{n}": str(each in ticked) for n, each in enumerate(shown, 1)}
        if verb == "again":
            self.spent -= {*shown}
        elif verb != "stop":
            self.approved |= {*ticked}
        await self.relay.answer(
            run.id, run.requester, PLACE, card.number, verbs.index(verb), values
        )
        self.rejected |= {*shown} - {*ticked}
        self.seen[verb] += 1

    async def perform(self, job):
        app = self.random.choice(self.apps)
        outbox, worker = Outbox(app.store, Timings()), EffectWorker(app.relay, Timings())

        async def handle(claim):
            if isinstance(work := work_in(claim), CallTool):
                await self.send(job.run, work)
            else:
                await worker.perform(claim)
            if job.name == LINE and self.chance(0.2):
                raise ConnectionAbortedError

        for claim in await outbox.take([job]):
            try:
                await outbox.perform(claim, handle)
            except ConnectionAbortedError:  # Killed, and its claim has lapsed.
                await self.redis.delete(keys.claim(str(job)))

    async def send(self, run_id, work):
        run = (await self.relay.apply(run_id, events.CallStarting(work.id, "t", False))).run
        if work.id not in run.sendings:
            return
        write, target = identity(run, work.call), work.call.arguments["filePath"].split("/")[0]
        assert write in self.approved - self.rejected, "a write has no approval"
        assert write not in self.spent, "a write is repeated"
        self.approved.remove(write)
        self.spent.add(write)
        self.seen["together"] += any(each.run == run_id for each in self.flights)
        assert {each.run for each in self.flights if each.target == target} <= {run_id}
        key = run.frames[-1].key
        assert any(hold.key == key and hold.is_held for hold in run.holds)
        self.flights.append(Flight(run_id, work.id, write, target, key))

    async def land(self, flight):
        if not flight.is_lost and self.chance(0.2):
            flight.is_lost = True
            await self.relay.apply(flight.run, events.WorkFailed(flight.effect, "No answer."))
            return
        self.flights.remove(flight)
        if not (flight.is_lost and self.random.random() < 0.5):
            result = ToolResult(text="", is_error=self.chance(0.25))
            if result.is_error:
                self.spent.discard(flight.write)
            await self.relay.apply(flight.run, events.CallReturned(flight.effect, result))

    async def moves(self, runs):
        due = await self.redis.zrange(keys.DUE, 0, -1, withscores=True)
        jobs = [(Job.parse(member), at) for member, at in due]
        ready = [
            job
            for job, at in jobs
            if job.name not in VIEW_JOBS and (job.name != TIMER or at <= time.time() + self.skew)
        ]
        ended = {run.id for run in runs if run.ended}
        slow = [each for each in self.flights if each.run in ended and not self.chance(0.1)]
        return [
            *((self.perform, job) for job in ready),
            *((self.answer, run) for run in runs if run.question),
            *((self.land, each) for each in self.flights if self.is_calm or each not in slow),
        ]

    def meddling(self, runs):
        live = [run for run in runs if not run.ended]
        if len(live) < 5 and self.chance(0.4):
            yield self.start()
        writing = [run for run in live if run.sendings]
        if live and self.chance(0.15):
            run = self.random.choice(writing or live)
            yield self.relay.cancel(run.id, ADMIN, force=self.chance(0.4))
        if (failed := [run for run in runs if run.status == "failed"]) and self.chance(0.15):
            yield self.relay.retry(self.random.choice(failed).id, ADMIN)

    def check(self, runs):
        held = [(run, hold) for run in runs for hold in run.holds if hold.is_held]
        assert len({hold.key for _, hold in held}) == len(held), "two runs have one key"
        holders = {hold.key: run.id for run, hold in held}
        for each in self.flights:
            assert holders.get(each.key) == each.run, "a write can land without its key"
        for run, hold in held:
            if hold.on_conflict == "replace":
                assert run.started_at >= self.latest.get(hold.key, 0), "a stale run has the key"
                self.latest[hold.key] = run.started_at

    async def round(self):
        """Whether anything was left to do."""
        runs = await self.runs()
        self.check(runs)
        self.seen["queued"] += any(run.queued for run in runs)
        moves = await self.moves(runs)
        chosen = self.random.sample(moves, min(len(moves), 6))
        await asyncio.gather(
            *map(unless_refused, [*(do(it) for do, it in chosen), *self.meddling(runs)])
        )
        return bool(moves)


async def unless_refused(move):
    with suppress(Refused):
        await move


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_one_run_at_a_time_in_order_and_every_key_is_let_go(deployment, redis, seed):
    add_skills(deployment)
    deployment.configure(admins=["slack:U0ANA"], starts_per_minute=1000)
    with patch.dict(os.environ, deployment.env), chdir(deployment.folder):
        settings = load_settings(deployment.config)
    async with wired(settings) as one, wired(settings) as other:
        world = World(seed, [one, other], redis)
        with patch("state.relay.time", SimpleNamespace(time=lambda: time.time() + world.skew)):
            for _ in range(100):
                await world.round()
            world.is_calm = True
            for _ in range(6):
                while await world.round():
                    pass
                world.skew += KEY_IN_DOUBT + 1
            runs = await world.runs()
    assert [run.id for run in runs if run.holds or not run.ended] == []
    assert await redis.keys(keys.key_line("*")) + await redis.keys(keys.key_told("*")) == []
    assert all(world.seen[each] for each in ("queued", "together", "pick")), world.seen
