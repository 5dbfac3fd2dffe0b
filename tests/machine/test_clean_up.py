"""Waits, `always` steps, and what is sent to destinations."""

import pytest

from engine.approvals.policies import Policy
from engine.approvals.rules import Rules
from engine.machine import events
from engine.people import Place
from engine.refusal import Refused
from tests.machine.bench import ANA, Bench, call, confirm, llm, option, skill_of, tool

OPS = {"destinations": {"ops": Place(surface="slack", conversation="C9")}, "notify_failures": "ops"}
GRANT = tool("grant", "grant")
HOLD = {"id": "hold", "type": "wait", "for": "1h"}
CANCEL, RETRY = events.Cancelled(ANA), events.Retried(ANA)


def revoke(id="revoke", **keys):
    return tool(id, id, always=True, depends_on=["grant"], **keys)


def start(*steps, **keys):
    rules = Rules(policies=(Policy(approval="none"),), **OPS)
    return Bench(skill_of(*steps, **keys), rules=rules)


def do(bench, *actions):
    """Each is an event, a label to choose or seconds to wait. Tool work is done in between."""
    for action in actions:
        {str: bench.choose, int: bench.wait}.get(type(action), bench.send)(action)
        bench.settle()
    return [e.detail["tool"] for e in bench.recorded("write_finished")], bench.run.status


def write(bench, **result):
    bench.prepare()
    bench.begin()
    bench.finish(**result)


def lose(bench):
    """Sends the next write, whose result does not come. Returns its effect."""
    bench.prepare()
    effect = bench.work.id
    bench.begin()
    bench.fail()
    return effect


def notified(bench):
    return [notice.text for notice in bench.posted("dispatch")]


def test_a_wait_lasts_for_the_edited_duration_however_often_it_is_woken():
    grant = GRANT | {"approval": {"editable": ["n"]}}
    bench = start(grant, HOLD | {"for": "{{ approvals.grant.params.n }}h"}, revoke()).settle()
    bench.choose("Edit", values={"n": "2"})
    assert bench.settle().run.wake_at == bench.now + 7200
    assert do(bench, 3600, 3599) == (["grant"], "running")
    assert do(bench, 1, 1) == (["grant", "revoke"], "completed")


@pytest.mark.parametrize("length", ["soon", "0h", "-1h"])
def test_a_bad_duration_fails_the_run_after_its_clean_up(length):
    bench = start(GRANT, HOLD | {"for": f"{{{{ '{length}' }}}}"}, revoke()).settle()
    assert do(bench) == (["grant", "revoke"], "failed")
    assert length in bench.run.failure.message
    assert len(notified(bench)) == 1
    with pytest.raises(Refused, match="Start it again"):
        bench.send(RETRY)


ASK = confirm("ask", options=[option("On"), option("Stop", "abort")])
GUARDED = tool("more", requires_approval=True)


@pytest.mark.parametrize("in_child", [False, True])
@pytest.mark.parametrize(
    ("step", "action", "status"),
    [
        (HOLD, CANCEL, "cancelled"),
        (ASK, "Stop", "aborted"),
        (ASK, 10**7, "aborted"),
        (GUARDED, "Reject", "aborted"),
    ],
)
def test_a_grant_is_revoked_once_however_the_run_ends(step, action, status, in_child):
    steps = (GRANT, step, revoke(), tool("after"))
    kid = skill_of(*steps, id="kid")
    bench = (start(call("child"), called=[kid]) if in_child else start(*steps)).settle()
    assert do(bench, action, 10**7) == (["grant", "revoke"], status)
    assert not notified(bench)


@pytest.mark.parametrize(("action", "status"), [("Reject", "aborted"), (CANCEL, "cancelled")])
def test_what_was_not_granted_is_not_revoked(action, status):
    bench = start(GRANT | {"requires_approval": True}, HOLD, revoke()).settle()
    assert do(bench, action) == ([], status)


@pytest.mark.parametrize("action", [CANCEL, 3600])
def test_a_clean_up_cannot_be_cancelled(action):
    bench = start(GRANT, HOLD, revoke(requires_approval=True), tool("after")).settle()
    do(bench, *([] if action is CANCEL else [action]), CANCEL)
    with pytest.raises(Refused, match="cannot be cancelled"):
        bench.send(CANCEL)
    assert do(bench, "Approve") == (["grant", "revoke"], "cancelled")


