"""A skill's author, an editor or an old vote cannot stand in for whom the operator names."""

from dataclasses import replace

import pytest

from bots.views.question import question_card, question_form
from bots.views.run import run_card
from engine.machine import access, events
from engine.refusal import Refused
from tests.machine.bench import ANA, BO, Bench, call, confirm, llm, option, skill_of, tool, words
from tests.machine.test_rules_of_approval import CY, DI, EVE, TEAM, TWO, rules, sent_after, write
from tests.machine.test_step_keys import by_token, each, numbers, run

AUTHORS = {"approvers": ["di"], "editable": ["n"]}
UNATTENDED = {"approval": "none"}


def remarks(bench):
    return " ".join(notice.text for notice in bench.posted("remark"))


def outcomes(bench):
    return [(notice.questions, notice.text) for notice in bench.posted("outcome")]


def change(bench, *policies, **team):
    bench.rules = rules(*policies, team=team)
    return bench.send(events.RulesChanged())


@pytest.mark.parametrize("keys", [{}, {"impact_level": "critical"}])
@pytest.mark.parametrize("covers", [{"tools": ["put"]}, {"skills": ["demo"]}])
def test_under_run_by_a_skills_approval_only_adds_to_the_requesters(covers, keys):
    bench = run(tool("w", approval=AUTHORS, **keys), rules=rules(covers | {"run_by": "sre"}))
    assert sent_after(bench, DI) == 0
    assert sent_after(bench, ANA) == 1


def test_a_skills_approval_only_adds_to_a_tokens():
    bench = by_token(tool("w", approval=AUTHORS))
    assert sent_after(bench, DI) == 0
    assert sent_after(bench, BO) == 1


def test_a_token_without_approvers_has_none_to_displace():
    assert sent_after(by_token(tool("w", approval=AUTHORS), approvers=None), DI) == 1


@pytest.mark.parametrize("policies", [(), (UNATTENDED,), ({"tools": ["x"], "run_by": "di"},)])
def test_an_edit_by_someone_whom_no_rule_names_goes_back_to_the_requester(policies):
    bench = run(tool("w", approval=AUTHORS), rules=rules(*policies))
    bench.choose("Edit", by=DI, values={"n": "9"})
    assert sent_after(bench.settle()) == 0
    assert bench.run.question.call.arguments == {"n": 9}
    assert (sent_after(bench, ANA), numbers(bench)) == (1, [9])


def test_an_edit_by_a_policys_approver_needs_nobody_else():
    bench = write(None, AUTHORS)
    bench.choose("Edit", by=DI, values={"n": "9"})
    assert (sent_after(bench), numbers(bench)) == (1, [9])


def test_a_strangers_edit_of_a_proposal_goes_back_to_the_requester():
    bench = run(llm("draft", run_mode="propose", approval={"approvers": "di"}), rules=rules())
    bench.reply("words")
    bench.choose("Edit", by=DI, values={"result": "other words"})
    assert bench.run.question.poll.approvers == ["requester"]


@pytest.mark.parametrize(("late", "sent"), [(39, 1), (41, 0)])
def test_a_vote_lasts_as_long_as_the_timeout(late, sent):
    bench = write(None, TWO | {"timeout": "40s"})
    bench.choose("Approve", by=BO)
    bench.choose("Approve", by=CY)
    bench.now += late
    assert sent_after(bench) == sent
    assert ("older than the approval's timeout" in remarks(bench)) == (not sent)
    assert sent or sent_after(bench, BO, CY) == 1


def test_a_first_stages_vote_lasts_through_the_later_stages():
    bench = write([{"approvers": "bo", "timeout": "1h"}, {"approvers": "cy", "timeout": "2d"}])
    bench.choose("Approve", by=BO)
    bench.wait(86400)
    assert sent_after(bench, CY) == 1


def test_a_later_stages_vote_is_kept_while_a_lapsed_earlier_stage_is_asked_again():
    bench = write([{"approvers": "bo"}, {"approvers": "di"}], {"approvers": "bo", "timeout": "1h"})
    bench.choose("Approve", by=BO)
    bench.wait(7200)
    assert sent_after(bench, DI) == 0
    assert bench.run.question.poll.approvers == ["bo"]
    assert sent_after(bench, BO) == 1


