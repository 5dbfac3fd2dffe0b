"""Items of a `for_each` under way together, and choosing among its calls."""

from dataclasses import replace

import pytest

from engine.approvals.policies import Policy
from engine.approvals.roster import Accounts, Roster
from engine.approvals.rules import Rules
from engine.machine import events
from engine.machine.effects import CallModel, CallTool, PrepareCall
from engine.machine.envelope import envelope
from engine.models.types import Completion
from engine.people import Person
from engine.refusal import Refused
from engine.tools.types import Call, Tool
from tests.machine.bench import ANA, BO, CHANNEL, SCHEMA, Bench, llm, skill_of, tool

CY = Person(surface="slack", id="U3", name="Cy")
ROSTER = Roster({"bo": Accounts(slack="U2"), "cy": Accounts(slack="U3")})
FREE = Rules(policies=(Policy(approval="none"),))


def each(name="put", count=5, **keys):
    items = list(range(count))
    return tool("all", name, {"n": "{{ item }}"}, for_each=items, output="made", **keys)


def undo():
    items = "{{ outputs.made }}"
    return tool("undo", "drop", {"n": "{{ item }}"}, for_each=items, always=True, requires=["all"])


def awaited(bench, kind):
    return [e for e in bench.effects if isinstance(e, kind) and e.id in bench.run.awaited]


def under_way(bench, begin=True):
    """By its argument: each call that is asked for, once nothing is left to prepare."""
    while preparing := awaited(bench, PrepareCall):
        (work,) = preparing
        found = Tool(name=work.name, parameters=SCHEMA, read_only=work.name == "get")
        bench.send(events.CallPrepared(work.id, Call(tool=found, arguments=work.arguments)))
    calls = {work.call.arguments["n"]: work for work in awaited(bench, CallTool)}
    for work in calls.values():
        if begin and work.id not in bench.run.sendings:
            assert bench.begin(work)
    return calls


def finish(bench, n, **keys):
    bench.finish(under_way(bench)[n].id, f"r{n}", **keys)


def sent(bench):
    return [call["arguments"]["n"] for call in bench.sent]


def said(bench):
    return "\n".join(notice.text for notice in bench.posted("remark"))


def test_that_many_are_under_way_and_results_keep_the_order():
    bench = Bench(skill_of(each("get", parallel=3)))
    for n, then in ((2, [0, 1, 2]), (1, [0, 1, 3]), (4, [0, 3, 4]), (0, [0, 3]), (3, [3])):
        assert sorted(under_way(bench)) == then
        finish(bench, n)
    assert bench.run.status == "completed"
    assert bench.outputs["made"] == ["r0", "r1", "r2", "r3", "r4"]


def test_models_are_asked_together_each_with_its_own_item():
    bench = Bench(
        skill_of(llm("all", "Say {{ item }}", for_each=["a", "b"], parallel=2, output="o"))
    )
    for work in reversed(awaited(bench, CallModel)):
        reply = Completion(text=work.request.messages[-1]["content"] + "!", model="m")
        bench.send(events.ModelReplied(work.id, reply))
    assert bench.outputs["o"] == ["Say a!", "Say b!"]


def test_one_card_approves_them_and_the_next_card_waits_for_those_under_way():
    bench = Bench(skill_of(each(count=52, parallel=20)))
    assert not under_way(bench)
    bench.choose("Approve")
    for n in range(50):
        assert not bench.run.question
        assert len(under_way(bench)) == min(20, 50 - n)
        finish(bench, n)
    assert not under_way(bench)
    question = bench.run.question
    assert [call.arguments["n"] for call in (question.call, *question.more_calls)] == [50, 51]
    assert sent(bench) == list(range(50))


def test_a_failure_starts_nothing_more_and_retry_repeats_only_the_unfinished():
    bench = Bench(skill_of(each(parallel=3)), rules=FREE)
    finish(bench, 1, is_error=True)
    assert sorted(under_way(bench)) == [0, 2]
    finish(bench, 2)
    assert bench.run.status == "running"
    finish(bench, 0, is_error=True)
    assert bench.run.status == "failed"
    assert bench.run.failure.message == "Item 1: The tool put said: r0"
    assert 'Item 2 of step "all" failed' in said(bench)
    assert envelope(bench.skill, bench.run)["outputs"] == {"made": [None, None, "r2", None, None]}
    bench.send(events.Retried(ANA))
    for n in (3, 0, 1, 4):
        finish(bench, n)
    assert sent(bench) == [0, 1, 2, 0, 1, 3, 4]
    assert bench.outputs["made"] == ["r0", "r1", "r2", "r3", "r4"]


def test_a_retry_policy_repeats_no_failed_write_whichever_item_failed_first():
    bench = Bench(skill_of(each(count=2, parallel=2, retry_policy={})), rules=FREE)
    calls = under_way(bench, begin=False)
    assert bench.begin(calls[1])
    bench.send(events.CallRefused(calls[0].id, "t", "No connection.", "absent"))
    bench.finish(calls[1].id, is_error=True)
    assert bench.run.status == "failed"
    assert sent(bench) == [1]


@pytest.mark.parametrize("clean_up", [[], [undo()]])
def test_cancel_awaits_the_writes_and_a_clean_up_skips_nulls(clean_up):
    bench = Bench(skill_of(each(parallel=3), *clean_up), rules=FREE)
    calls = under_way(bench, begin=False)
    assert bench.begin(calls[0])
    assert bench.begin(calls[2])
    bench.send(events.Cancelled(ANA))
    assert not bench.begin(calls[1])
    finish(bench, 2)
    assert not bench.run.ended
    finish(bench, 0)
    bench.settle()
    assert bench.run.status == "cancelled"
    assert bench.outputs["made"] == ["r0", None, "r2", None, None]
    assert sent(bench) == [0, 2, *(["r0", "r2"] if clean_up else [])]


