import pytest

from engine import limits
from engine.approvals.rules import Rules
from engine.machine import events
from engine.people import Person, Place
from engine.refusal import InvalidValues, Refused
from tests.machine.bench import ANA, BO, THREAD, Bench, confirm, llm, option, skill_of

AGAIN = [option("Again", "goto", "draft"), option("Done"), option("Stop", "abort")]


def loop(**keys):
    prompt = "Last: {{ outputs.text | default: 'none' }}"
    return skill_of(llm("draft", prompt, output="text"), confirm("ok", options=AGAIN), **keys)


def test_no_step_starts_before_the_run_card_is_posted():
    assert Bench(loop(), placed=False).requests == []


def test_a_goto_keeps_outputs_and_an_earlier_card_answers_nothing():
    bench = Bench(loop())
    bench.reply("one")
    bench.choose("Again")
    assert bench.requests[-1].messages == [{"role": "user", "content": "Last: one"}]
    bench.reply("two")
    with pytest.raises(Refused):
        bench.send(events.Answered(ANA, THREAD, question=1, choice=1))
    assert bench.run.question.number == 2


def test_a_confirmations_output_has_skillers_fields():
    bench = Bench(skill_of(confirm("c", output="picked", options=[option("A"), option("B")])))
    bench.choose("B", by=BO)
    assert (
        bench.outputs["picked"].items()
        >= {
            "selectedOption": "B",
            "selectedIndex": 2,
            "action": "continue",
            "timestamp": 1_700_000_000_000,
        }.items()
    )


def test_an_abort_option_ends_the_run_without_its_summary():
    bench = Bench(loop(output={"summary": "Bye"}))
    bench.reply("one")
    bench.choose("Stop", by=BO)
    assert (bench.run.status, bench.run.summary, bench.run.ended.by) == ("aborted", None, BO)


def test_a_result_is_accepted_once():
    bench = Bench(skill_of(llm("a", output="a"), llm("b", output="b")))
    first = bench.run.awaiting
    bench.reply("one")
    assert bench.send(events.WorkFailed(first, "late")) == []
    assert bench.outputs == {"a": "one"}


def test_a_failure_that_is_moved_past_clears_the_output():
    bench = Bench(loop(on_error="continue"))
    bench.reply("one")
    bench.choose("Again")
    bench.fail()
    assert bench.run.status == "waiting"
    assert bench.outputs == {}


def test_a_failure_that_ends_the_run_keeps_the_output_for_retry():
    bench = Bench(loop())
    bench.reply("one")
    bench.choose("Again")
    bench.fail()
    assert (bench.run.status, bench.run.failure.step) == ("failed", "draft")
    bench.send(events.Retried(ANA))
    assert bench.requests[-1].messages[0]["content"] == "Last: one"


def test_a_question_that_cannot_be_rendered_fails_the_run_despite_on_error():
    steps = llm("a", output="a"), confirm("c", "{{ outputs.a }}"), llm("b")
    bench = Bench(skill_of(*steps, on_error="continue"))
    bench.fail()
    assert (bench.run.status, bench.run.failure.step) == ("failed", "c")


def test_a_step_is_skipped_when_what_it_requires_did_not_complete():
    bench = Bench(skill_of(llm("a"), llm("b", requires=["a"]), on_error="continue"))
    bench.fail()
    assert (bench.run.status, bench.run.frames[0].steps["b"].status) == ("completed", "skipped")


@pytest.mark.parametrize("bad", ['{"other": 1}', 'Either {"x": 1} or {"x": 2}', "No idea."])
def test_an_unusable_reply_is_asked_for_once_more_and_then_fails(bad):
    skill = skill_of(llm("a", output="o"), output={"summary": "{{ outputs.o.x }}"})
    mended, failed = Bench(skill), Bench(skill)
    for bench, second in (mended, '{"x": 3}'), (failed, bad):
        bench.reply(bad)
        assert bench.requests[-1].messages[1] == {"role": "assistant", "content": bad}
        bench.reply(second)
    assert mended.run.summary == "3"
    assert (failed.run.status, len(failed.requests)) == ("failed", 2)


@pytest.mark.parametrize(
    ("reply", "question", "shown"),
    [("Hi", "Sure?", ["Hi"]), ("Hi", "{{ o }} Sure?", []), ('{"a": 1}', "Sure?", [])],
)
def test_a_reply_is_shown_unless_it_is_data_or_about_to_be(reply, question, shown):
    bench = Bench(skill_of(llm("a", output="o"), confirm("c", question)))
    bench.reply(reply)
    assert [result.text for result in bench.posted("result")] == shown


def test_a_question_expires_visibly_and_a_click_at_the_deadline_is_too_late():
    bench = Bench(skill_of(confirm("c")), rules=Rules(question_timeout=60))
    assert bench.wait(59) == []
    bench.now += 1
    with pytest.raises(Refused, match="expired"):
        bench.choose("Continue")
    bench.wait(0)
    assert (bench.run.status, bench.posted("farewell")[0].ended.reason) == ("aborted", "expired")


def test_only_the_requester_gives_inputs_and_a_bad_value_changes_nothing():
    bench = Bench(skill_of(llm("a", "{{ n }}"), inputs=[{"name": "n", "type": "number"}]))
    with pytest.raises(Refused, match="Only Ana"):
        bench.choose("Fill in", by=BO, values={"n": "1"})
    with pytest.raises(InvalidValues):
        bench.choose("Fill in", values={"n": "many"})
    bench.choose("Fill in", values={"n": "2"})
    assert bench.requests[0].messages[0]["content"] == "2"


def test_an_optional_boolean_is_asked_with_buttons_and_can_be_left_empty():
    field = {"name": "b", "type": "boolean", "required": False, "prompt": "B?"}
    for label, value in ("Yes", True), ("No", False), ("Leave empty", None):
        bench = Bench(skill_of(llm("a"), inputs=[field]))
        bench.choose(label)
        assert bench.run.frames[0].inputs == {"b": value}


def test_outsiders_and_other_conversations_cannot_answer_and_bystanders_cannot_cancel():
    bench = Bench(skill_of(confirm("c")))
    with pytest.raises(Refused, match="another workspace"):
        bench.choose("Continue", by=Person(surface="slack", id="U9", name="X", outside="T9"))
    with pytest.raises(Refused, match="conversation"):
        bench.choose("Continue", by=BO, place=Place(surface="slack", conversation="C2"))
    with pytest.raises(Refused, match="Ana"):
        bench.send(events.Cancelled(BO))


def test_an_output_over_the_limit_fails_the_step():
    bench = Bench(skill_of(llm("a", output="o")))
    bench.reply("x" * limits.OUTPUT_SIZE)
    assert "can be stored" in bench.run.failure.message
    assert bench.outputs == {}


def test_a_run_stops_after_too_many_steps_without_a_person():
    bench = Bench(skill_of(*(llm(f"s{n}") for n in range(limits.UNATTENDED_STEPS + 1))))
    while bench.run.awaiting:
        bench.reply("")
    assert "without an answer" in bench.run.failure.message
    assert len(bench.requests) == limits.UNATTENDED_STEPS


def test_turn_200_is_stored_in_about_the_bytes_of_turn_2():
    bench, sizes = Bench(loop()), []
    for _ in range(200):
        bench.reply("note")
        sizes.append(len(bench.run.model_dump_json()))
        bench.choose("Again")
    assert sizes[-1] - sizes[1] < 20