def test_automatic_attempts_keep_the_votes_only_while_they_last():
    step = tool("w", retry_policy={"delay": "30s"}, approval={"timeout": "40s"})
    bench = run(step)
    bench.choose("Approve")
    for delay in (30, 60):
        bench.send(events.CallRefused(bench.work.id, "", "It is down.", "absent"))
        bench.wait(delay)
    assert (bench.run.question.kind, bench.sent) == ("approval", [])


def test_retry_asks_again_for_every_call_that_was_never_sent():
    bench = run(each([1, 2, 3]))
    bench.choose("Approve")
    bench.send(events.CallRefused(bench.work.id, "", "It is down.", "absent"))
    bench.send(events.Retried(ANA))
    assert sent_after(bench) == 0
    assert len(bench.run.question.more_calls) == 2
    assert sent_after(bench, ANA) == 3


@pytest.mark.parametrize("now", [None, EVE])
def test_a_vote_is_checked_against_the_directory_when_the_write_starts(now):
    bench = run(each([1, 2]), rules=rules({"approval": {"approvers": "slack:S1", "quorum": 2}}))
    on_call = [one.model_copy(update={"groups": ("slack:S1",)}) for one in (EVE, BO, CY)]
    for person in on_call[:2]:
        bench.choose("Approve", by=person)
    bench.send(events.CallStarting(bench.work.id, "t", False, {EVE.key: now}))
    assert not bench.run.sendings and "The vote of P5 no longer counts" in remarks(bench)
    assert sent_after(bench, on_call[2]) == 2


@pytest.mark.parametrize("now", [None, ANA])
def test_the_requesters_right_to_the_tool_is_checked_then_too(now):
    ana = ANA.model_copy(update={"groups": ("slack:S1",)})
    bench = run(tool("w"), by=ana, rules=rules({"run_by": "slack:S1"}))
    bench.choose("Approve", by=ana)
    bench.send(events.CallStarting(bench.work.id, "t", False, {ANA.key: now}))
    assert (bench.run.status, bench.run.sendings) == ("failed", {})


@pytest.mark.parametrize(
    ("terms", "team"),
    [
        ({"approvers": "di", "to": "board"}, {}),
        (TWO | {"quorum": 1}, {}),
        (TWO | {"to": "dm"}, {}),
        (TWO | {"to": "board"}, {"groups": {"sre": ["bo", "di"]}}),
        (TWO | {"to": "board"}, {"destinations": {"board": {"slack": "C8"}}}),
    ],
)
def test_a_waiting_run_is_asked_anew_when_the_rules_change(terms, team):
    bench = write(None, TWO | {"to": "board"})
    bench.choose("Approve", by=BO)
    assert not change(bench, {"approval": TWO | {"to": "board"}})
    change(bench, {"approval": terms}, **team)
    assert (bench.run.question.number, bench.settle().sent) == (2, [])
    assert not bench.send(events.RulesChanged())


def test_a_waiting_run_fails_once_its_quorum_cannot_be_reached():
    bench = write(None, TWO)
    change(bench, {"approval": TWO}, groups={"sre": ["bo"]})
    assert "quorum cannot be reached" in bench.run.failure.message


def test_a_waiting_run_fails_once_its_approver_is_out_of_the_configuration():
    bench = write({"approvers": "di"})
    change(bench, people={n: entry for n, entry in TEAM["people"].items() if n != "di"})
    assert "quorum cannot be reached" in bench.run.failure.message


def test_a_waiting_write_fails_once_its_requester_may_not_make_it():
    bench = write()
    change(bench, {"tools": ["put"], "run_by": "di"})
    assert "Only di may call put" in bench.run.failure.message


def test_lifting_an_approval_sends_nothing_that_was_waiting():
    bench = write(None, TWO)
    assert not change(bench, UNATTENDED)


def test_an_open_confirmation_follows_a_new_run_by():
    bench = run(confirm("c"))
    assert not change(bench)
    change(bench, {"run_by": "sre"})
    assert bench.run.question.poll.approvers == ["sre"]


def agreeing(approval):
    agree = option("Agree") | {"fields": [{"name": "limit", "type": "number"}]}
    return run(confirm("c", options=[agree], approval=approval, output="o"), rules=rules())


