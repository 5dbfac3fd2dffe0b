"""`Chat` and `Thread` for Slack, with the extras that only Slack's own tests need."""

from tests.fakes.slack import BOT_USER, CHANNEL
from tests.harness.chats.platform import RUN_ID, PlatformChat, PlatformThread
from tests.harness.waiting import eventually


def run_cards(slack):
    return [
        m
        for m in slack.messages
        if m.user == BOT_USER and not m.only_for and RUN_ID.search(m.words)
    ]


class SlackChat(PlatformChat):
    def __init__(self, person, channel=CHANNEL):
        super().__init__(person)
        self.channel, self.slack = channel, person.slack

    def _url_of(self, replica):
        return replica.slack_url

    def _type(self, text):
        return self.person.command(text, self.channel, via=self.via)

    def _run_cards(self):
        return run_cards(self.slack)

    def _thread(self, run_card):
        return SlackThread(self, run_card)

    async def until(self, check):
        """`eventually`, showing the whole workspace when it fails."""

        def workspace():
            refused = [f"{c.method}: {c.error}" for c in self.slack.calls if c.error]
            lines = [*self.slack.messages[-30:], *refused[-10:], *self.slack.breaches]
            return "\n" + "\n".join(map(str, lines))

        return await eventually(check, explain=workspace)


class SlackThread(PlatformThread):
    def __init__(self, chat, run_card):
        super().__init__(chat, run_card)
        self.channel, self.ts = run_card.channel, run_card.thread_ts or run_card.ts

    def _id_of(self, message):
        return message.ts

    @property
    def messages(self):
        """The bot's messages after the run card."""
        replies = self.chat.slack.replies(self.channel, self.ts)
        return [m for m in replies if m.user == BOT_USER and m.ts > self.run_card.ts]

    async def choose(self, label):
        card = await self._offering(label)
        self._answered.add(card.ts)
        ack = await self.person.press(card, label, via=self.chat.via)
        assert ack.status == 200, ack

    async def open_form(self, label="Fill in"):
        card = await self._offering(label)
        await self.person.press(card, label, via=self.chat.via)
        return await self.chat.until(lambda: self.person.modal)

    async def fill(self, values, label="Fill in"):
        card = await self._offering(label)
        modal = await self.open_form(label)
        await self.person.submit(values, via=self.chat.via)
        assert not modal.open, modal.errors
        self._answered.add(card.ts)

    def mention(self, text, **how):
        return self.person.mention(text, self.channel, self.ts, **how)
