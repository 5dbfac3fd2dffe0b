"""`Chat` and `Thread` for Teams, with the extras that only Teams' own tests need."""

from tests.fakes.teams import CHANNEL
from tests.harness.chats.platform import RUN_ID, PlatformChat, PlatformThread
from tests.harness.waiting import eventually


def run_cards(teams):
    return [message for message in teams.posted() if RUN_ID.search(message.words)]


class TeamsChat(PlatformChat):
    def __init__(self, person, conversation=CHANNEL):
        super().__init__(person)
        self.conversation, self.teams = conversation, person.teams

    def _url_of(self, replica):
        return replica.teams_url

    def _type(self, text):
        return self.person.mention(text, self.conversation, via=self.via)

    def _run_cards(self):
        return run_cards(self.teams)

    def _thread(self, run_card):
        return TeamsThread(self, run_card)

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


class TeamsThread(PlatformThread):
    def __init__(self, chat, run_card):
        super().__init__(chat, run_card)
        self.conversation = run_card.thread

    def _id_of(self, message):
        return message.id

    @property
    def messages(self):
        """The bot's messages after the run card."""
        return [m for m in self.chat.teams.posted(self.conversation) if m.id > self.run_card.id]

    async def choose(self, label):
        card = await self._offering(label)
        self._answered.add(card.id)
        return await self._press(card, label)

    async def open_form(self, label="Fill in"):
        """The dialog, which this person alone sees, or a card that is a form itself."""
        card = await self._open(lambda card: label in card.labels or card.inputs)
        form = card if card.inputs else await self._press(card, label)
        assert form.inputs, form
        return form

    async def submit(self, form, values):
        """Returns the form again if it was refused, and None if its dialog has closed."""
        ack = await self.person.press(form, form.labels[0], values, via=self.chat.via)
        assert ack.status == 200, ack
        return ack.shown

    async def fill(self, values, label="Fill in"):
        form = await self.open_form(label)
        shown = await self.submit(form, values)
        assert not (shown and shown.inputs), shown
        self._answered.add(form.id)

    def mention(self, text, **how):
        return self.person.mention(text, self.conversation, **how)

    async def _press(self, card, label, values=None):
        ack = await self.person.press(card, label, values, via=self.chat.via)
        assert ack.shown, ack
        return ack.shown
