"""Random skills with many ways through them, and people and workers who take those at random."""

from contextlib import suppress

from engine.approvals.rules import Rules
from engine.machine import events
from engine.machine.effects import CallModel, CallTool, FindPeople, PrepareCall, Proceed
from engine.machine.hold import Line, Ticket
from engine.models.types import Completion
from engine.refusal import Refused
from tests.machine.bench import ANA, BO, THREAD, Bench, call, confirm, llm, option, skill_of, tool

CONFLICTS = ("queue", "replace", "skip")
RIVAL = Ticket(run="r0", number=1, since=0, is_private=False)


def some(rng, **choices):
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.25}


def random_step(rng, ids, position, child):
    id, earlier = ids[position], rng.randrange(position or 1)
    routes = [{"action": "abort"}, {"action": "continue"}]
    routes.append({"action": "goto", "goto_step": rng.choice(ids)})
    keys = {"output": f"o{position}"} | some(
        rng,
        name=["Named"],
        stage=["One", "Two"],
        tags=[["t"]],
        metadata=[{"k": 1}],
        timeout=["90s"],
        error_handler=routes,
        impact_level=["low", "medium", "high", "critical"],
        requires_approval=[True],
        approval=[{"editable": ["n"]}, *({"on_reject": route} for route in routes)],
    )
    if position:
        on = {"step": ids[earlier], "status": rng.choice(["completed", "failed", "any"])}
        conditions = [{"when": f"o{earlier}"}, {"requires": [ids[earlier]]}, {"depends_on": [on]}]
        keys |= rng.choice([{}] * 5 + conditions)
    if rng.random() < 0.1:
        length = rng.choice(["90s", "{{ 2 }}m", "{{ 'soon' }}"])
        return {"id": id, "type": "wait", "for": length, "output": keys["output"]}
    if rng.random() < 0.15:
        keys.pop("approval", None)
        return confirm(id, options=[option("On"), option("Jump", "goto", rng.choice(ids))], **keys)
    keys |= some(rng, for_each=[[], [1, 2], [1, 1, 3], [1, 2, 3]], run_mode=["propose"])
    if rng.random() < 0.5:
        keys["retry_policy"] = {"max_attempts": 3, "delay": "20s", "backoff": 2}
    if child and rng.random() < 0.5:
        formats = ["flat", "envelope", "conversational_output"]
        return call(id, child.id, response_format=rng.choice(formats), **keys)
    if rng.random() < 0.3:
        keys |= some(rng, output_schema=[{"type": "boolean"}], examples=[[{"file": "example.md"}]])
        return llm(id, tools=["put", "get"], **keys)
    params = {"n": "{{ item }}" if "for_each" in keys else 1}
    return tool(id, rng.choice(["put", "put?", "nick", "get"]), params) | keys


def team_step(rng, id, output, earlier):
    """A message, a fail step, an ask, or a list whose items overlap or are chosen among."""
    said = {"id": id, "message": "Hm"}
    items = {"for_each": [1, 2, 3], "parallel": rng.choice([1, 2, 3]), "output": output}
    items |= some(rng, error_handler=[{"action": "continue"}], retry_policy=[{}])
    asked = said | {"type": "ask", "people": ["slack:U1", "slack:U2"], "timeout": "2m"}
    gate = said | {"type": "fail", "when": rng.choice(["false", "false", "true"])}
    return rng.choice(
        [
            said | {"type": "message", "output": output},
            gate | some(rng, requires=[earlier]),
            gate,
            asked | {"options": [option("Tea"), option("Coffee")], "output": output},
            asked | {"fields": [{"name": "news"}], "output": output},
            llm(id, **items),
            tool(id, "get", {"n": "{{ item }}"}, **items),
            tool(id, "put", {"n": "{{ item }}"}, approval={"each": True}, **items),
        ]
    )


def random_skill(rng, depth):
    child = random_skill(rng, depth - 1) if depth else None
    ids = [f"s{depth}{n}" for n in range(rng.randint(1, 4))]
    steps = []
    for position, id in enumerate(ids):
        step = random_step(rng, ids, position, child)
        if rng.random() < 0.3:
            jumps = [option(label, "goto", rng.choice(ids)) for label in ("Jump", "Leap")]
            options = [option("On"), option("Too"), *jumps, option("Stop", "abort")]
            step = confirm(id, options=options, output=step["output"])
        elif rng.random() < 0.35:
            step = team_step(rng, id, step["output"], ids[:position])
        if any(other["type"] == "fail" for other in steps) and step.get("when", "")[:1] == "o":
            del step["when"]  # A fail step has no output to read.
        steps.append(step | some(rng, when=["false", "false", "true"]))
    for n in range(rng.choice([0, 1, 2])):
        id, keys = f"undo{depth}{n}", some(rng, error_handler=[{"action": "continue"}])
        undo = call(id, child.id) if child and rng.random() < 0.3 else tool(id)
        steps.append(undo | keys | {"always": True} | some(rng, depends_on=[[rng.choice(ids)]]))
    return skill_of(
        *steps,
        id=f"skill{depth}",
        called=[child] if child else [],
        tools={"aliases": {"nick": "put"}},
        **some(rng, concurrency=[{"key": "all", "on_conflict": each} for each in CONFLICTS]),
        on_error=rng.choice(["abort", "abort", "continue"]),
        output={"summary": "Done"} | some(rng, to=["file:a.md"], schema=[{"required": ["a"]}]),
    )


