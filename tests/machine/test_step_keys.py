from dataclasses import replace

import pytest

from bots.views.question import question_card, question_form
from bots.views.run import run_card
from engine.approvals.policies import Token
from engine.machine import events
from engine.machine.run import Run
from engine.people import Person
from engine.refusal import InvalidValues
from tests.machine.bench import ANA, BO, Bench, confirm, llm, skill_of, tool
from tests.machine.test_rules_of_approval import BOARD, CY, TWO, refuses, rules, sent_after

GO_ON = {"action": "continue"}
NUMBERED = {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}}
CI = Person(surface="api", id="ci", name="ci")
ME = Person(surface="terminal", id="me", name="Me")


def run(*steps, **keys):
    return Bench(skill_of(*steps), **keys).settle()


def each(items, **keys):
    return tool("w", params={"n": "{{ item }}"}, for_each=items, output="o", **keys)


def numbers(bench):
    return [sent["arguments"]["n"] for sent in bench.sent]


def test_one_card_approves_a_tool_steps_calls_which_go_in_order():
    bench = run(each([1, 2, 3], approval=[{"approvers": "bo"}, {"approvers": "cy"}]), rules=rules())
    for person in (BO, CY):
        assert [call.arguments for call in bench.run.question.more_calls] == [{"n": 2}, {"n": 3}]
        sent_after(bench, person)
    assert (numbers(bench), bench.outputs["o"]) == ([1, 2, 3], ["done"] * 3)


def test_a_vote_covers_no_call_that_its_card_did_not_show():
    by_bo, by_cy = ({"approval": {"approvers": name}} for name in ("bo", "cy"))
    bench = run(each(list(range(51))), rules=rules(by_bo))
    bench.choose("Approve", by=BO)
    bench.begin()
    bench.rules = rules(by_bo, by_cy)
    bench.finish()
    assert sent_after(bench.settle(), CY) == 50
    assert bench.run.question.poll.approvers == ["bo", "cy"]


def fail_second_item(bench):
    bench.choose("Approve")
    for is_error in (False, True):
        bench.begin()
        bench.finish(is_error=is_error)


def test_retry_goes_on_from_the_item_that_failed_with_a_new_approval():
    bench = run(each([1, 2, 3], retry_policy={}))
    fail_second_item(bench)
    bench.send(events.Retried(ANA))
    assert numbers(bench.settle()) == [1, 2]
    sent_after(bench, ANA)
    assert numbers(bench) == [1, 2, 2, 3]


def test_the_steps_after_a_failed_for_each_can_read_its_finished_items():
    bench = run(each([1, 2, 3], error_handler=GO_ON))
    fail_second_item(bench)
    assert (bench.run.status, bench.outputs) == ("completed", {"o": ["done"]})


def test_finished_items_that_were_only_proposed_do_not_count():
    bench = run(llm("a", for_each=[1, 2], run_mode="propose", output="o", error_handler=GO_ON))
    bench.reply("one")
    bench.fail()
    assert (bench.run.status, bench.outputs) == ("completed", {})


def test_a_proposal_counts_once_approved_and_an_edit_must_match_the_schema():
    bench = run(llm("a", run_mode="propose", output="o", output_schema=NUMBERED))
    bench.reply('{"n": 1}')
    assert bench.outputs == {}
    with pytest.raises(InvalidValues):
        bench.choose("Edit", values={"result": '{"n": "x"}'})
    bench.choose("Edit", values={"result": '{"n": 2}'})
    assert bench.run.data == {"o": {"n": 2}}


def test_a_rejected_proposal_ends_the_run():
    bench = run(llm("a", run_mode="propose", output="o", error_handler=GO_ON))
    bench.reply("words")
    bench.choose("Reject")
    assert (bench.run.status, bench.outputs) == ("aborted", {})


@pytest.mark.parametrize(
    "keys", [{"run_mode": "propose"}, {"requires_approval": True}, {"impact_level": "high"}]
)
@pytest.mark.parametrize("name", ["get", "put"])
def test_on_a_tool_step_each_key_of_approval_means_one_card_whatever_is_lifted(name, keys):
    bench = run(tool("w", name, **keys), rules=rules({"approval": "none"}))
    assert (sent_after(bench), sent_after(bench, ANA), bench.run.status) == (0, 1, "completed")


def test_approving_a_models_start_approves_none_of_its_writes():
    bench = run(llm("a", tools=["put"], requires_approval=True))
    assert not bench.requests
    bench.choose("Approve")
    bench.ask_for(("put", {"n": 1}))
    assert (sent_after(bench), sent_after(bench, ANA)) == (0, 1)


def test_a_critical_step_needs_an_admin_other_than_the_requester():
    bench = run(tool("w", impact_level="critical"), rules=rules(admins=("ana", "bo")))
    assert "⚠ Critical impact" in repr(question_card(bench.run, bench.run.question))
    refuses(bench, ANA, "your own request")
    assert sent_after(bench, BO) == 1


def test_retry_delays_grow_and_are_kept_in_the_stored_run():
    bench = run(llm("a", retry_policy={"max_attempts": 3, "delay": "10s", "backoff": 3}))
    for delay in (10, 30):
        bench.fail()
        bench.run = Run.model_validate_json(bench.run.model_dump_json())
        assert bench.run.wake_at == bench.now + delay
        assert not bench.wait(delay - 1)
        bench.wait(1)
    bench.fail()
    assert (bench.run.status, len(bench.requests)) == ("failed", 3)


