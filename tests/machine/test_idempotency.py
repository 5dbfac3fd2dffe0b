"""Which sendings a server is told are repeats of one another."""

from engine.machine import events
from engine.machine.effects import CallTool
from tests.machine.bench import ANA, Bench, confirm, option, skill_of, tool


def keys(bench):
    return [e.call.idempotency_key for e in bench.effects if isinstance(e, CallTool)]


def send(bench, label="Approve", values=None):
    bench.settle().choose(label, values=values)
    if not isinstance(bench.work, CallTool):
        bench.prepare()
    assert bench.begin()
    return bench.work.id


def test_the_key_stays_while_any_sending_is_in_doubt():
    bench = Bench(skill_of(tool("w")))
    first = send(bench)
    bench.fail()
    bench.choose("Run it again")
    send(bench)
    bench.fail()
    bench.finish(first, is_error=True)
    bench.choose("Run it again")
    send(bench)
    assert len(keys(bench)) == 3 and len(set(keys(bench))) == 1


def test_the_key_changes_after_a_definite_failure():
    bench = Bench(skill_of(tool("w")))
    send(bench)
    bench.finish(is_error=True)
    bench.send(events.Retried(ANA))
    send(bench)
    assert len(set(keys(bench))) == 2


def test_the_key_changes_with_edited_arguments():
    bench = Bench(skill_of(tool("w", run_mode="propose")))
    send(bench)
    bench.fail()
    bench.choose("Run it again")
    send(bench, "Edit", {"n": "2"})
    assert len(set(keys(bench))) == 2


def test_equal_calls_of_other_items_visits_and_runs_have_other_keys():
    again = confirm("c", options=[option("Again", "goto", "w")])
    inputs = [{"name": "all", "type": "array"}]
    skill = skill_of(tool("w", for_each="{{ inputs.all }}"), again, inputs=inputs)
    seen = []
    for run_id in ("r1", "r2"):
        bench = Bench(skill, {"all": ["a", "a"]})
        bench.run.id = run_id
        while len(bench.settle().sent) < 4:
            bench.choose(bench.labels[0])
        seen += keys(bench)
    assert len(set(seen)) == 8
