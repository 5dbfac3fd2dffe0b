"""Random skills, people and faulty workers. The count of approvals is kept outside the machine."""

import random
from contextlib import suppress

import pytest

from engine import limits
from engine.approvals.policies import Policy
from engine.approvals.rules import Rules
from engine.machine import events
from engine.machine.effects import CallModel, CallTool, PrepareCall, Proceed, Record
from engine.refusal import Refused
from tests.machine.bench import ANA, BO, THREAD, Bench, call, confirm, llm, option, skill_of, tool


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


def random_skill(rng, depth):
    child = random_skill(rng, depth - 1) if depth else None
    ids = [f"s{depth}{n}" for n in range(rng.randint(1, 3))]
    output = some(rng, to=["file:a.md"], data=[{"a": 1}], schema=[{"required": ["a"]}])
    steps = [random_step(rng, ids, position, child) for position in range(len(ids))]
    for n in range(rng.choice([0, 1, 2])):
        keys = some(rng, for_each=[[1, 2]], error_handler=[{"action": "continue"}])
        steps.append(tool(f"undo{depth}{n}", always=True, depends_on=[rng.choice(ids)], **keys))
    return skill_of(
        *steps,
        id=f"skill{depth}",
        called=[child] if child else [],
        tools={"aliases": {"nick": "put"}},
        on_error=rng.choice(["abort", "continue"]),
        output={"summary": "Done", **output},
    )


class World:
    def __init__(self, rng, policies=()):
        skill = random_skill(rng, rng.randint(0, 2))
        self.rng, self.lifted = rng, bool(policies)
        self.bench = Bench(skill, rules=Rules(admins=(BO.key,), policies=policies))
        self.steps = {step.id: step for one in skill.with_called for step in one.steps}
        self.granted, self.in_flight, self.cards, self.writes = [], [], [], []
        self.sent_from, self.errored, self.origins = set(), set(), {}

    def approver(self, step_id):
        step = self.steps.get(step_id)
        return BO if step and step.impact_level == "critical" else ANA

    def move(self):
        bench, rng = self.bench, self.rng
        if bench.run.question:
            self.cards.append(bench.run.question)
        usual = self.work if bench.work else self.press if bench.run.question else self.retry
        usual = self.tick if bench.run.sleep_until else usual
        rare = [self.press, self.retry, self.repeat_work, self.deliver, self.deliver, self.tick]
        with suppress(Refused):
            rng.choice([usual] * 14 + rare + [self.cancel] * (rng.random() < 0.2))()

    def press(self):
        rng = self.rng
        if not self.cards:
            return
        card = self.cards[-1] if rng.random() < 0.8 else rng.choice(self.cards)
        position = rng.choice([0, 0, *range(len(card.choices))])
        step_id = card.step.split("/")[-1]
        approver = self.approver(step_id)
        choice, person = card.choices[position], rng.choice([approver] * 4 + [ANA, BO])
        values = {field.name: "7" for field in choice.fields}
        self.bench.send(events.Answered(person, THREAD, card.number, position, values))
        if choice.label == "Run it again":
            self.sent_from.discard(self.position())
        if person == approver and card.call and choice.label in ("Approve", "Edit"):
            for shown in (card.call, *card.more_calls):
                arguments = shown.arguments | dict.fromkeys(values, 7)
                self.granted.append((step_id, shown.tool.name, arguments))

    def work(self):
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
            self.origins[work.id] = self.position()
            if not work.call.tool.read_only:
                self.count(work.call)

    def position(self):
        """For each frame: its step, which visit to it this is, and which item."""
        found = []
        for frame in self.bench.run.frames:
            # A caller has no visit while its child cleans up.
            if frame.visit:
                id = next(id for id, state in frame.steps.items() if state.status == "active")
                found.append((id, frame.visits[id], len(frame.visit.results)))
        return tuple(found)

    def count(self, sent):
        position = self.position()
        step_id = position[-1][0]
        if not self.lifted or "medium" in self.impacts(step_id):
            assert (step_id, sent.tool.name, sent.arguments) in self.granted
            self.granted.remove((step_id, sent.tool.name, sent.arguments))
        if step_id not in self.steps or self.steps[step_id].type == "tool":
            assert position not in self.sent_from
        self.sent_from.add(position)
        self.writes.append(position)

    def impacts(self, step_id):
        """Of a step and its callers. By the history, as the run's frames could be wrong."""
        started = [self.steps.get(record.step) for record in self.bench.recorded("step_started")]
        callers = {step.ref: step for step in started if step and step.ref}
        homes = {step.id: one.id for one in self.bench.skill.with_called for step in one.steps}
        step = self.steps.get(step_id)
        while step:
            yield step.impact_level
            step = callers.get(homes[step.id])

    def unattempted(self):
        """The `always` steps that have not started since their dependency last completed."""
        owed = set()
        for record in (e for e in self.bench.effects if isinstance(e, Record)):
            if record.what == "step_completed":
                owed |= {
                    step.id
                    for step in self.steps.values()
                    if step.always and step.dependencies[0].step == record.step
                }
            elif record.what == "step_started":
                owed.discard(record.step)
        return owed

    def repeat_work(self):
        if earlier := [e for e in self.bench.effects if isinstance(e, CallTool)]:
            self.send(self.rng.choice(earlier))

    def deliver(self):
        if self.in_flight:
            effect = self.in_flight.pop(self.rng.randrange(len(self.in_flight)))
            if is_error := self.rng.random() < 0.2:
                self.errored.add(self.origins[effect])
            self.bench.finish(effect, is_error=is_error)

    def retry(self):
        self.bench.send(events.Retried(ANA))
        # A person may have a write that answered with an error sent again.
        self.sent_from -= self.errored
        self.errored = set()

    def cancel(self):
        self.bench.send(events.Cancelled(ANA))

    def tick(self):
        self.bench.wait(self.rng.choice([60] * 9 + [self.bench.rules.question_timeout]))


ONLY_MEDIUM = Policy(approval="none"), Policy(impact=["medium"], tools=["put"], approval={})


@pytest.mark.parametrize(("batch", "policies"), [(0, ()), (1, ()), (2, ONLY_MEDIUM)])
def test_every_write_uses_up_one_approval_of_exactly_that_call_and_none_is_repeated(
    policies, batch, monkeypatch
):
    if batch == 1:
        # So that anything can happen while the machine has paused for other runs.
        monkeypatch.setattr(limits, "EVENT_WORK", 2 * limits.MOVE_WORK)
    writes, closed = [], 0
    for seed in range(batch * 100, batch * 100 + 100):
        world = World(random.Random(seed), policies)
        for _ in range(70):
            world.move()
            run = world.bench.run
            waits = [run.question, run.awaiting, run.sleep_until]
            assert sum(map(bool, waits)) == (0 if run.ended else 1), f"seed {seed} is stuck"
            assert run.ended or run.awaiting or run.wake_at, f"seed {seed} is never woken"
        assert not (run.ended and world.unattempted()), f"seed {seed} did not clean up"
        writes += world.writes
        closed += bool(run.closing)
    assert closed > 2, "too few runs had to clean up"
    assert len(writes) > 50
    assert sum(len(position) > 1 for position in writes) > 10, "too few writes of children"
    assert sum(position[-1][2] > 0 for position in writes) > 5, "too few writes of later items"
