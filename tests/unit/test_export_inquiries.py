"""Runs with a sign-in, a lookup that changes or another run's approval, exported as tests."""

import pytest

from engine.machine import events
from engine.machine.effects import Keep
from engine.refusal import Refused
from tests.machine.bench import BO, skill_of, tool
from tests.machine.test_conditions import TIERS, rules
from tests.machine.test_export import WEEK, Timed, exported, replayed
from tests.machine.test_rules_of_approval import CY

WRITE = skill_of(tool("a", params={"n": 100}))


def needing_a_sign_in():
    bench = Timed(WRITE, rules=rules({"approval": {}}))
    bench.send(events.CallRefused(bench.work.id, "", "Sign in.", "absent", "wiki"))
    return bench


async def test_a_sign_in_is_left_out_once_it_has_happened():
    bench = needing_a_sign_in()
    with pytest.raises(Refused, match="waits for a sign-in"):
        exported(bench)
    bench.send(events.SignedIn("wiki"))
    assert await replayed(bench.approve()) == "completed"

    bench = needing_a_sign_in()
    bench.wait(WEEK)
    with pytest.raises(Refused, match="for want of a sign-in"):
        exported(bench)


async def test_a_lookup_that_gave_someone_else_before_the_write():
    bench = Timed(WRITE, rules=TIERS).settle()
    before, after = (events.Findings({"manager": [one.key]}) for one in (BO, CY))
    for voter, found in ((BO, before), (CY, after)):
        bench.send(events.Consulted(bench.work.id, found))
        bench.choose("Approve", voter)
        bench.send(events.CallStarting(effect := bench.work.id, "t", False, findings=after))
    bench.finish(effect)
    assert await replayed(bench) == "completed"


def test_a_write_under_another_runs_approval_is_refused_with_that_runs_id():
    first, second = (Timed(WRITE, rules=rules({"approval": {"standing": "1h"}})) for _ in "12")
    first.send(events.Consulted(first.settle().work.id, events.Findings(standing=[])))
    first.choose("Approve for 1 hour")
    [given] = [effect.standing for effect in first.effects if isinstance(effect, Keep)]
    findings = events.Findings(standing=[given.model_copy(update={"run": "earlier"})])
    second.send(events.Consulted(second.settle().work.id, findings))
    second.send(events.CallStarting(effect := second.work.id, "t", False, findings=findings))
    second.finish(effect)
    with pytest.raises(Refused, match="in the run earlier"):
        exported(second)
