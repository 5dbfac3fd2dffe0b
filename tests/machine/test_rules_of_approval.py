import pytest

from engine.approvals.configuration import Governance
from engine.approvals.rules import Rules
from engine.machine import events
from engine.people import Person, Place
from engine.refusal import Refused
from tests.machine.bench import ANA, BO, Bench, confirm, llm, option, skill_of, tool

CY, DI, EVE = (Person(surface="slack", id=f"U{n}", name=f"P{n}") for n in (3, 4, 5))
BO_IN_TEAMS = Person(surface="teams", id="B", name="Bo")
UNLINKED = Person(surface="teams", id="x", name="X")
BOARD = Place(surface="slack", conversation="C9")
TEAM = {
    "people": {
        "ana": {"slack": "U1"},
        "bo": {"slack": "U2", "teams": "b", "email": "bo@example.com"},
        "cy": {"slack": "U3"},
        "di": {"slack": "U4"},
    },
    "groups": {"sre": ["ana", "bo", "cy"]},
    "destinations": {"board": {"slack": "C9"}},
}
TWO = {"approvers": ["sre"], "quorum": 2, "allow_self": False}
OPTIONS = [option("A"), option("B"), option("Stop", "abort")]


def rules(*policies, team=None, **keys):
    team = Governance.model_validate({**TEAM, **(team or {}), "policies": policies})
    places = {name: entry.place for name, entry in team.destinations.items()}
    return Rules(policies=team.policies, roster=team.roster, destinations=places, **keys)


def write(own=None, *policies, who="", **keys):
    step = tool("w", "nick", **({"approval": own} if own else {}))
    inputs = [{"name": "who", "required": False}]
    skill = skill_of(step, llm("after"), tools={"aliases": {"nick": "put"}}, inputs=inputs, **keys)
    return Bench(skill, {"who": who}, rules(*({"approval": p} for p in policies))).settle()


def poll(approval=None, *policies):
    step = confirm("c", options=OPTIONS, output="o", **({"approval": approval} if approval else {}))
    return Bench(skill_of(step), rules=rules(*policies))


def sent_after(bench, *people):
    for person in people:
        bench.choose("Approve", by=person)
    return len(bench.settle().sent)


def refuses(bench, person, why, label="Approve", **keys):
    with pytest.raises(Refused, match=why):
        bench.choose(label, by=person, **keys)


def test_a_quorum_counts_each_approver_once_and_nobody_else():
    bench = write(None, TWO)
    assert sent_after(bench, BO) == 0
    refuses(bench, ANA, "your own request")
    refuses(bench, EVE, "Only sre")
    refuses(bench, BO, "already counted")
    refuses(bench, BO_IN_TEAMS, "already counted")
    assert sent_after(bench, CY) == 1


def test_equal_addresses_are_one_person_and_an_unlinked_account_is_told_what_to_do():
    bench = write(None, {"approvers": "anyone", "quorum": 2})
    refuses(bench, UNLINKED, "under people")
    bench.choose("Approve", by=BO)
    refuses(bench, UNLINKED.model_copy(update={"email": "BO@example.com"}), "already counted")


def test_a_slack_group_admits_its_members_only():
    bench = write(None, {"approvers": "slack:S1"})
    refuses(bench, BO, "Only slack:S1")
    assert sent_after(bench, EVE.model_copy(update={"groups": ("slack:S1",)})) == 1


@pytest.mark.parametrize("approvers", ["requester", "anyone", "{{ inputs.who }}"])
def test_a_skills_own_approval_only_adds_to_a_policy(approvers):
    bench = write({"approvers": approvers}, TWO, who="ana")
    assert sent_after(bench, ANA, BO) == 0
    assert sent_after(bench, CY) == 1


@pytest.mark.parametrize(("who", "voter", "sent"), [("di", DI, 1), ("slack:U5", EVE, 0)])
def test_a_skill_replaces_the_default_only_with_listed_people(who, voter, sent):
    assert sent_after(write({"approvers": "{{ inputs.who }}"}, who=who), voter) == sent


@pytest.mark.parametrize("who", ["", "anyone", "bo, anyone", "nobody"])
def test_an_approvers_template_must_name_someone_known(who):
    bench = write({"approvers": "{{ inputs.who }}"}, who=who, on_error="continue")
    assert (bench.run.status, bench.sent, bench.requests) == ("failed", [], [])


