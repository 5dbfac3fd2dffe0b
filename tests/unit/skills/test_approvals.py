"""What loading, and then the configuration, find wrong with a skill's approvals."""

from dataclasses import replace

import pytest

from engine.approvals.policies import Policy
from engine.approvals.roster import Roster
from engine.approvals.rules import Rules
from engine.replies import Read
from engine.review.findings import review_skill
from engine.skills.loader import load_skill
from engine.skills.reads import reads_of
from engine.tools.http_settings import HttpTool
from engine.tools.settings import McpServer

ROSTER = Roster(groups={"sre": ("a@x.org", "b@x.org"), "all": ("slack:S1",)})
RULES = Rules(roster=ROSTER)
SERVERS = {"wiki": McpServer(command="wiki")}
HTTP = {"grant": HttpTool(method="POST", url="https://iam.example/{user}")}
DRAFT = "{id: draft, type: llm, message: Write, output: text}"


@pytest.fixture
def load(tmp_path):
    def load(*steps, top="", rules=RULES, servers=SERVERS):
        listed = "".join(f"- {step}\n" for step in steps)
        (tmp_path / "skill.yaml").write_text(f"name: Demo\nsteps:\n{listed}{top}")
        return review_skill(load_skill(tmp_path), rules, servers, HTTP)

    return load


def save(approval):
    return f"{{id: save, type: tool, tool: t, params: {{body: x}}, approval: {approval}}}"


def form(fields):
    option = f"{{label: Go, action: continue, fields: {fields}}}"
    return f"{{id: ask, type: confirmation, message: Go, options: [{option}]}}"


@pytest.mark.parametrize(
    ("step", "level", "words"),
    [
        (save("none"), "error", "Only a policy"),
        (save('{message: "{{ inputs.why }}"}'), "error", 'no input "why"'),
        (save('[{}, {approvers: ["{{ boss }}"]}]'), "error", '"boss"'),
        (save('{escalate: {after: 1h, approvers: "{{ boss }}"}}'), "error", '"boss"'),
        (save('{message: "{{ approvals.drafts.by }}"}'), "error", 'no step "drafts"'),
        (save('{message: "{{ approvals.save.by }}"}'), "error", "does not exist yet"),
        (save('{message: "{{ run.url }}"}'), "error", 'no field "url"'),
        (save("{on_reject: {action: goto, goto_step: drat}}"), "error", 'unknown step "drat"'),
        (form("[{name: a}, {name: a}]"), "error", "used twice"),
        (form("[{name: a, type: number, default: x}]"), "error", "must be a number"),
        (form("[{name: a, from: thread}]"), "warning", "does nothing"),
        (save("{editable: [bod]}"), "warning", "not in the step's params"),
        (save("{timeout: 1h, remind_after: 1h}"), "warning", "never happens"),
        (save("{timeout: 1h, escalate: {after: 2h, approvers: sre}}"), "warning", "never happens"),
        (save("{approvers: sre, quorum: 3}"), "warning", "cannot be reached"),
        (save("{allow_self: false}"), "warning", "cannot be reached"),
        (save("[{approvers: sre, quorum: 2}, {approvers: sre}]"), "warning", "cannot be reached"),
        (save("{approvers: [sres], quorum: 2}"), "warning", '"sres" is not in people'),
        (save("{to: board}"), "warning", 'no destination "board"'),
        ("{id: s, type: tool, tool: grant}", "warning", 'grant needs "user"'),
        ("{id: s, type: tool, tool: t, impact_level: critical}", "warning", "set admins"),
        ("{id: s, type: wait, for: 1h, impact_level: critical}", "warning", "set admins"),
    ],
)
def test_a_mistake_is_reported_once_at_its_line(load, step, level, words):
    [problem] = load(DRAFT, step).problems
    assert (problem.level, problem.line) == (level, 4) and words in problem.message


@pytest.mark.parametrize(
    "step",
    [
        save("{approvers: sre, quorum: 2, allow_self: false, to: dm}"),
        save("{approvers: all, quorum: 9}"),
        save('{approvers: "sre, c@x.org", quorum: 3}'),
        save('{approvers: "{{ text }}", quorum: 3}'),
        "{id: ask, type: confirmation, message: Go, approval: {quorum: 3}}",
        form("[{name: a, default: 1.10}]"),
    ],
)
def test_what_can_work_is_not_warned_of(load, step):
    assert load(DRAFT, step).problems == []


def test_a_file_tools_wrong_argument_is_named_with_the_right_one(load):
    step = "{id: s, type: tool, tool: createFile, params: {path: a.md, content: x}}"
    unknown, missing = (problem.message for problem in load(step).problems)
    assert 'no argument "path"' in unknown and "filePath" in unknown
    assert 'needs "filePath"' in missing


def test_with_no_server_an_unknown_tool_is_warned_of_unless_it_is_optional(load):
    step = '{id: s, type: llm, message: Go, tools: [creatFile, "search?", grant]}'
    [problem] = load(step, servers={}).problems
    assert problem.level == "warning" and 'no tool "creatFile"' in problem.message
    assert "createFile" in problem.message


def test_a_critical_step_is_sound_once_anyone_names_its_approvers(load):
    step = "{id: s, type: tool, tool: t, impact_level: critical%s}"
    policy = Policy(tools=("wiki_*",), approval={"approvers": ["sre"]})
    assert load(step % ", approval: {approvers: sre}").problems == []
    assert load(step % "", rules=replace(RULES, admins=("sre",))).problems == []
    assert load(step % "", rules=replace(RULES, policies=(policy,))).problems == []


def test_a_rejection_that_goes_back_lets_the_loop_read_its_reason(load):
    draft = DRAFT.replace("Write", '"{{ approvals.save.reason }} {{ text }}"')
    assert load(draft, save("{on_reject: {action: goto, goto_step: draft}}")).problems == []
    assert load(draft, save("{on_reject: {action: continue}}")).skill is None


def test_a_title_reads_inputs_and_no_outputs(load):
    assert load(DRAFT, top='inputs: [{name: a, from: message}]\ntitle: "{{ a }}"').problems == []
    [problem] = load(DRAFT, top='title: "{{ text }}"').problems
    assert "only inputs" in problem.message


def test_a_skills_own_run_hides_the_built_in_and_approvals_count_as_reads(load):
    loaded = load(
        "{id: run, type: llm, message: Write, output: run}", save('{approvers: "{{ run.owner }}"}')
    )
    assert loaded.problems == []
    assert reads_of(loaded.skill, "run") == (Read(("owner",), False),)
