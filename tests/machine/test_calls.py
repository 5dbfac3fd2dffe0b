import json

import pytest

from engine import limits
from engine.approvals.policies import Policy
from engine.approvals.rules import Rules
from engine.machine import events
from engine.refusal import InvalidValues, Refused
from tests.machine.bench import ANA, BO, Bench, llm, load, skill_of, tool


def rules(*policies, **keys):
    return Rules(policies=tuple(Policy.model_validate(policy) for policy in policies), **keys)


def approved(**keys):
    """A run whose write is approved, and not yet started."""
    bench = Bench(skill_of(tool("w", output="o"), **keys)).settle()
    bench.choose("Approve")
    return bench


def test_params_keep_their_types():
    params = {"n": "{{ inputs.n }}", "text": "n={{ inputs.n }}", "all": ["{{ inputs }}"]}
    skill = skill_of(tool("w", params=params), inputs=[{"name": "n", "type": "number"}])
    assert Bench(skill, {"n": "3"}).work.arguments == {"n": 3, "text": "n=3", "all": [{"n": 3}]}


def test_only_the_requester_approves_by_default():
    bench = Bench(skill_of(tool("w"))).settle()
    with pytest.raises(Refused, match="Ana"):
        bench.choose("Approve", by=BO)
    assert bench.settle().sent == []


def test_a_rejection_ends_the_run_despite_on_error():
    bench = Bench(skill_of(tool("w"), llm("after"), on_error="continue")).settle()
    bench.choose("Reject")
    assert (bench.run.status, bench.run.ended.reason, bench.requests) == ("aborted", "rejected", [])


@pytest.mark.parametrize(
    ("name", "policies", "asked"),
    [
        ("get", [], False),
        ("get", [{"approval": {}}], False),
        ("get", [{"tools": ["g*"], "approval": {}}], True),
        ("put", [{"tools": ["put"], "approval": "none"}], False),
        ("put", [{"skills": ["other"], "approval": "none"}], True),
        ("put", [{"except": ["put"], "approval": "none"}], True),
        ("put", [{"approval": "none"}, {"tools": ["put"], "approval": {}}], True),
    ],
)
def test_policies_match_the_tool_behind_an_alias(name, policies, asked):
    skill = skill_of(tool("w", "nick"), tools={"aliases": {"nick": name}})
    bench = Bench(skill, rules=rules(*policies)).settle()
    assert (bench.run.status, len(bench.sent)) == (("waiting", 0) if asked else ("completed", 1))


def test_a_skill_cannot_lift_its_own_approval():
    assert load({"steps": [tool("w", approval="none")]}).skill is None


def test_a_grant_withdrawn_before_the_write_starts_is_honoured():
    bench = Bench(skill_of(tool("w")), rules=rules({"approval": "none"}))
    bench.prepare()
    bench.rules = Rules()
    assert not bench.begin()
    assert bench.run.question.kind == "approval"


def test_a_second_worker_never_sends_a_started_write():
    bench = approved()
    work = bench.work
    assert bench.begin(work, "first")
    assert not bench.begin(work, "second")
    assert bench.run.question.kind == "outcome"


def test_a_second_workers_failure_to_connect_does_not_mean_that_nothing_was_sent():
    bench = approved()
    bench.begin(token="first")
    bench.send(events.CallRefused(bench.work.id, "", "Down.", "absent"))
    assert bench.run.question.kind == "outcome"


def unknown():
    bench = approved(on_error="continue")
    effect = bench.work.id
    bench.begin()
    bench.fail("Timed out.")
    return bench, effect


def test_it_happened_completes_the_step_with_null():
    bench, _ = unknown()
    bench.choose("It happened")
    assert (bench.run.status, bench.outputs, len(bench.sent)) == ("completed", {"o": None}, 1)


def test_running_it_again_needs_a_new_approval():
    bench, _ = unknown()
    bench.choose("Run it again")
    assert (bench.settle().run.question.kind, len(bench.sent)) == ("approval", 1)


def test_stop_fails_the_run_and_retry_does_not_skip_the_question():
    bench, _ = unknown()
    bench.choose("Stop")
    assert bench.run.status == "failed"
    bench.send(events.Retried(ANA))
    assert bench.run.question.kind == "outcome"


@pytest.mark.parametrize("then", [[], ["Run it again"], ["Run it again", "Approve"]])
def test_a_late_result_settles_the_outcome(then):
    bench, effect = unknown()
    for label in then:
        bench.settle().choose(label)
    bench.finish(effect, "late")
    assert (bench.settle().run.status, bench.outputs) == ("completed", {"o": "late"})
    assert (len(bench.sent), len(bench.posted("written"))) == (1, 1)