def cancelled_while_granting():
    bench = start(GRANT, HOLD, revoke())
    bench.prepare()
    bench.begin()
    bench.send(CANCEL)
    return bench


@pytest.mark.parametrize(("is_error", "writes"), [(False, ["grant", "revoke"]), (True, ["grant"])])
def test_cancel_waits_for_the_result_of_a_grant_in_flight(is_error, writes):
    bench = cancelled_while_granting()
    bench.finish(is_error=is_error)
    assert do(bench.settle()) == (writes, "cancelled")


@pytest.mark.parametrize(
    ("action", "writes", "reports"),
    [("It happened", ["revoke"], 0), ("Run it again", [], 0), ("Stop", [], 1), (10**7, [], 1)],
)
def test_a_cancelled_grant_of_unknown_outcome_is_settled_or_reported(action, writes, reports):
    bench = cancelled_while_granting()
    bench.fail()
    assert do(bench, action) == (writes, "cancelled")
    assert len(notified(bench)) == reports


@pytest.mark.parametrize("on_error", ["abort", "continue"])
@pytest.mark.parametrize("as_child", [False, True])
def test_retry_repeats_only_the_write_of_the_clean_up_that_failed(as_child, on_error):
    each = tool("revoke", "revoke", {"n": "{{ item }}"}, for_each=[1, 2])
    undo = (call("undo") if as_child else each) | {"always": True, "depends_on": ["grant"]}
    called = [skill_of(each, id="kid")]
    bench = start(GRANT, HOLD, undo, revoke("log"), called=called, on_error=on_error).settle()
    bench.send(CANCEL)
    write(bench)
    write(bench, text="Down.", is_error=True)
    assert bench.settle().run.status == "failed"
    assert ["Down." in text for text in notified(bench)] == [True]
    assert do(bench, RETRY) == (["grant", "revoke", "revoke", "log", "revoke"], "cancelled")
    assert [sent["arguments"]["n"] for sent in bench.sent] == [1, 1, 2, 1, 2]


def test_retry_asks_again_about_a_clean_up_of_unknown_outcome():
    bench = start(GRANT, HOLD, revoke()).settle()
    bench.send(CANCEL)
    bench.prepare()
    bench.begin()
    bench.fail()
    assert do(bench, "Stop", RETRY, "It happened") == (["grant"], "cancelled")


@pytest.mark.parametrize("more", [[], ["log"]])
@pytest.mark.parametrize("refusal", ["Reject", 10**7])
@pytest.mark.parametrize(("action", "status"), [(CANCEL, "cancelled"), (3600, "completed")])
def test_a_clean_up_that_is_not_approved_is_reported_and_retried(action, status, refusal, more):
    bench = start(GRANT, HOLD, revoke(requires_approval=True), *map(revoke, more)).settle()
    assert do(bench, action, refusal) == (["grant", *more], "failed")
    assert ["not approved" in text for text in notified(bench)] == [True]
    assert do(bench, RETRY, "Approve") == (["grant", *more, "revoke"], status)


def test_no_goto_loses_a_clean_up():
    ask = confirm("ask", options=[option("Back", "goto", "hold"), option("Past", "goto", "end")])
    steps = (HOLD, GRANT, ask, revoke(), tool("end", "end"))
    assert do(start(*steps), 3600, "Back", CANCEL) == (["grant", "revoke"], "cancelled")
    assert do(start(*steps), 3600, "Past") == (["grant", "end", "revoke"], "completed")


def test_a_caller_that_would_go_on_does_not_lose_its_childs_clean_up():
    kid = skill_of(GRANT, llm("think"), revoke(), id="kid")
    bench = start(call("child"), called=[kid], on_error="continue").settle()
    bench.fail()
    assert do(bench.settle()) == (["grant", "revoke"], "failed")