class Crowd:
    def __init__(self, rng, skill):
        self.rng, self.bench = rng, Bench(skill, rules=Rules(admins=(BO.key,)))
        self.steps = {step.id: step for one in skill.with_called for step in one.steps}
        self.in_flight, self.cards = [], []

    def move(self):
        bench, rng = self.bench, self.rng
        wanted = [hold for hold in bench.run.holds if not hold.is_held]
        if bench.run.holds and rng.random() < 0.03:
            bench.send(events.Replaced(bench.run.holds[0].ticket, RIVAL, ANA))
        elif wanted and rng.random() < 0.8:
            ticket = wanted[0].ticket
            bench.send(events.LineSeen(ticket, Line([*[RIVAL] * (rng.random() < 0.5), ticket])))
        else:
            self.act()

    def act(self):
        bench, rng = self.bench, self.rng
        if bench.run.question:
            self.cards.append(bench.run.question)
        usual = self.work if bench.work else self.press if bench.run.question else self.retry
        usual = self.tick if bench.run.sleep_until else usual
        rare = [self.press, self.retry, self.repeat_work, self.deliver, self.deliver, self.tick]
        rare += [move for move in (self.cancel, self.set_aside, self.upgrade) if rng.random() < 0.2]
        with suppress(Refused):
            rng.choice([usual] * 14 + rare)()

    def press(self):
        bench, rng = self.bench, self.rng
        if bench.run.question and "Choose" in bench.labels and rng.random() < 0.7:
            bench.choose("Choose", values={f"call{n}": str(rng.random() < 0.5) for n in (1, 2, 3)})
        elif self.cards:
            card = self.cards[-1] if rng.random() < 0.8 else rng.choice(self.cards)
            position = rng.choice([0, 0, *range(len(card.choices))])
            step = self.steps.get(card.step.split("/")[-1])
            approver = BO if step and step.impact_level == "critical" else ANA
            person = rng.choice([approver] * 4 + [ANA, BO])
            values = {field.name: "7" for field in card.choices[position].fields}
            bench.send(events.Answered(person, THREAD, card.number, position, values))

    def work(self):
        bench, rng = self.bench, self.rng
        id = rng.choice(bench.run.awaited)
        [work] = [effect for effect in bench.effects if vars(effect).get("id") == id]
        if isinstance(work, FindPeople):
            bench.send(events.PeopleFound(id, {"team": [ANA, BO]}))
        elif bench.run.lanes and id not in self.in_flight and rng.random() < 0.15:
            bench.send(events.WorkFailed(id, "Broke."))
        elif work is bench.work:
            self.work_in_hand()
        elif isinstance(work, CallModel):
            bench.send(events.ModelReplied(id, Completion(text="words", model="m")))
        elif isinstance(work, CallTool):
            self.deliver() if id in self.in_flight else self.send(work)

    def work_in_hand(self):
        bench, rng = self.bench, self.rng
        work = bench.work
        if isinstance(work, Proceed):
            bench.send(events.Proceeded(work.id))
        elif rng.random() < 0.12:
            refused = events.CallRefused(work.id, "", "No.", rng.choice(["absent", "outdated"]))
            failed = events.WorkFailed(work.id, "Broke.")
            bench.send(failed if isinstance(work, CallModel) else rng.choice([refused, failed]))
        elif isinstance(work, PrepareCall):
            bench.prepare()
        elif isinstance(work, CallTool):
            self.deliver() if work.id in self.in_flight else self.send(work)
        elif work.tools and rng.random() < 0.6:
            names = rng.choices(["put", "get", "drop"], k=rng.randint(1, 3))
            bench.ask_for(*((name, {"n": rng.randint(1, 2)}) for name in names))
        else:
            bench.reply(rng.choice(["words", "false"]))

    def send(self, work):
        if self.bench.begin(work, token=str(self.rng.random())):
            self.in_flight.append(work.id)

    def repeat_work(self):
        if earlier := [e for e in self.bench.effects if isinstance(e, CallTool)]:
            self.send(self.rng.choice(earlier))

    def deliver(self):
        if self.in_flight:
            effect = self.in_flight.pop(self.rng.randrange(len(self.in_flight)))
            self.bench.finish(effect, is_error=self.rng.random() < 0.2)

    def retry(self):
        self.bench.send(events.Retried(ANA))

    def cancel(self):
        self.bench.send(events.Cancelled(ANA))

    def set_aside(self):
        """The run fails where it stands, even in the middle of its clean-up."""
        if self.bench.run.closing and not self.bench.run.ended:
            self.bench.send(events.SetAside("It kills its workers.", cleans_up=False))

    def upgrade(self):
        """As if format 1 had stored the run until now."""
        closing = self.bench.run.closing
        for frame in closing.left if closing else ():
            frame.callers = []

    def tick(self):
        self.bench.wait(self.rng.choice([60] * 9 + [self.bench.rules.question_timeout]))
