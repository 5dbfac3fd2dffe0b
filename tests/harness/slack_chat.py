"""`Chat` and `Thread` for Slack, with the extras that only Slack's own tests need."""

import copy
import itertools
import re

from tests.fakes.slack import BOT_USER, CHANNEL
from tests.harness.waiting import eventually

#: What the run card says at each ending.
ENDINGS = {
    "completed": "Completed",
    "aborted": "Stopped",
    "rejected": "Rejected",
    "expired": "nobody answered in time",
    "cancelled": "Cancelled",
    "failed": "Failed",
}
RUN_ID = re.compile(r"Started by .* run `?(\w+)")


def run_cards(slack):
    return [m for m in slack.messages if not m.only_for and RUN_ID.search(m.words)]


class SlackChat:
    def __init__(self, person, channel=CHANNEL):
        self.person, self.channel, self.slack = person, channel, person.slack
        self._replicas = itertools.repeat(None)

    def alternate(self, *replicas):
        """Send each later request to the next of these."""
        self._replicas = itertools.cycle([replica.slack_url for replica in replicas])

    @property
    def via(self):
        return next(self._replicas)

    async def start(self, text):
        return await self.run_from(self.person.command(text, self.channel, via=self.via))

    async def ask(self, text):
        return await self.reply_to(self.person.command(text, self.channel, via=self.via))

    async def run_from(self, action):
        """Perform one of a `Person`'s actions, and return the run that it starts."""
        return SlackThread(self, await self._after(action, lambda: run_cards(self.slack)))

    async def reply_to(self, action):
        """Perform one of a `Person`'s actions, and return what they alone are told."""
        return await self._after(action, lambda: self.person.private)

    async def _after(self, action, messages):
        before = set(self.slack.messages)
        ack = await action
        assert ack.status == 200, ack
        return await self.until(
            lambda: next((m for m in messages() if m not in before and m.user == BOT_USER), None)
        )

    async def until(self, check):
        """`eventually`, showing the whole workspace when it fails."""

        def workspace():
            refused = [f"{c.method}: {c.error}" for c in self.slack.calls if c.error]
            lines = [*self.slack.messages[-30:], *refused[-10:], *self.slack.breaches]
            return "\n" + "\n".join(map(str, lines))

        return await eventually(check, explain=workspace)


class SlackThread:
    def __init__(self, chat, run_card):
        self.chat, self.run_card, self.person = chat, run_card, chat.person
        self.channel, self.ts = run_card.channel, run_card.thread_ts or run_card.ts
        self._answered = set()

    @property
    def run_id(self):
        return RUN_ID.search(self.run_card.words)[1]

    @property
    def messages(self):
        """The bot's messages after the run card."""
        replies = self.chat.slack.replies(self.channel, self.ts)
        return [m for m in replies if m.user == BOT_USER and m.ts > self.run_card.ts]

    @property
    def text(self):
        return "\n".join(message.words for message in self.messages)

    async def question(self, holding=""):
        """A copy of the card as it is now, which can still be pressed after the card is edited."""
        return copy.copy(await self._open(lambda card: holding in card.words))

    async def choose(self, label):
        card = await self._open(lambda card: label in card.labels)
        self._answered.add(card.ts)
        ack = await self.person.press(card, label, via=self.chat.via)
        assert ack.status == 200, ack

    async def open_form(self, label="Fill in"):
        card = await self._open(lambda card: label in card.labels)
        await self.person.press(card, label, via=self.chat.via)
        return await self.chat.until(lambda: self.person.modal)

    async def fill(self, values, label="Fill in"):
        card = await self._open(lambda card: label in card.labels)
        modal = await self.open_form(label)
        await self.person.submit(values, via=self.chat.via)
        assert not modal.open, modal.errors
        self._answered.add(card.ts)

    async def shows(self, words):
        return await self._first(lambda message: words in message.words)

    async def settled(self, card):
        """The card, once it has lost its buttons."""
        return await self._first(lambda message: message.ts == card.ts and not message.labels)

    async def ends(self, status):
        """The run card says so, and so does the thread, which therefore holds all that it will."""
        card, words = self.run_card, ENDINGS[status].lower()
        await self.chat.until(lambda: words in card.words.lower() and "Cancel" not in card.labels)
        await self.chat.until(lambda: self.messages and words in self.messages[-1].words.lower())

    def mention(self, text, **how):
        return self.person.mention(text, self.channel, self.ts, **how)

    async def _open(self, check):
        return await self._first(lambda m: m.labels and m.ts not in self._answered and check(m))

    async def _first(self, check):
        return await self.chat.until(lambda: next(filter(check, self.messages), None))
