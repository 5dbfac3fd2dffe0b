"""Runs that did not simply complete, exported as tests and replayed."""

import pytest

from engine.approvals.policies import Token
from engine.machine import events
from engine.machine.effects import Record
from engine.refusal import Refused
from engine.testing.export import export
from engine.testing.suite import run_test
from tests.machine.bench import ANA, BO, Bench, call, confirm, llm, skill_of, tool
from tests.machine.test_clean_up import CANCEL, GRANT, HOLD, RETRY, revoke
from tests.machine.test_rules_of_approval import CY, TWO, rules
from tests.machine.test_step_keys import CI, each

WEEK = 7 * 86400
GO_ON = {"action": "continue"}
#: What a replay must repeat, in order.
DEEDS = {"step_started", "chose", "expired", "write_started", "write_finished", "retried", "ended"}


class Timed(Bench):
    """No two events are at the same moment."""

    def send(self, event):
        self.now += 0.25
        return super().send(event)

    def start_write(self):
        self.settle().choose("Approve")
        effect = self.work.id
        self.begin()
        return effect

    def approve(self, by=ANA):
        self.settle().choose("Approve", by=by)
        return self.settle()


def start(*steps, **keys):
    return Timed(skill_of(*steps, **keys), rules=rules(admins=("cy",)))


def exported(bench):
    records = [effect for effect in bench.effects if isinstance(effect, Record)]
    return export(bench.skill, bench.run, records, bench.rules)


def deeds(effects):
    return [(e.what, e.step) for e in effects if isinstance(e, Record) and e.what in DEEDS]


async def replayed(bench):
    """The run's status, once its export has passed by doing the same."""
    verdict = await run_test(bench.skill, exported(bench), "test.yaml")
    assert verdict.problems == []
    assert deeds(verdict.records) == deeds(bench.effects)
    return bench.run.status


@pytest.mark.parametrize(
    ("step", "seconds", "status"),
    [
        (confirm("ask"), WEEK, "aborted"),
        (tool("w", approval={"timeout": "1h", "remind_after": "1m"}), 3600, "aborted"),
        (tool("w", approval={"timeout": "1h", "on_reject": GO_ON}), 3600, "completed"),
        (call("child", timeout="1h"), 3600, "failed"),
    ],
)
async def test_a_question_that_expired(step, seconds, status):
    bench = start(step, called=[skill_of(confirm("ask"), id="kid")]).settle()
    bench.wait(seconds)
    assert await replayed(bench) == status


async def test_an_expiry_that_was_cleaned_up_after():
    bench = start(GRANT, confirm("ask"), revoke()).approve()
    bench.wait(WEEK)
    assert await replayed(bench.approve()) == "aborted"


@pytest.mark.parametrize("step", [confirm("ask"), llm("think"), HOLD, tool("w"), tool("r", "get")])
@pytest.mark.parametrize("cleans_up", [False, True])
async def test_a_cancel_at_any_kind_of_step(step, cleans_up):
    bench = start(GRANT, step, *[revoke()] * cleans_up)
    bench.finish(bench.start_write())
    bench.send(events.Cancelled(CY))
    assert await replayed(bench.approve() if cleans_up else bench) == "cancelled"


async def test_a_cancel_after_memory_was_read():
    skill = skill_of(confirm("ask"), memory=[{"collection": "notes", "query": "Why"}])
    bench = Timed(skill, rules=rules({"memory": ["notes"]}))
    bench.send(events.Retrieved(bench.run.awaiting, {"notes": []}))
    bench.send(CANCEL)
    assert await replayed(bench) == "cancelled"


@pytest.mark.parametrize("outcome", ["succeeds", "fails", "is lost"])
@pytest.mark.parametrize("cleans_up", [False, True])
async def test_a_cancel_while_a_write_was_under_way(outcome, cleans_up):
    bench = start(each([1, 2]) | {"id": "grant"}, *[revoke()] * cleans_up)
    effect = bench.start_write()
    bench.send(CANCEL)
    with pytest.raises(Refused, match="Export it once"):
        exported(bench)
    if outcome == "is lost":
        bench.send(events.WorkFailed(effect, "No answer."))
    else:
        bench.finish(effect, is_error=outcome == "fails")
    while bench.settle().run.question:
        bench.choose(bench.labels[0])
    assert await replayed(bench) == "cancelled"


