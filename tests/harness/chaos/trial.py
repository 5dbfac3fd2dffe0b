"""The crash test: three replicas serve runs with quorums and writes while everything fails.

The seed fixes each run's plan and the dice; what a fault meets is up to the machine's timing.
Nothing here reads the product's own state.
"""

import asyncio
import math
import time
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass
from random import Random

from tests.fakes.mcp_server import FakeMcp
from tests.harness.chaos.people import DRAFT, HARMS, PLANS, Story
from tests.harness.chaos.platforms import UnreliableSlack, UnreliableTeams
from tests.harness.deployment import LEASE, Deployment
from tests.harness.redis_server import RedisServer, frozen
from tests.harness.team import Team

_WRITE = {"tool": "tracker_create_issue", "params": {"title": "{{ inputs.title }}", "body": DRAFT}}
_SKILL = {
    "name": "Ticket",
    "inputs": [{"name": "title"}],
    "steps": [{"id": "create", "type": "tool", **_WRITE}],
}
_TWO_OTHERS = {"approvers": ["sre"], "quorum": 2, "allow_self": False, "editable": ["body"]}
_FAULTS = (
    "replicas killed",
    "replicas frozen and thawed",
    "Redis restarts",
    "Redis pauses",
    "commands refused by a full Redis",
    "redeliveries",
    *(f"{p.NAME} {fault}" for p in (UnreliableSlack, UnreliableTeams) for fault in p.FAULTS),
)


@dataclass
class Size:
    runs: int
    #: Each fills, kills and pauses Redis, kills one replica and freezes another.
    rounds: int
    #: Of the platforms' calls, for each kind of fault.
    share: float
    #: Seconds that people wait for anything before it counts as lost or stuck.
    patience: float
    #: Seconds after which no more runs start.
    limit: float = 420
    at_once: int = 40


@dataclass
class Report:
    #: For each of `HARMS`, the runs that it befell.
    harms: dict[str, list[str]]
    seen: Counter
    breaches: list[str]

    @property
    def faults_missing(self):
        return [fault for fault in _FAULTS if not self.seen[fault]]


