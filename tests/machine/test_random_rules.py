"""Random runs while rules change, votes age and people leave. A plain model judges each write."""

import random
from collections import Counter
from contextlib import suppress

import pytest

from engine.machine import events
from engine.machine.access import may_vote
from engine.machine.effects import CallModel, PrepareCall
from engine.refusal import Refused
from tests.machine.bench import ANA, BO, THREAD, Bench, call, llm, skill_of, tool
from tests.machine.test_rules_of_approval import CY, DI, rules

PEOPLE = {"ana": ANA, "bo": BO, "cy": CY, "di": DI}
ON_CALL = "slack:S1"
WEEK = 7 * 86400


def random_terms(rng, approvers):
    terms = {"approvers": [rng.choice(approvers)], "editable": ["n"]}
    if terms["approvers"][0] in ("sre", ON_CALL):
        terms |= {"quorum": rng.choice([1, 2]), "allow_self": rng.random() < 0.7}
    return terms | ({"timeout": "100s"} if rng.random() < 0.6 else {})


def random_policies(rng):
    approval = [{"approval": random_terms(rng, ["sre", ON_CALL, "bo"])} for _ in range(2)]
    offered = [*approval, {"approval": "none"}, {"run_by": rng.choice(["sre", "anyone"])}]
    return [{"tools": ["put"], **rule} for rule in offered if rng.random() < 0.35]


def random_skill(rng):
    def step(id):
        keys = {"approval": random_terms(rng, ["di", "sre"])} if rng.random() < 0.5 else {}
        keys |= {"retry_policy": {"delay": "60s"}} if rng.random() < 0.3 else {}
        if rng.random() < 0.4:
            return llm(id, tools=["put"], tool_mode="auto", **keys)
        return tool(id, params={"n": "{{ item }}"}, for_each=rng.choice([[1], [1, 2, 3]]), **keys)

    steps = {id: step(id) for id in ("a", "b", "c")}
    kid = skill_of(steps["c"], id="kid")
    return skill_of(steps["a"], call("k"), steps["b"], called=[kid]), steps


