"""Games of mind-reader, each with its own person and channel, and the times of their turns."""

import asyncio
import copy
import itertools
import re
import time
from dataclasses import dataclass

MODEL_SECONDS = 0.2
_PATIENCE = 60
_TAG = re.compile(r"tag-\d+")


@dataclass
class Turn:
    """The moments of one turn, by one clock."""

    clicked: float
    acknowledged: float
    model_asked: float
    model_replied: float
    card_posted: float


class Model:
    """Tags each question. The next prompt repeats the tag, which ties a call to its click."""

    def __init__(self):
        self.calls = {}  # the tag in a reply -> (the tag in its prompt, asked, replied)
        self._numbers = itertools.count()

    async def __call__(self, body):
        asked = time.perf_counter()
        answered = _TAG.search(body["messages"][-1]["content"])
        await asyncio.sleep(MODEL_SECONDS)
        tag = f"tag-{next(self._numbers)}"
        self.calls[tag] = (answered and answered[0], asked, time.perf_counter())
        return {"notes": "Asked: 2. Answers: 1. alive: yes.", "question": f"Is it {tag}?"}


class Game:
    def __init__(self, slack, model):
        self._slack, self._model = slack, model
        self._person, self._channel = slack.person(), slack.add_channel()
        self._playing = asyncio.Lock()
        self.unconfirmed = 0  # how often the bot asked for a click again

    async def start(self):
        ack = await self._person.command("mind-reader anything", self._channel)
        assert ack.status == 200, ack
        await self._next_card()

    async def turn(self, due=None):
        """Answer the open question. Times count from `due`, so a late click hides no delay."""
        clicked = due or time.perf_counter()
        async with self._playing:
            answered = self._tag
            ack = await self._person.press(self._card, "Yes")
            acknowledged = time.perf_counter()
            assert ack.status == 200, ack
            posted = await self._next_card()
            after, asked, replied = self._model.calls[self._tag]
            assert after == answered, f"{self._card} does not follow from {answered}"
            return Turn(clicked, acknowledged, asked, replied, posted)

    async def _next_card(self):
        posts = self._slack.posts[self._channel]
        while True:
            try:
                at, message = await asyncio.wait_for(posts.get(), _PATIENCE)
            except TimeoutError:
                shown = [m for m in self._slack.messages if m.channel == self._channel]
                raise AssertionError(f"No question came after {shown[-3:]}") from None
            if message.only_for and "not confirmed" in message.text:
                self.unconfirmed += 1
                await self._person.press(self._card, "Yes")
            elif "Yes" in message.labels:
                self._card, self._tag = copy.copy(message), _TAG.search(message.words)[0]
                return at


async def start_games(rig, count):
    """Games that wait at their first question."""
    rig.model.respond = model = Model()
    games = [Game(rig.slack, model) for _ in range(count)]
    for first in range(0, count, 25):
        await asyncio.gather(*(game.start() for game in games[first : first + 25]))
    await asyncio.sleep(2)  # for the run cards' edits, which come a second after a change
    return games


async def click(games, *, per_second, seconds):
    """Open loop: each click is sent on time, whatever became of those before it."""
    began, turns = time.perf_counter(), []
    async with asyncio.TaskGroup() as group:
        for number, game in zip(range(per_second * seconds), itertools.cycle(games)):
            due = began + number / per_second
            await asyncio.sleep(due - time.perf_counter())
            turns.append(group.create_task(game.turn(due)))
    return [turn.result() for turn in turns]
