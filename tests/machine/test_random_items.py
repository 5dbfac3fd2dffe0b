"""Random lists of writes, in parallel and with a vote for each, judged outside the machine."""

import random
from collections import Counter, defaultdict
from contextlib import suppress

import pytest

from engine import limits
from engine.approvals.policies import Policy
from engine.approvals.roster import Accounts, Roster
from engine.approvals.rules import Rules
from engine.machine import events
from engine.machine.effects import CallTool, PrepareCall, Proceed
from engine.people import Person
from engine.refusal import Refused
from engine.tools.types import Call, Tool, ToolResult
from tests.machine.bench import ANA, BO, SCHEMA, THREAD, Bench, call, skill_of, tool

CY = Person(surface="slack", id="U3", name="Cy")
ROSTER = Roster({"bo": Accounts(slack="U2"), "cy": Accounts(slack="U3")})
#: By name: how many of Bo and Cy must vote for the call of item n.
QUORUMS = {
    "none": lambda n: 0,
    "one": lambda n: 1,
    "two": lambda n: 2,
    "late": lambda n: 2 * (n > 2),
}


def rules_of(name):
    terms = {"approvers": ["bo", "cy"], "quorum": QUORUMS[name](9) or 1}
    condition = "params.n > 2" if name == "late" else None
    asking = [Policy(tools=["put"], condition=condition, approval=terms)] * (name != "none")
    return Rules(policies=(Policy(approval="none"), *asking), roster=ROSTER, admins=(BO.key,))


def some(rng, **choices):
    return {key: value for key, value in choices.items() if rng.random() < 0.4}


def random_skill(rng, count, parallel):
    again = {"max_attempts": 2, "delay": "20s"}
    keys = some(rng, retry_policy=again, error_handler={"action": "continue"})
    keys |= {"approval": {"each": True}} if rng.random() < 0.7 else {}
    params, items = {"n": "{{ item }}"}, list(range(count))
    steps = [tool("all", "put", params, for_each=items, parallel=parallel, output="made", **keys)]
    if rng.random() < 0.5:
        undo = {"for_each": "{{ made }}", "parallel": rng.choice([1, 3]), "depends_on": ["all"]}
        steps.append(tool("undo", "drop", params, always=True, **undo))
    skill = skill_of(*steps, id="kid")
    if rng.random() < 0.7:
        return skill
    return skill_of(call("outer", **some(rng, retry_policy=again, timeout="5m")), called=[skill])


