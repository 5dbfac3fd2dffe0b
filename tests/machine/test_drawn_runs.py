"""Random runs are drawn as they went.

The drawing is made from the history. What it is held against reads no history: it is the run's own
record, the buttons that were pressed, and a log of the steps that the machine entered and left.
"""

import random
from collections import Counter

from engine.machine import events
from engine.machine.effects import CallModel, CallTool, FindPeople, Record
from engine.machine.hold import Line, Ticket
from engine.models.types import Completion
from tests.machine.bench import ANA, BO, call, confirm, llm, option, skill_of, tool
from tests.machine.drawing import Drawing
from tests.machine.test_no_unapproved_write import World, random_step, some
from tests.machine.witness import STATES, Witness, expected_edges, expected_states

SEEDS = 150
CONFLICTS = ("queue", "replace", "skip")
RIVAL = Ticket(run="r0", number=1, since=0, is_private=False)
COUNTED = ("item_done", "item_failed", "item_rejected", "replied", "key_awaited")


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


class Crowd(World):
    """Its people press any button, and it counts no approvals."""

    def path(self):
        return ()

    def visits(self):
        return [(None, None, None)] * len(self.bench.run.frames)

    def count(self, sent):
        pass

    def move(self):
        bench, rng = self.bench, self.rng
        wanted = [hold for hold in bench.run.holds if not hold.is_held]
        if bench.run.holds and rng.random() < 0.03:
            bench.send(events.Replaced(bench.run.holds[0].ticket, RIVAL, ANA))
        elif wanted and rng.random() < 0.8:
            ticket = wanted[0].ticket
            bench.send(events.LineSeen(ticket, Line([*[RIVAL] * (rng.random() < 0.5), ticket])))
        else:
            super().move()

    def work(self):
        bench, rng = self.bench, self.rng
        id = rng.choice(bench.run.awaited)
        [work] = [effect for effect in bench.effects if vars(effect).get("id") == id]
        if isinstance(work, FindPeople):
            bench.send(events.PeopleFound(id, {"team": [ANA, BO]}))
        elif bench.run.lanes and id not in self.in_flight and rng.random() < 0.15:
            bench.send(events.WorkFailed(id, "Broke."))
        elif work is bench.work:
            super().work()
        elif isinstance(work, CallModel):
            bench.send(events.ModelReplied(id, Completion(text="words", model="m")))
        elif isinstance(work, CallTool):
            self.deliver() if id in self.in_flight else self.send(work)

    def press(self):
        bench, rng = self.bench, self.rng
        card = bench.run.question
        if not (card and "Choose" in bench.labels and rng.random() < 0.7):
            super().press()
            return
        ticks = {f"call{n}": str(rng.random() < 0.5) for n in (1, 2, 3)}
        bench.choose("Choose", values=ticks)


def test_the_states_and_edges_drawn_are_those_of_the_runs_record(monkeypatch):
    witness, seen = Witness(monkeypatch), Counter()
    for seed in range(SEEDS):
        witness.forget()
        rng = random.Random(seed)
        world = Crowd(rng, random_skill(rng, rng.randint(0, 2)))
        bench, drawing, read = world.bench, Drawing(world.bench.skill), 0
        for _ in range(45):
            world.move()
            run = bench.run
            drawing.take(e for e in bench.effects[read:] if isinstance(e, Record))
            read = len(bench.effects)
            check_states(drawing, run, witness, f"seed {seed}")
            if run.ended and not (run.status == "failed" and run.is_resumable):
                break
        for number, log in enumerate(witness.logs):
            if log[-1][0] != "passed":
                assert drawing.edges[number] == expected_edges(drawing.skills[number], log), seed
        seen.update(verb for log in witness.logs for verb, _, _ in log)
        seen.update(state for states in drawing.states.values() for state in states.values())
        seen.update(words for edges in drawing.edges.values() for _, _, words in edges)
        seen.update(item=sum(map(bool, drawing.items)), retry=len(bench.recorded("retried")))
        seen.update({what: len(bench.recorded(what)) for what in COUNTED})
    rare = ("resumed", "stopped", "error", "else", "on error", "if rejected", "Leap", "Stop")
    assert all(seen[each] > 2 for each in (*rare, "item", "retry", "fails if true", *COUNTED)), seen


def check_states(drawing, run, witness, seed):
    held = (*run.frames, *(run.closing.left if run.closing else ()))
    frames = {frame.inputs["frame"]: frame for frame in held}
    assert len(drawing.skills) == len(witness.logs), seed
    for number, log in enumerate(witness.logs):
        states = dict(drawing.states[number])
        start, _ = states.pop("start"), states.pop("end", None)
        wanted = expected_states(run, frames.get(number), log)
        assert states.keys() == wanted.keys(), seed
        assert all(states[id] in wanted[id] for id in states), (seed, states, wanted)
        assert +drawing.runs[number] == witness.visits[number], seed
        assert drawing.items[number] == witness.items.get(number, drawing.items[number]), seed
        assert start == "completed" or not states, seed
    check_count(drawing, run, seed)
    waits = "awaiting-input" if run.question else "active"
    standing = STATES.get(run.status, "stopped") if run.ended else waits
    assert (drawing.standing.state, drawing.standing.ending) == (
        standing,
        run.ended and run.ended.reason,
    )
    assert drawing.standing.is_queued == any(hold.behind for hold in run.holds), seed
    root = run.frames[0]
    if root.visit and root.index >= len(drawing.skills[0].steps):
        end = standing  # It writes its summary to a file.
    elif run.status == "failed" and any(frame.visit for frame in run.frames):
        end = (
            "error"
            if root.visit and drawing.skills[0].steps[root.index].type == "fail"
            else "pending"
        )
    else:
        end = standing if run.ended else "pending"
    assert drawing.states[0].get("end", "pending") == end, seed


def check_count(drawing, run, seed):
    """Of the visit under way, once it has asked its people or has work out for an item."""
    frame = run.frames[-1]
    number, visit = frame.inputs["frame"], frame.visit
    if visit and visit.survey:
        wanted = len(visit.survey.replies), len(visit.survey.people)
    elif visit and visit.item is not None and (visit.finished or visit.early):
        wanted = visit.finished + len(visit.early), len(visit.items)
    else:
        return
    assert drawing.counts[number][drawing.skills[number].steps[frame.index].id] == wanted, seed
