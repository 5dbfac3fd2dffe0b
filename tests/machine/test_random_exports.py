"""Random runs with parallel items, asks and messages, each exported and replayed."""

import random
from collections import Counter
from contextlib import suppress

from engine.approvals.policies import Policy
from engine.approvals.roster import Accounts, Roster
from engine.approvals.rules import Rules
from engine.machine import events
from engine.machine.effects import CallModel, FindPeople, PrepareCall, Proceed, Record
from engine.machine.hold import Line, Ticket
from engine.models.types import Completion
from engine.people import Person
from engine.refusal import Refused
from engine.skills import person_values
from engine.testing.suite import run_test
from engine.tools.types import Call, Tool, ToolResult
from tests.machine.bench import ANA, BO, CHANNEL, SCHEMA, Bench, call, confirm, llm, skill_of, tool
from tests.machine.test_export import exported

CY = Person(surface="slack", id="U3", name="Cy", email="cy@example.com")
ROSTER = Roster(
    {"bo": Accounts(slack="U2"), "cy": Accounts(slack="U3"), "zed": Accounts(slack="U9")},
    {"team": ("bo", "cy", "zed")},
)
OTHER = Ticket(run="other", number=1, since=0, is_private=False)
#: Seeds with a refusal, an unknown outcome or a cancel while another item is being prepared.
HARD = (182, 186, 329, 659, 1622)
#: What a replay must repeat, in order.
DEEDS = {"step_started", "chose", "expired", "retried", "ended", "read", "reply", "said"}
DEEDS |= {"write_finished", "write_unknown", "model_failed", "item_rejected", "replied"}


def some(rng, **choices):
    return {key: value for key, value in choices.items() if rng.random() < 0.35}


def random_step(rng, id):
    keys = some(rng, retry_policy={"max_attempts": 2}, error_handler={"action": "continue"})
    keys |= {"for_each": list(range(rng.randint(2, 6))), "parallel": rng.choice([2, 3, 20])}
    keys["output"], params = id, {"n": "{{ item }}"}
    fields = [{"name": "note"}, {"name": "who", "type": "person", "required": False}]
    form = rng.choice([{"fields": fields}, {"options": ["Pizza", "Sushi"]}])
    file = {"name": "a.txt", "content": "A"}
    told = some(rng, to="ops", notify=["requester", "{{ inputs.owner }}"], attach=file)
    people = rng.choice([["team"], ["{{ inputs.owner }}", "requester"], ["cy", "team"]])
    steps = [
        tool(id, "put", params, **keys, **some(rng, approval={"each": True})),
        tool(id, "put", params, **keys, approval={"each": True}),
        tool(id, "get", params, **keys),
        llm(id, "Say {{ item }}", **keys),
        {"id": id, "type": "ask", "people": people, "message": "Well?", "output": id} | form,
        {"id": id, "type": "message", "message": "For {{ inputs.owner.name }}"} | told,
        {"id": id, "type": "fail", "message": "No.", "when": rng.choice(["true", "false"])},
        confirm(id),
    ]
    return rng.choices(steps, [3, 2, 3, 3, 2, 2, 1, 1])[0]


def random_skill(rng):
    steps = [random_step(rng, f"s{n}") for n in range(rng.randint(1, 3))]
    if rng.random() < 0.3:
        keys = {"for_each": [7, 8, 9], "parallel": 2, "always": True}
        steps.append(tool("undo", "drop", {"n": "{{ item }}"}, **keys))
    keys = {"inputs": [{"name": "owner", "type": "person"}]}
    key = some(rng, concurrency={"key": "of-{{ inputs.owner.name }}"})
    skill = skill_of(*steps, id="kid", **keys, **key)
    if rng.random() < 0.8:
        return skill
    outer = call("outer", output="all", inputs={"owner": "{{ inputs.owner }}"})
    return skill_of(outer, called=[skill], **keys)