def test_an_endless_loop_is_cleaned_up_after():
    again = {"action": "goto", "goto_step": "hold"}
    bench = start(GRANT, HOLD | {"for": "{{ 'x' }}", "error_handler": again}, revoke()).settle()
    assert do(bench) == (["grant", "revoke"], "failed")


@pytest.mark.parametrize(("to", "sent", "kept"), [("ops", ["Hi"], None), ("nowhere", [], "Hi")])
def test_a_summary_goes_to_its_destination_or_else_stays_in_the_thread(to, sent, kept):
    bench = start(GRANT, output={"summary": "Hi", "to": f"destination:{to}"}).settle()
    assert notified(bench) == sent
    assert [farewell.summary for farewell in bench.posted("farewell")] == [kept]


EACH = tool("grant", "grant", {"n": "{{ item }}"}, for_each=[1, 2, 3], output="granted")


@pytest.mark.parametrize("how", ["cancel", "fail", "move past", "reject"])
def test_a_for_each_that_stops_half_way_is_cleaned_up_after_with_its_finished_items(how):
    undo = revoke(params={"n": "{{ item }}"}, for_each="{{ outputs.granted }}")
    by_item = {"approvers": "slack:U{{ item }}", "on_reject": {"action": "continue"}}
    keys = {"move past": {"error_handler": {"action": "continue"}}, "reject": {"approval": by_item}}
    bench = start(EACH | keys.get(how, {}), undo)
    if how == "reject":
        do(bench.settle(), "Approve", "Reject")
    else:
        write(bench)
        bench.send(CANCEL) if how == "cancel" else write(bench, is_error=True)
    bench.settle()
    assert [s["arguments"] for s in bench.sent if s["tool"] == "revoke"] == [{"n": "done"}]
    assert bench.run.status == {"cancel": "cancelled", "fail": "failed"}.get(how, "completed")


@pytest.mark.parametrize(("name", "writes"), [("grant", ["grant", "revoke"]), ("get", [])])
@pytest.mark.parametrize("by", ["model", "child"])
def test_a_model_or_a_child_that_stops_half_way_is_cleaned_up_after_if_it_wrote(by, name, writes):
    if by == "model":
        bench = start(llm("grant", tools=[name]), revoke())
        bench.ask_for((name, {}))
    else:
        bench = start(call("grant"), revoke(), called=[skill_of(tool("w", name), ASK, id="kid")])
    assert do(bench.settle(), CANCEL) == (writes, "cancelled")


def test_half_a_step_is_not_enough_for_an_ordinary_step_or_after_a_clean_up():
    go_on = {"error_handler": {"action": "continue"}}
    for half, then in (({}, {}), ({"always": True}, {"always": True})):
        bench = start(EACH | go_on | half, tool("then", "then", depends_on=["grant"], **then))
        write(bench)
        write(bench, is_error=True)
        assert do(bench.settle())[0] == ["grant", "grant"]


def test_an_earlier_visits_write_is_not_cleaned_up_twice():
    again = confirm("ask", options=[option("Again", "goto", "grant")])
    bench = start(GRANT | {"requires_approval": True}, revoke(), again).settle()
    assert do(bench, "Approve", "Again", CANCEL) == (["grant", "revoke"], "cancelled")


def lost_grant():
    bench = start(GRANT | {"output": "o"}, revoke())
    return bench, lose(bench)


@pytest.mark.parametrize("second", ["succeeds", "fails", "is lost", "is not sent"])
def test_a_late_success_counts_once_the_second_sending_is_over(second):
    bench, first = lost_grant()
    bench.choose("Run it again")
    bench.prepare()
    work = bench.work
    bench.begin()
    bench.finish(first, "late")
    assert bench.work == work
    if second == "is lost":
        bench.fail()
    elif second == "is not sent":
        bench.send(events.CallRefused(work.id, "t", "Down.", "absent"))
    else:
        bench.finish(is_error=second == "fails")
    assert (bench.settle().run.status, bench.outputs) == ("completed", {"o": "late"})
    assert [sent["tool"] for sent in bench.sent] == ["grant", "grant", "revoke"]


