"""`Talk` for Teams. Of a channel's files, the bot reads only pictures, which lose their names."""

from tests.fakes.teams import CHANNEL
from tests.harness.chats.teams import TeamsChat


class TeamsTalk:
    def __init__(self, teams, ana, bo, conversation=CHANNEL):
        self.teams, self.people = teams, {"ana": ana, "bo": bo}
        #: The channel, until the first message has started the thread.
        self.thread = conversation
        #: A replica or its endpoint. Without one, requests go to the newest.
        self.via = None
        self.until = TeamsChat(ana).until
        self._latest = None

    async def open(self):
        return self

    @property
    def posts(self):
        return self.teams.posted(self.thread) if self._latest else []

    async def say(self, who, text, files=None):
        await self._send(self.people[who].message(text, self.thread, files=files))

    async def write(self, who, text, files=None):
        activity = self.people[who].message(text, self.thread, files=files, to_bot=False)
        await self._send(activity, is_delivered=self.teams.may_read)

    async def redeliver(self):
        await self._deliver(self._latest)

    async def shows(self, words):
        return await self.until(lambda: next((m for m in self.posts if words in m.words), None))

    async def tells(self, who, words):
        person = self.people[who]
        return await self.until(lambda: next((m for m in person.private if words in m.words), None))

    async def press(self, who, card, label):
        await self._deliver(self.people[who].click(card, label))

    async def _send(self, activity, is_delivered=True):
        self._latest, self.thread = activity, activity["conversation"]["id"]
        if is_delivered:
            await self._deliver(activity)

    async def _deliver(self, activity):
        ack = await self.teams.deliver(activity, via=getattr(self.via, "teams_url", self.via))
        assert ack.status == 200, ack