class World:
    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        self.count, self.parallel = rng.randint(2, 8), rng.choice([1, 2, 3, 20])
        self.policy = rng.choice(list(QUORUMS))
        skill = random_skill(rng, self.count, self.parallel)
        self.bench = Bench(skill, rules=rules_of(self.policy))
        self.cards, self.seen = [], Counter()
        #: By effect: the call, for each write whose result the machine has not had.
        self.in_flight = {}
        self.votes, self.rejected = defaultdict(set), set()
        #: The calls that may not be sent again, and those of them that answered with an error.
        self.spent, self.errored, self.succeeded = set(), set(), set()
        self.is_cancelled = self.has_failed = self.is_tidy_no_more = False

    def move(self):
        run, rng = self.bench.run, self.rng
        if run.question:
            self.cards.append(run.question)
        usual = self.work if run.awaited else self.press if run.question else self.retry
        usual = self.tick if run.sleep_until else usual
        rare = [self.press, self.retry, self.deliver, self.repeat_work, self.tick]
        rare += [m for m in (self.cancel, self.set_aside, self.change_rules) if rng.random() < 0.3]
        rare += [self.cancel, self.set_aside] if len(self.in_flight) > 1 else []
        with suppress(Refused):
            rng.choice([usual] * 20 + rare)()
        run = self.bench.run
        waits = [run.question, run.awaiting, run.sleep_until]
        assert sum(map(bool, waits)) == (0 if run.ended else 1), "it is stuck"
        assert run.awaiting or not run.awaited, "it has forgotten an item"
        assert len(run.awaited) <= max(self.parallel, 3)

    def press(self, calm=False):
        rng = self.rng
        if not self.cards:
            return
        card = self.cards[-1] if calm or rng.random() < 0.9 else rng.choice(self.cards)
        labels = [choice.label for choice in card.choices]
        label = labels[0] if calm else rng.choice([labels[0], labels[-1], *labels] * 2)
        label = labels[0] if label == "Reject" and rng.random() < 0.6 else label
        person = rng.choice([BO, CY, BO, CY, ANA])
        shown = [(c.tool.name, c.arguments["n"]) for c in (card.call, *card.more_calls)]
        ticked = [label == "Approve" or (label == "Choose" and rng.random() < 0.7) for _ in shown]
        values = {f"call{n}": str(tick) for n, tick in enumerate(ticked, 1)}
        answer = events.Answered(person, THREAD, card.number, labels.index(label), values)
        if not any(getattr(effect, "what", "") == "chose" for effect in self.bench.send(answer)):
            return  # The rules had changed, so the press only withdrew the card.
        self.seen[label] += 1
        if card.kind == "outcome":
            self.is_tidy_no_more = True
            self.spent -= set(shown) if label == "Run it again" else set()
            self.votes.pop(shown[0], None)
            return
        for each, tick in zip(shown, ticked, strict=True):
            if tick and person != ANA:
                self.votes[each].add(person.id)
            elif not tick:
                self.rejected.add(each)

    def work(self, calm=False):
        bench, rng = self.bench, self.rng
        effect = rng.choice(bench.run.awaited)
        work = next(e for e in bench.effects if vars(e).get("id") == effect)
        if isinstance(work, Proceed):
            bench.send(events.Proceeded(effect))
        elif not calm and rng.random() < 0.05:
            bench.send(events.WorkFailed(effect, "Broke."))
        elif effect in self.in_flight:
            self.deliver(effect, calm)
        elif not calm and rng.random() < 0.05:
            bench.send(events.CallRefused(effect, "", "No.", rng.choice(["absent", "outdated"])))
        elif isinstance(work, PrepareCall):
            prepared = Call(tool=Tool(name=work.name, parameters=SCHEMA), arguments=work.arguments)
            bench.send(events.CallPrepared(effect, prepared))
        else:
            self.send(work)

    def send(self, work):
        if not self.bench.begin(work, token=str(self.rng.random())):
            return
        name, n = each = work.call.tool.name, work.call.arguments["n"]
        assert each not in self.spent or n is None, f"{each} is sent twice"
        assert each not in self.rejected, f"{each} was rejected"
        if name == "put":
            assert len(self.votes.pop(each, ())) >= QUORUMS[self.policy](n), f"{each} lacks votes"
            assert not (self.is_cancelled or self.has_failed), f"{each} starts too late"
        else:
            # "It happened" leaves a null, which only a skill that can have gaps skips.
            assert ("put", n) in self.succeeded or (n is None and self.parallel == 1), (
                f"{each} undoes nothing"
            )
            puts = [e for e, (tool, _) in self.in_flight.items() if tool == "put"]
            assert self.is_tidy_no_more or not puts, "a clean-up overtakes a write"
        self.spent.add(each)
        self.in_flight[work.id] = each
        self.seen["writes"] += 1
        self.seen["together"] += sum(e in self.in_flight for e in self.bench.run.awaited) > 1

    def repeat_work(self):
        if earlier := [e for e in self.bench.effects if isinstance(e, CallTool)]:
            self.send(self.rng.choice(earlier))

    def deliver(self, effect=None, calm=False):
        if not self.in_flight:
            return
        effect = effect or self.rng.choice(list(self.in_flight))
        each, is_error = self.in_flight.pop(effect), not calm and self.rng.random() < 0.12
        was_lost = self.bench.run.sendings[effect].lost
        self.is_tidy_no_more |= was_lost
        self.has_failed |= is_error and each[0] == "put" and not self.is_tidy_no_more
        (self.errored if is_error else self.succeeded).add(each)
        result = ToolResult(text="done", value=each[1], is_error=is_error)
        self.bench.send(events.CallReturned(effect, result))

    def retry(self):
        self.bench.send(events.Retried(ANA))
        self.seen["retried"] += 1
        self.spent -= self.errored - self.succeeded
        self.errored, self.has_failed = set(), False

    def cancel(self):
        force, is_writing = self.rng.random() < 0.2, bool(self.in_flight)
        self.bench.send(events.Cancelled(BO, force=force))
        self.is_cancelled = True
        self.is_tidy_no_more |= force
        self.seen["cancelled while writing"] += is_writing

    def set_aside(self):
        if not self.bench.run.ended:
            self.is_tidy_no_more = True
            self.bench.send(events.SetAside("It kills its workers.", None, self.rng.random() < 0.5))

    def change_rules(self):
        self.policy = self.rng.choice(list(QUORUMS))
        self.bench.rules = rules_of(self.policy)
        self.bench.send(events.RulesChanged())

    def tick(self):
        self.bench.wait(self.rng.choice([30] * 9 + [400]))

    def finish(self):
        """With nothing more going wrong, the run ends, and tells the truth."""
        for _ in range(300):
            run = self.bench.run
            if run.ended:
                break
            self.cards += [run.question] * bool(run.question)
            with suppress(Refused):
                move = self.work if run.awaited else self.press if run.question else None
                move(calm=True) if move else self.bench.wait(30)
        assert run.ended, "it never ends"
        frames = [*run.frames, *(run.closing.left if run.closing else ())]
        made = next((f.outputs["made"] for f in frames if "made" in f.outputs), None)
        assert all(result in (n, None) for n, result in enumerate(made or ())), made
        if self.is_tidy_no_more or self.in_flight:
            return
        done = {n for name, n in self.succeeded if name == "put"}
        if made is not None and run.status != "failed":
            assert {n for n in made if n is not None} == done
        has_undo = any(step.always for one in self.bench.skill.with_called for step in one.steps)
        if has_undo and run.status in ("completed", "cancelled", "aborted"):
            assert {n for name, n in self.succeeded if name == "drop"} == done


def play(seed):
    world = World(seed)
    try:
        for _ in range(world.rng.choice([15, 60])):
            world.move()
        world.finish()
    except AssertionError as error:
        error.add_note(f"seed {seed}")
        raise
    return world.seen


@pytest.mark.parametrize("batch", [0, 1])
def test_no_item_is_written_unapproved_twice_or_after_a_stop(batch, monkeypatch):
    monkeypatch.setattr(limits, "CALLS_PER_CARD", 3)
    if batch:
        monkeypatch.setattr(limits, "EVENT_WORK", 2 * limits.MOVE_WORK)
    seen = sum((play(seed) for seed in range(batch * 1000, batch * 1000 + 70)), Counter())
    for what in ("together", "Choose", "retried", "cancelled while writing"):
        assert seen[what] > 1, what
