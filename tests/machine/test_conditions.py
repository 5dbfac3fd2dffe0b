"""Rules that read the call, lookups, and approving for a while."""

from dataclasses import replace

import pytest

from engine.approvals.judging import judge
from engine.approvals.lookups import Lookup
from engine.approvals.policies import Policy
from engine.approvals.roster import Roster
from engine.approvals.rules import Rules
from engine.machine import events
from engine.machine.effects import Consult, Keep
from engine.refusal import InvalidValues
from engine.tools.toolbox import Toolbox
from engine.tools.types import Call, Tool
from tests.machine.bench import ANA, BO, Bench, call, skill_of, tool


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


def test_a_cancelled_lists_unknown_outcome_is_asked_of_whom_the_lookup_gives():
    step = tool("a", params={"n": "{{ item }}"}, for_each=[100], parallel=2)
    bench = Bench(skill_of(step), rules=TIERS).settle()
    bench.send(events.Consulted(bench.work.id, FOUND))
    bench.choose("Approve", BO)
    bench.send(events.CallStarting(effect := bench.work.id, "t", False, findings=FOUND))
    bench.send(events.Cancelled(ANA))
    bench.send(events.WorkFailed(effect, "No answer."))
    bench.send(events.Consulted(bench.work.id, FOUND))
    bench.choose("It happened", BO)
    assert bench.run.status == "cancelled"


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
        assert second.run.may_send(effect, "t") == is_sent

    ended = first.settle().send(events.StandingEnded(ANA, 1))
    assert Keep(standing=given, ends=True) in ended


ADDRESS = {"type": "object", "properties": {"city": {}, "next": {"$ref": "#/$defs/a~1b"}}}
LOOSE = {
    "$ref": "#/$defs/call",
    "$defs": {
        "a/b": ADDRESS,
        "call": {
            "properties": {
                "n": {},
                "data": {"type": "object"},
                "to": {"anyOf": [{"$ref": "#/$defs/a~1b"}, {"items": ADDRESS}]},
                "by_name": {"additionalProperties": ADDRESS},
                "far": {"$ref": "#anchor"},
                "env": {"default": "prod"},
                "options": {"properties": {"force": {"default": True}, "dry": {"default": False}}},
            }
        },
    },
}


def verdict(condition, arguments, chain=("demo",), via=(), **rule):
    under = rules({"if": condition, **(rule or {"approval": {}})}, via=via)
    call = Call(tool=Tool(name="put", parameters=LOOSE), arguments=arguments)
    judged = judge(call, chain, ANA, under)
    return "doubt" if judged.doubts else bool(judged.rules.policies)


@pytest.mark.parametrize(
    ("condition", "arguments", "wanted"),
    [
        ("params.n == 5", {"n": 5.0}, True),
        ("params.n == 5", {"n": None}, False),
        ("params.n == 5", {"n": "5"}, "doubt"),
        ("true && ('5' != params['n'])", {"n": 5}, "doubt"),
        ("params.n == true", {"n": "true"}, "doubt"),
        ("params.n == 'billing'", {"n": ["billing"]}, "doubt"),
        ("params.n in [5, -6.5]", {"n": "5"}, "doubt"),
        ("5 in params.n", {"n": [4, "5"]}, "doubt"),
        ("'5' in params.n", {"n": {"5": 1}}, True),
        ("params.n == 5 || params.n == '5'", {"n": "6"}, False),
        ("int(params.n) == 5", {"n": "5"}, True),
        ("params.n == 'abc'.size()", {"n": 3}, True),
        ("params.n == 'params.n == 5'", {"n": "5"}, False),
        ("has(params.env) && params.env == 'prod'", {}, "doubt"),
        ("params.env != 'prod'", {"env": None}, "doubt"),
        ("params.env != 'prod'", {"env": "test"}, True),
        ("has(params.env) && params.env == 'test'", {}, False),
        ("has(params.env)", {}, False),
        ("has(params.options) && params.options.force", {}, "doubt"),
        ("has(params.options.force) && params.options.force", {"options": {}}, "doubt"),
        ("has(params.options.dry) && params.options.dry", {"options": {}}, False),
        ("params.n > 5", {"n": 2**70}, "doubt"),
        ("params.n == 'a'", {"n": "a\0b"}, "doubt"),
        ("!has(params.n)", {"to": {"next": {"city": "Oslo"}}, "data": {"any": {"key": 1}}}, True),
        ("!has(params.n)", {"m": 1}, "doubt"),
        ("!has(params.n)", {"to": {"next": {"town": "Oslo"}}}, "doubt"),
        ("!has(params.n)", {"to": [{"town": "Oslo"}]}, "doubt"),
        ("!has(params.n)", {"by_name": {"home": {"city": "Oslo"}}}, True),
        ("!has(params.n)", {"by_name": {"home": {"town": "Oslo"}}}, "doubt"),
        ("!has(params.n)", {"far": {"town": "Oslo"}}, "doubt"),
    ],
)
def test_a_condition_is_in_doubt_about_what_it_was_not_written_for(condition, arguments, wanted):
    assert verdict(condition, arguments) == wanted


