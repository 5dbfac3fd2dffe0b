"""The platforms of the crash test: they misbehave at random, and give each run its own channel."""

import asyncio
import copy
import math
from collections import Counter, defaultdict
from functools import partial

import aiohttp

from tests.fakes.slack import BOT_USER, FakeSlack
from tests.fakes.teams import FakeTeams
from tests.fakes.teams.tenant import BOT

_NO_ANSWER = (aiohttp.ClientError, TimeoutError)


class Channel:
    """What the bot has shown in one channel, kept apart so that nobody searches all of them."""

    def __init__(self):
        self.messages, self.private = [], []
        #: Each question's first card as it was posted, and all its cards as they are now.
        self.questions = {}

    def add(self, message, first_button):
        self.messages.append(message)
        if first_button and "Cancel" not in message.labels and "Retry" not in message.labels:
            self.questions.setdefault(first_button, (copy.copy(message), []))[1].append(message)


class Unreliable:
    def misbehave(self, chance, share):
        """Each fault hits its first chance, so that a short test meets all, and then `share`."""

        def hits(how, odds, call):
            return chance.random() < odds and self.allows(how, call)

        self._armed = []
        for route in self.ROUTES:
            for name, how in self.FAULTS.items():
                fail = partial(self.fail, route, how, stored=name == "dropped replies")
                if route == self.ROUTES[0]:
                    self._armed.append((name, fail(when=partial(hits, how, 1))))
                self._armed.append((name, fail(when=partial(hits, how, share), times=math.inf)))

    def allows(self, how, call):
        return True

    @property
    def faults(self):
        hits = Counter()
        for name, fault in self._armed:
            hits[f"{self.NAME} {name}"] += fault.hits
        return hits

    async def attempt(self, payload, replica, retry=0):
        """The acknowledgement, if there is one."""
        try:
            async with asyncio.timeout(self.WAITS):
                ack = await self.send(payload, replica, retry)
        except _NO_ANSWER:
            return None
        return ack if ack.status == 200 else None


class UnreliableSlack(Unreliable, FakeSlack):
    NAME, WAITS = "Slack", 3
    HAS_DIALOGS = False
    ROUTES = (
        "chat.postMessage",
        "chat.update",
        "conversations.replies",
        "chat.postEphemeral",
        "response_url",
    )
    FAULTS = {"429s": "ratelimited", "500s": "internal_error", "dropped replies": "drop"}  # noqa: RUF012

    def __init__(self):
        super().__init__(rate_limits=False)
        self.shown = defaultdict(Channel)

    def store(self, channel, *content, **details):
        message = super().store(channel, *content, **details)
        if message.only_for:
            self.shown[channel].private.append(message)
        elif message.user == BOT_USER:
            buttons = (action.get("value") for _, action in message.choices)
            self.shown[channel].add(message, next(buttons, None))
        return message

    async def _answer(self, *request, **details):
        response = await super()._answer(*request, **details)
        if '"error": "internal_error"' in response.text:
            response.set_status(500)
        return response

    def open(self, member, title):
        """A new channel, and the event that starts a run there."""
        person, channel = member.slack.person, self.add_channel()
        return self.shown[channel], person.event(person.write_mention(f"ticket {title}", channel))

    def click(self, member, card, label):
        return member.slack.person.click(card, label)

    def send(self, payload, replica, retry):
        return self.deliver(payload, via=replica.slack_url, retry=retry)

    def told(self, ack):
        """An answer to a click comes later, as a private message."""
        return []


class UnreliableTeams(Unreliable, FakeTeams):
    NAME, WAITS = "Teams", 5
    HAS_DIALOGS = True
    ROUTES = ("send", "update")
    FAULTS = {"429s": "Throttled", "500s": "ServiceError", "503s": 503, "dropped replies": "drop"}  # noqa: RUF012

    def __init__(self):
        super().__init__(rate_limits=False)
        self.shown, self._had_a_500 = defaultdict(Channel), set()

    def allows(self, how, call):
        """For a post, Teams' 500 means "do not retry", so the bot gives it up at the second."""
        if (how, call.route) != ("ServiceError", "send"):
            return True
        channel = call.conversation.partition(";")[0]
        is_first = channel not in self._had_a_500
        self._had_a_500.add(channel)
        return is_first

    def store(self, conversation, **content):
        message = super().store(conversation, **content)
        if message.only_for:
            self.shown[conversation.partition(";")[0]].private.append(message)
        elif message.sender == BOT:
            buttons = (str(action.get("data")) for action in message.actions)
            self.shown[conversation.partition(";")[0]].add(message, next(buttons, None))
        return message

    def open(self, member, title):
        channel = self.channel(title)
        return self.shown[channel], member.teams.person.message(f"ticket {title}", channel)

    def click(self, member, card, label):
        return member.teams.person.click(card, label)

    def send(self, payload, replica, retry):
        return self.deliver(payload, via=replica.teams_url)

    def told(self, ack):
        return [ack.shown] if ack.shown else []
