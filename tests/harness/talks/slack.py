"""`Talk` for Slack."""

from tests.fakes.slack import BOT_USER, CHANNEL
from tests.fakes.slack.people import escape
from tests.harness.chats.slack import SlackChat


class SlackTalk:
    def __init__(self, slack, ana, bo, channel=CHANNEL):
        self.slack, self.channel = slack, channel
        self.people = {"ana": ana, "bo": bo}
        #: A replica's `slack_url`. Without one, the usual route.
        self.via = None
        #: The thread's root, and the latest message that a person wrote in it.
        self.ts = self.latest = None
        self.until = SlackChat(ana, channel).until

    @property
    def posts(self):
        replies = self.slack.replies(self.channel, self.ts) if self.ts else []
        return [message for message in replies if message.user == BOT_USER]

    @property
    def statuses(self):
        return self.slack.statuses.get((self.channel, self.ts), [])

    async def say(self, who, text, files=None):
        await self._send(self.people[who].write_mention(text, self.channel, self.ts, files))

    async def write(self, who, text, files=None):
        await self._send(self.people[who].write(escape(text), self.channel, self.ts, files))

    async def redeliver(self):
        await self._send(self.latest, retry=1)

    async def shows(self, words):
        return await self._first(lambda: self.posts, words)

    async def tells(self, who, words):
        return await self._first(lambda: self.people[who].private, words)

    async def press(self, who, card, label):
        ack = await self.people[who].press(card, label, via=self.via)
        assert ack.status == 200, ack

    async def _send(self, message, retry=0):
        self.ts, self.latest = self.ts or message.ts, message
        ack = await self.slack.announce(message, via=self.via, retry=retry)
        assert ack is None or ack.status == 200, ack

    async def _first(self, messages, words):
        return await self.until(lambda: next((m for m in messages() if words in m.words), None))