def test_later_voters_see_a_forms_values_and_changing_them_starts_the_count_again():
    bench = agreeing({"approvers": "sre", "quorum": 2})
    bench.choose("Agree", by=BO, values={"limit": "100"})
    assert "limit: 100" in words(question_card(bench.run, bench.run.question))
    assert question_form(bench.run, bench.run.question, 0).values == {"limit": "100"}
    bench.choose("Agree", by=CY, values={"limit": "9000"})
    assert bench.run.status == "waiting" and "the count starts again" in remarks(bench)
    bench.choose("Agree", by=ANA, values={"limit": " 9000"})
    answer = bench.outputs["o"]
    assert (answer["fields"], answer["voters"]) == ({"limit": 9000}, [CY.brief(), ANA.brief()])


def test_a_later_stage_that_changes_the_values_sends_them_back_to_the_first():
    bench = agreeing([{"approvers": "bo"}, {"approvers": "di"}])
    bench.choose("Agree", by=BO, values={"limit": "1"})
    bench.choose("Agree", by=DI, values={"limit": "2"})
    assert bench.run.question.poll.approvers == ["bo"]
    bench.choose("Agree", by=BO, values={"limit": "2"})
    assert bench.outputs["o"]["fields"] == {"limit": 2}


def test_votes_outlast_the_expiry_of_their_question():
    terms = {"quorum": 3, "timeout": "1h", "on_reject": {"action": "continue"}}
    bench = run(confirm("c", options=[option("A"), option("B")], approval=terms), llm("after"))
    for person, label in ((BO, "A"), (CY, "B"), (DI, "A")):
        bench.choose(label, by=person)
    edit = next(e for e in bench.wait(3600) if getattr(e, "card", None))
    card = repr(question_card(bench.run, edit.card.question))
    assert "A: Bo and P4" in card and "B: P3" in card and "Nobody" not in card
    decided = bench.run.frames[0].approvals["c"]
    assert (decided["decision"], decided["by"], len(decided["voters"])) == ("expired", None, 3)
    assert decided["votes"] == {"A": [BO.brief(), DI.brief()], "B": [CY.brief()]}


def test_a_for_each_that_is_rejected_half_way_says_what_is_left():
    terms = {"editable": ["n"], "on_reject": {"action": "continue"}}
    bench = run(each([1, 2, 3, 4], approval=terms))
    bench.choose("Edit one by one")
    assert sent_after(bench, ANA) == 1
    bench.choose("Reject")
    assert "1 of its 4 items done. Items 2 to 4 were left undone." in remarks(bench)
    assert "◐ w" in repr(run_card(bench.skill, bench.run))


def on_board(step):
    bench = run(step, rules=rules({"approval": {"to": "board"}}))
    bench.choose("Approve")
    return bench


@pytest.mark.parametrize(
    ("then", "told"),
    [
        (lambda b: b.settle(), "✓ put is done."),
        (lambda b: (b.begin(), b.finish(text="HTTP 500", is_error=True)), "✗ put failed. HTTP 500"),
        (lambda b: (b.begin(), b.fail()), "? put may or may not"),
        (lambda b: b.fail("It is down."), "✗ put was not sent."),
        (lambda b: b.send(events.Cancelled(ANA)), "✗ put was not sent. The run is cancelled."),
        (
            lambda b: (b.begin(), b.send(events.Cancelled(ANA)), b.finish(*b.run.sendings)),
            "✓ put is done.",
        ),
    ],
)
def test_a_card_outside_the_thread_learns_how_the_write_went(then, told):
    bench = on_board(tool("w"))
    then(bench)
    ((questions, text),) = outcomes(bench)
    assert questions == [1] and text.startswith(told)


def test_a_card_with_several_calls_hears_once_if_all_go_well():
    assert outcomes(on_board(each([1, 2, 3])).settle()) == [
        ([1], "✓ put, call 3 of 3, is done. The calls before it are done.")
    ]


def test_a_card_with_several_calls_hears_where_they_stopped():
    bench = on_board(each([1, 2, 3, 4]))
    for is_error in (False, True):
        bench.begin()
        bench.finish(text="No.", is_error=is_error)
    failed, unsent = (text for _, text in outcomes(bench))
    assert failed == "✗ put, call 2 of 4, failed. No. The calls before it are done."
    assert "call 3 of 4, was not sent" in unsent and "Nor were the calls after it" in unsent


