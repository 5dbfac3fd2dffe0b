"""A key together with items in parallel."""

from unittest.mock import patch

import pytest

from engine import limits
from engine.limits import KEY_IN_DOUBT
from engine.machine import events
from engine.machine.hold import Line, Ticket
from tests.machine.bench import ANA, Bench, skill_of, tool
from tests.machine.test_parallel import FREE, each, finish, sent, under_way

OTHER = Ticket(run="r0", number=1, since=0, is_private=False)


def see_line(bench, *ahead):
    (hold,) = bench.run.holds
    bench.send(events.LineSeen(hold.ticket, Line([*ahead, hold.ticket])))
    return bench.run.awaiting


def retried_behind_another_run(*more):
    """Three of its items have an unknown outcome. Returns their calls too."""
    skill = skill_of(each(count=4, parallel=3), *more, concurrency={"key": "k"})
    bench = Bench(skill, rules=FREE)
    bench.send(events.Proceeded(see_line(bench)))
    calls = under_way(bench)
    for work in calls.values():
        bench.send(events.WorkFailed(work.id, "No answer."))
    bench.choose("Stop")
    bench.wait(KEY_IN_DOUBT)
    assert not bench.run.holds
    bench.send(events.Retried(ANA))
    see_line(bench, OTHER)
    return bench, calls


def take_key_and_vouch(bench):
    assert bench.run.queued and not bench.run.question and sent(bench) == [0, 1, 2]
    bench.send(events.Proceeded(see_line(bench)))
    while bench.run.question:
        bench.choose("It happened")


@pytest.mark.parametrize("is_error", [False, True])
@pytest.mark.parametrize("late", [[0], [1], [2, 0, 1]])
def test_late_results_of_items_do_not_strand_a_run_that_waits_for_its_key(late, is_error):
    bench, calls = retried_behind_another_run()
    for n in late:
        bench.finish(calls[n].id, is_error=is_error)
    take_key_and_vouch(bench)
    if is_error:
        assert bench.run.status == "failed" and sent(bench) == [0, 1, 2]
    else:
        finish(bench, 3)
        assert bench.run.status == "completed" and sent(bench) == [0, 1, 2, 3]
    assert not bench.run.holds


def test_cancelled_while_it_waits_it_cleans_up_only_with_the_key():
    undo = tool("undo", "drop", {"n": 9}, always=True, requires=["all"])
    bench, _ = retried_behind_another_run(undo)
    bench.send(events.Cancelled(ANA))
    take_key_and_vouch(bench)
    finish(bench, 9)
    assert bench.run.status == "cancelled" and sent(bench) == [0, 1, 2, 9]
    assert not bench.run.holds


def test_a_run_that_has_jumped_back_to_its_first_step_still_cleans_up():
    again = {"action": "goto", "goto_step": "first"}
    first = {"id": "first", "type": "wait", "for": "{{ 'soon' }}", "error_handler": again}
    skill = skill_of(first, tool("undo", "drop", always=True), concurrency={"key": "k"})
    bench = Bench(skill, rules=FREE)
    with patch.object(limits, "EVENT_WORK", 2 * limits.MOVE_WORK):
        bench.send(events.Proceeded(see_line(bench)))
        while not bench.run.frames[0].visits or bench.run.frames[0].steps:
            bench.send(events.Proceeded(bench.work.id))
    bench.send(events.Cancelled(ANA))
    assert [call["tool"] for call in bench.settle().sent] == ["drop"]
