"""The platforms of the crash test: they misbehave at random, and sort what they show by case.

A story has a channel of its own. In `room`, which all share, a thread is the case's that it names.
"""

import asyncio
import copy
import math
from collections import Counter, deque
from functools import partial
from typing import NamedTuple

import aiohttp

from tests.fakes.slack import BOT_USER, FakeSlack, Modal, Person
from tests.fakes.teams import FakeTeams
from tests.fakes.teams.tenant import BOT
from tests.harness.chaos.screens import CASE, LETTERED

NO_ANSWER = (aiohttp.ClientError, TimeoutError)
#: Slack's response URLs and triggers that stay usable: far more than people wait for at once.
_USABLE = 5000


class Unreliable:
    def __init__(self, screens):
        """`screens` has each case's `Screen`, for as long as its story is remembered."""
        super().__init__(rate_limits=False)
        self.screens, self.calls, self.call_count = screens, deque(maxlen=0), 0
        #: By a story's own channel, or by a thread in the room.
        self._cases, self._armed = {}, []

    def misbehave(self, chance, share):
        """Each fault hits its first chance, so that a short test meets all, and then `share`."""

        def hits(how, odds, call):
            return chance.random() < odds and self.allows(how, call)

        for route in self.ROUTES:
            for name, how in self.FAULTS.items():
                fail = partial(self.fail, route, how, stored=name == "dropped replies")
                if route == self.ROUTES[0]:
                    self._armed.append((name, fail(when=partial(hits, how, 1))))
                self._armed.append((name, fail(when=partial(hits, how, share), times=math.inf)))

    def allows(self, how, call):
        return True

    def _strike(self, name, call):
        self.call_count += 1
        return super()._strike(name, call)

    @property
    def faults(self):
        hits = Counter()
        for name, fault in self._armed:
            hits[f"{self.NAME} {name}"] += fault.hits
        return hits

    def open(self, case):
        self._cases[channel := self._new_channel(case)] = case
        return channel

    def store(self, *where, **content):
        message = super().store(*where, **content)
        place = self._place(message)
        if place not in self._cases and (named := CASE.search(message.words)):
            self._cases[place] = named[0]
        if self._is_from_bot(message) and (screen := self.screens.get(self._cases.get(place))):
            screen.add(message, self._buttons(message))
        return message

    def forget(self):
        """Whatever belongs to no story any more, since the fakes search all that they hold."""
        self._cases = {place: case for place, case in self._cases.items() if case in self.screens}
        self.messages = [m for m in self.messages if self._place(m) in self._cases]

    async def attempt(self, payload, replica, retry=0):
        """The acknowledgement, if there is one."""
        try:
            async with asyncio.timeout(self.WAITS):
                ack = await self.send(payload, replica, retry)
        except NO_ANSWER:
            return None
        return ack if ack.status == 200 else None


class _Submission(NamedTuple):
    person: Person
    values: dict
    modal: Modal


class UnreliableSlack(Unreliable, FakeSlack):
    NAME, WAITS = "Slack", 3
    ROUTES = (
        "chat.postMessage",
        "chat.update",
        "conversations.replies",
        "chat.postEphemeral",
        "response_url",
    )
    FAULTS = {"429s": "ratelimited", "500s": "internal_error", "dropped replies": "drop"}  # noqa: RUF012

    def __init__(self, screens):
        super().__init__(screens)
        self.room, self.sent = self.add_channel(), deque(maxlen=0)

    def _new_channel(self, case):
        return self.add_channel()

    def _place(self, message):
        return (
            (message.thread_ts or message.ts) if message.channel == self.room else message.channel
        )

    def _is_from_bot(self, message):
        return message.user == BOT_USER

    def _buttons(self, message):
        return message.choices

    def new_response_url(self, user, channel, original=None):
        """A private reply about a card in the room names no case, so it is led to the story's."""
        if channel == self.room:
            self._cases[channel := self.add_channel()] = self._cases[self._place(original)]
        return super().new_response_url(user, channel, original)

    def forget(self):
        super().forget()
        for usable in (self.response_urls, self.triggers):
            for id in list(usable)[:-_USABLE]:
                del usable[id]

    async def _answer(self, *request, **details):
        response = await super()._answer(*request, **details)
        while self.modals:
            modal = self.modals.pop()
            self.screens[CASE.search(str(modal.view))[0]].forms.append(modal)
        if '"error": "internal_error"' in response.text:
            response.set_status(500)
        return response

    def thread(self, member, channel):
        return member.slack.person.write("Hello.", channel).ts

    def mention(self, member, text, channel, thread=None):
        person = member.slack.person
        return person.event(person.write_mention(text, channel, thread))

    def form(self, ack, screen):
        return screen.forms and screen.forms.pop()

    def edit(self, member, form, name, value):
        return _Submission(member.slack.person, {name: value}, form)

    def untick(self, member, form, title):
        (block,) = form.inputs
        ticks = (option["text"]["text"] for option in block["element"]["options"])
        return self.edit(member, form, block["block_id"], [t for t in ticks if title not in t])

    def send(self, payload, replica, retry):
        if isinstance(payload, _Submission):
            modal = copy.copy(payload.modal)  # an answer can replace its view
            return payload.person.submit(payload.values, modal, via=replica.slack_url)
        return self.deliver(payload, via=replica.slack_url, retry=retry)

    def told(self, ack):
        """Only to a form. An answer to a click comes later, as a private message."""
        return str(ack.body or "")


class UnreliableTeams(Unreliable, FakeTeams):
    NAME, WAITS = "Teams", 5
    ROUTES = ("send", "update")
    FAULTS = {"429s": "Throttled", "500s": "ServiceError", "503s": 503, "dropped replies": "drop"}  # noqa: RUF012

    def __init__(self, screens):
        super().__init__(screens)
        self.room, self._had_a_500 = self.channel("board"), set()

    def allows(self, how, call):
        """For a post, Teams' 500 means "do not retry", so the bot gives it up at the second."""
        if (how, call.route) != ("ServiceError", "send"):
            return True
        channel = call.conversation.partition(";")[0]
        is_first = channel not in self._had_a_500
        self._had_a_500.add(channel)
        return is_first

    def _new_channel(self, case):
        return self.channel(case)

    def _place(self, message):
        channel = message.conversation.partition(";")[0]
        return message.thread if channel == self.room else channel

    def _is_from_bot(self, message):
        return message.sender == BOT

    def _buttons(self, message):
        return message.actions

    def forget(self):
        super().forget()
        for person in self.people:
            person.answers.clear()

    def thread(self, member, channel):
        return member.teams.person.write("Hello.", channel).thread

    def mention(self, member, text, channel, thread=None):
        return member.teams.person.message(text, thread or channel)

    def form(self, ack, screen):
        return ack and ack.shown and ack.shown.inputs and ack.shown

    def edit(self, member, form, name, value):
        return member.teams.person.click(form, form.labels[0], {name: value})

    def untick(self, member, form, title):
        # Each toggle has only a number, and the calls follow in the same order.
        calls = list(dict.fromkeys(LETTERED.findall(form.words)))
        return self.edit(member, form, form.inputs[calls.index(title)]["id"], "false")

    def send(self, payload, replica, retry):
        return self.deliver(payload, via=replica.teams_url)

    def told(self, ack):
        return ack.shown.words if ack.shown else ""
