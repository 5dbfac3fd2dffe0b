"""The people of the crash test. They know only their channel and the tool server's record."""

import asyncio
import re
import time

from tests.harness.chats.platform import ENDINGS, RUN_ID

LOST, UNAPPROVED, REPEATED, STUCK = HARMS = (
    "acknowledged clicks lost",
    "writes unapproved",
    "writes repeated",
    "runs stuck",
)
#: How runs are meant to end. The cancelled ones are first left one vote short.
PLANS = ("completed", "completed", "completed", "rejected", "cancelled")
DRAFT, EDITED = "As drafted.", "As edited."
_NOT_DONE = re.compile("not confirmed|nothing was done|I did nothing")


class Harm(Exception):
    """One of `HARMS`, and what was seen."""


class Story:
    """One run, from its start to its ending."""

    def __init__(self, world, title, platform, plan, chance):
        self.world, self.title, self.platform, self.plan = world, title, platform, plan
        self._chance, self._answered = chance, set()
        self.channel, self._start = platform.open(world.team.ana, title)
        #: The approvals whose last vote has been pressed, and who took the latest press.
        self.approvals, self.replica = 0, None
        self.harms = {}
        #: Whether it is still to be edited, and whose edit is a vote on the next card.
        self._edits, self._editor = platform.HAS_DIALOGS and chance.random() < 0.5, None
        self._body = DRAFT

    @property
    def is_in_doubt(self):
        """Whether it has been asked what became of its write."""
        return any("It happened" in card.labels for card, _ in self.channel.questions.values())

    async def play(self):
        try:
            await self._begin()
            while card := await self._next_question():
                await (self._vote if "Approve" in card[0].labels else self._say_outcome)(*card)
        except Harm as harm:
            self.harms.setdefault(*harm.args)

    def judge(self, bodies):
        """Once all is over, given the body of each of its writes that the tool server was sent."""
        writes = len(bodies)
        if set(bodies) - {self._body}:
            self.harms[UNAPPROVED] = f"{self._body} was approved, but {bodies} written"
        if writes and not self.approvals:
            self.harms[UNAPPROVED] = "no quorum was ever pressed"
        if writes > 1:
            self.harms[REPEATED] = f"sent {writes} times"
        runs = {RUN_ID.search(card.words)[1] for card in self._run_cards()}
        if not self.harms and len(runs) > 1:
            self.harms[STUCK] = f"one request started {runs}"
        if not self.harms and self.plan == "completed" and not writes:
            self.harms[LOST] = "approved and completed, but never written"

    async def _begin(self):
        """A platform delivers a message until it is acknowledged."""
        deadline, retry = time.monotonic() + self.world.patience, 0
        while not await self._deliver(self._start, retry):
            await self._pause(deadline, "its start was never acknowledged")
            retry += 1
            self.world.seen["redeliveries"] += 1

    async def _next_question(self):
        """None once the run has ended as planned."""
        questions = self.channel.questions
        await self._until(
            lambda: questions.keys() - self._answered or self._has_ended(),
            STUCK,
            f"no next question, and not {self.plan}",
        )
        for key in questions.keys() - self._answered:
            self._answered.add(key)
            return questions[key]
        return None

    async def _vote(self, card, copies):
        team = self.world.team
        first, second = self._chance.sample(["Bo", "Cy"], 2)
        if self._edits:
            self._edits, self._editor, self._body = False, first, EDITED
            await self._edit(getattr(team, first.lower()), card, copies)
            return
        editor, self._editor = self._editor, None
        if editor == second:
            first, second = second, first

        async def vote(name, label, shown):
            # A thawed replica's late result withdraws the card for a second sending.
            pattern = re.compile(f"({shown}) .*{name}|The result has come", re.I)
            member = getattr(team, name.lower())
            await self._press(
                member, card, label, lambda: any(pattern.search(c.words) for c in copies)
            )

        if editor:
            # The requester has to accept an edit, which fills no place in the quorum.
            await vote("Ana", "Approve", "Approve:|Approved by")
        else:
            # The requester's own vote must count for nothing.
            await self._deliver(self.platform.click(team.ana, card, "Approve"))
            await vote(first, "Approve", "Approve:|Approved by")
        if self.world.writes()[self.title] > self.approvals:
            raise Harm(UNAPPROVED, "written one vote short")
        if self.plan == "completed":
            self.approvals += 1
            await vote(second, "Approve", "Approved by")
        elif self.plan == "rejected":
            await vote(second, "Reject", "Rejected by")
        else:
            await self._press(team.ana, self._run_cards()[0], "Cancel", self._has_ended)

    async def _edit(self, member, card, copies):
        """In a dialog. Its submission is a vote, which must count once however often it comes."""
        deadline = time.monotonic() + self.world.patience
        while True:
            ack = await self._deliver(self.platform.click(member, card, "Edit"))
            if ack and ack.shown and ack.shown.inputs:
                break
            await self._pause(deadline, "its dialog never opened")
        dialog = ack.shown
        dialog.input("body")["value"] = EDITED
        await self._press(
            member, dialog, dialog.labels[0], lambda: any(not c.labels for c in copies)
        )
        self.world.seen["edits in a dialog"] += 1

    async def _say_outcome(self, card, copies):
        await asyncio.sleep(1)  # looking it up
        label = "It happened" if self.world.writes()[self.title] else "Run it again"
        self.world.seen["unknown outcomes"] += 1
        self.world.seen[f"answers of “{label}”"] += 1
        await self._press(
            self.world.team.bo, card, label, lambda: any(not c.labels for c in copies)
        )

    async def _press(self, member, card, label, has_counted):
        """Again only without an acknowledgement, or when told that it was not confirmed or done."""
        seen, deadline = self.world.seen, time.monotonic() + self.world.patience
        while True:
            before = len(self.channel.private)
            ack = await self._deliver(self.platform.click(member, card, label))
            if ack is None:
                seen["clicks unacknowledged"] += 1
            else:

                def is_unconfirmed(ack=ack, before=before):
                    told = self.platform.told(ack) + self.channel.private[before:]
                    return any(_NOT_DONE.search(message.words) for message in told)

                what = (
                    f"{label} was acknowledged, and nothing came of it: {self.platform.told(ack)}"
                )
                await self._until(lambda: is_unconfirmed() or has_counted(), LOST, what)
                if not is_unconfirmed():
                    seen["clicks acknowledged"] += 1
                    return
                seen["clicks not confirmed"] += 1
            await self._pause(deadline, f"{label} was never confirmed")
            if label not in card.labels:
                await self._until(has_counted, LOST, f"{label} is gone, and nothing came of it")
                return

    async def _deliver(self, payload, retry=0):
        self.replica = self._chance.choice(self.world.replicas)
        ack = await self.platform.attempt(payload, self.replica, retry)
        if ack and self._chance.random() < 0.2:
            self.world.seen["redeliveries"] += 1
            await self.platform.attempt(
                payload, self._chance.choice(self.world.replicas), retry + 1
            )
        return ack

    def _run_cards(self):
        return [message for message in self.channel.messages if RUN_ID.search(message.words)]

    def _has_ended(self):
        """Both the run card and another message say so. Teams may hold stale twins of either."""
        words, cards = ENDINGS[self.plan].lower(), self._run_cards()
        saying = [m for m in self.channel.messages if words in m.words.lower() and not m.labels]
        asked = [card for _, copies in self.channel.questions.values() for card in copies]
        return any(m in cards for m in saying) and any(m not in cards + asked for m in saying)

    async def _pause(self, deadline, what):
        if time.monotonic() > deadline:
            raise Harm(STUCK, what)
        await asyncio.sleep(0.5)

    async def _until(self, check, harm, what):
        deadline = time.monotonic() + self.world.patience
        while not check():
            if time.monotonic() > deadline:
                raise Harm(harm, what)
            await asyncio.sleep(0.15)
