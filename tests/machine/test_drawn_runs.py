"""Random runs are drawn as they went.

The drawing is made from the history. What it is held against reads no history: it is the run's own
record, the buttons that were pressed, and a log of the steps that the machine entered and left.
"""

import random
from collections import Counter

from engine.machine.effects import Record
from tests.machine.crowd import Crowd, random_skill
from tests.machine.drawing import Drawing
from tests.machine.witness import STATES, Witness, expected_edges, expected_states

SEEDS = 150
COUNTED = ("item_done", "item_failed", "item_rejected", "replied", "key_awaited")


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
