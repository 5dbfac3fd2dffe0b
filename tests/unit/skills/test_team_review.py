"""What the configuration makes of messages, asks and lists, and what a package says of them."""

from dataclasses import replace

import pytest

from engine.approvals.hooks import Hook
from engine.approvals.policies import Policy
from engine.approvals.roster import Roster
from engine.approvals.rules import Rules
from engine.graph import graph_of, to_mermaid
from engine.packages.description import upgrade
from engine.review.findings import review_skill
from engine.review.writes import writes_of
from engine.skills.loader import load_skill
from engine.tools.http_settings import HttpTool
from tests.machine.bench import THREAD, call, skill_of

ROSTER = Roster(groups={"sre": ("a@x.org", "b@x.org"), "world": ("anyone",)}, lookups=("boss",))
HTTP = {"pay": HttpTool(method="POST", url="http://127.0.0.1/pay")}
SAY = "{id: say, type: message, message: Hi, %s}"
ASK = "{id: ask, type: ask, message: Hi, options: [Tea, Coffee], %s}"
PAY = "{id: pay, type: tool, tool: pay, %s}"
CHOOSE = "(with a choice among a list's calls)"


def rules(*policies):
    return Rules(roster=ROSTER, destinations={"ops": THREAD}, policies=policies)


@pytest.fixture
def load(tmp_path):
    def load(step, top=""):
        (tmp_path / "skill.yaml").write_text(f"name: Demo\nsteps:\n- {step}\n{top}")
        return review_skill(load_skill(tmp_path), rules(), {}, HTTP)

    return load


@pytest.mark.parametrize(
    ("step", "top", "words"),
    [
        (SAY % "to: opps", "", 'no destination "opps" in the configuration. Did you mean "ops"?'),
        (SAY % "notify: 'sre, ser'", "", '"ser" is not in people or groups. Did you mean "sre"?'),
        (SAY % "notify: boss", "", "whom a lookup gives"),
        (ASK % "people: [world]", "", '"world" includes "anyone"'),
        (ASK % "people: [boss, requester, c@x.org], to: pm", "", 'no destination "pm"'),
        (ASK % "people: sre, to: dm", "output: {summary: Hi, to: 'destination:x'}", '"x"'),
    ],
)
def test_a_name_that_the_configuration_lacks_is_a_warning(load, step, top, words):
    [problem] = load(step, top).problems
    assert problem.level == "warning"
    assert words in problem.message


@pytest.mark.parametrize(
    ("keys", "approval", "ending"),
    [
        ("for_each: [1], approval: {each: true}", "none", "needs NO approval."),
        ("for_each: [1], approval: {each: true}", {"approvers": "sre"}, f"of sre {CHOOSE}."),
        ("for_each: [1]", {"approvers": "sre", "each": True}, f"of sre {CHOOSE}."),
        ("name: One", {"approvers": "sre", "each": True}, "needs the approval of sre."),
        ("for_each: [1], parallel: 4", "none", "NO approval. Up to 4 are sent at once."),
    ],
)
def test_a_list_of_writes_is_described_as_the_gate_treats_it(load, keys, approval, ending):
    [write] = writes_of(load(PAY % keys), rules(Policy(approval=approval)), {}, HTTP)
    assert write.message.endswith(ending)


def test_an_approver_who_is_picked_is_never_called_enough(load):
    step = PAY % "approval: {approvers: '{{ inputs.who }}'}"
    for kind, may_be_enough in (("string", True), ("person", False)):
        loaded = load(step, f"inputs: [{{name: who, type: {kind}}}]")
        [write] = writes_of(loaded, rules(), {}, HTTP)
        assert ("enough alone" in write.message) == may_be_enough


def test_a_hook_without_approvers_is_named_at_a_write_that_needs_the_requester(load):
    loaded = load(PAY % "name: Pay", "id: demo")
    keys = {"secret": "s" * 32, "skill": "demo", "to": "ops"}
    hooks = {"bare": Hook(**keys), "kept": Hook(**keys, approvers="sre")}
    hooks["other"] = Hook(**keys | {"skill": "other"})
    [write] = writes_of(loaded, replace(rules(), hooks=hooks), {}, HTTP)
    assert write.message.endswith(
        'the requester. The hook "bare" has no approvers, so its runs fail there.'
    )
    named = rules(Policy(approval={"approvers": "sre"}))
    [write] = writes_of(loaded, replace(named, hooks=hooks), {}, HTTP)
    assert "hook" not in write.message


def test_an_upgrade_names_whom_it_reaches_for_the_first_time_also_through_a_child():
    say = {"id": "say", "type": "message", "message": "Hi", "to": "ops", "notify": "requester"}
    ask = {"id": "ask", "type": "ask", "message": "Hi", "options": ["Tea"], "to": "dm"}
    child = skill_of(ask | {"people": ["sre", "{{ run.requester.id }}"]}, id="kid")
    before = skill_of(say, call("kid"), called=[skill_of(say, id="kid")])
    after = skill_of(say | {"notify": "requester, bo"}, call("kid"), called=[child])
    assert upgrade(after, before).lines == [
        "+ It mentions bo.",
        "+ It posts in direct messages.",
        "+ It asks sre.",
        "+ It asks whatever {{ run.requester.id }} gives.",
    ]


def test_a_fail_step_leads_to_the_end_and_a_polls_options_lead_nowhere():
    fail = {"type": "fail", "message": "No"}
    poll = {"id": "poll", "type": "ask", "message": "Hi", "people": "sre", "options": ["Tea"]}
    skill = skill_of(
        fail | {"id": "gate", "when": "1 > 2"}, poll | {"when": "2 > 1"}, fail | {"id": "stop"}
    )
    graph = graph_of(skill)
    assert [(edge.source, edge.target, *edge.labels) for edge in graph.edges] == [
        ("start", "step-gate"),
        ("step-gate", "step-poll", "if 2 > 1"),
        ("step-gate", "end", "fails if 1 > 2"),
        ("step-gate", "step-stop", "else"),
        ("step-poll", "step-stop"),
        ("step-stop", "end", "fails"),
    ]
    assert 'n3 -.->|"fails"| n4' in to_mermaid(graph)


def test_who_may_run_it_is_said_once(load):
    [write] = writes_of(load(PAY % "name: Pay"), rules(Policy(run_by="sre")), {}, HTTP)
    assert write.message.count("Only sre may run it.") == 1
