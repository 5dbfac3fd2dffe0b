"""The crash test of conversations: two replicas serve whole ones, and are killed again and again.

The seed fixes after how many calls to a platform or the model each kill comes, and which messages
are delivered twice. Nothing here reads the product's own state.

Slack must show each reply once. Teams cannot look up a post whose confirmation was lost, so there a
kill may show one twice; it is the same answer, and the first copies are in order.
"""

import asyncio
import copy
import itertools
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from random import Random

import aiohttp

from tests.fakes.mcp_server import FakeMcp
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.fakes.teams import FakeTeams
from tests.harness.chaos.nursery import Nursery
from tests.harness.chats.platform import RUN_ID
from tests.harness.deployment import Deployment
from tests.harness.redis_server import RedisServer
from tests.harness.talks import story
from tests.harness.talks.slack import SlackTalk
from tests.harness.talks.stage import replies
from tests.harness.talks.teams import TeamsTalk
from tests.harness.team import Team
from tests.harness.waiting import eventually

#: A replica whose sweeps are half a lease apart takes nothing over, so this must span several.
_LEASE = 3
_PATIENCE = 90
_MOST_CALLS_BETWEEN_KILLS = 25


@dataclass
class Size:
    #: Conversations go on starting until there have been this many.
    kills: int
    at_once: int


@dataclass
class Report:
    harms: list[str]
    seen: Counter


class _Insistent:
    """A platform that delivers to any replica until one confirms it, and sometimes once more."""

    async def deliver(self, payload, **_):
        world, deadline = self.world, time.monotonic() + _PATIENCE
        while not (ack := await self._attempt(payload)):
            assert time.monotonic() < deadline, "a delivery was never confirmed"
            world.seen["deliveries not confirmed"] += 1
            await asyncio.sleep(0.05)
        if world.chance.random() < 0.3:
            world.seen["redeliveries"] += 1
            await self._attempt(payload)
        return ack

    async def _attempt(self, payload):
        world = self.world
        world.busy = world.chance.choice(world.replicas)
        with suppress(aiohttp.ClientError, TimeoutError):
            ack = await super().deliver(payload, via=getattr(world.busy, self.URL))
            if ack.status == 200 and "not confirmed" not in str(ack.body):
                return ack
        return None


class _Slack(_Insistent, FakeSlack):
    URL = "slack_url"


class _Teams(_Insistent, FakeTeams):
    URL = "teams_url"