def test_each_unknown_outcome_is_asked_about_and_a_late_result_settles_its_own():
    bench = Bench(skill_of(each(count=4, parallel=3)), rules=FREE)
    calls = under_way(bench)
    for n in (0, 1):
        bench.send(events.WorkFailed(calls[n].id, "No answer."))
    assert not bench.run.question
    finish(bench, 2)
    assert bench.run.question.call.arguments == {"n": 0}
    bench.finish(calls[1].id, "r1")
    assert bench.run.question.call.arguments == {"n": 0}
    bench.choose("It happened")
    finish(bench, 3)
    assert bench.outputs["made"] == [None, "r1", "r2", "r3"]
    assert sent(bench) == [0, 1, 2, 3]


def ticks(*numbers):
    return {f"call{n}": "true" for n in numbers}


def managed(quorum=1, count=4, policy=None, **keys):
    terms = {"approvers": ["bo", "cy"], "quorum": quorum} | (policy or {})
    rules = Rules(policies=(Policy(approval=terms),), roster=ROSTER)
    step = each(count=count, approval={"each": True}, **keys)
    return Bench(skill_of(step), rules=rules).settle()


@pytest.mark.parametrize("parallel", [1, 3])
def test_each_call_needs_its_own_quorum_and_an_unticked_one_is_rejected_at_once(parallel):
    bench = managed(quorum=2, parallel=parallel)
    with pytest.raises(Refused):
        bench.choose("Choose", ANA, ticks(1))
    bench.choose("Choose", BO, ticks(2, 3, 4))
    assert "Rejected by Bo:\n✗ Item 1 is not sent: n 0" in said(bench)
    assert not bench.settle().sent
    assert len(bench.run.question.more_calls) == 2
    bench.choose("Choose", CY, ticks(1, 3))
    assert sent(bench.settle()) == [1, 3]
    assert bench.outputs["made"] == [None, "done", None, "done"]
    items = bench.run.frames[0].approvals["all"]["items"]
    assert [(i["decision"], i["by"]["name"]) for i in items] == [
        ("rejected", "Bo"),
        ("approved", "Cy"),
        ("rejected", "Cy"),
        ("approved", "Cy"),
    ]


def test_on_reject_applies_if_all_are_rejected_or_a_policy_states_it():
    nothing, routed = managed(), managed(policy={"on_reject": {"action": "abort"}})
    nothing.choose("Choose", BO, {})
    routed.choose("Choose", BO, ticks(1, 2, 3))
    for bench in (nothing, routed):
        assert bench.settle().run.ended.reason == "rejected"
        assert not bench.sent
    two_cards = managed(count=51)
    two_cards.choose("Reject", BO)
    two_cards.settle().choose("Approve", BO)
    assert sent(two_cards.settle()) == [50]


def test_the_next_card_leaves_out_a_call_that_was_rejected_in_the_middle():
    bench = managed(quorum=2)
    bench.choose("Choose", BO, ticks(1, 3, 4))
    bench.settle().choose("Choose", CY, ticks(1, 3))
    assert sent(bench.settle()) == [0, 3]
    assert bench.run.status == "completed"


def test_a_run_that_fails_at_once_leaves_every_write_under_way_in_doubt():
    bench = Bench(skill_of(each(count=2, parallel=2)), rules=FREE)
    under_way(bench)
    bench.send(events.SetAside("It kills its workers.", cleans_up=False))
    bench.send(events.Retried(ANA))
    for _ in range(2):
        bench.settle().choose("It happened")
    assert sent(bench) == [0, 1]
    assert bench.run.status == "completed"


def test_a_write_that_happened_without_a_result_is_not_skipped_in_silence():
    rules = replace(FREE, notify_failures="ops", destinations={"ops": CHANNEL})
    bench = Bench(skill_of(each(count=2, parallel=2), undo()), rules=rules)
    bench.send(events.WorkFailed(under_way(bench)[0].id, "No answer."))
    finish(bench, 1)
    bench.choose("It happened")
    assert sent(bench.settle()) == [0, 1, "r1"]
    for text in (said(bench), bench.posted("dispatch")[0].text):
        assert 'Item 1 of step "all" happened but has no result' in text


def test_a_rejected_repeat_is_not_said_to_be_unsent():
    bench = managed(count=2)
    bench.choose("Approve", BO)
    bench.send(events.WorkFailed(under_way(bench)[0].id, "No answer."))
    bench.choose("Run it again", BO)
    bench.settle().choose("Reject", BO)
    assert "Item 1 is not sent again" in said(bench)


def test_a_rejected_item_does_not_count_as_done():
    bench = managed(error_handler={"action": "continue"})
    bench.choose("Choose", BO, ticks(2, 3, 4))
    finish(bench, 1)
    finish(bench, 2, is_error=True)
    assert "with 1 of its 4 items done. Items 1, 3 and 4 were left undone." in said(bench)


@pytest.mark.parametrize("ticked", [(1, 2), (2, 3)])
def test_choosing_does_not_give_the_other_approvers_more_time(ticked):
    bench = managed(quorum=2, policy={"timeout": "1h"})
    deadline = bench.run.question.expires_at
    bench.wait(1000)
    bench.choose("Choose", BO, ticks(*ticked))
    assert bench.settle().run.question.expires_at == deadline