@pytest.mark.parametrize("during", [False, True])
async def test_a_cancel_whose_clean_up_was_rejected_and_then_retried(during):
    bench = start(GRANT, HOLD, revoke(), llm("after")).approve()
    if during:
        bench.wait(3600)
    bench.settle().send(CANCEL)
    bench.settle().choose("Reject")
    assert await replayed(bench) == "failed"
    bench.send(RETRY)
    assert await replayed(bench.approve()) == "cancelled"


async def test_a_childs_clean_up_that_was_retried():
    kid = skill_of(GRANT, HOLD, revoke(), id="kid")
    bench = start(call("child"), tool("log", "get", always=True), called=[kid]).approve()
    bench.send(CANCEL)
    bench.settle().choose("Reject")
    bench.settle().send(RETRY)
    assert await replayed(bench.approve()) == "cancelled"


@pytest.mark.parametrize("by", [ANA, BO, CY])
async def test_a_model_and_a_write_that_were_retried_by_hand(by):
    bench = start(llm("think", requires_approval=True, approval={"approvers": "bo"}), each([1, 2]))
    bench.approve(BO).fail()
    bench.send(events.Retried(by))
    bench.reply("Yes")
    bench.finish(bench.start_write(), is_error=True)
    assert await replayed(bench) == "failed"
    bench.send(events.Retried(by))
    assert await replayed(bench.approve()) == "completed"


@pytest.mark.parametrize("choice", ["It happened", "Run it again"])
async def test_an_unknown_outcome_that_was_stopped_and_retried(choice):
    bench = start(tool("w"))
    bench.start_write()
    bench.fail()
    bench.choose("Stop")
    bench.send(RETRY)
    bench.choose(choice)
    assert await replayed(bench if bench.run.ended else bench.approve()) == "completed"


async def test_a_write_that_was_started_but_never_sent_and_then_retried():
    bench = start(tool("w"))
    bench.send(events.CallRefused(bench.start_write(), "t", "No connection.", "invalid"))
    bench.send(RETRY)
    bench.settle().approve()
    verdict = await run_test(bench.skill, exported(bench), "test.yaml")
    assert (verdict.problems, bench.run.status) == ([], "completed")


async def test_a_fault_in_preparing_a_later_call_is_not_the_first_ones():
    bench = start(each([1, 2]))
    bench.prepare()
    bench.fail()
    bench.settle().choose("Reject")
    assert await replayed(bench) == "aborted"


async def test_a_models_call_that_a_fault_kept_from_being_sent_and_was_retried():
    bench = start(llm("act", tools=["put"]))
    bench.ask_for(("put", {}))
    bench.fail()
    bench.reply("Sorry")
    bench.send(RETRY)
    bench.reply("Done")
    assert await replayed(bench) == "completed"


def by_token(*steps, approvers="sre", **keys):
    token = Token(token="-" * 16, skills=("*",), approvers=approvers, to="board")
    return Timed(skill_of(*steps), rules=rules(tokens={"ci": token}), by=CI, **keys)


@pytest.mark.parametrize("approvers", ["sre", "bo", "slack:U2", ["di", "bo@example.com"]])
async def test_a_tokens_run_with_its_own_answer_and_its_stand_ins_vote(approvers):
    bench = by_token(confirm("ask"), tool("w"), approvers=approvers)
    bench.choose(bench.labels[0], by=CI)
    assert await replayed(bench.settle()) == "waiting"
    assert await replayed(bench.approve(BO)) == "completed"


async def test_a_tokens_run_on_someones_behalf_with_an_edit():
    bench = by_token(tool("w", approval=TWO | {"editable": ["n"]}), on_behalf_of=ANA).settle()
    bench.choose("Edit", by=BO, values={"n": "2"})
    assert await replayed(bench.approve(CY)) == "completed"


async def test_a_tokens_run_that_had_nobody_to_approve():
    assert await replayed(by_token(tool("w"), approvers=None).settle()) == "failed"


async def test_a_tokens_run_that_it_retried_and_cancelled():
    bench = by_token(llm("think"), tool("w"))
    bench.fail()
    bench.send(events.Retried(CI))
    bench.reply("Yes")
    bench.settle().send(events.Cancelled(CI))
    assert await replayed(bench) == "cancelled"
