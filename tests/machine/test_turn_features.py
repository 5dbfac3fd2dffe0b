"""A turn together with the rest of the skill format."""

import pytest

from engine.machine import events
from engine.machine.effects import Transcribe
from engine.machine.events import Chosen
from tests.machine.bench import ANA, BO, CHANNEL, THREAD, Bench, confirm, llm, skill_of, tool
from tests.machine.test_rules_of_approval import rules

UNASKED = {"approval": "none"}


def turn(*steps, policies=(), **keys):
    skill = skill_of(*steps, conversational=True, inputs=[{"name": "words"}], **keys)
    bench = Bench(skill, {"words": "Hello"}, rules(*policies), placed=False)
    bench.send(events.Placed(CHANNEL, THREAD, context=events.Context(heard=events.Heard("t"))))
    return bench


def transcript(bench, reader=BO):
    entries = [e for each in bench.effects if isinstance(each, Transcribe) for e in each.entries]
    return [e.text for e in entries if e.kind != "result" or e.person == reader.key]


def sending(**keys):
    """A turn whose model's write is on its way."""
    bench = turn(llm("a", history=True, tools=["put"], tool_mode="auto"), **keys)
    bench.ask_for(("put", {"n": 1}))
    bench.prepare()
    if bench.run.question:
        bench.choose("Approve")
    bench.begin()
    return bench, bench.run.awaiting


@pytest.mark.parametrize("policies", [[], [UNASKED]])
def test_a_write_that_finishes_after_cancel_is_told_once_and_its_result_is_the_senders(policies):
    bench, effect = sending(policies=policies)
    bench.send(events.Cancelled(ANA))
    bench.finish(effect, "Ticket 12")
    assert bench.run.status == "cancelled" and not bench.run.awaiting
    assert [written.tool for written in bench.posted("written")] == ["put"]
    assert transcript(bench).count("Ana's call of put is done.") == 1
    assert "Ticket 12" in transcript(bench, ANA) and "Ticket 12" not in transcript(bench)


def test_the_error_of_such_a_write_is_the_senders_too():
    bench, effect = sending()
    bench.send(events.Cancelled(ANA))
    bench.finish(effect, "Salary 9000 is too high", is_error=True)
    assert [remark.text for remark in bench.posted("remark")] == ["The write put failed."]
    assert transcript(bench)[-1] == "Ana's call of put failed."
    assert "Salary 9000 is too high" in transcript(bench, ANA)


def test_a_cards_copy_hears_that_the_write_failed_and_not_the_tools_words():
    bench, effect = sending(policies=[{"approval": {"approvers": ["requester"], "to": "dm"}}])
    bench.finish(effect, "Salary 9000 is too high", is_error=True)
    assert [outcome.text for outcome in bench.posted("outcome")] == ["✗ put failed."]


@pytest.mark.parametrize("end", [lambda b: b.send(events.Cancelled(ANA)), Bench.fail])
def test_a_quiet_write_is_told_if_the_turn_ends_without_its_reply(end):
    bench, effect = sending(policies=[UNASKED])
    bench.finish(effect)
    assert not bench.posted("written")
    end(bench)
    assert [written.tool for written in bench.posted("written")] == ["put"]
    assert transcript(bench).count("Ana's call of put is done.") == 1


@pytest.mark.parametrize(
    "steps",
    [
        [llm("a", history=True, run_mode="propose")],
        [llm("a", history=True, output="draft"), confirm("b", "{{ outputs.draft }}")],
    ],
)
def test_a_reply_that_only_a_card_shows_joins_the_transcript_with_its_answer(steps):
    bench = turn(*steps)
    bench.reply("Dear all")
    assert not bench.posted("result") and transcript(bench).count("Dear all") == 1
    bench.choose(bench.labels[0])
    assert bench.run.status == "completed" and transcript(bench).count("Dear all") == 1
    assert sum("settled" in text and "Ana" in text for text in transcript(bench)) == 1


def test_the_run_card_leaves_out_an_input_that_is_not_set():
    inputs = [{"name": "a", "required": False}, {"name": "b"}]
    owed = Chosen(via=["assistant"], go_ahead="owed")
    bench = Bench(skill_of(tool("w"), inputs=inputs), {"b": "x"}, chosen=owed)
    assert bench.run.question.inputs == {"b": "x"}
