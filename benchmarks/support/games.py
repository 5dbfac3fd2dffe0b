"""Games of mind-reader or of a model-free loop, each with its own person and channel."""

import asyncio
import copy
import itertools
import re
import time
from dataclasses import dataclass

MODEL_SECONDS = 0.2
LOOP = """
    name: Loop
    steps:
      - id: answer
        type: confirmation
        message: Go on?
        output: reply
        options: [{label: "Yes", action: goto, goto_step: answer}, {label: "No", action: abort}]
"""
_PATIENCE = 60
_TAG = re.compile(r"tag-\d+")


@dataclass
class Turn:
    """The moments of one turn, by one clock."""

    clicked: float
    acknowledged: float
    card_posted: float
    model_asked: float | None = None
    model_replied: float | None = None


class Model:
    """Tags each question. The next prompt repeats the tag, which ties a call to its click."""

    def __init__(self, seconds=MODEL_SECONDS):
        self._seconds = seconds
        self.calls = {}  # the tag in a reply -> (the tag in its prompt, asked, replied)
        self._numbers = itertools.count()

    async def __call__(self, body):
        asked = time.perf_counter()
        answered = _TAG.search(body["messages"][-1]["content"])
        await asyncio.sleep(self._seconds)
        tag = f"tag-{next(self._numbers)}"
        self.calls[tag] = (answered and answered[0], asked, time.perf_counter())
        return {"notes": "Asked: 2. Answers: 1. alive: yes.", "question": f"Is it {tag}?"}


class Game:
    """Of mind-reader, or with no model of the loop."""

    def __init__(self, slack, model=None):
        self._slack, self._model = slack, model
        self._person, self._channel = slack.person(), slack.add_channel()
        self._playing = asyncio.Lock()
        self.unconfirmed = 0  # how often the bot asked for a click again

    @property
    def run_id(self):
        return self._card.choices[0][1]["value"].rpartition(":")[2]

    @property
    def shown(self):
        return [message for message in self._slack.messages if message.channel == self._channel]

    async def start(self):
        command = "mind-reader anything" if self._model else "loop"
        ack = await self._person.command(command, self._channel)
        assert ack.status == 200, ack
        await self._next_card()

    async def turn(self, due=None):
        """Answer the open question. Times count from `due`, so a late click hides no delay."""
        clicked = due or time.perf_counter()
        async with self._playing:
            answered = self._card
            ack = await self._person.press(answered, "Yes")
            acknowledged = time.perf_counter()
            assert ack.status in (200, 503), ack  # 503 comes with "not confirmed"
            posted = await self._next_card()
            if not self._model:
                return Turn(clicked, acknowledged, posted)
            after, asked, replied = self._model.calls[_TAG.search(self._card.words)[0]]
            assert after == _TAG.search(answered.words)[0], f"{self._card} follows {answered}"
            return Turn(clicked, acknowledged, posted, asked, replied)

    async def time_alone(self):
        """From a click to the next card. A pause keeps its other work out of the next turn."""
        turn = await self.turn()
        await asyncio.sleep(0.01)
        return turn.card_posted - turn.clicked

    async def play(self, turns):
        for _ in range(turns):
            await self.turn()

    async def _next_card(self):
        posts = self._slack.posts[self._channel]
        while True:
            try:
                at, message = await asyncio.wait_for(posts.get(), _PATIENCE)
            except TimeoutError:
                raise AssertionError(f"No question came after {self.shown[-3:]}") from None
            if message.only_for and "not confirmed" in message.text:
                self.unconfirmed += 1
                await self._person.press(self._card, "Yes")
            elif "Yes" in message.labels:
                self._card = copy.copy(message)
                return at


async def settle():
    """Wait for the run cards' edits, which come within 2 s of a change."""
    await asyncio.sleep(2)


async def start_games(rig, count, model_seconds=MODEL_SECONDS):
    """Games of mind-reader that wait at their first question."""
    rig.model.respond = model = Model(model_seconds)
    return await _start([Game(rig.slack, model) for _ in range(count)])


async def start_loops(rig, count):
    return await _start([Game(rig.slack) for _ in range(count)])


async def _start(games):
    for first in range(0, len(games), 25):
        await asyncio.gather(*(game.start() for game in games[first : first + 25]))
    await settle()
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
