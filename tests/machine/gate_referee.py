"""Holds every call that is sent, denied or asked about against `rulebook.py`."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace

from engine.machine import effects
from tests.machine import rulebook
from tests.machine.room import Room


@dataclass
class Story:
    """What the judge has seen of a run."""

    requester: str
    thread: str
    via: list = field(default_factory=list)
    is_wanted: bool = True
    #: By call: who has approved it, each with the rules that they have approved for a while.
    votes: dict = field(default_factory=lambda: defaultdict(dict))
    editors: dict = field(default_factory=lambda: defaultdict(list))
    sent: set = field(default_factory=set)
    #: By question: the rules under which it was asked.
    asked_under: dict = field(default_factory=dict)
    in_flight: list = field(default_factory=list)


@dataclass
class Grant:
    scope: tuple
    rule: dict
    voters: set
    until: float
    card: tuple


class Referee(Room):
    """Keeps its own account of who has approved what. A subclass plays, and fills that in."""

    def __init__(self, skills, tools, seen):
        super().__init__(skills, tools)
        self.policies, self.seen = [], seen
        self.stories, self.grants, self.gone = {}, [], set()
        self.managers = {"ana": "bo", "bo": "di"}

    def key(self, seat, later=0):
        """Names the call under way, or that of a later item."""
        frames, pending = seat.run.frames, seat.run.pending_call
        return (*(f.index for f in frames), frames[-1].visit.finished + later, pending.id)

    def case(self, seat, made=None):
        story, frames, key = self.stories[seat.run.id], seat.run.frames, self.key(seat)
        made = made or seat.run.pending_call.call
        return rulebook.Case(
            tool=made.tool.name,
            arguments=made.arguments,
            requester=story.requester,
            chain=[seat.skill.id, *["kid"] * (len(frames) - 1)],
            via=story.via,
            thread=story.thread,
            is_wanted=story.is_wanted,
            is_grave=seat.skill.id == "job" and frames[0].index == 3,
            is_steered_by_others=made.tool.name == "get_own" and story.thread != "direct",
            is_repeat=key in story.sent,
            editors=story.editors[key],
        )

    def votes(self, seat, made, later=0):
        key = self.key(seat, later), json.dumps(made.arguments)
        return self.stories[seat.run.id].votes[key]

    def met(self, case):
        manager = self.managers[case.person]
        return [
            grant.rule
            for grant in self.grants
            if grant.scope == case.scope and grant.until > self.now
            if grant.rule in case.coverable(self.policies)
            if case.is_met(grant.rule["approval"], grant.voters - self.gone, manager)
        ]

    def judge(self, case, voters, made):
        assert not case.is_denied(self.policies), f"a denied call was sent: {case}"
        manager, met = self.managers[case.person], self.met(case)
        needed = case.needed(self.policies, met)
        for terms in needed:
            assert case.is_met(terms, voters, manager), f"{case} lacks {terms}, has {voters}"
        is_covered = not all(
            case.is_met(t, voters, manager) for t in case.needed(self.policies, [])
        )
        if is_covered and case.tool == "put":
            assert any(isinstance(e, effects.Post) and e.notice.kind == "covered" for e in made)
            assert any(isinstance(e, effects.Record) and "standing" in e.detail for e in made)
        traits = {
            "covered": is_covered,
            "covered, and another rule asked": is_covered and needed,
            "covered read": is_covered and case.tool != "put",
            "covered token": is_covered and case.requester == "agent",
            "lifted": case.tool == "put" and not (needed or met),
            "in doubt": case.is_in_doubt(self.policies),
            "by a manager": any(terms["approvers"] == ["manager"] for terms in needed),
            "second sending": case.is_repeat,
            "grave": case.is_grave,
            "child": len(case.chain) > 1,
            "handed over": case.via,
            "personal": case.is_steered_by_others,
            "sent": True,
        }
        self.seen.update(name for name, has in traits.items() if has)

    def commit(self, seat, made):
        super().commit(seat, made)
        for effect in made:
            if isinstance(effect, effects.Record) and effect.what == "standing_ended":
                self.seen[effect.detail.get("reason", "End it")] += 1
            elif isinstance(effect, effects.Record) and effect.what == "denied":
                self.judge_denial(seat, effect)
        card, story = seat.run.question, self.stories[seat.run.id]
        if card and card.number not in story.asked_under:
            story.asked_under[card.number] = self.policies
            if card.kind == "approval":
                self.judge_card(card, self.case(seat))

    def judge_denial(self, seat, record):
        story = self.stories[seat.run.id]
        chain = [seat.skill.id, *["kid"] * len(record.within)]
        what = record.detail["tool"], record.detail["arguments"]
        case = rulebook.Case(*what, story.requester, chain, story.via, "", True, False, False)
        assert case.is_denied(self.policies), f"it was wrongly denied: {case}"
        self.seen["denied" if case.tool == "put" else "denied read"] += 1

    def judge_card(self, card, case):
        assert not case.is_denied(self.policies), "a denied call was asked about"
        assert bool(card.doubts) == case.is_in_doubt(self.policies), "the card hides a doubt"
        assert case.editors or case.needed(self.policies, []), f"a needless card: {case}"
        if any(choice.stands for choice in card.choices):
            assert case.coverable(self.policies), f"it cannot be approved for a while: {case}"
        for later in card.more_calls:
            other = replace(case, arguments=later.arguments)
            assert other.matching(self.policies) == case.matching(self.policies), "unlike calls"
