"""Random skills, people and faulty workers. The count of approvals is kept outside the machine."""

import random
from contextlib import suppress

import pytest

from engine.machine import events
from engine.machine.effects import CallModel, CallTool, PrepareCall
from engine.refusal import Refused
from tests.machine.bench import ANA, BO, THREAD, Bench, confirm, llm, option, skill_of, tool


def random_skill(rng):
    ids = [f"s{n}" for n in range(rng.randint(1, 5))]
    steps = []
    for position, id in enumerate(ids):
        keys = {"output": f"o{position}"}
        if position:
            earlier = rng.randrange(position)
            keys |= rng.choice([{}, {}, {"when": f"o{earlier}"}, {"requires": [ids[earlier]]}])
        jump = option("Jump", "goto", rng.choice(ids))
        steps.append(
            rng.choice(
                [
                    tool(id, rng.choice(["put", "put?", "nick", "get"]), **keys),
                    tool(id, approval={"editable": ["n"]}, **keys),
                    llm(id, tools=["put", "get"], **keys),
                    confirm(id, options=[option("On"), jump], **keys),
                ]
            )
        )
    return skill_of(
        *steps,
        tools={"aliases": {"nick": "put"}},
        on_error=rng.choice(["abort", "continue"]),
        output=rng.choice([{}, {"summary": "Done", "to": "file:a.md"}]),
    )


class World:
    def __init__(self, rng):
        self.rng, self.bench = rng, Bench(random_skill(rng))
        self.granted, self.in_flight, self.cards, self.writes = [], [], [], 0

    def move(self):
        bench, rng = self.bench, self.rng
        if bench.run.question:
            self.cards.append(bench.run.question)
        usual = self.work if bench.work else self.press if bench.run.question else self.retry
        rare = [self.press, self.retry, self.repeat_work, self.deliver, self.deliver, self.tick]
        with suppress(Refused):
            rng.choice([usual] * 14 + rare + [self.cancel] * (rng.random() < 0.2))()

    def press(self):
        rng = self.rng
        if not self.cards:
            return
        card = self.cards[-1] if rng.random() < 0.8 else rng.choice(self.cards)
        position = rng.choice([0, 0, *range(len(card.choices))])
        choice, person = card.choices[position], rng.choice([ANA, ANA, ANA, BO])
        values = {field.name: "7" for field in choice.fields}
        self.bench.send(events.Answered(person, THREAD, card.number, position, values))
        if person == ANA and card.kind == "approval" and choice.label in ("Approve", "Edit"):
            edits = dict.fromkeys(values, 7)
            self.granted.append(card.call.exactly() | {"arguments": card.call.arguments | edits})

    def work(self):
        bench, rng = self.bench, self.rng
        work = bench.work
        if rng.random() < 0.12:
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
            if not work.call.tool.read_only:
                assert work.call.exactly() in self.granted
                self.granted.remove(work.call.exactly())
                self.writes += 1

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

    def tick(self):
        self.bench.wait(self.rng.choice([60] * 9 + [self.bench.rules.question_timeout]))


@pytest.mark.parametrize("batch", range(3))
def test_every_write_uses_up_one_approval_of_exactly_that_call(batch):
    writes = 0
    for seed in range(batch * 100, batch * 100 + 100):
        world = World(random.Random(seed))
        for _ in range(60):
            world.move()
            run = world.bench.run
            assert run.ended or run.wake_at or run.awaiting, f"seed {seed} is stuck"
        writes += world.writes
    assert writes > 50
