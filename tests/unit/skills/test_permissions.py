"""What loading finds wrong with `permissions` and `memory`."""

import pytest

from engine.approvals.policies import Policy
from engine.approvals.rules import Rules
from engine.review.findings import review_skill
from engine.skills.loader import load_skill
from engine.skills.permissions import permissions_of
from engine.skills.sections import Permissions
from engine.tools.settings import McpServer

USES_ALL = """\
name: Demo
inputs: [{name: topic, from: selection}]
memory: [{collection: runbooks, query: "{{ topic }}"}]
tools: {aliases: {look: "wiki_search?"}}
steps:
- {id: grant, type: tool, tool: grant}
- {id: draft, type: llm, message: "{{ memory.runbooks }}", tools: [look], output: text}
- {id: child, type: skill, ref: greet@1.2.0}
output: {summary: Done, to: "file:notes.md"}
"""
NAMED = {
    "tools": ["grant", "wiki_search", "skiller_createFile"],
    "skills": ["greet"],
    "context": ["message"],
    "memory": ["runbooks"],
}


@pytest.fixture
def load(tmp_path):
    def load(text=USES_ALL, permissions=None):
        more = "" if permissions is None else f"permissions: {permissions}"
        (tmp_path / "skill.yaml").write_text(f"{text}id: demo\n{more}")
        return load_skill(tmp_path)

    return load


def test_undeclared_permissions_are_what_the_skill_names(load):
    assert permissions_of(load().skill) == Permissions(**NAMED)


@pytest.mark.parametrize(
    "change",
    [{}, {"tools": ["iam_grant", "wiki_*", "skiller_*"]}, {"skills": ["greet@1.2.0", "more"]}],
)
def test_permissions_may_be_full_names_patterns_or_pins(load, change):
    loaded = load(permissions=NAMED | change)
    assert loaded.problems == []
    assert permissions_of(loaded.skill) == Permissions(**NAMED | change)


@pytest.mark.parametrize(
    ("kind", "name", "line"),
    [
        ("context", "message", 2),
        ("memory", "runbooks", 3),
        ("tools", "grant", 6),
        ("tools", "wiki_search", 7),
        ("skills", "greet", 8),
        ("tools", "skiller_createFile", 9),
    ],
)
def test_whatever_is_not_listed_is_refused_at_its_line(load, kind, name, line):
    loaded = load(permissions=NAMED | {kind: [n for n in NAMED[kind] if n != name]})
    [problem] = loaded.problems
    assert (loaded.skill, problem.line) == (None, line)
    assert f'"{name}" is not under permissions.{kind}' in problem.message


def test_empty_permissions_allow_nothing(load):
    assert len(load(permissions={}).problems) == 6


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("{{ topic }}", "{{ inputs.topik }}", 3, 'no input "topik"'),
        ("{{ topic }}", "{{ outputs.text }}", 3, "Read only inputs"),
        ("{{ topic }}", "{{ memory.runbooks }}", 3, "Read only inputs"),
        ('}}"}]', '}}"}, {collection: runbooks, query: x}]', 3, "listed twice"),
        ("memory.runbooks", "memory.runbook", 7, 'retrieves no "runbook"'),
    ],
)
def test_a_mistake_about_memory_is_an_error_at_its_line(load, old, new, line, words):
    [problem] = load(USES_ALL.replace(old, new)).problems
    assert (problem.level, problem.line) == ("error", line) and words in problem.message


def test_a_collection_that_no_policy_grants_is_warned_of(load):
    def granting(skill):
        rules = Rules(policies=(Policy(skills=[skill], memory=["run*"]),))
        return review_skill(load(), rules, {"iam": McpServer(command="iam")}, {})

    assert granting("demo").problems == []
    [problem] = granting("other").problems
    assert (problem.level, problem.line) == ("warning", 3) and "No policy grants" in problem.message
