"""People, models, tools and an operator who act at random before the gate."""

from contextlib import suppress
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
from tests.machine.gate_referee import Grant, Referee, Story
from tests.machine.test_rules_of_approval import CY, DI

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


class World(Referee):
    """It also stands in for the directory, the lookup's tool and the store of approvals."""

    def __init__(self, rng, seen):
        super().__init__(skills(), TOOLS, seen)
        self.rng, self.identities, self.stored = rng, self, []
        # Workers read the real clock, by which no approval must have run out.
        self.now = 4e9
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

    def commit(self, seat, made):
        super().commit(seat, made)
        for effect in made:
            if isinstance(effect, effects.Keep):
                others = [e for e in self.stored if e.cited() != effect.standing.cited()]
                self.stored = others if effect.ends else [*others, effect.standing]
