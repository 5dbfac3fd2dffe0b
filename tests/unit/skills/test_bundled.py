from pathlib import Path

import pytest

from engine.skills.catalog import Catalog
from engine.skills.reads import reads_of
from engine.templates import render

CATALOG = Catalog([Path(__file__).parents[3] / "skills"])
TURN = {"notes": "Asked: 3.", "question": "Question 3: Does it fly?"}
FINAL = {"guess": "a bat", "why": "It flies."}


def ask_prompt(category="an animal", **outputs):
    scope = {"inputs": {"category": category}, "outputs": outputs}
    return render(CATALOG.get("mind-reader").steps[0].message, scope)


def chose(position):
    label = CATALOG.get("mind-reader").steps[1].options[position].label
    return {"selectedOption": label, "selectedIndex": position + 1}


def test_every_bundled_skill_loads():
    loaded = {entry.id: entry.skill for entry in CATALOG.all()}
    assert {"greeter", "mind-reader"} <= loaded.keys()
    assert all(loaded.values())


def test_mind_reader_needs_exactly_the_fields_that_it_asks_the_model_for():
    skill = CATALOG.get("mind-reader")
    for output, reply in (("turn", TURN), ("final", FINAL)):
        assert {read.path[0] for read in reads_of(skill, output) if not read.optional} == set(reply)


@pytest.mark.parametrize(
    ("category", "words"),
    [("a place", "of a place."), ("anything", "could be anything"), (None, "could be anything")],
)
def test_the_first_prompt_names_the_category(category, words):
    prompt = ask_prompt(category)
    assert words in prompt and "this is question 1" in prompt


def test_an_answer_is_paired_with_its_question_and_an_old_guess_is_left_out():
    prompt = ask_prompt(turn=TURN, reply=chose(1), final=FINAL)
    assert "Asked: 3." in prompt
    assert "Does it fly?\nThe player answered: No\n" in prompt
    assert "a bat" not in prompt


def test_asking_for_a_guess_is_not_taken_as_an_answer():
    prompt = ask_prompt(turn=TURN, reply=chose(3), final=FINAL)
    assert 'You guessed "a bat", and that was wrong' in prompt
    assert "The player answered" not in prompt


def test_the_skill_md_example_has_the_file_that_it_names_and_draws_no_warning():
    [loaded] = [entry for entry in CATALOG.all() if entry.id == "shift-handover"]
    [path] = [path for path in loaded.skill.files if path.startswith("references/")]
    assert loaded.problems == [] and f"`{path}`" in loaded.skill.steps[0].instructions
