"""Counting votes against requirements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from engine.approvals.roster import Roster, is_slack_group
from engine.approvals.rules import API, TERMINAL
from engine.people import Person
from engine.skills.terms import ANYONE, REQUESTER, Approval, Requirement


class Need(BaseModel):
    """The stage that one requirement has reached."""

    terms: Approval
    #: Who may vote now.
    approvers: tuple[str, ...]
    voters: list[Person]


@dataclass(frozen=True)
class Tally:
    requirements: Sequence[Requirement]
    requester: Person
    roster: Roster
    escalated: Sequence[Approval] = ()
    #: Whom a token started the run for. They are barred like a requester, and gain nothing.
    on_behalf_of: Person | None = None
    #: The person behind that token, who is barred in the same way.
    owner: Person | None = None

    @property
    def selves(self) -> list[Person]:
        """Whose own request this is."""
        if self.requester.surface != API:
            return [self.requester]
        return [person for person in (self.owner, self.on_behalf_of) if person]

    def count(self, voters: Sequence[Person]) -> tuple[list[Need], int]:
        """What is still needed, and how many places the votes have filled.

        A vote counts toward each requirement that it qualifies for, but in one stage of each.
        """
        needs, filled = [], 0
        for stages in self.requirements:
            for need in self._reached(stages, voters):
                filled += len(need.voters)
                if len(need.voters) < need.terms.quorum:
                    needs.append(need)
        return needs, filled

    def _reached(self, stages: Requirement, voters: Sequence[Person]) -> Iterator[Need]:
        """Each stage with the voters who fill it, up to the first that is not met."""
        used: list[Person] = []
        for stage in stages:
            is_escalated = self.escalated and stage.without_message in self.escalated
            approvers = stage.everyone if is_escalated else stage.first
            need = Need(terms=stage, approvers=approvers, voters=[])
            for voter in voters:
                fresh = self._is_new(voter, used)
                if fresh and len(need.voters) < stage.quorum and self.qualifies(need, voter):
                    need.voters.append(voter)
                    used.append(voter)
            yield need
            if len(need.voters) < stage.quorum:
                return

    def _is_new(self, voter: Person, used: Sequence[Person]) -> bool:
        if any(self.roster.same(voter, other) for other in used):
            return False
        # A vote may date from rules under which it did not matter whose account it was.
        return not self.identity_matters or all(
            self.roster.can_tell_apart(voter, other) for other in (*self.selves, *used)
        )

    def is_needed_later(self, person: Person, voters: Sequence[Person]) -> bool:
        """Whether their vote would fill a stage now, and leave a later one too few people."""
        for stages in self.requirements:
            for need in replace(self, requirements=[stages]).count(voters)[0]:
                reached = len(stages) - stages[::-1].index(need.terms)
                later = stages[reached:]
                # Someone who changed a form in a later stage has voted ahead of their turn.
                used = [v for v in voters if any(self._is_for(s, v) for s in stages[:reached])]
                spent = set().union(*map(self.roster.aliases, [person, *used]))
                if not spent.isdisjoint(self.roster.aliases(self.requester)):
                    spent.add(REQUESTER)
                if self.qualifies(need, person) and any(
                    (pool := self._pool(stage)) is not None and len(pool - spent) < stage.quorum
                    for stage in later
                ):
                    return True
        return False

    def qualifies(self, need: Need, person: Person, *, by_name: bool = False) -> bool:
        """`by_name` leaves out `anyone`, which means anyone where the card was posted."""
        if not need.terms.allow_self and any(self.roster.same(person, s) for s in self.selves):
            return False
        approvers = self.roster.expand(need.approvers) - ({ANYONE} if by_name else set())
        return self.roster.includes(approvers, person, self.requester)

    def _is_for(self, stage: Approval, person: Person) -> bool:
        return self.qualifies(Need(terms=stage, approvers=stage.everyone, voters=[]), person)

    def lifetime(self, person: Person, voters: Sequence[Person], longest: float) -> float | None:
        """How long their vote lasts among these, or None if it counts for nothing.

        That is its stage's `timeout` and those of the later stages, each at most `longest`.
        A vote that fills no stage lasts as in the last one that it could come to fill.
        """
        found = []
        for stages in self.requirements:
            open_to = [n for n, stage in enumerate(stages) if self._is_for(stage, person)]
            if open_to[1:]:
                reached = enumerate(self._reached(stages, voters))
                open_to += [n for n, need in reached if person in need.voters]
            if open_to:
                found.append(sum(min(s.timeout or longest, longest) for s in stages[open_to[-1] :]))
        return min(found, default=None)

    @property
    def identity_matters(self) -> bool:
        """Whether one human with two accounts could defeat it."""
        return any(
            len(stages) > 1 or stages[0].quorum > 1 or not stages[0].allow_self
            for stages in self.requirements
        )

    def unreachable(self) -> str | None:
        """Why no votes could ever be enough, if that is so."""
        if self.requester.surface == TERMINAL and self.count([self.requester])[0]:
            return "It needs other people's votes, which a run in the terminal cannot get."
        for stages in self.requirements:
            pools = [self._pool(stage) for stage in stages]
            for stage, pool in zip(stages, pools, strict=True):
                if pool is not None and len(pool) < stage.quorum:
                    return _too_few(stage.quorum, len(pool), stage)
            if None not in pools:
                people = set().union(*(pool or () for pool in pools))
                if len(people) < (needed := sum(stage.quorum for stage in stages)):
                    return _too_few(needed, len(people), *stages)
        return None

    def _pool(self, stage: Approval) -> set[str] | None:
        """The people who could vote, or None if only a platform or a lookup knows."""
        # A waiting run can name someone who has since been taken out of the configuration.
        members = self.roster.expand(filter(self.roster.is_known, stage.everyone))
        if members & {ANYONE, *self.roster.lookups} or any(map(is_slack_group, members)):
            return None
        if self.requester.surface == API and not stage.allow_self:
            members = members.difference(*map(self.roster.aliases, self.selves))
        others = members - self.roster.aliases(self.requester) - {REQUESTER}
        return others | ({REQUESTER} if stage.allow_self and others != members else set())


def _too_few(needed: int, available: int, *stages: Approval) -> str:
    names = ", ".join(dict.fromkeys(name for stage in stages for name in stage.everyone))
    but = "" if all(stage.allow_self for stage in stages) else ", the requester left out"
    return (
        f"Its quorum cannot be reached: it needs {needed} of {names}{but}, and there are only "
        f"{available}. Name more approvers, or lower the quorum."
    )