async def test_a_file_is_judged_by_where_it_is_however_its_path_is_spelt(tmp_path):
    for folder in "notes", "prod":
        (tmp_path / folder).mkdir()
    (tmp_path / "notes/live").symlink_to(tmp_path / "prod")
    (tmp_path / "notes/b").symlink_to(tmp_path / "notes/b.py")
    box = Toolbox({}, tmp_path, allow_outside=True, protected=[], timeout=5)
    under = Rules(
        workspace=str(tmp_path),
        policies=(
            Policy(tools=["*"], condition="params.filePath.startsWith('notes/')", approval="none"),
            Policy(tools=["*"], condition="params.filePath.startsWith('prod/')", deny="No."),
        ),
    )
    for path, wanted in {
        "notes/a": "free",
        ".//notes/a": "free",
        f"{tmp_path}/notes/a": "free",
        "notes/../a": "asked",
        "notes/../../a": "asked",
        "./prod/a": "denied",
        "notes/../prod/a": "denied",
        f"../{tmp_path.name}/prod/a": "denied",
        f"{tmp_path}/prod/a": "denied",
        "notes/live/a": "denied",
        "notes/b": "denied",
        "notes/live/../a": "denied",
    }.items():
        made = await box.prepare("createFile", {"filePath": path, "content": "x"})
        judged = judge(made, ["demo"], ANA, under)
        assert (
            "denied" if judged.denial else "free" if judged.rules.true else "asked"
        ) == wanted, path


def test_an_edit_across_a_threshold_does_not_call_the_manager_no_approver():
    small = Policy(tools=["put"], condition="params.n < 100", approval={"editable": ["n"]})
    bench = refund(5, replace(TIERS, policies=(small, TIERS.policies[1])))
    bench.choose("Edit", ANA, {"n": "500"})
    consult(bench.settle(), found={"manager": [ANA.key]})
    assert bench.run.question.poll.approvers == [ANA.key] and not bench.sent
    assert "looked up and asked anew" in bench.posted("remark")[-1].text


def test_calling_another_skill_neither_borrows_a_grant_nor_sheds_a_restriction():
    assert verdict("skill == 'kid'", {}, ["kid"], approval="none")
    assert not verdict("skill == 'kid'", {}, ["demo", "kid"], approval="none")
    assert verdict("skill == 'demo'", {}, ["demo", "kid"], deny="No.")
    assert verdict("skill == 'demo'", {}, ["kid"], via=("demo",), deny="No.")


@pytest.mark.parametrize(
    ("condition", "why"),
    [
        ("params.n < 5", 'the call has no "n".'),
        ("requester.email.endsWith('.org')", "the requester has no known e-mail address."),
    ],
)
def test_a_doubt_names_what_is_missing(condition, why):
    made = Call(tool=Tool(name="put", parameters=LOOSE), arguments={})
    assert judge(made, ["demo"], ANA, rules({"if": condition, "deny": "No."})).denial.endswith(why)


