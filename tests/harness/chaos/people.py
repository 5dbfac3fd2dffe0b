"""The people of the crash test. They know only their screens and the tool servers' record."""

import asyncio
import re
import time
import traceback
from collections import Counter

from tests.harness.chaos.screens import Screen
from tests.harness.chats.platform import ENDINGS

LOST, UNAPPROVED, REPEATED, STUCK = HARMS = (
    "acknowledged clicks lost",
    "writes unapproved",
    "writes repeated",
    "runs stuck",
)
#: Such as a reply that is shown twice, or two runs that have one key.
OTHER = "other promises broken"
_NOT_DONE = re.compile("not confirmed|nothing was done|I did nothing|try again", re.I)


class Harm(Exception):
    """One of `HARMS` or `OTHER`, and what was seen."""


class Story:
    """What happens about one case. A subclass gives `KIND` and `_play`."""

    #: How many runs it is, and of how many of those the ids are shown.
    RUNS = SHOWN = 1
    IS_UNATTENDED = False

    def __init__(self, world, case, platform, chance, plan="completed"):
        self.world, self.case, self.platform, self.plan = world, case, platform, plan
        self.team, self._chance = world.team, chance
        self.screen, self._answered = Screen(), set()
        #: By title, how often a write has been allowed: by its last vote, or by a policy.
        self._allowed = Counter()
        #: Each title of which someone has said what became of it, with what they said.
        self._outcomes = set()
        #: Who took the latest request.
        self.replica = None
        self.harms, self.diary = {}, []

    @property
    def is_in_doubt(self):
        """Whether it has been asked what became of a write."""
        return any(question.is_outcome for question in self.screen.questions.values())

    @property
    def written(self):
        return Counter(write["title"] for write in self.world.tools.writes(self.case))

    async def play(self):
        try:
            await self._play()
        except Harm as harm:
            self.harms.setdefault(*harm.args)
        except Exception:  # one surprise must not end a long trial without an account
            self.harms[OTHER] = traceback.format_exc()
        self._note("the story ends")

    def judge_screen(self):
        """Once nothing more should be shown."""
        if not self.harms and len(self.screen.runs) > self.SHOWN:
            self.harms[STUCK] = f"too many runs were started: {self.screen.runs}"

    def judge_writes(self):
        """Once all is over."""
        written = self.written
        if stray := written.keys() - self._allowed:
            self.harms[UNAPPROVED] = f"nothing allowed {stray}"
        if repeats := {title: times for title, times in written.items() if times > 1}:
            self.harms[REPEATED] = f"sent so often: {repeats}"
        if not self.harms and (missing := self._allowed.keys() - written):
            self.harms[LOST] = f"allowed and completed, but never written: {missing}"

    async def _start(self, text, channel, thread=None):
        await self.insist(self.platform.mention(self.team.ana, text, channel, thread))

    async def insist(self, payload):
        """A platform delivers a message until it is acknowledged."""
        deadline, retry = self._deadline(), 0
        while not await self._deliver(self.platform, payload, "a message", retry):
            await self._pause(deadline, "a message was never acknowledged")
            retry += 1
            self.world.seen["redeliveries"] += 1

    async def _follow(self, is_over, what):
        """Answers each question that comes."""
        questions = self.screen.questions

        def unanswered():
            return [key for key in questions if key not in self._answered]

        while await self.until(lambda: unanswered() or is_over(), f"no question, and not {what}"):
            if not unanswered():
                return
            self._answered.add(key := unanswered()[0])
            question = questions[key]
            if question.is_outcome:
                await self._say_outcome(question)
            elif self.IS_UNATTENDED:
                raise Harm(OTHER, "asked to approve a write that needs no approval")
            else:
                await self._decide(question)

    async def _see_through(self, title, plan="completed"):
        await self._follow(lambda: self._has_ended(title, plan), f"{title} {plan}")

    async def _decide(self, question):
        await self._quorum(question, self.plan)

    async def _quorum(self, question, plan="completed", label="Approve"):
        """Two of those besides Ana, whose own vote must count for nothing."""
        first, second = self._voters()
        card = await self._card(question)
        await self._deliver(*self._click(self.team.ana, card, label), "Ana's own vote")
        await self._vote(question, first, label)
        await self._last_vote(question, second, plan, label)

    def _voters(self):
        return self._chance.sample(["Bo", "Cy"], 2)

    async def _last_vote(self, question, name, plan, label="Approve"):
        self._check_unwritten(question.titles)
        if plan == "completed":
            self._allowed.update(question.titles)
            await self._vote(question, name, label, "Approved by")
        elif plan == "rejected":
            await self._vote(question, name, "Reject", "Rejected by")
        else:
            card = self.screen.run_cards[0]
            await self._press(
                self.team.ana, card, "Cancel", lambda: self._has_ended(self.case, plan)
            )

    def _check_unwritten(self, titles):
        if any(self.written[title] > self._allowed[title] for title in titles):
            raise Harm(UNAPPROVED, "written one vote short")

    async def _card(self, question):
        """The copy that people press."""
        return question.posted[0]

    async def _vote(self, question, name, label, shown=None):
        # A thawed replica's late result withdraws the card for a second sending.
        pattern = f"({shown or f'{label}:|Approved by'}) .*{name}|The result has come"
        member, card = getattr(self.team, name.lower()), await self._card(question)
        await self._press(member, card, label, lambda: question.says(pattern))

    async def _open(self, member, card, label):
        """Its form."""
        deadline = self._deadline()
        while True:
            # Only once, as a second delivery of a press cannot open a form in Slack.
            platform, click = self._click(member, card, label)
            ack = await platform.attempt(click, self._next_replica())
            if form := self.platform.form(ack, self.screen):
                return form
            await self._pause(deadline, f"the form of {label} never opened")

    async def _submit(self, question, submission):
        """It is a vote, which must count once however often it comes."""
        await self._confirm(
            lambda: (self.platform, submission), "a form", lambda: question.is_settled
        )

    async def _say_outcome(self, question):
        await asyncio.sleep(1)  # looking it up
        (title,) = question.titles
        label = "It happened" if self.written[title] else "Run it again"
        self.world.seen[f"unknown outcomes: {label}"] += 1
        self._outcomes.add((title, label))
        await self._press(self._judge, question.posted[0], label, lambda: question.is_settled)

    @property
    def _judge(self):
        """Who says what became of a write."""
        return self.team.bo

    def _click(self, member, card, label):
        slack, teams = self.world.platforms
        return slack if hasattr(card, "ts") else teams, member.on(card).person.click(card, label)

    async def _press(self, member, card, label, has_counted):
        def click():
            return label in card.labels and self._click(member, card, label)

        await self._confirm(click, f"{label} by {member.teams.person.name}", has_counted)

    async def _confirm(self, click, what, has_counted):
        """Again only without an acknowledgement, or when told that it was not confirmed or done."""
        seen, private, deadline = self.world.seen, self.screen.private, self._deadline()
        while made := click():
            before = len(private)
            seen["clicks"] += 1
            if ack := await self._deliver(*made, what):
                told = made[0].told(ack)

                def is_unconfirmed(told=told, before=before):
                    return any(map(_NOT_DONE.search, [told, *(m.words for m in private[before:])]))

                lost = f"{what} was acknowledged, and nothing came of it: {told}"
                await self.until(lambda: is_unconfirmed() or has_counted(), lost, LOST)
                if not is_unconfirmed():
                    seen["clicks acknowledged"] += 1
                    return
            await self._pause(deadline, f"{what} was never confirmed")
        await self.until(has_counted, f"the button of {what} is gone, and nothing came of it", LOST)

    async def _deliver(self, platform, payload, what, retry=0):
        ack = await platform.attempt(payload, self._next_replica(), retry)
        self._note(f"{what} to {self.replica.port}: {'acknowledged' if ack else 'unacknowledged'}")
        if ack and self._chance.random() < 0.2:
            self.world.seen["redeliveries"] += 1
            await platform.attempt(payload, self._chance.choice(self.world.replicas), retry + 1)
        return ack

    def _next_replica(self):
        self.replica = self.world.busy = self._chance.choice(self.world.replicas)
        return self.replica

    def _has_ended(self, title, plan):
        """Both the run card and another message say so. Teams may hold stale twins of either."""
        words, cards = ENDINGS[plan].lower(), self.screen.run_cards
        asked = [card for question in self.screen.questions.values() for card in question.copies]
        texts = ((m, m.words.lower()) for m in self.screen.messages if m not in asked)
        saying = [m for m, text in texts if words in text and title in text and not m.labels]
        return any(m in cards for m in saying) and any(m not in cards for m in saying)

    def _note(self, what):
        self.diary.append((time.time(), what))

    def _deadline(self):
        return time.monotonic() + self.world.size.patience

    async def _pause(self, deadline, what):
        if time.monotonic() > deadline:
            raise Harm(STUCK, what)
        await asyncio.sleep(0.5)

    def _news(self):
        """Changes whenever what people wait for may have come."""
        return self.screen.version

    async def until(self, check, what="a reply never came", harm=STUCK):
        deadline = self._deadline()
        while not (found := check()):
            news = self._news()
            while self._news() == news:
                if time.monotonic() > deadline:
                    raise Harm(harm, what)
                await asyncio.sleep(0.1)
        return found
