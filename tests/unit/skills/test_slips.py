"""Slips that a skill is warned of, and still runs with."""

import pytest

from engine.skills.inputs import prepare
from engine.skills.loader import load_skill
from engine.testing.differences import difference


def load(folder, text):
    (folder / "skill.yaml").write_text(f"id: a\nname: A\n{text}", encoding="utf-8")
    loaded = load_skill(folder)
    [problem] = loaded.problems
    assert problem.level == "warning"
    return loaded.skill, problem


def test_a_value_in_curly_quotes_keeps_them(tmp_path):
    skill, problem = load(tmp_path, "steps:\n- {id: a, type: confirmation, message: “Go”}")
    assert skill.steps[0].message == "“Go”"
    assert problem.line == 4 and '"steps.message" is in curly quotes' in problem.message


def test_a_misspelt_time_zone_gets_a_suggestion(tmp_path):
    message = "{{ 'now' | date: '%R', 'Europe/Olso' }} {{ 'now' | date: '%R', 'Asia/Tokyo' }}"
    skill, problem = load(tmp_path, f'steps: [{{id: a, type: confirmation, message: "{message}"}}]')
    assert skill and 'Did you mean "Europe/Oslo"' in problem.message


def test_a_channel_s_name_starts_a_comment_unless_it_is_quoted(tmp_path):
    skill, problem = load(
        tmp_path,
        'description: "Posts in #ops" #quoted\nauthor: Zoë # a comment\n'
        "steps:\n- id: a\n  type: message\n  message: Ask Zoë 🙂\n    in #ops today",
    )
    assert (skill.description, skill.steps[0].message) == ("Posts in #ops", "Ask Zoë 🙂 in")
    assert problem.line == 8 and '"steps.message" ends at the #' in problem.message


def test_a_value_that_is_all_comment_is_refused_as_such(tmp_path):
    (tmp_path / "skill.yaml").write_text("name: A\nsteps:\n- id: a\n  type: message\n  to: #ops")
    [problem] = load_skill(tmp_path).problems
    assert problem.level == "error" and '"steps.to" ends at the #' in problem.message


def test_a_misspelt_schema_keyword_gets_a_suggestion_and_a_property_s_name_does_not(tmp_path):
    schema = "{x-note: a, properties: {require: {title: T, items: {maxlength: 3}}}}"
    step = f"{{id: a, type: llm, message: Hi, output_schema: {schema}}}"
    _, problem = load(tmp_path, f"steps: [{step}]")
    assert '"maxlength", so it is ignored. Did you mean "maxLength"?' in problem.message


def test_a_misspelt_key_above_a_prompt_gets_a_suggestion(tmp_path):
    (tmp_path / "p.md").write_text("---\nid: b\ntools: [x_y]\ntool-mode: auto\n---\nHi")
    skill, problem = load(tmp_path, "steps: [{id: a, type: llm, file: p.md}]")
    assert (skill.steps[0].id, skill.steps[0].tools) == ("a", ("x_y",))
    assert problem.line == 4 and 'Did you mean "tool_mode"?' in problem.message


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("disable_model_invocation: true", 'Did you mean "disable-model-invocation"?'),
        ("disable-model-invocation: “true”", "neither true nor false"),
    ],
)
def test_a_skill_md_that_only_seems_to_be_kept_for_people(tmp_path, line, warning):
    (tmp_path / "SKILL.md").write_text(f"---\ndescription: A\n{line}\n---\nGo", encoding="utf-8")
    [problem] = load_skill(tmp_path).problems
    assert problem.line == 3 and warning in problem.message


def test_a_number_s_default_in_quotes_is_a_number(tmp_path):
    (tmp_path / "skill.yaml").write_text(
        'name: A\ninputs: [{name: n, type: number, default: "0"}]\n'
        "steps: [{id: a, type: message, message: Hi}]"
    )
    assert prepare(load_skill(tmp_path).skill.inputs, {}) == ({"n": 0}, [])


def test_a_test_spells_out_a_difference_that_cannot_be_seen():
    assert difference("It", "Paid\xa05", "Paid 5").endswith("\n-'Paid\\xa05'\n+'Paid 5'")
    assert difference("It", "Zoë", "Zoé").endswith("\n-Zoë\n+Zoé")
