"""What `Chat` and `Thread` do in the same way on Slack and on Teams."""

import copy
import itertools
import re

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


class PlatformChat:
    """A subclass gives `_url_of`, `_type`, `_run_cards`, `_thread` and `until`."""

    def __init__(self, person):
        self.person = person
        self._replicas = itertools.repeat(None)

    def alternate(self, *replicas):
        """Send each later request to the next of these."""
        self._replicas = itertools.cycle(map(self._url_of, replicas))

    @property
    def via(self):
        return next(self._replicas)

    async def start(self, text):
        return await self.run_from(self._type(text))

    async def ask(self, text):
        return await self.reply_to(self._type(text))

    async def run_from(self, action):
        """Perform one of a `Person`'s actions, and return the run that it starts."""
        return self._thread(await self._after(action, self._run_cards))

    async def reply_to(self, action):
        """Perform one of a `Person`'s actions, and return what they alone are told."""
        return await self._after(action, lambda: self.person.private)

    async def _after(self, action, messages):
        before = set(messages())
        ack = await action
        assert ack.status == 200, ack
        return await self.until(lambda: next((m for m in messages() if m not in before), None))


class PlatformThread:
    """A subclass gives `messages`, `_id_of` and the ways to answer."""

    def __init__(self, chat, run_card):
        self.chat, self.run_card, self.person = chat, run_card, chat.person
        self._answered = set()

    @property
    def run_id(self):
        return RUN_ID.search(self.run_card.words)[1]

    @property
    def text(self):
        return "\n".join(message.words for message in self.messages)

    async def question(self, holding=""):
        """A copy of the card as it is now, which can still be pressed after the card is edited."""
        card = await self._open(lambda card: holding in card.words and card.labels != ["Retry"])
        return copy.copy(card)

    async def shows(self, words):
        return await self._first(lambda message: words in message.words)

    async def settled(self, card):
        """The card, once it has lost its buttons."""
        return await self._first(lambda m: self._id_of(m) == self._id_of(card) and not m.labels)

    async def ends(self, status):
        """The run card says so, and so does the thread, which therefore holds all that it will."""
        card, words = self.run_card, ENDINGS[status].lower()
        await self.chat.until(lambda: words in card.words.lower() and "Cancel" not in card.labels)
        await self.chat.until(lambda: "cleaning up" not in card.words.lower())
        # A run that is cleaning up has said that it is cancelled, but not yet after its title.
        words = f"· {words}" if status == "cancelled" else words
        await self.chat.until(lambda: self.messages and words in self.messages[-1].words.lower())

    async def _offering(self, label):
        return await self._open(lambda card: label in card.labels)

    async def _open(self, check):
        return await self._first(
            lambda m: m.labels and self._id_of(m) not in self._answered and check(m)
        )

    async def _first(self, check):
        return await self.chat.until(lambda: next(filter(check, self.messages), None))
