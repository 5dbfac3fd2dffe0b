"""Conversations with the assistant on Slack, each turn timed to the model's request."""

import asyncio
import itertools
import time

from benchmarks.support.skills import prose
from tests.fakes.model import text_of
from tests.fakes.slack import BOT_USER

#: In characters.
MESSAGE, REPLY, SUMMARY = 200, 800, 3000
_PATIENCE = 30


def with_assistant(deployment):
    deployment.configure(assistant={}, starts_per_minute=100_000)


class Model:
    """Answers at once."""

    def __init__(self):
        self.asked_at, self.prompt, self.summaries = None, "", 0
        self._numbers = itertools.count()

    def __call__(self, body):
        asked_at, number = time.perf_counter(), next(self._numbers)
        if text_of(body["messages"][0]).startswith("Sum up this conversation"):
            self.summaries += 1
            return prose(SUMMARY, number)
        self.asked_at, self.prompt = asked_at, "\n".join(map(text_of, body["messages"]))
        return f"Reply {number:05}: {prose(REPLY - 13, number)}"


class Thread:
    """One person's, in a channel of its own. `earlier` messages by others are there already."""

    def __init__(self, rig, earlier=0):
        if not isinstance(rig.model.respond, Model):
            rig.model.respond = Model()
        self.model, self._slack = rig.model.respond, rig.slack
        self._person, self._channel = rig.slack.person(), rig.slack.add_channel()
        self.root, self._numbers = None, itertools.count()
        others = [rig.slack.person(f"U0COLLEAGUE{number}") for number in range(3)]
        for number in range(earlier):
            words = f"Earlier {number}: {prose(MESSAGE, number)}"
            message = others[number % 3].write(words, self._channel, self.root)
            self.root = self.root or message.ts

    async def say(self, *, mention=True, skill="", via=None):
        """Seconds from the sending of a message to the model's request. It awaits the reply."""
        words = f"Message {next(self._numbers):05}: {prose(MESSAGE - 15, self.root)}"
        write = self._person.write_mention if mention else self._person.write
        message = write(f"{skill} {words}".strip(), self._channel, self.root)
        self.root = self.root or message.ts
        posts = self._slack.posts[self._channel] = asyncio.Queue()
        sent = time.perf_counter()
        ack = await self._slack.announce(message, via=via)
        assert ack.status == 200, ack
        while True:
            _, post = await asyncio.wait_for(posts.get(), _PATIENCE)
            if post.user == BOT_USER and post.words.startswith("Reply "):
                assert words in self.model.prompt
                return self.model.asked_at - sent
