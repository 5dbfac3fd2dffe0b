"""What the gate asks of a run whose skill a model has chosen."""

from engine.machine.events import Chosen
from tests.machine.bench import ANA, BO, Bench, skill_of, tool
from tests.machine.test_rules_of_approval import DI, rules, sent_after

BY_DI = {"skills": ["assistant"], "approval": {"approvers": ["di"]}}


def chosen(step, *policies):
    how = Chosen(via=["assistant"], go_ahead="unasked")
    return Bench(skill_of(step), rules=rules(*policies), chosen=how).settle()


def test_a_rule_that_came_after_its_start_lifts_nothing_without_run():
    bench = chosen(tool("w"), {"approval": "none"})
    assert not bench.sent and sent_after(bench, ANA) == 1


def test_the_choosing_skills_approver_does_not_stand_in_for_the_requester():
    bench = chosen(tool("w"), BY_DI)
    assert sent_after(bench, DI) == 0 and sent_after(bench, ANA) == 1


def test_nor_does_their_edit_go_without_the_requester():
    bench = chosen(tool("w", approval={"approvers": ["bo"], "editable": ["n"]}), BY_DI)
    bench.choose("Edit", by=DI, values={"n": "2"})
    assert sent_after(bench.settle(), BO) == 0 and sent_after(bench, ANA) == 1
