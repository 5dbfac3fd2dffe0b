"""The crash test's stories in which Ana starts a skill from chat."""

from tests.harness.chaos.people import LOST, UNAPPROVED, Harm, Story
from tests.harness.chaos.tools import MCP_WRITE, REST_WRITE

_DRAFT, _EDITED = "As drafted.", "As edited."
TWO_OTHERS = {"approvers": ["sre"], "quorum": 2, "allow_self": False}


def skill(tool, title="{{ inputs.title }}", **more):
    step = {"id": "write", "type": "tool", "tool": tool, "params": {"title": title, "body": _DRAFT}}
    heading = {"name": "Write", "title": "{{ inputs.title }}", "inputs": [{"name": "title"}]}
    return heading | {"steps": [step | more]}


SKILLS = {
    "ticket": skill(MCP_WRITE),
    "items": skill(REST_WRITE, "{{ inputs.title }}{{ item }}", for_each=list("abcde"), parallel=3),
    "unattended": skill(REST_WRITE),
    "standing": skill(REST_WRITE),
}
POLICIES = [
    {"skills": ["ticket"], "approval": TWO_OTHERS | {"editable": ["body"]}},
    {"skills": ["items"], "approval": TWO_OTHERS | {"each": True}},
    {"skills": ["unattended"], "approval": "none"},
    {"skills": ["standing"], "approval": TWO_OTHERS | {"standing": "1h"}},
]


class Ticket(Story):
    """One write that needs two votes. One that is to be cancelled is left one vote short."""

    KIND, BODY = "with a quorum", _DRAFT

    async def _play(self):
        await self._start(f"ticket {self.case}", self.platform.open(self.case))
        await self._see_through(self.case, self.plan)

    def judge_writes(self):
        super().judge_writes()
        if bodies := {write["body"] for write in self.world.tools.writes(self.case)} - {self.BODY}:
            self.harms[UNAPPROVED] = f"{self.BODY} was approved, but {bodies} written"


class EditedTicket(Ticket):
    KIND, BODY = "with a quorum and an edit", _EDITED

    async def _decide(self, question):
        if len(self._answered) == 1:
            self._editor, self._other = self._voters()
            member = getattr(self.team, self._editor.lower())
            form = await self._open(member, question.posted[0], "Edit")
            await self._submit(question, self.platform.edit(member, form, "body", _EDITED))
        elif len(self._answered) == 2:
            # The requester has to accept an edit, which fills no place in the quorum.
            await self._vote(question, "Ana", "Approve")
            await self._last_vote(question, self._other, self.plan)
        else:
            await self._quorum(question)


class Items(Story):
    """Five writes, three at once. Each of the two voters unticks one."""

    KIND = "with parallel items"

    async def _play(self):
        self._choosers = self._voters()
        await self._start(f"items {self.case}", self.platform.open(self.case))
        await self._see_through(self.case)

    async def _decide(self, question):
        if not self._choosers:
            await self._quorum(question)
            return
        member = getattr(self.team, self._choosers.pop().lower())
        titles = question.titles
        titles.remove(unticked := self._chance.choice(titles))
        form = await self._open(member, question.posted[0], "Choose")
        self._check_unwritten(question.titles)
        if not self._choosers:
            self._allowed.update(titles)
        await self._submit(question, self.platform.untick(member, form, unticked))


class Unattended(Story):
    """One write under `approval: none`."""

    KIND, IS_UNATTENDED = "unattended", True

    async def _play(self):
        self._allowed[self.case] += 1
        await self._start(f"unattended {self.case}", self.platform.open(self.case))
        await self._see_through(self.case)

    @property
    def _judge(self):
        return self.team.ana


class Standing(Story):
    """A write is approved for an hour, and the next is covered. After End it, a third is not."""

    KIND, RUNS, SHOWN = "with a standing approval", 3, 3

    async def _play(self):
        channel, (first, covered, late) = self.platform.open(self.case), self._titles
        thread = self.platform.thread(self.team.ana, channel)
        await self._start(f"standing {first}", channel, thread)
        await self._see_through(first)
        self._allowed[covered] += 1
        await self._start(f"standing {covered}", channel, thread)
        await self._see_through(covered)
        given = next(iter(self.screen.questions.values()))
        card = await self.until(lambda: next((c for c in given.copies if "End it" in c.labels), 0))
        await self._press(self.team.bo, card, "End it", lambda: given.says("Ended by Bo"))
        await self._start(f"standing {late}", channel, thread)
        await self._see_through(late, "rejected")

    @property
    def _titles(self):
        return [self.case + letter for letter in "abc"]

    async def _decide(self, question):
        if len(self._answered) == 1:
            await self._quorum(question, label="Approve for 1 hour")
        elif question.titles == self._titles[2:]:
            await self._vote(question, "Cy", "Reject", "Rejected by")
        elif self.is_in_doubt:
            await self._quorum(question)
        else:
            raise Harm(LOST, "asked about a call that was approved in advance")