class World:
    def __init__(self, rng, seen):
        self.rng, self.seen = rng, seen
        skill, self.steps = random_skill(rng)
        self.on_call, self.gone = {"ana", "bo", "cy"}, set()
        #: By step and argument: who voted for it and when, and who edited it.
        self.votes, self.editors = {}, {}
        self.numbers = iter(range(100, 10_000))
        self.change_rules()
        self.bench = Bench(skill, rules=self.rules, by=self.person("ana"))

    def change_rules(self):
        self.policies = random_policies(self.rng)
        self.sre = self.rng.choice([["ana", "bo", "cy"]] * 4 + [["ana", "cy", "di"], ["bo", "cy"]])
        self.rules = rules(*self.policies, team={"groups": {"sre": self.sre}})

    def person(self, name):
        groups = (ON_CALL,) if name in self.on_call else ()
        return None if name in self.gone else PEOPLE[name].model_copy(update={"groups": groups})

    def directory(self):
        return {person.key: self.person(name) for name, person in PEOPLE.items()}

    def move(self):
        bench, rng = self.bench, self.rng
        usual = self.work if bench.work else self.press if bench.run.question else self.resume
        with suppress(Refused):
            rng.choice([usual] * 16 + [self.reconfigure, self.reorganise, self.stall])()

    def reconfigure(self):
        self.change_rules()
        self.bench.rules = self.rules
        # A click or a worker can get there before the review does.
        if self.rng.random() < 0.6:
            self.seen["asked anew"] += bool(self.bench.send(events.RulesChanged(self.directory())))
            again = self.bench.send(events.RulesChanged(self.directory()))
            assert not again, "the same rules asked a second time"

    def reorganise(self):
        name = self.rng.choice(["bo", "cy", "di"])
        if self.rng.random() < 0.2:
            self.gone ^= {name}
        else:
            self.on_call ^= {name}

    def stall(self):
        self.bench.now += self.rng.choice([30, 70, 70, 150])

    def resume(self):
        if self.bench.run.sleep_until:
            self.bench.wait(60)
        else:
            self.bench.send(events.Retried(ANA))
            self.votes.clear()

    def press(self):
        bench, rng, card = self.bench, self.rng, self.bench.run.question
        if bench.now >= card.expires_at:
            bench.wait(0)
            return
        name = rng.choice([name for name in PEOPLE if name not in self.gone])
        label = rng.choice([bench.labels[0]] * 5 + [one for one in bench.labels if "Edit" in one])
        number, step = next(self.numbers), card.step.split("/")[-1]
        values = {"n": str(number)} if label == "Edit" else None
        is_needed = may_vote(bench.run, card, self.person(name), self.rules.roster)
        bench.choose(label, by=self.person(name), values=values, place=THREAD)
        self.seen["edited once their part was met"] += label == "Edit" and not is_needed
        shown = [(step, each.arguments["n"]) for each in (card.call, *card.more_calls)]
        if label == "Edit":
            self.editors[step, number] = {*self.editors.get(shown[0], ()), name}
            shown = [(step, number)]
        if label in ("Approve", "Edit"):
            for key in shown:
                self.votes.setdefault(key, {})[name] = bench.now

    def work(self):
        bench, rng, work = self.bench, self.rng, self.bench.work
        if isinstance(work, PrepareCall):
            bench.prepare()
        elif isinstance(work, CallModel):
            if rng.random() < 0.6:
                bench.ask_for(
                    *(("put", {"n": next(self.numbers)}) for _ in range(rng.randint(1, 2)))
                )
            else:
                bench.reply("Done")
        elif rng.random() < 0.15:
            bench.send(events.CallRefused(work.id, "", "It is down.", "absent"))
        else:
            step = bench.recorded("step_started")[-1].step
            bench.send(events.CallStarting(work.id, "t", False, self.directory()))
            if bench.run.may_send(work.id, "t"):
                self.judge(step, work.call.arguments["n"])
                bench.finish(work.id, is_error=rng.random() < 0.1)

    def members(self, principal):
        groups = {"sre": self.sre, ON_CALL: self.on_call, "anyone": PEOPLE}
        return set(groups.get(principal, [principal])) - self.gone

    def judge(self, step, number):
        """The manual's rules, written again without the product's code."""
        votes, editors = self.votes.pop((step, number), {}), self.editors.get((step, number), set())
        own = self.steps[step].get("approval")
        asked = [p["approval"] for p in self.policies if isinstance(p.get("approval"), dict)]
        run_by = [p["run_by"] for p in self.policies if "run_by" in p]
        is_lifted = any(p.get("approval") == "none" for p in self.policies)
        assert all("ana" in self.members(principal) for principal in run_by)

        named = {"ana"} | {n for t in asked for n in self.members(t["approvers"][0])}
        named |= {name for principal in run_by for name in self.members(principal)}
        # An editor is judged as they were when they edited.
        strangers = editors - named - (PEOPLE.keys() if ON_CALL in str(asked) else self.gone)
        by_default = not (asked or is_lifted) and (not own or run_by)
        needed = [*asked, *([own] if own else [])]
        needed += [{"approvers": ["ana"]}] if by_default or strangers else []
        for terms in needed:
            life = 100 if "timeout" in terms else WEEK
            fresh = {name for name, at in votes.items() if self.bench.now - at <= life}
            barred = set() if terms.get("allow_self", True) else {"ana"}
            counted = fresh & self.members(terms["approvers"][0]) - barred
            assert len(counted) >= terms.get("quorum", 1), (terms, votes, self.bench.now)
        self.seen["model's" if "tools" in self.steps[step] else "step's"] += bool(needed)
        self.seen["edited"] += bool(strangers)


def play(seed, seen):
    with suppress(Refused):  # The first rules may not let the requester start it.
        world = World(random.Random(seed), seen)
        for _ in range(70):
            world.move()
            run = world.bench.run
            assert run.ended or run.awaiting or run.wake_at
        seen.update(record.detail["reason"] for record in world.bench.recorded("vote_lapsed"))


@pytest.mark.parametrize("batch", range(2))
def test_no_write_goes_without_the_votes_that_the_rules_then_in_force_demand(batch):
    seen = Counter()
    for seed in range(batch * 100, batch * 100 + 100):
        try:
            play(seed, seen)
        except AssertionError as breach:
            raise AssertionError(f"seed {seed}") from breach
    wanted = ["model's", "step's", "edited", "asked anew", "they are not an approver now"]
    wanted += ["it is older than the approval's timeout", "edited once their part was met"]
    assert all(seen[each] >= 3 for each in wanted), seen
