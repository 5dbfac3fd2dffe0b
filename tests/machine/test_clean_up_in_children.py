"""Retry of a clean-up that is in a child, or that calls one."""

import pytest

from engine.approvals.policies import Policy
from engine.approvals.rules import Rules
from engine.machine import events
from engine.refusal import Refused
from tests.machine.bench import ANA, BO, Bench, call, llm, skill_of, tool
from tests.machine.test_clean_up import (
    CANCEL,
    GRANT,
    HOLD,
    RETRY,
    do,
    revoke,
    start,
    write,
)


@pytest.mark.parametrize("depth", [1, 2])
def test_a_childs_clean_up_is_retried_under_the_impact_of_the_step_that_called_it(depth):
    kid = skill_of(GRANT, HOLD, revoke(), id="kid")
    log = tool("log", "log", always=True)
    middle = skill_of(call("inner", impact_level="medium"), log, id="middle", called=[kid])
    step = call("outer", impact_level="medium") if depth == 1 else call("outer", "middle")
    by_impact = Policy(impact=["medium"], tools=["revoke"], approval={"approvers": "slack:U2"})
    rules = Rules(policies=(Policy(approval="none"), by_impact))
    bench = Bench(skill_of(step, log, called=[kid, middle]), rules=rules).settle()
    do(bench, CANCEL)
    first = bench.run.question
    writes, status = do(bench, "Reject", RETRY)
    assert ("revoke" in writes, status) == (False, "waiting")
    assert (bench.run.question.step, bench.run.question.poll) == (first.step, first.poll)


@pytest.mark.parametrize("handler", ["abort", "continue"])
def test_retry_asks_again_for_the_unsent_write_of_a_clean_ups_child(handler):
    tidy = call("tidy", always=True, error_handler={"action": handler})
    bench = Bench(skill_of(llm("a"), tidy, called=[skill_of(tool("w"), id="kid")]))
    bench.send(CANCEL)
    bench.settle().choose("Approve")
    bench.send(events.CallRefused(bench.run.awaiting, "", "It is down.", "absent"))
    assert bench.run.status == "failed"
    bench.send(RETRY)
    assert not bench.settle().sent
    bench.choose("Approve")
    assert len(bench.settle().sent) == 1


def as_in_format_1(bench):
    for frame in bench.run.closing.left:
        frame.callers = []


def test_a_childs_clean_up_is_retried_though_the_run_was_upgraded_as_it_closed():
    kid = skill_of(GRANT, HOLD, revoke(requires_approval=True), id="kid")
    log = tool("log", "log", always=True, requires_approval=True)
    middle = skill_of(call("inner"), log, id="middle", called=[kid])
    bench = start(call("outer", "middle"), called=[middle]).settle()
    do(bench, CANCEL, "Reject")
    as_in_format_1(bench)

    assert do(bench, "Approve", RETRY) == (["grant", "log"], "waiting")
    assert bench.run.question.step == "outer/inner/revoke"


@pytest.fixture
def nested():
    """A clean-up whose grandchild has failed, and asks to clean up in its turn."""
    kid = skill_of(llm("think"), tool("revoke", "revoke", always=True), id="kid")
    middle = skill_of(tool("mail", "mail"), call("inner"), id="middle", called=[kid])
    by_impact = Policy(impact=["medium"], tools=["revoke"], approval={})
    rules = Rules(policies=(Policy(approval="none"), by_impact))
    unused = call("unused", "middle", when="false")
    steps = unused, call("tidy", "middle", always=True, impact_level="medium")
    bench = Bench(skill_of(*steps, called=[middle]), rules=rules).settle()
    bench.fail()
    return bench.settle()


def test_a_clean_up_within_a_clean_up_is_retried_under_its_impact_and_alone(nested):
    assert do(nested, "Reject", RETRY) == (["mail"], "waiting")
    assert nested.run.question.step == "tidy/inner/revoke"

    assert do(nested, "Approve") == (["mail", "revoke"], "failed")
    assert nested.run.failure.step == "tidy/inner/think"


def test_a_clean_up_whose_child_has_cleaned_up_is_not_started_again(nested):
    assert do(nested, "Approve") == (["mail", "revoke"], "failed")

    assert not nested.posted("farewell")[-1].number
    with pytest.raises(Refused, match="cannot go on from there"):
        nested.send(RETRY)


def test_a_goto_within_a_clean_up_makes_a_new_visit_though_the_run_is_closing():
    again = {"action": "goto", "goto_step": "think"}
    undo = llm("undo", always=True, for_each=[1, 2], error_handler=again)
    kid = skill_of(llm("think"), undo, id="kid")
    middle = skill_of(call("inner"), id="middle", called=[kid])
    bench = start(HOLD, call("tidy", "middle", always=True), called=[middle])
    bench.send(CANCEL)
    bench.reply("thought")
    bench.reply("one")
    bench.fail()
    for text in "thought", "one", "two":
        assert bench.run.status == "running"
        bench.reply(text)

    assert bench.run.status == "cancelled"


def test_format_1_does_not_say_enough_to_retry_a_clean_up_within_a_clean_up(nested):
    do(nested, "Reject")
    as_in_format_1(nested)

    with pytest.raises(Refused, match="Check it by hand"):
        nested.send(RETRY)


def test_two_childrens_clean_ups_are_each_retried_under_the_step_that_called_that_child():
    kid = skill_of(llm("think"), tool("revoke", "revoke", always=True), id="kid")
    policies = [
        Policy(impact=[impact], tools=["revoke"], approval={"approvers": approver})
        for impact, approver in (("low", "slack:U1"), ("medium", "slack:U2"))
    ]
    steps = call("first", impact_level="low"), call("tidy", always=True, impact_level="medium")
    bench = Bench(skill_of(*steps, called=[kid]), rules=Rules(policies=tuple(policies)))

    def reject(by):
        question = bench.settle().run.question
        bench.choose("Reject", by)
        return question.step, question.poll.approvers

    asked = []
    for person in ANA, BO:
        bench.fail()
        asked.append(reject(person))
    bench.send(RETRY)

    assert [reject(ANA), reject(BO)] == asked
    assert asked == [("first/revoke", ["slack:U1"]), ("tidy/revoke", ["slack:U2"])]
    assert bench.sent == []


@pytest.mark.parametrize("on_error", ["abort", "continue"])
def test_a_list_that_stops_half_way_below_a_clean_up_is_undone_too(on_error):
    grants = tool("grant", "grant", {"n": "{{ item }}"}, for_each=[1, 2])
    kid = skill_of(grants, revoke(), id="kid")
    middle = skill_of(call("inner"), id="middle", on_error=on_error, called=[kid])
    skill = skill_of(call("tidy", "middle", always=True), called=[kid, middle])
    bench = Bench(skill, rules=Rules(policies=(Policy(approval="none"),)))
    write(bench)
    write(bench, is_error=True)
    assert [sent["tool"] for sent in bench.settle().sent] == ["grant", "grant", "revoke"]
    assert bench.run.status == "failed"
