import json
from pathlib import Path

import pytest

from engine.templates import TemplateError, Variable, condition_variables, holds
from engine.templates.scope import make_scope

CASES = json.loads((Path(__file__).parents[1] / "cases/conditions.json").read_text("utf-8"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_condition_means_what_its_case_says(case):
    if case.get("error"):
        with pytest.raises(TemplateError):
            condition_variables(case["when"])
    else:
        condition_variables(case["when"])
        scope = make_scope({}, case.get("inputs", {}), case.get("outputs", {}))
        assert holds(case["when"], scope) is case["expect"]


@pytest.mark.parametrize(
    ("when", "remedy"),
    [
        ("{{ a }}", "without braces"),
        ("a && b", 'Write "and"'),
        ("a || b", 'Write "or"'),
        ("a === 1", 'Write "=="'),
        ("a !== 1", 'Write "!="'),
        ("a = 1", 'Write "=="'),
        ("a and !b", 'Write "not"'),
        ("(a or b) and c", "Reorder"),
        ("a | size > 1", "list.size > 1"),
        ("a == ‘x’", "straight quotes"),
        ("", "Expected a name"),
    ],
)
def test_a_refusal_gives_the_spelling_to_use(when, remedy):
    with pytest.raises(TemplateError) as caught:
        condition_variables(when)
    assert remedy in str(caught.value)


def test_operators_inside_quotes_are_text():
    assert holds("a == '(x && {{ y }})'", {"a": "(x && {{ y }})"})


@pytest.mark.parametrize("when", ["1 | divided_by: 0", "!1 | divided_by: 0"])
def test_a_condition_that_fails_is_false_even_when_negated(when):
    assert holds(when, {}) is False


def test_everything_a_condition_reads_is_optional():
    assert condition_variables("!outputs.a.ok and b > 1") == [
        Variable(("outputs", "a", "ok"), 1, True),
        Variable(("b",), 1, True),
    ]
