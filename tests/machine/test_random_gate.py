"""Random runs under conditions, denials, lookups and approvals for a while.

`rulebook.py` judges every call that is sent, denied or asked about. SKILLRELAY_TEST_SEEDS sets how
many worlds are played.
"""

import json
import os
import random
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

from engine.approvals.lookups import NobodyFound
from engine.conversation import Turn
from engine.machine import effects, events
from engine.models.types import Completion, ToolCall
from engine.people import Person, Place
from engine.refusal import InvalidValues, Refused
from engine.tools.types import Call, Tool, ToolError
from state.workers import choices
from state.workers.inquiries import inquire, show_lapses
from state.workers.model_calls import call_model
from tests.machine import rulebook
from tests.machine.bench import ANA, BO, THREAD, call, llm, skill_of, tool
from tests.machine.room import Room
from tests.machine.test_rules_of_approval import CY, DI

SEEDS = int(os.environ.get("SKILLRELAY_TEST_SEEDS", "28"))
PEOPLE = {"ana": ANA, "bo": BO, "cy": CY, "di": DI}
AGENT = Person(surface="api", id="agent", name="agent")
PLACES = {
    "thread": THREAD,
    "other": THREAD.model_copy(update={"thread": "2.2"}),
    "direct": Place(surface="slack", conversation="D1"),
    "api": Place(surface="api", conversation="agent"),
}
ANY_N = {"type": "object", "properties": {"n": {}}}
TOOLS = {
    name: Tool(name=name, parameters=ANY_N, read_only=name != "put", personal=server)
    for name, server in (("put", None), ("get", None), ("get_own", "wiki"))
}


@cache
def skills():
    reply = llm("reply", "{{ inputs.words }}", history=True)
    kid = skill_of(tool("w"), id="kid")
    made = [
        skill_of(reply, id="assistant", conversational=True, inputs=[{"name": "words"}]),
        skill_of(
            tool("each", for_each=[1, 2, 3]),
            call("k"),
            tool("r", "get"),
            tool("grave", requires_approval=True),
            tool("undo", always=True),
            id="job",
            called=[kid],
            on_error="continue",
        ),
        skill_of(tool("w"), llm("m", tools=[*TOOLS], tool_mode="auto"), id="short"),
        kid,
    ]
    return {skill.id: skill for skill in made}


@cache
def relayed():
    skill = skill_of(tool("call"), inputs=[{"name": "arguments", "type": "object"}])
    return skill.model_copy(update={"id": "#put"})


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