class World:
    def __init__(self, deployment, redis, tracker, size, seed):
        self.deployment, self.redis, self.tracker, self.size = deployment, redis, tracker, size
        self.team, self.patience, self.chance = Team(deployment), size.patience, Random(seed)
        self.platforms = (deployment.slack, deployment.teams)
        self.replicas, self.stories, self.seen = [], {}, Counter()
        self._over = False
        deployment.skill("ticket", _SKILL)
        deployment.configure(
            mcp_servers={"tracker": tracker.config},
            policies=[{"tools": ["tracker_*"], "approval": _TWO_OTHERS}],
            starts_per_minute=size.runs * 10,
        )

    def writes(self):
        return Counter(call["title"] for call in self.tracker.calls("create_issue"))

    async def play(self):
        await asyncio.gather(*(self._spawn() for _ in range(3)))
        for platform in self.platforms:
            platform.misbehave(Random(self.chance.random()), self.size.share)
        scripts = [(p, plan) for p in self.platforms for plan in PLANS]
        scripts = [
            (f"t{n}", *scripts[n % len(scripts)], Random(self.chance.random()))
            for n in range(self.size.runs)
        ]
        self.chance.shuffle(scripts)
        deadline = time.monotonic() + self.size.limit
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._break_things())
            await asyncio.gather(*(self._work(scripts, deadline) for _ in range(self.size.at_once)))
            self._over = True
        # Any claim that a dead replica held runs out, so a repeat still to come is counted.
        await asyncio.sleep(2.5)
        return self._report()

    async def _spawn(self):
        self.replicas.append(await self.deployment.spawn())

    async def _work(self, scripts, deadline):
        while scripts and time.monotonic() < deadline:
            story = Story(self, *scripts.pop())
            self.stories[story.title] = story
            await story.play()
            self.seen["runs"] += 1

    async def _break_things(self):
        size = self.size
        for turn in range(size.rounds):
            await self._until(lambda turn=turn: self.seen["runs"] >= turn * size.runs / size.rounds)
            if self._over:
                return
            self.tracker.hold()
            before = self.writes()
            await self._fill_redis()
            self._kill(await self._sender_since(before))
            sleeper = await self._sender_since(before)
            with frozen(sleeper):
                self.tracker.release()
                await self._restart_redis(longest=3 if turn else 0.5)
                # In this order: a replica refuses to start while Redis is down.
                starting = asyncio.create_task(self._spawn())
                await self._outlast_claims(sleeper)
            self._count("replicas frozen and thawed")
            await self._pause_redis()
            await starting
            if turn % 2:  # a write that never arrives, whose outcome is unknown too
                self.tracker.answer_with(502)
                await asyncio.sleep(0.5)
                self.tracker.answer_with(None)

    def _count(self, fault):
        """One that came after the last run has tested nothing."""
        self.seen[fault] += not self._over

    async def _sender_since(self, before):
        """A live replica that is sending a write, if one does so soon.

        The replica that took a run's last vote is nearly always the one that sends its write.
        """

        def senders():
            voted = (self.stories[title].replica for title in self.writes() - before)
            return [replica for replica in voted if replica in self.replicas]

        await self._until(senders, seconds=3 * LEASE)
        return [*senders(), *self.replicas][0]

    def _kill(self, victim):
        self.replicas.remove(victim)
        victim.kill()
        self._count("replicas killed")

    async def _outlast_claims(self, sleeper):
        """Until another replica has taken over one of its writes."""
        waiting = [s for s in self.stories.values() if s.replica is sleeper and not s.is_in_doubt]

        def is_taken_over():
            return any(story.is_in_doubt for story in waiting)

        await self._until(is_taken_over, seconds=3 * LEASE)
        self.seen["writes taken over from a frozen replica"] += is_taken_over()

    async def _fill_redis(self):
        """While people are voting."""
        clicks, refusals = self.seen["clicks acknowledged"], self.redis.refusals()
        await self._until(lambda: self.seen["clicks acknowledged"] > clicks)
        with self.redis.full():
            await self._until(lambda: self.redis.refusals() > refusals + 5, seconds=LEASE)
        self.seen["commands refused by a full Redis"] += self.redis.refusals() - refusals

    async def _restart_redis(self, longest):
        await asyncio.sleep(self.chance.uniform(0, 0.3))
        self.redis.kill()
        await asyncio.sleep(self.chance.uniform(0.3, longest))
        await asyncio.to_thread(self.redis.start)
        self._count("Redis restarts")

    async def _pause_redis(self):
        """For long enough that every claim lapses."""
        self._count("Redis pauses")
        with frozen(self.redis):
            await asyncio.sleep(LEASE * 1.1)

    async def _until(self, check, seconds=math.inf):
        deadline = time.monotonic() + seconds
        while not (self._over or check() or time.monotonic() > deadline):
            await asyncio.sleep(0.05)

    def _report(self):
        harms, writes = {harm: [] for harm in HARMS}, self.writes()
        calls = self.tracker.calls("create_issue")
        assert writes.keys() <= self.stories.keys(), "a write that nobody asked for"
        for replica in self.replicas:
            assert replica.process.poll() is None, f"a replica died by itself:\n{replica.log}"
        for title, story in self.stories.items():
            story.judge([call["body"] for call in calls if call["title"] == title])
            shown = story.channel.messages + story.channel.private
            for harm, what in story.harms.items():
                harms[harm].append(f"{title} in {story.platform.NAME}: {what}: {shown}")
        seen = sum((p.faults for p in self.platforms), self.seen + Counter(writes=writes.total()))
        return Report(harms, seen, [breach for p in self.platforms for breach in p.breaches])


async def crash_test(folder, size, seed=1):
    async with AsyncExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder / "redis", durable=True))
        slack = await stack.enter_async_context(UnreliableSlack())
        teams = await stack.enter_async_context(UnreliableTeams())
        tracker = await stack.enter_async_context(FakeMcp(folder / "tracker", "http"))
        env = {"REDIS_URL": redis.url} | slack.env() | teams.env()
        deployment = await stack.enter_async_context(
            Deployment(folder, env, slack=slack, teams=teams)
        )
        return await World(deployment, redis, tracker, size, seed).play()
