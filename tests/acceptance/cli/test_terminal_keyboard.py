"""The real program on a pseudo-terminal, and what is left when it is interrupted."""

import json
import re

import pytest

from tests.harness import terminal

cli, tty = terminal.cli, terminal.tty

CTRL_C, CTRL_D = "\x03", "\x04"
FORM = """
    name: Trip
    inputs:
      - {name: city, prompt: "Where to?"}
      - {name: days, type: number}
      - {name: pace, prompt: "How fast?", enum: [slow, fast]}
      - {name: note, prompt: "Anything else?", default: nothing}
      - {name: tone, prompt: "What tone?", default: dry, required: false}
      - {name: ways, prompt: "By what?", type: array, enum: [bus, train, boat]}
      - {name: stops, prompt: "Which stops?", type: array}
    steps:
      - id: go
        type: confirmation
        message: "{{ city }}/{{ days }}/{{ pace }}/{{ note }}/{{ tone }}/
          {{- ways | join: '+' }}/{{ stops | join: '+' }}."
"""


def run_id(screen):
    return re.search(r"run (\w{12})", screen.text)[1]


async def test_a_newcomer_plays_mind_reader_at_the_keyboard(tty, deployment, model):
    deployment.env = model.env
    first = model.hold({"notes": "n", "question": "Is it furry?"})
    model.script(
        {"notes": "n", "question": "Does it bark?"},
        {"guess": "a dog", "why": "Fur."},
        {"notes": "n", "question": "Does it purr?"},
        {"guess": "a cat", "why": "Purrs."},
    )
    screen = tty("run", "mind-reader")
    await screen.answer("[anything]", "\n")
    await screen.shows("Choosing a question")
    first.release()
    await screen.answer("Is it furry?", "1 no, wait\n")
    await screen.answer("whole label", "\n")
    await screen.answer("whole label", "no\n")
    await screen.answer("Does it bark?", "4\n")
    await screen.answer("Is it a dog?", "2\n")
    await screen.answer("Does it purr?", "4\n")
    await screen.answer("Is it a cat?", "1\n")
    await screen.shows("Thanks for playing")
    assert await screen.exit_code() == 0
    assert "The player answered: No" in model.prompts[1]


async def test_a_form_asks_again_only_for_what_was_refused(tty, deployment):
    deployment.skill("trip", FORM)
    screen = tty("run", "trip")
    await screen.answer("Where to?", "La Paz\n")
    await screen.answer("days", "few\n")
    await screen.answer("must be a number", "3\n")
    await screen.answer("How fast?", "2\n")
    await screen.answer("Anything else?", "\n")
    await screen.answer("- for none", "-\n")
    await screen.answer("3. boat", "1, boat\n")
    await screen.answer("Which stops?", '"""\nCusco,\nPuno\n"""\n')
    await screen.answer("La Paz/3/fast/nothing//bus+boat/Cusco+Puno.", "continue\n")
    assert await screen.exit_code() == 0
    assert screen.text.count("Where to?") == 1 and "Fill in" not in screen.text


@pytest.mark.parametrize(("key", "code"), [(CTRL_C, 130), (CTRL_D, 3)])
async def test_leaving_at_a_question_says_how_to_resume(tty, deployment, key, code):
    deployment.skill("trip", FORM)
    screen = tty("run", "trip")
    await screen.answer("Where to?", key)
    assert await screen.exit_code() == code
    assert f"skillrelay resume {run_id(screen)}" in screen.text


async def test_a_run_outlives_ctrl_c_and_kill_in_the_middle_of_a_model_call(tty, cli, model):
    first, second = model.hold(), model.hold()
    model.script("Hello, Ada!")
    screen = tty("run", "greeter", "Ada")
    await first.arrived.wait()
    screen.press(CTRL_C)
    assert await screen.exit_code() == 130
    assert f"skillrelay resume {run_id(screen)}" in screen.text

    resumed = tty("resume", run_id(screen))
    await second.arrived.wait()
    resumed.process.kill()

    done = await cli("resume", run_id(screen), "--json")
    assert done.exit_code == 3
    assert "Hello, Ada!" in json.loads(done.stdout)["question"]["text"]
