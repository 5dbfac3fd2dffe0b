"""The crash test: three replicas serve every kind of run that writes, while everything fails.

The seed fixes the stories and the dice; what a fault meets is up to the machine's timing.
Nothing here reads the product's own state.
"""

import asyncio
import itertools
import time
from collections import Counter, deque
from contextlib import AsyncExitStack
from dataclasses import dataclass
from random import Random

import httpx2

from tests.fakes.model import FakeModel
from tests.harness.chaos import commands, conversations, faults, programs
from tests.harness.chaos.nursery import Nursery
from tests.harness.chaos.people import HARMS, OTHER
from tests.harness.chaos.platforms import UnreliableSlack, UnreliableTeams
from tests.harness.chaos.screens import Screen
from tests.harness.chaos.tools import Tools
from tests.harness.deployment import LEASE, Deployment
from tests.harness.programs import bearer
from tests.harness.sentinel import Replicated
from tests.harness.talks import story as talk
from tests.harness.team import Team

#: Each is played on each platform, and then the deck is shuffled again.
_DECK = (
    *((commands.Ticket, plan) for plan in ("completed", "completed", "rejected", "cancelled")),
    (commands.EditedTicket, "completed"),
    (commands.Items, "completed"),
    (commands.Unattended, "completed"),
    (commands.Unattended, "completed"),
    (commands.Standing, "completed"),
    (programs.Hooks, "completed"),
    (programs.UnattendedHooks, "completed"),
    (programs.Gateway, "completed"),
    (programs.Gateway, "rejected"),
    (programs.UnattendedGateway, "completed"),
    (conversations.Conversation, "completed"),
)
DECK = 2 * sum(kind.RUNS for kind, _ in _DECK)
_WANTED = (
    *faults.COUNTED,
    "bytes that failovers lost",
    "redeliveries",
    "gateway calls repeated",
    *(f"{p.NAME} {fault}" for p in (UnreliableSlack, UnreliableTeams) for fault in p.FAULTS),
    *(f"runs {kind.KIND}" for kind, _ in _DECK),
)


@dataclass
class Size:
    runs: int
    #: How often each of the faults comes.
    rounds: int
    #: Of the platforms' calls and the REST tool's, for each kind of fault.
    share: float
    #: Seconds that people wait for anything before it counts as lost or stuck.
    patience: float
    #: Seconds for which Redis may be down at a restart.
    longest_outage: float = 0.5
    #: Stories, each of one or more runs.
    at_once: int = 24
    #: The setting. Redis has one replica.
    redis_replicas: int = 1


@dataclass
class Report:
    #: For each of `HARMS` and `OTHER`, an account of each story that it befell.
    harms: dict[str, list[str]]
    seen: Counter
    breaches: list[str]

    @property
    def missing(self):
        """The faults and the kinds of run that never came."""
        return [each for each in _WANTED if not self.seen[each]]