def test_a_card_whose_calls_are_cancelled_half_way_hears_of_those_that_were_made():
    bench = on_board(each([1, 2, 3]))
    bench.begin()
    bench.finish()
    bench.send(events.Cancelled(ANA))
    ((_, text),) = outcomes(bench)
    assert "call 2 of 3, was not sent" in text and "The calls before it are done" in text


def test_a_card_hears_of_the_call_that_was_under_way_at_a_cancel():
    bench = on_board(each([1, 2, 3]))
    bench.begin()
    bench.send(events.Cancelled(ANA))
    bench.finish(*bench.run.sendings)
    unsent, done = (text for _, text in outcomes(bench))
    assert "call 2 of 3, was not sent" in unsent and "done" not in unsent
    assert done == "✓ put, call 1 of 3, is done."


def test_a_card_is_not_told_that_the_call_that_it_shows_is_done_once_that_is_edited():
    bench = write(None, {"approvers": "bo", "to": "board", "editable": ["n"]})
    bench.choose("Edit", by=BO, values={"n": "9"})
    assert outcomes(bench.settle()) == [([1, 2], "✓ put, as edited, is done.")]


@pytest.mark.parametrize(("run_by", "sees"), [("sre", True), ("di", False), ("anyone", False)])
def test_a_typed_call_shows_old_content_only_to_those_whom_run_by_names(run_by, sees):
    tool, ruled = "skiller_createFile", rules({"tools": ["skiller_*"], "run_by": run_by})
    assert access.may_see_old_content(BO, [f"#{tool}"], tool, ruled) == sees


def test_every_stages_card_hears_and_a_card_that_says_rejected_does_not():
    bench = write([{"approvers": "bo", "to": "dm"}, {"approvers": "cy", "to": "board"}])
    bench.choose("Approve", by=BO)
    bench.choose("Reject", by=CY)
    assert [questions for questions, _ in outcomes(bench)] == [[1]]


def test_only_an_admin_ends_a_long_clean_up_and_the_thread_says_what_is_undone():
    hold = {"id": "hold", "type": "wait", "for": "30d", "always": True}
    kid = skill_of(confirm("c"), hold, id="kid")
    skill = skill_of(call("k"), tool("undo", always=True), called=[kid])
    bench = Bench(skill, rules=replace(rules(), admins=("di",)))
    bench.send(events.Cancelled(ANA))
    with pytest.raises(Refused, match="cancel r1 force"):
        bench.send(events.Cancelled(DI))
    with pytest.raises(Refused, match="Only admins"):
        bench.send(events.Cancelled(ANA, force=True))
    bench.send(events.Cancelled(DI, force=True))
    assert (bench.run.status, bench.run.wake_at, bench.work) == ("cancelled", None, None)
    assert "left undone: undo, hold." in remarks(bench)


def test_a_write_under_way_at_a_forced_end_still_has_its_result_posted():
    steps = tool("grant"), tool("revoke", always=True, depends_on="grant")
    bench = run(*steps, rules=rules(UNATTENDED, admins=("di",)), placed=False)
    bench.send(events.Placed(bench.run.place, bench.run.place))
    bench.prepare()
    effect = bench.work.id
    bench.begin()
    bench.send(events.Cancelled(DI, force=True))
    assert "left undone: revoke." in remarks(bench)
    bench.finish(effect)
    assert (len(bench.posted("written")), len(bench.settle().sent)) == (1, 1)


@pytest.mark.parametrize(("delay", "sent"), [(90, 1), (110, 0)])
def test_a_vote_lasts_as_long_as_the_stage_that_it_fills_allows(delay, sent):
    bench = write(None, [{"approvers": ["sre"]}, {"approvers": ["cy"], "timeout": "100s"}])
    bench.choose("Approve", by=BO)
    bench.choose("Approve", by=CY)
    bench.now += delay
    assert len(bench.settle().sent) == sent
    assert [record.by for record in bench.recorded("vote_lapsed")] == [[CY]] * (1 - sent)