def consult(bench, **findings):
    assert isinstance(bench.work, Consult)
    bench.send(events.Consulted(bench.work.id, events.Findings(**findings)))


def kept(bench):
    return [effect.standing for effect in bench.effects if isinstance(effect, Keep)]


def test_a_sign_in_does_not_make_a_second_sending_pass_for_the_first():
    hourly = rules({"approval": {"standing": "1h"}})
    first, second = refund(1, hourly), refund(2, hourly)
    consult(first, standing=[])
    first.choose("Approve for 1 hour")
    consult(second, standing=kept(first))
    findings = events.Findings(standing=kept(first))
    second.send(events.CallStarting(second.work.id, "t", False, findings=findings))
    second.finish(is_error=True)
    second.send(events.Retried(ANA))
    second.settle().choose("Approve")
    assert second.begin()
    second.send(events.CallRefused(second.work.id, "t", "Sign in.", "absent", "wiki"))

    second.now += 2 * second.rules.question_timeout
    second.send(events.SignedIn("wiki"))
    assert second.labels == ["Approve", "Reject"]


def test_a_second_sending_is_not_covered_in_a_run_that_has_not_counted_its_first():
    hourly = rules({"approval": {"standing": "1h"}})
    first, old = refund(1, hourly), refund(2, rules())
    consult(first, standing=[])
    first.choose("Approve for 1 hour")
    old.choose("Approve")
    assert old.begin()
    old.fail()
    old.run.pending_call.sent, old.rules = 0, hourly

    old.choose("Run it again")
    if isinstance(old.settle().work, Consult):
        consult(old, standing=kept(first))
    assert old.run.question and old.labels == ["Approve", "Reject"]


def test_a_vote_for_a_while_is_for_the_rule_that_its_card_offered():
    narrow, wide = (
        rules({"if": f"params.n < {n}", "approval": {"standing": "1h"}}) for n in (5, 9)
    )
    pressed, reviewed = refund(1, narrow), refund(1, narrow)
    for bench in pressed, reviewed:
        consult(bench, standing=[])
        bench.rules = wide
    pressed.choose("Approve for 1 hour")
    assert pressed.settle().sent and not kept(pressed)

    reviewed.send(events.RulesChanged())
    consult(reviewed, standing=[])
    reviewed.choose("Approve for 1 hour")
    assert [each.condition for each in kept(reviewed)] == ["params.n < 9"]


def test_a_lookup_that_the_operator_has_mended_is_asked_again_for_an_open_card():
    wrong, right = (
        replace(TIERS, lookups={"manager": Lookup(tool=name, value="{{ result }}")})
        for name in ("get_deputy", "get_manager")
    )
    bench = refund(100, wrong)
    consult(bench, found={"manager": ["slack:U9"]})
    assert not bench.send(events.RulesChanged())
    bench.rules = right
    bench.send(events.RulesChanged())
    consult(bench, found=FOUND.found)
    assert bench.run.question.poll.approvers == [BO.key]


def test_no_time_out_passes_over_an_unknown_outcome_while_its_approvers_are_looked_up():
    kid = skill_of(tool("w", params={"n": 100}), id="kid")
    bench = Bench(skill_of(call("k", timeout="90s"), called=[kid]), rules=TIERS).settle()
    consult(bench, found=FOUND.found)
    bench.choose("Approve", BO)
    bench.send(events.CallStarting(bench.work.id, "t", False, findings=FOUND))
    bench.fail()
    bench.wait(100)
    consult(bench, found=FOUND.found)
    assert bench.run.question.kind == "outcome"


def test_a_new_deny_withdraws_an_open_card_and_stops_an_approved_write():
    asked, approved = refund(1, rules()), refund(1, rules())
    approved.choose("Approve")
    asked.rules = approved.rules = rules({"if": "params.n == 1", "deny": "Not that one."})
    asked.send(events.RulesChanged())
    assert not approved.begin()
    for bench in asked, approved:
        assert "Not that one." in bench.run.failure.message and bench.recorded("denied")