class World:
    def __init__(self, deployment, nursery, nodes, tools, agents, size, seed, progress):
        self.nodes, self.tools, self.agents, self.size = nodes, tools, agents, size
        self._nursery, self._chance, self._progress = nursery, Random(seed), progress
        self.team, self.platforms = Team(deployment), (deployment.slack, deployment.teams)
        #: `busy` is the replica that was sent the latest request.
        self.replicas, self.busy, self.seen = [], None, Counter()
        self.stories, self.playing, self._ended, self._diary = {}, set(), deque(), []
        self._screens = deployment.slack.screens
        kinds = (commands, programs, conversations)
        for kind in kinds:
            for id, skill in kind.SKILLS.items():
                deployment.skill(id, skill)
        deployment.configure(
            **tools.config,
            **programs.CONFIG,
            assistant=talk.ASSISTANT,
            destinations={p.NAME.lower(): {p.NAME.lower(): p.room} for p in self.platforms},
            policies=[policy for kind in kinds for policy in kind.POLICIES],
            redis_replicas=size.redis_replicas,
            starts_per_minute=100_000,
            # So that Redis, which is copied whole at each failover, stops growing.
            retention="5m",
            audit_retention="5m",
        )

    @property
    def calls(self):
        return sum(platform.call_count for platform in self.platforms)

    def note(self, what):
        self._diary.append((time.time(), what))

    async def spawn(self):
        self.replicas.append(await self._nursery.spawn())

    async def play(self):
        await asyncio.gather(*(self.spawn() for _ in range(3)))
        self.platforms[1].endpoint = self.replicas[0].teams_url
        await self.team.di.teams.person.install(self.team.board)
        for platform in self.platforms:
            platform.misbehave(Random(self._chance.random()), self.size.share)
        stories, seats = list(self._deal()), asyncio.Semaphore(self.size.at_once)
        plan = faults.Faults(self, Random(self._chance.random())).round * self.size.rounds
        cuts = [len(stories) * n // len(plan) for n in range(len(plan) + 1)]
        async with asyncio.TaskGroup() as tasks:
            # Each fault has its share of the stories, so that none can miss the faults.
            for fault, (start, end) in zip(plan, itertools.pairwise(cuts), strict=True):
                breaking = tasks.create_task(self._break(fault))
                for story in stories[start:end]:
                    await seats.acquire()
                    self.playing.add(story)
                    tasks.create_task(self._play(story, seats))
                await breaking
                self._forget(time.monotonic() - self.size.patience)
                self._progress(self)
        # Any claim that a dead replica held runs out, so a repeat still to come is counted.
        await asyncio.sleep(LEASE + 0.5)
        await self._check_replicas()
        self._forget(time.monotonic())
        return self._report()

    def _deal(self):
        left, deck = self.size.runs, [(*card, p) for card in _DECK for p in self.platforms]
        while left:
            for kind, plan, platform in self._chance.sample(deck, len(deck)):
                if left >= kind.RUNS:
                    left -= kind.RUNS
                    case, chance = f"case-{len(self.stories):05}", Random(self._chance.random())
                    self.stories[case] = kind(self, case, platform, chance, plan)
                    yield self.stories[case]

    async def _break(self, fault):
        self.note(f"begins: {fault.__name__}")
        await fault()
        self.note(f"is over: {fault.__name__}")
        await self._check_replicas()

    async def _check_replicas(self):
        for replica in self.replicas:
            assert await replica.get("/healthz"), f"The replica at {replica.port} died by itself."

    async def _play(self, story, seats):
        self._screens[story.case] = story.screen
        await story.play()
        self.playing.remove(story)
        self._ended.append((time.monotonic(), story))
        self.seen.update(dict.fromkeys(["runs", f"runs {story.KIND}"], story.RUNS))
        seats.release()

    def _forget(self, moment):
        """The screens of the unharmed stories that ended before then. Their writes still count."""
        while self._ended and self._ended[0][0] <= moment:
            _, story = self._ended.popleft()
            story.judge_screen()
            story.judge_writes()
            del self._screens[story.case]
            if not story.harms:
                story.screen = Screen()
        for platform in self.platforms:
            platform.forget()

    def _account(self, story, what):
        """With the faults of its time, by the clock of the replicas' logs."""
        since, until = story.diary[0][0] - 10, story.diary[-1][0]
        diary = story.diary + [each for each in self._diary if since < each[0] < until]
        lines = [f"{story.case}, {story.KIND}, {story.plan}, in {story.platform.NAME}: {what}"]
        lines += [f"runs {story.screen.runs}, writes {self.tools.writes(story.case)}"]
        lines += [f"{_clock(at)} {note}" for at, note in sorted(diary)]
        return "\n  ".join([*lines, *map(repr, story.screen.messages + story.screen.private)])

    def _report(self):
        harms = {harm: [] for harm in (*HARMS, OTHER)}
        assert self.stories.keys() >= set(self.tools.cases), "a write that nobody asked for"
        for story in self.stories.values():
            story.judge_writes()
            for harm, what in story.harms.items():
                harms[harm].append(self._account(story, what))
        seen = sum((p.faults for p in self.platforms), self.seen)
        seen["writes"] = len(self.tools.cases)
        return Report(harms, seen, [breach for p in self.platforms for breach in p.breaches])


def _clock(at):
    return time.strftime("%H:%M:%S", time.gmtime(at)) + f"{at % 1:.3f}"[1:]


async def crash_test(folder, size, seed=1, progress=lambda world: None):
    """`progress` is called after each fault. The replicas' logs are left in `folder`."""
    async with AsyncExitStack() as stack:
        enter, screens = stack.enter_async_context, {}
        nodes = stack.enter_context(Replicated(folder / "redis"))
        slack, teams = await enter(UnreliableSlack(screens)), await enter(UnreliableTeams(screens))
        model = await enter(FakeModel())
        model.respond, model.requests = conversations.respond, deque(maxlen=0)
        env = {"REDIS_URL": nodes.url} | slack.env() | teams.env() | model.env
        deployment = await enter(Deployment(folder, env, slack=slack, teams=teams))
        nursery = await enter(Nursery(deployment, LEASE))
        await nodes.start()
        tools = await enter(Tools(folder / "tracker", Random(seed), size.share))
        agents = {
            room: await enter(httpx2.AsyncClient(headers=bearer(room), timeout=60, trust_env=False))
            for room in programs.ROOMS
        }
        world = World(deployment, nursery, nodes, tools, agents, size, seed, progress)
        return await world.play()