def test_a_grant_that_succeeds_after_the_end_is_reported():
    bench, first = lost_grant()
    bench.choose("Run it again")
    bench.send(CANCEL)
    bench.finish(first)
    assert ["may have missed it" in text for text in notified(bench)] == [True]
    assert "may have missed it" in bench.posted("remark")[-1].text


@pytest.mark.parametrize(("choice", "reports"), [("Run it again", 1), ("It happened", 0)])
def test_a_grant_that_succeeds_after_its_step_was_given_up_is_reported(choice, reports):
    grant = GRANT | {"approval": {"on_reject": {"action": "continue"}}}
    bench = start(grant, HOLD, revoke()).settle()
    bench.choose("Approve")
    first = bench.work.id
    bench.begin()
    bench.fail()
    do(bench, choice, *["Reject"] * reports)
    bench.finish(first)
    assert bench.run.sleep_until
    assert sum("may have missed it" in text for text in notified(bench)) == reports


def test_an_item_that_succeeds_after_the_clean_up_has_its_list_is_reported():
    undo = revoke(params={"n": "{{ item }}"}, for_each="{{ outputs.granted }}")
    bench = start(EACH, undo | {"requires_approval": True})
    write(bench)
    second = lose(bench)
    bench.choose("Run it again")
    do(bench, CANCEL)
    bench.finish(second)
    assert bench.run.question.more_calls == []
    assert ["may have missed it" in text for text in notified(bench)] == [True]


def test_an_item_that_succeeds_after_its_for_each_was_given_up_is_reported():
    bench = start(EACH | {"error_handler": {"action": "continue"}}, HOLD, revoke())
    write(bench)
    second = lose(bench)
    bench.choose("Run it again")
    bench.fail()
    bench.finish(second)
    assert bench.outputs == {"granted": ["done"]}
    assert ["may have missed it" in text for text in notified(bench)] == [True]


def test_a_grant_that_succeeds_after_it_was_revoked_is_reported():
    bench = start(GRANT, revoke(), HOLD)
    first = lose(bench)
    assert do(bench, "Run it again") == (["grant", "revoke"], "running")
    bench.finish(first)
    assert ["may have missed it" in text for text in notified(bench)] == [True]


@pytest.mark.parametrize("as_child", [False, True])
def test_retry_does_not_ask_about_a_clean_up_whose_result_has_come_since(as_child):
    undo = call("undo", always=True, depends_on=["grant"]) if as_child else revoke()
    bench = start(GRANT, HOLD, undo, called=[skill_of(tool("w", "revoke"), id="kid")]).settle()
    bench.send(CANCEL)
    effect = lose(bench)
    bench.choose("Stop")
    bench.finish(effect)
    assert do(bench, RETRY) == (["grant", "revoke"], "cancelled")
    assert len(bench.sent) == 2


def test_a_clean_up_does_not_take_an_earlier_visits_output_for_a_stopped_ones():
    grant = llm("grant", tools=["grant"], output="ticket")
    again = confirm("ask", options=[option("Again", "goto", "grant")])
    bench = start(grant, revoke(params={"n": "{{ outputs.ticket }}"}), again)
    bench.ask_for(("grant", {}))
    bench.settle().reply("first")
    do(bench.settle(), "Again")
    bench.ask_for(("grant", {}))
    assert do(bench.settle(), CANCEL) == (["grant", "revoke", "grant"], "failed")
    assert ["The clean-up of" in text for text in notified(bench)] == [True]


def test_a_grant_keeps_its_output_for_the_clean_up_if_a_later_visit_writes_nothing():
    grant = GRANT | {"output": "ticket", "requires_approval": True}
    again = confirm("ask", options=[option("Again", "goto", "grant")])
    bench = start(grant, again, revoke(params={"n": "{{ outputs.ticket }}"})).settle()
    do(bench, "Approve", "Again", CANCEL)
    assert bench.sent[1:] == [{"tool": "revoke", "arguments": {"n": "done"}}]


def test_who_cancelled_is_recorded_even_if_the_clean_up_then_fails():
    bench = start(GRANT, HOLD, revoke(requires_approval=True)).settle()
    assert do(bench, CANCEL, "Reject") == (["grant"], "failed")
    assert [record.by for record in bench.recorded("closing")] == [[ANA]]