def test_cancel_stops_a_write_that_has_not_started_and_records_one_that_has():
    early, late = approved(), approved()
    work = early.work
    late.begin()
    for bench in early, late:
        bench.send(events.Cancelled(ANA))
    assert not early.begin(work)
    late.finish(work.id)
    assert (late.run.status, len(late.recorded("write_finished"))) == ("cancelled", 1)
    assert late.posted("written")


def test_retrying_a_failed_write_asks_again():
    bench = approved()
    bench.begin()
    bench.finish(text="No room.", is_error=True)
    assert "No room." in bench.run.failure.message
    bench.send(events.Retried(ANA))
    assert (bench.settle().run.question.kind, len(bench.sent)) == ("approval", 1)


def test_only_what_is_editable_can_be_edited_and_only_to_fit_the_schema():
    assert "Edit" not in Bench(skill_of(tool("w"))).settle().labels
    step = tool("w", params={"n": 1, "who": "a"}, approval={"editable": ["n"]})
    bench = Bench(skill_of(step)).settle()
    with pytest.raises(Refused, match="cannot be edited"):
        bench.choose("Edit", values={"who": "b"})
    with pytest.raises(InvalidValues):
        bench.choose("Edit", values={"n": '"many"'})
    bench.choose("Edit", values={"n": "2"})
    assert bench.settle().sent == [{"tool": "put", "arguments": {"n": 2, "who": "a"}}]
    assert bench.posted("question")[-1].question.call.arguments["n"] == 2


def test_each_of_a_models_calls_is_decided_on_its_own_and_gets_a_result():
    bench = Bench(skill_of(llm("a", tools=["put", "get"])))
    bench.ask_for(("put", {"n": 1}), ("get", {}), ("put", {"n": 2}), ("drop", {}))
    bench.settle().choose("Revise", values={"reason": "Too small."})
    bench.settle().choose("Edit", values={"n": "3"})
    _, asked, *results = bench.settle().requests[-1].messages
    assert [call["arguments"] for call in bench.sent] == [{}, {"n": 3}]
    assert json.loads(asked["tool_calls"][2]["function"]["arguments"]) == {"n": 2}
    assert 'arguments to {"n": 3}' in results[2]["content"]
    assert [result["tool_call_id"] for result in results] == ["c0", "c1", "c2", "c3"]
    for result, words in zip(
        results, ["Too small.", "done", "Ana changed", "no tool"], strict=True
    ):
        assert words in result["content"]


def test_an_absent_optional_tool_skips_its_step():
    bench = Bench(skill_of(tool("w", "put?")))
    bench.send(events.CallRefused(bench.work.id, "", "No such tool.", "absent"))
    assert (bench.run.status, bench.run.frames[0].steps["w"].status) == ("completed", "skipped")


def test_the_file_sink_is_a_write_that_gets_the_summary_without_its_fence():
    output = {"summary": "{{ o }}", "to": "file:{{ skill.id }}.md"}
    bench = Bench(skill_of(llm("a", output="o"), output=output))
    bench.reply("```md\n# Hi\n```")
    assert bench.settle().sent == []
    bench.choose("Approve")
    assert bench.settle().sent[0]["arguments"] == {"filePath": "demo.md", "content": "# Hi"}
    assert (bench.run.status, bench.posted("farewell")[0].summary) == ("completed", None)


def test_a_call_too_long_to_show_is_refused():
    bench = Bench(skill_of(llm("a", tools=["put"])))
    bench.ask_for(("put", {"text": "x" * (limits.CALL_SHOWN + 1)}))
    assert "was not sent" in bench.settle().run.failure.message


def test_an_edit_too_long_to_show_is_undone_and_takes_its_vote_with_it():
    bench = Bench(skill_of(tool("w", params={"t": "a"}, approval={"editable": ["t"]}))).settle()
    bench.choose("Edit", values={"t": "x" * (limits.CALL_SHOWN + 1)})
    assert (bench.settle().run.question.call.arguments, bench.sent) == ({"t": "a"}, [])


@pytest.mark.parametrize(
    ("before", "typed", "after"),
    [("a\u2028b", "a\nb", "a\nb"), (" a", "a", "a"), ("a\r\nb\r\n", "a\nb", "a\r\nb\r\n")],
)
def test_an_edit_of_white_space_counts_unless_forms_make_it_by_themselves(before, typed, after):
    bench = Bench(skill_of(tool("w", params={"t": before}, approval={"editable": ["t"]}))).settle()
    bench.choose("Edit", values={"t": typed})
    assert bench.settle().sent[0]["arguments"] == {"t": after}