class World:
    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        condition = rng.choice([None, None, "params.n > 2", "params.n > 9"])
        asking = Policy(tools=["put"], condition=condition, approval={"approvers": ["bo", "cy"]})
        policies = (Policy(approval="none"), asking)
        rules = Rules(policies=policies, roster=ROSTER, destinations={"ops": CHANNEL})
        self.bench, self.sent = Bench(random_skill(rng), {"owner": CY}, rules), set()

    def move(self):
        bench, rng, run = self.bench, self.rng, self.bench.run
        # Also within one millisecond, and by a replica whose clock is behind.
        bench.now += rng.choice([0, 0, 0.25, 0.25, -0.002])
        hold = next((hold for hold in run.holds if not hold.is_held), None)
        with suppress(Refused):
            if hold:
                ahead = [OTHER] * (rng.random() < 0.3)
                bench.send(events.LineSeen(hold.ticket, Line([*ahead, hold.ticket])))
            elif run.ended:
                bench.send(events.Retried(ANA))
            elif rng.random() < 0.025:
                bench.send(events.Cancelled(ANA))
            elif run.awaited:
                self.work(rng.choice(run.awaited))
            elif run.question and rng.random() < 0.92:
                self.answer(run.question)
            else:
                bench.wait(run.wake_at - bench.now + 0.01)

    def work(self, effect):
        bench, rng = self.bench, self.rng
        work = next(e for e in bench.effects if vars(e).get("id") == effect)
        fails = rng.random() < 0.15
        if isinstance(work, Proceed):
            bench.send(events.Proceeded(effect))
        elif isinstance(work, FindPeople):
            known = {"team": [BO, CY], "requester": [ANA]}
            found = {name: known.get(name, [CY]) for name in work.principals}
            bench.send(events.PeopleFound(effect, found, ["zed"] * ("team" in found)))
        elif isinstance(work, PrepareCall):
            found = Tool(name=work.name, parameters=SCHEMA, read_only=work.name == "get")
            bench.send(events.CallPrepared(effect, Call(tool=found, arguments=work.arguments)))
        elif isinstance(work, CallModel):
            reply = events.ModelReplied(effect, Completion(text=f"r{effect}", model="m"))
            bench.send(events.WorkFailed(effect, "Busy.") if fails else reply)
        elif rng.random() < 0.03:
            bench.send(events.CallRefused(effect, "t", "No connection.", "absent"))
        elif effect not in self.sent:
            self.sent |= {effect} if bench.begin(work) else set()
        elif rng.random() < 0.07:
            bench.send(events.WorkFailed(effect, "No answer."))
        else:
            result = ToolResult(text=f"r{effect}", value=f"r{effect}", is_error=fails)
            bench.send(events.CallReturned(effect, result))

    def answer(self, question):
        rng = self.rng
        choice = rng.choice([question.choices[0], question.choices[-1], *question.choices])
        values = {field.name: rng.choice(["true", "true", "false"]) for field in choice.fields}
        values |= {"who": person_values.written(rng.choice([ANA, BO]))} if "who" in values else {}
        self.bench.choose(choice.label, rng.choice([ANA, BO, CY]), values or None)


def deeds(effects):
    records = (e for e in effects if isinstance(e, Record) and e.what in DEEDS)
    return [(e.what, e.step, e.what != "ended" and e.detail.get("item")) for e in records]


async def replay(seed):
    world = World(seed)
    bench = world.bench
    for _ in range(world.rng.choice([10, 25, 50])):
        world.move()
    for _ in range(300):
        if bench.run.status != "running" and not bench.run.awaited:
            break
        world.move()
    try:
        text = exported(bench)
    except Refused as refusal:
        assert bench.run.status == "cancelled", f"seed {seed}: {refusal}"
        return Counter()
    verdict = await run_test(bench.skill, text, "test.yaml")
    assert verdict.problems == [], f"seed {seed}: {verdict.problems}\n{text}"
    assert deeds(verdict.records) == deeds(bench.effects), f"seed {seed}\n{text}"
    words = (
        "calls:",
        "during:",
        "do: retry",
        "do: expire",
        "posted:",
        "error:",
        "queued:",
        "lost:",
    )
    return Counter(word for word in words if word in text) + Counter(["replayed"])


async def test_a_run_replays_whatever_order_its_items_finished_in():
    seen = sum([await replay(seed) for seed in (*range(60), *HARD)], Counter())
    assert len(seen) == 9, seen
    assert seen["replayed"] > 60
