"""Slips that a skill is warned of, and still runs with."""

from engine.skills.loader import load_skill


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