def test_a_late_error_of_one_sending_does_not_settle_another():
    bench, first = unknown()
    bench.choose("Run it again")
    bench.settle().choose("Approve")
    bench.begin()
    bench.fail("Timed out.")
    bench.finish(first, is_error=True)
    assert bench.run.question.kind == "outcome"


def test_late_word_that_a_write_was_never_sent_withdraws_the_question():
    bench, effect = unknown()
    bench.send(events.CallRefused(effect, "t", "No connection.", "invalid"))
    assert (bench.run.question, bench.run.frames[0].steps["w"].status) == (None, "failed")


@pytest.mark.parametrize("more", [{"sign_in": "wiki"}, {"again": True}])
def test_late_word_that_a_write_was_never_sent_leaves_a_stopped_run_to_its_retry(more):
    bench, effect = unknown()
    bench.choose("Stop")
    bench.send(events.CallRefused(effect, "t", "No.", "absent", **more))
    assert (bench.run.status, bench.run.question, bench.run.awaiting) == ("failed", None, None)
    bench.send(events.Retried(ANA))
    assert bench.settle().run.question.kind == "approval"


@pytest.mark.parametrize("is_started", [True, False])
def test_a_write_whose_start_was_not_confirmed_goes_to_the_gate_again_with_its_votes(is_started):
    bench = Bench(skill_of(tool("write"))).settle()
    bench.choose("Approve")
    first = bench.work
    if is_started:
        bench.begin()
    bench.send(events.CallRefused(first.id, "t", "Not confirmed.", "absent", again=True))
    assert not (bench.run.question or bench.run.sendings)
    assert not bench.begin(first)
    assert bench.begin()


def test_late_word_that_a_write_was_never_sent_corrects_whoever_said_that_it_happened():
    bench, effect = unknown()
    bench.choose("It happened")
    bench.send(events.CallRefused(effect, "t", "Held up.", "outdated"))
    assert "never went out" in bench.posted("remark")[-1].text


def test_a_second_sending_that_fails_while_the_first_is_in_doubt_is_not_sent_a_third_time():
    bench = Bench(skill_of(tool("write"))).settle()
    bench.choose("Approve")
    bench.begin()
    bench.fail()
    bench.choose("Run it again")
    bench.settle().choose("Approve")
    second = bench.work
    bench.begin()
    bench.finish(is_error=True)
    assert not bench.begin(second)
    assert bench.run.question.kind == "outcome"


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
@pytest.mark.parametrize("one_fails", [False, True])
@pytest.mark.parametrize("is_cancelled", [False, True])
def test_the_thread_warns_when_two_sendings_of_a_call_both_succeed(order, one_fails, is_cancelled):
    bench, first = unknown()
    bench.choose("Run it again")
    bench.settle().choose("Approve")
    sendings = first, bench.work.id
    bench.begin()
    if is_cancelled:
        bench.send(events.Cancelled(ANA))
    for n in order:
        bench.finish(sendings[n], is_error=one_fails and n == 0)
    warnings = [each for each in bench.posted("remark") if "more than once" in each.text]
    assert len(warnings) == (not one_fails)


def test_the_late_success_of_another_call_is_no_duplicate():
    bench = Bench(skill_of(tool("a"), tool("b"))).settle()
    bench.choose("Approve")
    first = bench.work.id
    bench.begin()
    bench.fail()
    bench.choose("It happened")
    bench.settle().choose("Approve")
    bench.settle().finish(first)
    assert len(bench.posted("written")) == 2
    assert not any("more than once" in each.text for each in bench.posted("remark"))


@pytest.mark.parametrize("cleans_up", [True, False])
def test_a_started_write_that_is_set_aside_has_an_unknown_outcome(cleans_up):
    bench = approved()
    work = bench.work
    bench.begin()
    bench.send(events.SetAside("It was set aside.", work.id, cleans_up))
    assert bench.run.question.kind == "outcome"
    assert not bench.begin(work, token="next")


@pytest.mark.parametrize("cleans_up", [True, False])
@pytest.mark.parametrize("result_comes", [True, False])
def test_retry_does_not_repeat_a_write_under_way_when_a_view_was_set_aside(cleans_up, result_comes):
    bench = approved()
    work = bench.work
    bench.begin()
    bench.send(events.SetAside("It was set aside.", None, cleans_up))
    assert bench.run.status == "failed"
    bench.send(events.Retried(ANA))
    assert bench.run.question.kind == "outcome"
    if result_comes:
        bench.finish(work.id)
    else:
        bench.choose("It happened")
    assert bench.settle().run.status == "completed"
    assert len(bench.recorded("write_started")) == 1