class _World:
    def __init__(self, deployment, model, tracker, size, seed):
        self.slack, self.teams, self.model = deployment.slack, deployment.teams, model
        self.slack.world = self.teams.world = self
        self.tracker, self.size, self.team = tracker, size, Team(deployment)
        self.chance, self._moments = Random(seed), Random(seed)
        #: The replica that was sent the latest request, and so most likely has work in hand.
        self.replicas, self.busy = [], None
        self.seen, self.harms, self.talks = Counter(), [], {}
        self._numbers, self._room = itertools.count(), self.slack.add_channel()
        model.respond = story.respond
        deployment.skill("recap", story.RECAP)
        rule = {"tools": ["tracker_create*"]}
        deployment.configure(
            assistant=story.ASSISTANT,
            mcp_servers={"tracker": tracker.config},
            destinations={"board": {"teams": self.team.board}, "room": {"slack": self._room}},
            policies=[
                rule | {"approval": story.TWO_OTHERS | {"to": to}} for to in ("board", "room")
            ],
            starts_per_minute=10_000,
        )

    async def play(self, nursery):
        # The third is a spare, so that two take requests while a new one starts.
        *self.replicas, spare = await asyncio.gather(*(nursery.spawn() for _ in range(3)))
        await self.team.di.teams.person.install(self.team.board)
        async with asyncio.TaskGroup() as tasks:
            killing = tasks.create_task(self._kill(nursery, spare))
            for _ in range(self.size.at_once):
                tasks.create_task(self._converse(killing))
        # Any claim that a dead replica held runs out, so a repeat still to come is counted.
        await asyncio.sleep(_LEASE + 1)
        for case, talk in self.talks.items():
            self.harms += [f"{case}: {harm}: {talk.posts}" for harm in self._judge(case, talk)]
        self.seen["model calls"] = len(self.model.requests)
        return Report(self.harms + self.slack.breaches + self.teams.breaches, self.seen)

    def _calls(self):
        return len(self.slack.calls) + len(self.teams.calls) + len(self.model.requests)

    async def _kill(self, nursery, spare):
        for left in reversed(range(self.size.kills)):
            moment = self._calls() + self._moments.randint(1, _MOST_CALLS_BETWEEN_KILLS)
            while self._calls() < moment:
                await asyncio.sleep(0.001)
            await asyncio.sleep(self._moments.choice([0, 0, 0.003, 0.01]))
            victim = self.busy if self.busy in self.replicas else self.replicas[0]
            victim.kill()
            self.replicas[self.replicas.index(victim)] = spare
            self.seen["replicas killed"] += 1
            spare = left and await nursery.spawn()

    async def _converse(self, killing):
        while not killing.done():
            number, ana, bo = next(self._numbers), self.team.ana, self.team.bo
            if number % 2:
                talk = TeamsTalk(self.teams, ana.teams.person, bo.teams.person)
            else:
                talk = SlackTalk(self.slack, ana.slack.person, bo.slack.person)
            self.seen[f"conversations in {'Teams' if number % 2 else 'Slack'}"] += 1
            talk.until = partial(eventually, seconds=_PATIENCE)
            case = f"case-{number:04}"
            try:
                await story.play(talk, case, lambda t=talk, c=case: self._approve(t, c))
                self.talks[case] = talk
            except AssertionError as error:
                self.harms.append(f"{case}: stuck: {str(error)[:60]}: {talk.posts}")

    def _writes(self, case):
        return [call["title"] for call in self.tracker.calls("create_issue")].count(case)

    async def _approve(self, talk, case):
        def elsewhere():
            is_in_slack = isinstance(talk, SlackTalk)
            there = (
                self.teams.posted(self.team.board)
                if is_in_slack
                else self.slack.visible(self._room)
            )
            return [card for card in there if case in card.words and "Approve" in card.labels]

        def asked():
            """By its first button, since Teams may show a card twice."""
            cards = [
                post for post in talk.posts if post.labels[:1] in (["Approve"], ["It happened"])
            ]
            return {_button(c): c for c in cards if _button(c) not in answered}

        def is_done():
            return "file" in replies(talk)

        answered = set()
        while await talk.until(lambda: is_done() or asked()) and not is_done():
            key, card = asked().popitem()
            answered.add(key)
            if "Approve" in card.labels:
                card = copy.copy((await talk.until(elsewhere))[-1])
                await self.team.ana.press(card)
                assert not self._writes(case), "written one vote short"
                await self.team.cy.press(card)
            else:
                self.seen["unknown outcomes"] += 1
                card = copy.copy(card)
                await self.team.ana.press(
                    card, "It happened" if self._writes(case) else "Run it again"
                )

    def _judge(self, case, talk):
        shown = replies(talk)
        if isinstance(talk, TeamsTalk):
            self.seen["replies shown twice in Teams"] += len(shown) - len(set(shown))
            shown = list(dict.fromkeys(shown))
        elif sum(map(story.is_summary, talk.posts)) != 1:
            yield "the summary is not there once"
        if shown != story.expected(case):
            yield "the replies are not each there once, in order"
        if self._writes(case) != 1:
            yield f"written {self._writes(case)} times"
        if len({found[1] for post in talk.posts if (found := RUN_ID.search(post.words))}) != 1:
            yield "not one run was handed over to"


def _button(card):
    return card.choices[0][1]["value"] if hasattr(card, "ts") else str(card.actions[0]["data"])


async def crash_test(folder, size, seed=1):
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        redis = stack.enter_context(RedisServer(folder / "redis"))
        slack, teams = (
            await enter(_Slack(rate_limits=False)),
            await enter(_Teams(rate_limits=False)),
        )
        model = await enter(FakeModel())
        env = {"REDIS_URL": redis.url} | slack.env() | teams.env() | model.env
        deployment = await enter(Deployment(folder, env, slack=slack, teams=teams))
        nursery = await enter(Nursery(deployment, _LEASE))
        tracker = await enter(FakeMcp(folder / "tracker", "http"))
        return await _World(deployment, model, tracker, size, seed).play(nursery)