class World(Room):
    """It also stands in for the directory, the lookup's tool and the store of approvals."""

    def __init__(self, rng, seen):
        super().__init__(skills(), TOOLS)
        self.rng, self.seen, self.identities = rng, seen, self
        # Workers read the real clock, by which no approval must have run out.
        self.now = 4e9
        self.stories, self.stored, self.grants, self.gone = {}, [], [], set()
        self.managers = {"ana": "bo", "bo": "di"}
        self.usual = [
            rng.choice(["ana", "ana", "agent"]),
            rng.choice(["job", "short", "assistant"]),
        ]
        self.policies = [rulebook.random_rule(rng) for _ in range(rng.randint(1, 4))]
        self.rules, self.earlier = rulebook.in_force(self.policies), self.policies

    async def current(self, person, *_):
        return None if person.key in {PEOPLE[name].key for name in self.gone} else person

    async def read(self, name, arguments=None):
        if arguments is None:
            return await super().read(name)
        if manager := self.managers[{"U1": "ana", "U2": "bo"}[arguments["id"]]]:
            return manager
        raise ToolError("It is down.")

    async def standing(self, scope):
        return [each for each in self.stored if each.scope == scope and each.until > self.now]

    async def apply(self, run_id, event):
        made = next(s for s in self.seats.values() if s.run.id == run_id).send(event)
        self.seen["card told"] += bool(made)

    async def history_budget(self, _):
        return 10**6

    async def complete(self, request):
        names = ["put"] * 4 + ["get", "get_own", "get_own", "skill_kid", "skill_short"]
        calls = [
            ToolCall(id=f"c{self.rng.random()}", name=self.rng.choice(names), arguments="{}")
            for _ in range(self.rng.choice([0, 1, 1]))
        ]
        return Completion(text="" if calls else "Done.", model="m", calls=calls)

    async def move(self):
        rng = self.rng
        live = [seat for seat in self.seats.values() if not seat.run.ended]
        with suppress(Refused):
            if not live or rng.random() < 0.01:
                await self.begin()
            elif rng.random() < 0.07:
                upsets = [self.reconfigure, self.reorganise, self.stall, self.end, self.manage]
                rng.choice(upsets)()
            elif not (seat := rng.choice(live)).run.thread:
                place = PLACES[self.stories[seat.run.id].thread]
                heard = events.Heard("thread" if seat.skill.has_history else None)
                seat.send(events.Placed(place, place, context=events.Context(heard=heard)))
            elif seat.run.question:
                self.answer(seat)
            else:
                await self.work(seat)
        for seat in live:
            run = seat.run
            assert run.ended or run.awaiting or run.question or not run.thread, "it is stuck"

    async def begin(self):
        rng = self.rng
        who = rng.choice([self.usual[0]] * 7 + ["bo"])
        id = rng.choice([self.usual[1]] * 7 + ["short"])
        thread = "api" if who == "agent" else rng.choice(["thread"] * 6 + ["other", "direct"])
        place, more = PLACES[thread], {"is_direct": thread == "direct"}
        skill, given = skills()[id], {"words": "Go"} if id == "assistant" else {}
        if who == "agent":
            more["owner"] = ANA.model_copy(update={"name": "ana"})
            skill, given = (relayed(), {"arguments": {}}) if given else (skill, given)
        elif given:
            more["turn"] = Turn(thread=place, asked_in=place.conversation_key, at=self.now)
        run = await self.start(skill, given, PEOPLE.get(who, AGENT), place, rng.random(), **more)
        self.stories[run.id] = Story(who, thread)

    def reconfigure(self):
        rng, changed = self.rng, list(self.policies)
        changed[rng.randrange(len(changed))] = rulebook.random_rule(rng)
        self.policies, self.earlier = rng.choice([changed, self.earlier]), self.policies
        self.rules = rulebook.in_force(self.policies)
        # A click or a worker can get there before the review does.
        if rng.random() < 0.6:
            self.grants = [grant for grant in self.grants if grant.rule in self.policies]
            for seat in self.seats.values():
                seat.send(events.RulesChanged())
                card = seat.run.question
                is_asked = card and card.kind == "approval"
                assert not (is_asked and self.case(seat).is_denied(self.policies)), "still asked"

    def reorganise(self):
        if self.rng.random() < 0.4:
            self.gone = set() if self.gone else {self.rng.choice(["bo", "cy", "di"])}
        else:
            self.managers["ana"] = self.rng.choice(["bo", "bo", "di", "di", "anyone", None])

    def stall(self):
        self.now += self.rng.choice([600, 3000, 4000])

    def end(self):
        if self.grants:
            seat, number = card = self.rng.choice(self.grants).card
            seat.send(events.StandingEnded(DI, number))
            self.grants = [grant for grant in self.grants if grant.card != card]
            self.seen["ended"] += 1

    def manage(self):
        seat = self.rng.choice([*self.seats.values()][-3:])
        seat.send(events.Retried(DI) if seat.run.ended else events.Cancelled(DI))
        self.seen["cancelled" if seat.run.closing or seat.run.ended else "retried"] += 1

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

    def answer(self, seat):
        rng, card, story = self.rng, seat.run.question, self.stories[seat.run.id]
        if card.kind == "sign_in":
            seat.send(events.SignedIn("wiki"))
            self.seen["signed in"] += 1
            return
        name = rng.choice([name for name in PEOPLE if name not in self.gone])
        likely = [label for label in seat.labels if label.startswith(("Approve", "Run"))]
        likely += [label for label in likely if " for " in label] * 3
        label = rng.choice(likely * 2 + [each for each in seat.labels if each != "Revise"])
        if label == "Edit":
            self.edit(seat, name)
        elif label.startswith("Approve"):
            self.approve(seat, name, label)
        else:
            seat.choose(label, PEOPLE[name], place=PLACES[story.thread])
            story.is_wanted |= label == "Run"

    def edit(self, seat, name):
        story, n = self.stories[seat.run.id], self.rng.choice([7, 50, 150, 5000])
        shown, key = seat.run.question.call, self.key(seat)
        is_text = isinstance(shown.arguments["n"], str)
        edited = Call(tool=shown.tool, arguments=shown.arguments | {"n": str(n) if is_text else n})
        is_denied, votes = (
            self.case(seat, edited).is_denied(self.policies),
            self.votes(seat, edited),
        )
        try:
            seat.choose("Edit", PEOPLE[name], {"n": str(n)}, PLACES[story.thread])
        except InvalidValues:
            assert is_denied, "an edit was refused"
            self.seen["edit denied"] += 1
            return
        assert not is_denied, "an edit into a denied call was taken"
        votes.clear()
        votes[name] = []
        story.editors[key].append(name)
        self.seen["edit across"] += not is_text and (shown.arguments["n"] < 100) != (n < 100)

    def approve(self, seat, name, label):
        story, card, case = self.stories[seat.run.id], seat.run.question, self.case(seat)
        shown = [self.votes(seat, e, n) for n, e in enumerate([card.call, *card.more_calls])]
        seconds = 3600 * int(label.split()[2]) if " for " in label else 0
        offered = [
            rule
            for rule in case.coverable(story.asked_under[card.number])
            if rulebook.SECONDS[rule["approval"]["standing"]] <= seconds
        ]
        made = seat.choose(label, PEOPLE[name], place=PLACES[story.thread])
        for votes in shown:
            votes.setdefault(name, [])
        shown[0][name] += offered
        self.seen["shared card"] += len(shown) > 1
        if any(isinstance(e, effects.Record) and e.what == "approved" for e in made):
            for rule in case.coverable(self.policies):
                voters = {voter for voter, rules in shown[0].items() if rule in rules}
                until = self.now + rulebook.SECONDS[rule["approval"]["standing"]]
                self.grants.append(Grant(case.scope, rule, voters, until, (seat, card.number)))
            shown[0].update({voter: [] for voter in shown[0]})

    async def work(self, seat):
        work, story = seat.work, self.stories[seat.run.id]
        if isinstance(work, effects.CallModel):
            seat.send(await call_model(self, seat.run, work))
        elif isinstance(work, effects.StartSkill):
            event = await choices.start_skill(self, seat.run, work)
            if event.run_id:
                handed = Story(story.requester, story.thread, [seat.skill.id], is_wanted=False)
                self.stories.setdefault(event.run_id, handed)
            seat.send(event)
        elif isinstance(work, effects.Proceed):
            seat.send(events.Proceeded(work.id))
        elif isinstance(work, effects.PrepareCall):
            # The skills' own arguments give way to more varied ones.
            is_edit = seat.run.pending_call.before_edit
            arguments = work.arguments if is_edit else rulebook.random_arguments(self.rng)
            made = Call(tool=TOOLS[work.name], arguments=arguments)
            seat.send(events.CallPrepared(work.id, made))
        else:
            await self.at_the_gate(seat, story, work)

    async def at_the_gate(self, seat, story, work):
        try:
            findings, people = await inquire(self, self, seat.run, work.inquiry)
        except NobodyFound as error:
            seat.send(events.WorkFailed(work.id, str(error), final=True))
            self.seen["lookup failed"] += 1
            return
        if isinstance(work, effects.Consult):
            seat.send(event := events.Consulted(work.id, findings, people))
            await show_lapses(self, event, seat.run)
            return
        if self.rng.random() < 0.05:
            seat.send(events.CallRefused(work.id, "", "Sign in.", "absent", "wiki"))
            return
        is_read, case, key = work.call.tool.read_only, self.case(seat, work.call), self.key(seat)
        made = seat.send(event := events.CallStarting(work.id, "t", is_read, people, findings))
        await show_lapses(self, event, seat.run)
        if not seat.run.may_send(work.id, "t"):
            self.seen["held at the last moment"] += 1
            return
        votes = self.votes(seat, work.call)
        # Where nobody else is in play, the directory is not asked about the requester.
        self.judge(case, set(votes) - (self.gone - {case.requester}), made)
        if (luck := self.rng.random()) < 0.08:
            seat.send(events.CallRefused(work.id, "t", "Sign in.", "absent", "wiki"))
            return
        if not is_read:
            votes.clear()
            story.sent.add(key)
        if luck < 0.25:
            seat.send(events.WorkFailed(work.id, "No answer."))
        else:
            seat.finish(work.id, is_error=luck < 0.3)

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
            if isinstance(effect, effects.Keep):
                others = [e for e in self.stored if e.cited() != effect.standing.cited()]
                self.stored = others if effect.ends else [*others, effect.standing]
            elif isinstance(effect, effects.Record) and effect.what == "standing_ended":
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


async def test_the_gate_agrees_with_a_plain_model_of_the_rules_on_every_call():
    seen = Counter()
    for seed in range(SEEDS):
        world = World(random.Random(seed), seen)
        try:
            for _ in range(250):
                await world.move()
        except AssertionError as breach:
            raise AssertionError(f"seed {seed}: {breach} under {world.policies}") from breach
    wanted = ["covered", "covered, and another rule asked", "covered token", "covered read"]
    wanted += ["lifted", "in doubt", "by a manager", "second sending", "grave", "child", "personal"]
    wanted += ["handed over", "denied", "denied read", "edit denied", "edit across", "shared card"]
    wanted += ["lookup failed", "held at the last moment", "signed in", "cancelled", "retried"]
    wanted += ["End it", "its rule has changed", "a voter no longer qualifies", "card told"]
    assert [each for each in wanted if not seen[each]] == []