def test_requirements_combine_to_the_strictest_terms():
    own = {"to": "dm", "editable": ["n"], "timeout": "2h", "on_reject": {"action": "continue"}}
    policy = {"to": "board", "editable": [], "timeout": "1h", "on_reject": {"action": "abort"}}
    bench = write(own, policy)
    asked = bench.run.question.poll
    assert (asked.direct, asked.to, "Edit" in bench.labels) == (True, {"board": BOARD}, False)
    bench.wait(3600)
    assert (bench.run.ended.reason, bench.sent) == ("expired", [])


@pytest.mark.parametrize(
    "own", [TWO | {"quorum": 3}, [{"approvers": "bo"}, {"approvers": "bo"}], {"to": "nowhere"}]
)
def test_an_approval_that_cannot_be_had_fails_at_once(own):
    assert write(own).run.status == "failed"


def test_a_policy_tightened_after_the_vote_asks_again():
    bench = write(None, {"approvers": "sre"})
    bench.choose("Approve", by=BO)
    bench.rules = rules({"approval": TWO})
    assert sent_after(bench) == 0
    assert sent_after(bench, CY) == 1


def test_a_policy_tightened_before_the_vote_reaches_its_new_approvers():
    bench = write()
    bench.rules = rules({"approval": TWO | {"to": "board"}})
    refuses(bench, EVE, "Only")
    assert sent_after(bench, ANA) == 0
    assert bench.run.question.poll.to == {"board": BOARD}
    assert sent_after(bench, BO, CY) == 1


def test_an_unlinked_accounts_vote_stops_counting_once_identity_matters():
    bench = write(None, {"approvers": "anyone"})
    bench.choose("Approve", by=UNLINKED)
    bench.rules = rules({"approval": {"approvers": "anyone", "allow_self": False}})
    assert sent_after(bench) == 0
    assert sent_after(bench, BO) == 1


def test_stages_are_asked_in_order_and_one_person_fills_one():
    bench = write([{"approvers": "bo"}, {"approvers": "sre", "to": "board"}])
    refuses(bench, CY, "Only bo")
    assert sent_after(bench, BO) == 0
    assert bench.run.question.poll.to == {"board": BOARD}
    refuses(bench, BO, "already counted")
    assert sent_after(bench, CY) == 1


def test_a_skills_stages_do_not_extend_a_policys_timeout():
    bench = write([{"approvers": "ana"}, {"approvers": "di"}], TWO | {"timeout": "1h"})
    bench.wait(3000)
    bench.choose("Approve")
    bench.wait(600)
    assert bench.run.ended.reason == "expired"


def test_a_later_stages_only_approver_is_kept_for_it():
    bench = write([{"approvers": "sre"}, {"approvers": "bo"}])
    refuses(bench, BO, "a later one")
    assert sent_after(bench, CY, BO) == 1


def test_an_edit_holds_only_the_editors_vote_and_needs_the_requester():
    bench = write(None, TWO | {"editable": ["n"]})
    bench.choose("Approve", by=BO)
    refuses(bench, ANA, "your own", "Edit", values={"n": "2"})
    bench.choose("Edit", by=CY, values={"n": "2"})
    assert bench.settle().run.question.poll.votes[0].person == CY
    assert sent_after(bench, BO) == 0
    assert sent_after(bench, ANA) == 1
    assert bench.sent[0]["arguments"] == {"n": 2}


def test_an_edited_call_that_is_asked_again_still_needs_the_requester():
    bench = write(None, TWO | {"quorum": 1, "editable": ["n"]})
    bench.choose("Edit", by=BO, values={"n": "2"})
    bench.settle().choose("Approve")
    bench.begin()
    bench.fail()
    bench.choose("Run it again", by=BO)
    assert sent_after(bench.settle(), BO) == 1
    assert sent_after(bench, ANA) == 2


@pytest.mark.parametrize("person", [ANA, CY])
def test_one_rejection_or_the_requesters_withdrawal_settles_it(person):
    bench = write(None, TWO)
    bench.choose("Approve", by=BO)
    bench.choose("Reject", by=person)
    assert (bench.run.ended.reason, bench.settle().sent) == ("rejected", [])


def test_a_reminder_and_an_escalation_come_once_each():
    escalate = {"after": "2m", "approvers": "di"}
    bench = write({"approvers": "bo", "remind_after": "1m", "escalate": escalate})
    bench.wait(60)
    refuses(bench, DI, "Only bo")
    bench.wait(60)
    assert not bench.wait(60)
    assert [len(bench.recorded(what)) for what in ("reminded", "escalated")] == [1, 1]
    assert sent_after(bench, DI) == 1


