"""Random skills, people and faulty workers. The count of approvals is kept outside the machine."""

import random
from contextlib import suppress

import pytest

from engine import limits
from engine.approvals.policies import Policy
from engine.approvals.rules import Rules
from engine.machine import events
from engine.machine.effects import CallModel, CallTool, PrepareCall, Proceed, Record
from engine.machine.transition import SINK
from engine.refusal import Refused
from engine.tools.types import CREATE_FILE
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


def random_clean_up(rng, id, ids, child):
    keys = some(
        rng,
        for_each=[[1, 2]],
        error_handler=[{"action": "continue"}, {"action": "goto", "goto_step": rng.choice(ids)}],
        timeout=["90s"],
        requires_approval=[True],
    )
    keys |= {"always": True} | rng.choice([{}, {"depends_on": [rng.choice(ids)]}])
    return call(id, child.id, **keys) if child and rng.random() < 0.5 else tool(id, **keys)


def random_skill(rng, depth):
    """A child's input `callers` names the steps that led to it, whatever the frames say."""
    child = random_skill(rng, depth - 1) if depth else None
    ids = [f"s{depth}{n}" for n in range(rng.randint(1, 3))]
    output = some(rng, to=["file:a.md"], data=[{"a": 1}], schema=[{"required": ["a"]}])
    steps = [random_step(rng, ids, position, child) for position in range(len(ids))]
    for n in range(rng.choice([0, 1, 2])):
        steps.append(random_clean_up(rng, f"undo{depth}{n}", ids, child))
    for step in steps:
        if "ref" in step:
            step["inputs"] = {"callers": "{{ callers }} " + step["id"]}
            step.setdefault("impact_level", rng.choice(["low", "medium"]))
    return skill_of(
        *steps,
        id=f"skill{depth}",
        called=[child] if child else [],
        inputs=[{"name": "callers", "default": "root"}],
        tools={"aliases": {"nick": "put"}},
        on_error=rng.choice(["abort", "continue"]),
        output={"summary": "Done", **output},
    )


class World:
    def __init__(self, rng, skill, policies=()):
        self.rng, self.lifted = rng, bool(policies)
        self.bench = Bench(skill, rules=Rules(admins=(BO.key,), policies=policies))
        self.steps = {step.id: step for one in skill.with_called for step in one.steps}
        self.granted, self.in_flight, self.cards, self.writes = [], [], [], []
        self.sent_from, self.errored, self.origins, self.may_start = set(), set(), {}, set()
        self.is_cut_off = False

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
        rare += [move for move in (self.cancel, self.set_aside, self.upgrade) if rng.random() < 0.2]
        with suppress(Refused):
            rng.choice([usual] * 14 + rare)()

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
        path, visits, at = self.path(), self.visits(), self.position()
        self.bench.send(events.Answered(person, THREAD, card.number, position, values))
        if person == approver and choice.label == "Approve" and not (card.call or card.proposal):
            self.may_start.add(visits[-1])
        if choice.label == "Run it again":
            self.sent_from.discard(at)
        if person == approver and card.call and choice.label in ("Approve", "Edit"):
            for shown in (card.call, *card.more_calls):
                arguments = shown.arguments | dict.fromkeys(values, 7)
                self.granted.append((path, shown.tool.name, arguments))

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

    def path(self):
        """The step under way, after those that called its skill."""
        frame = self.bench.run.frames[-1]
        active = [id for id, state in frame.steps.items() if state.status == "active"]
        return (*frame.inputs["callers"].split()[1:], *active)

    def visits(self):
        """For each step of the path: which call of its skill this is, and which visit to it."""
        pairs = zip(self.bench.run.frames, self.path(), strict=False)
        return [(frame.began, id, frame.visits.get(id)) for frame, id in pairs]

    def position(self):
        """Each step of the path, with its visit and item, and the same for any repeat of it."""
        pairs = zip(self.bench.run.frames, self.visits(), strict=False)
        # A caller has no visit while its child cleans up.
        return tuple((id, n, frame.visit and frame.visit.finished) for frame, (_, id, n) in pairs)

    def count(self, sent):
        position, path = self.position(), self.path()
        steps = [self.steps.get(id, SINK) for id in path]
        if not self.lifted or is_guarded(steps, sent.tool.name):
            assert (path, sent.tool.name, sent.arguments) in self.granted
            self.granted.remove((path, sent.tool.name, sent.arguments))
        for caller, visit in zip(steps[:-1], self.visits(), strict=False):
            assert visit in self.may_start or not caller.needs_approval
        if steps[-1].type == "tool":
            assert position not in self.sent_from
        self.sent_from.add(position)
        self.writes.append(position)

    def unattempted(self):
        """The `always` steps that have not started since their dependency last completed."""
        owed = set()
        for record in (e for e in self.bench.effects if isinstance(e, Record)):
            if record.what == "step_completed":
                owed |= {
                    step.id
                    for step in self.steps.values()
                    if step.always and record.step in [each.step for each in step.dependencies]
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

    def set_aside(self):
        """The run fails where it stands, even in the middle of its clean-up."""
        if self.bench.run.closing and not self.bench.run.ended:
            self.is_cut_off = True
            self.bench.send(events.SetAside(None, "It kills its workers.", cleans_up=False))

    def upgrade(self):
        """As if format 1 had stored the run until now."""
        closing = self.bench.run.closing
        for frame in closing.left if closing else ():
            frame.callers = []

    def tick(self):
        self.bench.wait(self.rng.choice([60] * 9 + [self.bench.rules.question_timeout]))


ONLY_SOME = (
    Policy(approval="none"),
    Policy(impact=["medium"], tools=["put"], approval={}),
    Policy(skills=["skill1"], tools=[CREATE_FILE], approval={}),
)


def is_guarded(steps, tool):
    """Whether a write needs approval under those policies."""
    if tool != "put":
        return any(step.id.startswith(("s1", "undo1")) or step.ref == "skill1" for step in steps)
    own = steps[-1].type == "tool" and steps[-1].needs_approval
    return own or any(step.impact_level == "medium" for step in steps)


def play(seed, policies):
    rng = random.Random(seed)
    world = World(rng, random_skill(rng, rng.choice([0, 1, 2, 2])), policies)
    for _ in range(70):
        world.move()
        run = world.bench.run
        waits = [run.question, run.awaiting, run.sleep_until]
        assert sum(map(bool, waits)) == (0 if run.ended else 1), f"seed {seed} is stuck"
        assert run.ended or run.awaiting or run.wake_at, f"seed {seed} is never woken"
        assert not run.question or run.question.step == "/".join(world.path()), seed
    if run.ended and not world.is_cut_off:
        assert not world.unattempted(), f"seed {seed} did not clean up"
    return world


@pytest.mark.parametrize(("batch", "policies"), [(0, ()), (1, ()), (2, ONLY_SOME)])
def test_every_write_uses_up_one_approval_of_exactly_that_call_and_none_is_repeated(
    policies, batch, monkeypatch
):
    if batch == 1:
        # So that anything can happen while the machine has paused for other runs.
        monkeypatch.setattr(limits, "EVENT_WORK", 2 * limits.MOVE_WORK)
    worlds = [play(seed, policies) for seed in range(batch * 100, batch * 100 + 60)]
    writes = [position for world in worlds for position in world.writes]
    assert sum(bool(world.bench.run.closing) for world in worlds) > 2, "too few had to clean up"
    assert len(writes) > 50
    assert sum(len(position) > 1 for position in writes) > 10, "too few writes of children"
    assert sum(position[-1][2] > 0 for position in writes) > 5, "too few writes of later items"