@pytest.mark.parametrize("is_refused", [True, False])
def test_a_write_that_was_never_sent_is_tried_again_on_the_same_approval(is_refused):
    bench = run(tool("w", retry_policy={}))
    bench.choose("Approve")
    refused = events.CallRefused(bench.work.id, "t", "Down.", "absent")
    bench.send(refused) if is_refused else bench.fail()
    bench.wait(1)
    assert sent_after(bench) == 1


def test_after_a_mismatch_the_model_is_shown_the_errors():
    bench = run(llm("a", output_schema=NUMBERED, retry_policy={"max_attempts": 2}))
    bench.reply('{"n": "x"}')
    bench.wait(1)
    assert bench.work.request.json_schema == NUMBERED
    assert "does not match the schema" in bench.work.request.messages[-1]["content"]
    bench.reply("no JSON")
    assert "output_schema" in bench.run.failure.message


def test_data_that_does_not_match_fails_the_run_and_reaches_no_sink():
    output = {"summary": "Hi", "to": "file:a.md", "schema": NUMBERED}
    bench = Bench(skill_of(llm("a"), output=output, on_error="continue"))
    bench.reply("words")
    assert (bench.run.status, bench.run.data, bench.work) == ("failed", None, None)


def test_a_handler_jumps_and_later_steps_depend_on_the_failure_and_read_it():
    bench = run(
        llm("a", error_handler={"action": "goto", "goto_step": "c"}),
        llm("b"),
        llm("c", depends_on="a", tags=["t"]),
        llm("d", "{{ errors.a.message }}", depends_on=[{"step": "a", "status": "failed"}]),
    )
    bench.fail("Down.")
    assert [request.messages[-1]["content"] for request in bench.requests] == ["Go", "Down."]
    skipped = bench.recorded("step_skipped")[0]
    assert skipped.detail == {"reason": 'step "a" did not complete', "tags": ["t"]}


def test_a_timeout_goes_with_the_work_and_on_a_confirmation_is_a_rejection():
    bench = run(tool("r", "get", timeout="5s"), llm("a", timeout="6s"), confirm("c", timeout="7s"))
    assert [e.timeout for e in bench.effects if hasattr(e, "timeout")] == [5]
    assert bench.work.request.timeout == 6
    bench.reply("words")
    bench.wait(7)
    assert bench.run.ended.reason == "expired"


def test_examples_come_before_the_prompt_and_are_no_templates():
    bench = run(llm("a", examples=[{"file": "example.md", "role": "assistant", "notes": "Short"}]))
    said = [(message["role"], message["content"]) for message in bench.work.request.messages]
    assert said == [("user", "Example: Short"), ("assistant", "Like {{ this }}"), ("user", "Go")]


def test_tags_and_metadata_are_in_a_writes_records():
    bench = run(tool("w", tags=["sox"], metadata={"k": 1}))
    sent_after(bench, ANA)
    for what in ("approved", "write_started", "write_finished"):
        assert (
            bench.recorded(what)[0].detail.items()
            >= {"tags": ["sox"], "metadata": {"k": 1}}.items()
        )


def test_the_run_card_groups_steps_by_stage_and_shows_names():
    bench = run(llm("a", stage="Draft"), llm("b", stage="Draft"), llm("c", name="Send"))
    bench.reply("words")
    assert "▶ Draft   ○ Send" in repr(run_card(bench.skill, bench.run))


def by_token(*steps, approvers="sre", **keys):
    token = Token(token="x" * 16, skills=("demo",), approvers=approvers, to="board")
    return run(*steps, by=CI, rules=replace(rules(), tokens={"ci": token}), **keys)


def test_a_token_answers_a_plain_confirmation_and_its_approvers_vote_in_its_place():
    bench = by_token(confirm("c"), tool("w"))
    bench.choose("Continue", by=CI)
    assert bench.settle().run.question.poll.to == {"board": BOARD}
    refuses(bench, CI, "cannot vote")
    assert sent_after(bench, BO) == 1


def test_a_token_answers_no_confirmation_with_an_approval_and_none_of_another_run():
    refuses(by_token(confirm("c", approval={"approvers": "anyone"})), CI, "cannot vote", "Continue")
    refuses(run(confirm("c")), CI, "cannot vote", "Continue")


def test_the_person_a_token_acts_for_gains_nothing():
    bench = by_token(tool("w"), approvers="cy", on_behalf_of=BO)
    refuses(bench, BO, "Only cy")


def test_a_tokens_write_fails_without_approvers():
    assert "has no approvers" in by_token(tool("w"), approvers=None).run.failure.message


def test_the_person_a_token_acts_for_is_barred_and_the_card_says_so():
    bench = by_token(tool("w", approval=TWO), on_behalf_of=BO)
    assert "(not Bo)" in repr(question_card(bench.run, bench.run.question))
    refuses(bench, BO, "may vote")
    assert sent_after(bench, ANA, CY) == 1


def test_the_terminal_approves_only_its_own_runs_and_fails_if_others_are_needed():
    bench = run(tool("w"), tool("x", impact_level="critical"), by=ME, rules=rules(admins=("bo",)))
    refuses(bench, BO, "terminal")
    refuses(run(tool("w")), ME, "terminal")
    assert sent_after(bench, ME) == 1
    assert "terminal cannot get" in bench.run.failure.message


@pytest.mark.parametrize("default", [[{"a": 1}, {"a": 2}], ["a, b", "c"], [1, 2], ["a", "b"]])
def test_a_list_that_is_a_forms_default_comes_back_unchanged(default):
    inputs = [{"name": "x", "type": "array", "default": default, "prompt": "X?"}]
    bench = Bench(skill_of(llm("a"), inputs=inputs))
    bench.choose("Fill in", values=question_form(bench.run, bench.run.question, 0).values)
    assert bench.run.frames[0].inputs == {"x": default}