@pytest.mark.parametrize("timeout", ["1h", "8d"])
def test_expiry_follows_on_reject_and_a_late_click_never_writes(timeout):
    bench = write({"timeout": timeout, "on_reject": {"action": "continue"}})
    bench.now = bench.run.question.expires_at
    refuses(bench, ANA, "expired")
    bench.wait(0)
    assert (bench.sent, len(bench.requests)) == ([], 1)
    assert bench.run.frames[0].approvals["w"]["decision"] == "expired"


def test_revise_goes_back_with_the_reason():
    back = {"on_reject": {"action": "goto", "goto_step": "draft"}}
    bench = Bench(skill_of(llm("draft"), tool("w", approval=back)))
    bench.reply("one")
    bench.settle().choose("Revise", values={"reason": "shorter"})
    assert (len(bench.requests), bench.run.frames[0].approvals["w"]["reason"]) == (2, "shorter")


def test_the_first_option_to_reach_the_quorum_wins_and_a_vote_can_change():
    bench = poll({"quorum": 2})
    bench.choose("A", by=BO)
    bench.choose("B", by=BO)
    bench.choose("A", by=CY)
    assert bench.run.status == "waiting"
    bench.choose("B", by=DI)
    assert [voter["id"] for voter in bench.outputs["o"]["voters"]] == ["U2", "U4"]


@pytest.mark.parametrize(("label", "status"), [("B", "completed"), ("Stop", "aborted")])
def test_a_confirmations_later_stage_is_asked_in_its_own_place_and_may_abort(label, status):
    bench = poll([{"approvers": "bo"}, {"approvers": "di", "to": "board"}])
    bench.choose("B", by=BO)
    assert bench.run.question.poll.to == {"board": BOARD}
    bench.choose(label, by=DI, place=BOARD)
    assert bench.run.status == status


def test_a_confirmation_is_open_to_its_conversation_or_to_run_by():
    refuses(poll(), EVE, "only in the conversation", "A", place=BOARD)
    refuses(poll(None, {"run_by": "sre"}), EVE, "Only sre", "A")
    with pytest.raises(Refused, match="Only di may run"):
        poll(None, {"run_by": "di"})


def test_a_run_by_rule_lifts_no_approval():
    bench = Bench(skill_of(tool("w")), rules=rules({"tools": ["put"], "run_by": "sre"}))
    assert bench.settle().run.question.kind == "approval"


@pytest.mark.parametrize("person", [ANA, BO, DI])
def test_the_requester_approvers_and_admins_may_cancel(person):
    bench = write({"approvers": "bo"})
    bench.rules = rules(admins=("di",))
    with pytest.raises(Refused):
        bench.send(events.Cancelled(CY))
    bench.send(events.Cancelled(person))
    assert bench.run.status == "cancelled"


@pytest.mark.parametrize("keys", [{"approval": "none"}, {"run_by": "sre"}, {"memory": ["a"]}])
def test_a_rule_on_impact_can_only_tighten(keys):
    with pytest.raises(ValueError, match="can only add"):
        rules({"impact": "low", **keys})


def test_a_memory_rule_lifts_no_approval():
    bench = Bench(skill_of(tool("w")), rules=rules({"memory": ["notes"]}))
    assert bench.settle().run.question.kind == "approval"


def test_the_file_sink_meets_the_rules_on_create_file():
    skill = skill_of(tool("r", "get"), output={"summary": "Hi", "to": "file:a.md"})
    bench = Bench(skill, rules=rules({"tools": ["skiller_createFile"], "approval": TWO})).settle()
    assert bench.run.question.poll.approvers == ["sre"]


def test_an_unknown_outcome_is_the_approvers_question_and_its_expiry_skips_nothing():
    terms = {"approvers": "bo", "timeout": "1h", "on_reject": {"action": "continue"}}
    bench = write(None, terms, on_error="continue")
    bench.choose("Approve", by=BO)
    bench.begin()
    bench.fail()
    refuses(bench, ANA, "Only bo", "It happened")
    assert not bench.wait(3600)
    bench.wait(bench.rules.question_timeout)
    assert (bench.run.status, bench.requests) == ("aborted", [])


def test_the_local_chats_people_act_only_on_its_own_runs():
    played = Person(surface="local", id="bo", name="Bo", email="bo@example.com")
    bench = write({"approvers": "bo"})
    refuses(bench, played, "only where it started")
    with pytest.raises(Refused, match="can cancel"):
        bench.send(events.Cancelled(played))
    refuses(Bench(skill_of(confirm("c")), by=played), BO, "only where it started", "Continue")
