"""Rules that read the call, lookups, and approving for a while."""

import pytest

from engine.approvals.policies import Policy
from engine.approvals.roster import Roster
from engine.approvals.rules import Rules
from engine.machine import events
from engine.machine.effects import Consult, Keep
from engine.refusal import InvalidValues
from tests.machine.bench import ANA, BO, Bench, skill_of, tool


def rules(*policies, **keys):
    return Rules(policies=tuple(Policy(tools=["put"], **each) for each in policies), **keys)


TIERS = rules(
    {"if": "params.n < 100", "approval": "none"},
    {"if": "params.n >= 100", "approval": {"approvers": ["manager"], "editable": ["n"]}},
    {"if": "params.n > 1000", "deny": "Too much."},
    roster=Roster(lookups=("manager",)),
)
FOUND = events.Findings({"manager": [BO.key]})


def refund(n, under=TIERS):
    return Bench(skill_of(tool("a", params={"n": n})), rules=under).settle()


def test_the_amount_decides_who_is_asked():
    assert refund(99).run.status == "completed"
    assert "Too much." in refund(1001).run.failure.message

    bench = refund(100)
    assert isinstance(bench.work, Consult)
    bench.send(events.Consulted(bench.work.id, FOUND))
    assert bench.run.question.poll.approvers == [BO.key]
    with pytest.raises(InvalidValues):
        bench.choose("Edit", BO, {"n": "5000"})
    bench.choose("Approve", BO)
    bench.send(events.CallStarting(effect := bench.work.id, "t", False, findings=FOUND))
    assert bench.run.may_send(effect, "t")


def test_a_standing_approval_covers_the_next_call_until_it_is_ended():
    hourly = rules({"approval": {"standing": "1h"}})
    first = refund(1, hourly)
    first.send(events.Consulted(first.work.id, events.Findings(standing=[])))
    first.choose("Approve for 1 hour")
    [given] = [effect.standing for effect in first.effects if isinstance(effect, Keep)]

    for still, is_sent in (([given], True), ([], False)):
        second = refund(2, hourly)
        second.send(events.Consulted(second.work.id, events.Findings(standing=[given])))
        findings = events.Findings(standing=still)
        second.send(events.CallStarting(effect := second.work.id, "t", False, findings=findings))
        assert second.run.may_send(effect, "t") == is_sent == (second.run.question is None)

    ended = first.settle().send(events.StandingEnded(ANA, 1))
    assert Keep(standing=given, ends=True) in ended
