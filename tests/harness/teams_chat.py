"""`Chat` and `Thread` for Teams, with the extras that only Teams' own tests need."""

import copy
import itertools

from tests.fakes.teams import CHANNEL
from tests.harness.slack_chat import ENDINGS, RUN_ID
from tests.harness.waiting import eventually


def run_cards(teams):
    return [message for message in teams.posted() if RUN_ID.search(message.words)]


class TeamsChat:
    def __init__(self, person, conversation=CHANNEL):
        self.person, self.conversation, self.teams = person, conversation, person.teams
        self._replicas = itertools.repeat(None)

    def alternate(self, *replicas):
        """Send each later request to the next of these."""
        self._replicas = itertools.cycle([replica.teams_url for replica in replicas])

    @property
    def via(self):
        return next(self._replicas)

    async def start(self, text):
        return await self.run_from(self.person.mention(text, self.conversation, via=self.via))

    async def ask(self, text):
        return await self.reply_to(self.person.mention(text, self.conversation, via=self.via))

    async def run_from(self, action):
        """Perform one of a `Person`'s actions, and return the run that it starts."""
        return TeamsThread(self, await self._after(action, lambda: run_cards(self.teams)))

    async def reply_to(self, action):
        """Perform one of a `Person`'s actions, and return what they alone are told."""
        return await self._after(action, lambda: self.person.private)

    async def _after(self, action, messages):
        before = set(messages())
        ack = await action
        assert ack.status == 200, ack
        return await self.until(lambda: next((m for m in messages() if m not in before), None))

    async def until(self, check):
        """`eventually`, showing the whole tenant when it fails."""
        teams = self.teams

        def tenant():
            refused = [f"{call.path}: {call.error}" for call in teams.calls if call.error]
            lines = [*teams.messages[-30:], *self.person.answers[-3:], *refused[-10:]]
            return "\n" + "\n".join(map(str, lines))

        def unless_breached():
            assert teams.breaches == []  # what is awaited may be the very thing that was refused
            return check()

        return await eventually(unless_breached, explain=tenant)


class TeamsThread:
    def __init__(self, chat, run_card):
        self.chat, self.run_card, self.person = chat, run_card, chat.person
        self.conversation = run_card.thread
        self._answered = set()

    @property
    def run_id(self):
        return RUN_ID.search(self.run_card.words)[1]

    @property
    def messages(self):
        """The bot's messages after the run card."""
        return [m for m in self.chat.teams.posted(self.conversation) if m.id > self.run_card.id]

    @property
    def text(self):
        return "\n".join(message.words for message in self.messages)

    async def question(self, holding=""):
        """A copy of the card as it is now, which can still be pressed after the card is edited."""
        return copy.copy(await self._open(lambda card: holding in card.words))

    async def choose(self, label):
        card = await self._open(lambda card: label in card.labels)
        self._answered.add(card.id)
        return await self._press(card, label)

    async def open_form(self, label="Fill in"):
        """The form, which takes the card's place for this person alone."""
        form = await self._press(await self._open(lambda card: label in card.labels), label)
        assert form.inputs, form
        return form

    async def submit(self, form, values):
        """Returns what this person sees next: the form again, if a value was refused."""
        return await self._press(form, form.labels[0], values)

    async def fill(self, values, label="Fill in"):
        form = await self.open_form(label)
        shown = await self.submit(form, values)
        assert not shown.inputs, shown
        self._answered.add(form.id)

    async def shows(self, words):
        return await self._first(lambda message: words in message.words)

    async def settled(self, card):
        """The card, once it has lost its buttons."""
        return await self._first(lambda message: message.id == card.id and not message.labels)

    async def ends(self, status):
        """The run card says so, and so does the thread, which therefore holds all that it will."""
        card, words = self.run_card, ENDINGS[status].lower()
        await self.chat.until(lambda: words in card.words.lower() and "Cancel" not in card.labels)
        await self.chat.until(lambda: self.messages and words in self.messages[-1].words.lower())

    def mention(self, text, **how):
        return self.person.mention(text, self.conversation, **how)

    async def _press(self, card, label, values=None):
        ack = await self.person.press(card, label, values, via=self.chat.via)
        assert ack.shown, ack
        return ack.shown

    async def _open(self, check):
        return await self._first(lambda m: m.labels and m.id not in self._answered and check(m))

    async def _first(self, check):
        return await self.chat.until(lambda: next(filter(check, self.messages), None))
