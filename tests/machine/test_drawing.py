"""What is drawn for a run, case by case. `test_drawn_runs.py` has the random ones."""

import pytest

from engine.machine import events
from engine.machine.effects import Record
from engine.machine.steps.llm import examples_of
from tests.machine.bench import ANA, Bench, call, confirm, llm, option, skill_of, tool
from tests.machine.drawing import Drawing

SHIP = confirm("ask", options=[option("Ship it"), option("Do not ship", "abort")])
TIDY = llm("tidy", always=True)
CANCEL = events.Cancelled(ANA)


def drawn(bench):
    return Drawing(bench.skill, [e for e in bench.effects if isinstance(e, Record)])


def as_format_1(bench):
    """Without what format 1 did not record."""
    records = [
        record.model_copy(update={"detail": {k: v for k, v in record.detail.items() if k != "way"}})
        for record in bench.effects
        if isinstance(record, Record) and record.what not in ("step_stopped", "step_resumed")
        if record.what != "step_failed" or "way" in record.detail
    ]
    return Drawing(bench.skill, records)


@pytest.mark.parametrize("draw", [drawn, as_format_1])
@pytest.mark.parametrize("stop", ["Do not ship", None])
def test_a_clean_up_after_a_stop_lights_no_option_that_was_not_chosen(stop, draw):
    bench = Bench(skill_of(SHIP, TIDY))
    bench.choose(stop) if stop else bench.send(CANCEL)

    drawing = draw(bench)

    assert [label for source, _, label in drawing.edges[0] if source == "ask"] == [stop] * bool(
        stop
    )
    ask = "completed" if stop else "stopped"
    assert drawing.states[0] == {"start": "completed", "ask": ask, "tidy": "active"}


def test_a_record_that_names_the_wrong_caller_is_listed_and_changes_no_step():
    bench = Bench(skill_of(llm("first"), call("outer"), called=[skill_of(SHIP, id="kid")]))
    bench.reply("words")
    [asked] = bench.recorded("asked")
    asked.within = ["first"]

    drawing = drawn(bench)

    assert (drawing.states[1]["ask"], drawing.notes[1]["ask"]) == ("active", [asked])
    assert drawing.standing.state == "awaiting-input"


def test_an_option_that_leads_to_a_skipped_step_is_lit_and_its_condition_is_not():
    bench = Bench(skill_of(SHIP, llm("never", when="false"), llm("last")))
    bench.choose("Ship it")

    assert [*drawn(bench).edges[0]][1:] == [("ask", "never", "Ship it"), ("ask", "last", "else")]


def test_a_childs_failure_is_on_both_steps_when_the_run_goes_on():
    kid = skill_of(llm("think"), id="kid")
    bench = Bench(skill_of(call("outer"), SHIP, called=[kid], on_error="continue"))
    bench.fail("It broke.")

    drawing = drawn(bench)

    for number, id in enumerate(["outer", "think"]):
        assert drawing.states[number][id] == "error"
        assert drawing.notes[number][id][-1].detail["message"] == "It broke."


def test_a_childs_refused_output_fails_its_end():
    kid = skill_of(llm("think"), id="kid", output={"schema": {"required": ["a"]}})
    bench = Bench(skill_of(call("outer"), called=[kid]))
    bench.reply("words")

    states = drawn(bench).states

    assert (states[0]["outer"], states[1]["think"], states[1]["end"]) == (
        "error",
        "completed",
        "error",
    )


def test_a_start_that_fails_goes_on_after_retry():
    bench = Bench(skill_of(SHIP, inputs=[{"name": "size", "enum": ["s", "m"]}]))
    bench.send(events.Undeliverable(1, "Gone."))
    assert drawn(bench).states[0] == {"start": "error"}

    bench.send(events.Retried(ANA))
    bench.choose("s")

    assert drawn(bench).states[0] == {"start": "completed", "ask": "awaiting-input"}


def test_a_result_that_comes_after_the_run_has_left_a_child_is_listed_where_it_was_sent():
    kid = skill_of(tool("save"), id="kid")
    bench = Bench(skill_of(call("outer", timeout="1m"), SHIP, called=[kid], on_error="continue"))
    bench.prepare()
    bench.choose("Approve")
    write = bench.work
    bench.begin()
    bench.fail("No reply.")
    bench.choose("It happened")
    bench.finish(write.id)

    assert drawn(bench).notes[1]["save"][-1].what == "write_finished"


def test_the_examples_the_prompt_and_the_corrections_are_all_that_the_model_is_told():
    keys = {"output_schema": {"type": "object"}, "retry_policy": {"max_attempts": 2, "delay": "1s"}}
    skill = skill_of(llm("think", examples=[{"file": "example.md"}], **keys))
    bench = Bench(skill)
    bench.reply("words")
    bench.wait(1)

    notes = drawn(bench).notes[0]["think"]

    shown = [message["content"] for message in examples_of(skill.steps[0])]
    shown += [r.detail["text"] for r in notes if r.what in ("prompt", "reply", "correction")]
    assert len(shown) == 4
    assert shown == [message["content"] for message in bench.requests[-1].messages]
