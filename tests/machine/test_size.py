"""The limits on a run's size and on one event's work, and the window of a `for_each`'s calls."""

import pytest

from engine import limits
from engine.machine import events
from engine.machine.effects import PrepareCall, Proceed
from engine.tools.types import ToolResult
from tests.machine.bench import ANA, Bench, call, confirm, llm, option, skill_of, tool

FETCH = tool("fetch", "get", output="xs")
UNDO = tool("undo", always=True, output="undone")


def returns(bench, value):
    if isinstance(bench.work, PrepareCall):
        bench.prepare()
    assert bench.begin()
    bench.send(events.CallReturned(bench.run.awaiting, ToolResult(text="ok", value=value)))


def after_fetching(value, *steps, **keys):
    bench = Bench(skill_of(FETCH, *steps, **keys))
    returns(bench, value)
    return bench


def each(count, name="put", n="{{ item }}", **keys):
    return tool("each", name, {"n": n}, for_each=list(range(count)), **keys)


def test_a_list_whose_calls_are_too_large_fails_its_own_step_before_any_is_made():
    bench = after_fetching("x" * 500_000, each(3000, "get", "{{ xs }}"), UNDO).settle()
    assert len(bench.sent) == 1
    bench.choose("Approve")
    run = bench.settle().run
    assert (run.status, run.failure.step, bench.outputs["undone"]) == ("failed", "each", "done")
    assert "16,000,000 characters" in run.failure.message
    assert "the arguments of 3,000 calls" in run.failure.message


def test_a_faulty_item_fails_the_step_before_the_first_card():
    items = [{"n": 1}] * 70 + [{}]
    bench = after_fetching(items, tool("each", params={"n": "{{ item.n }}"}, for_each="{{ xs }}"))
    assert (bench.settle().run.failure.step, bench.run.questions) == ("each", 0)


@pytest.mark.parametrize(
    "step",
    [
        tool("next", output="more"),
        llm("next", output="more"),
        tool("next", for_each=["{{ xs }}", "{{ xs }}"]),
        call("next", inputs={"text": "{{ xs }}{{ xs }}"}),
    ],
)
def test_a_full_run_keeps_its_last_write_refuses_the_next_step_and_cleans_up(step, monkeypatch):
    monkeypatch.setattr(limits, "RUN_SIZE", 1_500_000)
    kid = skill_of(llm("say"), id="kid", inputs=[{"name": "text"}])
    bench = Bench(skill_of(tool("write", output="xs"), step, UNDO, called=[kid])).settle()
    bench.choose("Approve")
    returns(bench, "x" * 900_000)
    bench.settle().choose("Approve")
    run = bench.settle().run
    assert (run.failure.step, bench.outputs) == ("next", {"xs": "x" * 900_000, "undone": "done"})
    assert "no room" in run.failure.message
    assert (len(bench.sent), bench.requests) == (2, [])


def test_an_output_that_is_replaced_is_measured_anew(monkeypatch):
    monkeypatch.setattr(limits, "RUN_SIZE", 1_500_000)
    ask = confirm("ask", options=[option("Again", "goto", "fetch")], output="asked")
    bench = after_fetching("x", ask)
    bench.choose("Again")
    returns(bench, "x" * 900_000)
    assert bench.run.failure.step == "ask"


def test_a_long_history_stops_the_run_between_two_calls_and_retry_goes_on(monkeypatch):
    monkeypatch.setattr(limits, "UNATTENDED_HISTORY", 25_000)
    bench = Bench(skill_of(each(5, "get", output="all")))
    for _ in range(3):
        returns(bench, "x" * 10_000)
    assert "25,000 characters to its history" in bench.run.failure.message
    bench.send(events.Retried(ANA))
    assert bench.settle().outputs["all"] == ["x" * 10_000] * 3 + ["done"] * 2
    assert [sent["arguments"]["n"] for sent in bench.sent] == [0, 1, 2, 3, 4]


def test_the_values_of_params_share_one_budget():
    params = {f"p{n}": "Text: {{ xs }}" for n in range(100)}
    bench = after_fetching("x" * 900_000, tool("wide", "get", params))
    assert "too much work" in bench.run.failure.message


LOOK_UP = "{{ xs | where: 'id', item.parent | map: 'id' | first }}"


@pytest.mark.parametrize(
    "step",
    [
        tool("each", "get", {"n": LOOK_UP}),
        call("each", inputs={"n": LOOK_UP}),
    ],
)
def test_a_long_stretch_of_work_is_spread_over_events_and_can_be_cancelled(step, monkeypatch):
    monkeypatch.setattr(limits, "EVENT_WORK", 2000)
    kid = skill_of(llm("say", when="false"), id="kid", inputs=[{"name": "n", "type": "number"}])
    rows = [{"id": n, "parent": n // 2} for n in range(40)]
    step |= {"for_each": "{{ xs }}", "output": "all"}
    finished, cancelled = (after_fetching(rows, step, called=[kid]) for _ in range(2))
    assert len(finished.settle().outputs["all"]) == 40
    assert sum(isinstance(effect, Proceed) for effect in finished.effects) > 5
    paused = cancelled.work
    cancelled.send(events.Cancelled(ANA))
    assert (cancelled.send(events.Proceeded(paused.id)), cancelled.run.status) == ([], "cancelled")


@pytest.mark.parametrize(
    ("length", "prepared", "cards"), [(1, 50, [50, 10]), (50_000, 8, [7] * 8 + [4])]
)
def test_no_more_calls_are_prepared_than_about_one_card_shows(length, prepared, cards):
    bench = after_fetching("x" * length, each(60, n="{{ item }} {{ xs }}")).settle()
    assert len(bench.recorded("prepared")) == 1 + prepared
    while bench.run.question:
        bench.choose("Approve")
        bench.settle()
    assert [1 + len(card.question.more_calls) for card in bench.posted("question")] == cards
    assert [int(sent["arguments"]["n"].split()[0]) for sent in bench.sent[1:]] == list(range(60))
