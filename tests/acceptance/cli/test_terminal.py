"""Runs in the terminal without a keyboard: --choose, resume, exit codes and the envelope."""

import json
import re
import shlex

import pytest

from tests.fakes.model import error
from tests.harness import terminal

cli = terminal.cli

PICK = """
    name: Pick
    steps:
      - id: pick
        type: confirmation
        message: Which way?
        output: way
        options:
          - {label: North, action: continue}
          - {label: north-east, action: continue}
          - {label: Again, action: goto, goto_step: pick}
          - {label: Give up, action: abort}
    output: {summary: "Went {{ outputs.way.selectedOption }}"}
"""
TRIP = """
    name: Trip
    inputs: [{name: city}, {name: days, type: number}]
    steps: [{id: go, type: confirmation, message: "{{ inputs.days }} days in {{ inputs.city }}?"}]
"""


@pytest.fixture(autouse=True)
def skills(deployment):
    deployment.skill("pick", PICK)
    deployment.skill("trip", TRIP)


@pytest.fixture(params=["to a pipe", "to a screen"])
def either_output(request, deployment):
    if request.param == "to a screen":
        deployment.env |= {"TTY_COMPATIBLE": "1", "TERM": "dumb"}


def choosing(*labels):
    return [word for label in labels for word in ("--choose", label)]


async def test_a_whole_game_of_mind_reader(cli, model):
    model.script(
        {"notes": "notes-1", "question": "Is it furry?"},
        {"notes": "notes-2", "question": "Does it bark?"},
        {"guess": "a dog", "why": "It is furry."},
        {"notes": "notes-3", "question": "Does it purr?"},
        {"guess": "a cat", "why": "It is no dog."},
    )
    ready, right = "I'm ready — guess now!", "Yes! 🎉 You got it"
    done = await cli(
        "run", "mind-reader", *choosing("an animal", "yes", ready, "2", "4", right), "--json"
    )
    assert done.exit_code == 0, done.output
    envelope = json.loads(done.stdout)
    assert envelope["status"] == "completed"
    assert envelope["inputs"] == {"category": "an animal"}
    assert envelope["outputs"]["final"]["guess"] == "a cat"
    assert envelope["usage"]["model_calls"] == 5
    shown = ["Is it furry?", "Does it bark?", "a dog", "Does it purr?", "a cat"]
    positions = [done.stderr.index(text) for text in [*shown, envelope["summary"]]]
    assert positions == sorted(positions)
    assert all(done.stderr.count(text) == 1 for text in shown)
    assert "notes-1" not in done.stderr
    assert "notes-2" in model.prompts[3] and "notes-1" not in model.prompts[3]


async def test_a_waiting_run_says_how_to_resume_and_shows_its_question_again(cli):
    left = await cli("run", "pick", "--json")
    envelope = json.loads(left.stdout)
    assert (left.exit_code, envelope["status"]) == (3, "waiting")
    assert envelope["question"]["options"] == ["North", "north-east", "Again", "Give up"]
    assert f"skillrelay resume {envelope['run_id']}" in left.stderr

    done = await cli("resume", envelope["run_id"], *choosing("North"))
    assert done.exit_code == 0
    assert done.stdout.count("Which way?") == 1 and "Went North" in done.stdout

    again = await cli("resume", envelope["run_id"], *choosing("2"))
    assert again.exit_code == 0 and "Went North" in again.stdout
    assert 'No question was left for --choose "2"' in again.stderr


@pytest.mark.parametrize(
    ("typed", "code", "status"),
    [("NORTH", 0, "completed"), ("Give up", 4, "aborted"), ("cancel", 4, "cancelled")],
)
async def test_the_exit_code_tells_how_the_run_ended(cli, typed, code, status):
    done = await cli("run", "pick", *choosing("Again", typed), "--json")
    assert (done.exit_code, json.loads(done.stdout)["status"]) == (code, status)


@pytest.mark.parametrize("typed", ["Nor", "1 no, wait", "5", "0", "01", ""])
async def test_a_choice_is_never_guessed(cli, typed):
    done = await cli("run", "pick", *choosing(typed, "North"), "--json")
    assert (done.exit_code, json.loads(done.stdout)["status"]) == (3, "waiting")
    assert 'Use one of: "North", "north-east", "Again", "Give up"' in done.stderr


async def test_a_number_that_is_a_label_means_that_label(cli, deployment):
    deployment.skill("trip", TRIP.replace("number}", "number, enum: [3, 5, 8]}"))
    done = await cli("run", "trip", "Lima", *choosing("3"), "--json")
    assert json.loads(done.stdout)["inputs"]["days"] == 3
    assert "#3. 8" in done.stderr


@pytest.mark.parametrize(
    "words",
    [
        ["La Paz", "3"],
        ["days=3", *choosing("La Paz")],
        choosing('days=3 city="La Paz"'),
    ],
)
async def test_inputs_come_from_arguments_or_a_form(cli, words):
    done = await cli("run", "trip", *words, "--json")
    assert json.loads(done.stdout)["question"]["text"] == "3 days in La Paz?"


@pytest.mark.parametrize(
    ("typed", "reason"), [("Lima", "city=… days=…"), ("city=Lima days=few", "must be a number")]
)
async def test_a_refused_form_leaves_the_run_waiting(cli, typed, reason):
    done = await cli("run", "trip", *choosing(typed), "--json")
    assert (done.exit_code, json.loads(done.stdout)["question"]["kind"]) == (3, "inputs")
    assert reason in done.stderr


async def test_a_failed_run_goes_on_with_the_command_that_it_prints(cli, model, deployment):
    model.script(error(400, "Bad day."), "Hello, Ada!")
    failed = await cli("run", "greeter", "Ada", "--config", str(deployment.config))
    assert failed.exit_code == 1 and 'Step "greet" failed' in failed.stdout
    command = shlex.split(failed.stdout.partition("skillrelay resume")[2].splitlines()[0])
    assert command[:3] == ["--config", str(deployment.config), "--retry"]

    untouched = await cli("resume", command[-1])
    assert untouched.exit_code == 1 and "--retry" in untouched.stdout
    retried = await cli("resume", *command)
    assert retried.exit_code == 3 and "Hello, Ada!" in retried.stdout
    assert (await cli("resume", *command)).exit_code == 2
    assert (await cli("resume", command[-1], "--cancel")).exit_code == 4


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["run", "pikc"], 'Did you mean "pick"?'),
        (["run", "./nowhere"], "no skill.yaml or SKILL.md in ./nowhere"),
        (["run", "trip", "days=few"], "must be a number"),
        (["run", "trip", "dyas=3"], 'Did you mean "days"?'),
        (["run", "pick", "--config", "absent.yaml"], "absent.yaml"),
        (["run", "trip", "Bogot\udce1"], "not UTF-8"),
        (["resume", "abc"], 'There is no run "abc"'),
        (["resume", "abc", "--retry", "--cancel"], "Give just one"),
    ],
)
async def test_a_refusal_exits_2_with_its_reason(cli, words, reason):
    done = await cli(*words, "--json")
    assert (done.exit_code, done.stdout) == (2, "")
    assert reason in done.stderr


async def test_a_skill_that_needs_a_model_names_the_variable(cli, deployment):
    del deployment.env["SKILLRELAY_MODEL"]
    done = await cli("run", "mind-reader")
    assert done.exit_code == 2 and "SKILLRELAY_MODEL" in done.stderr


@pytest.mark.parametrize("path", ["elsewhere", "elsewhere/", "./elsewhere/skill.yaml"])
async def test_a_skill_runs_from_its_folder(cli, deployment, path):
    (deployment.folder / "skills/pick").rename(deployment.folder / "elsewhere")
    assert (await cli("run", path, *choosing("1"))).exit_code == 0


async def test_text_cannot_style_or_steer_the_terminal(cli, model, either_output):
    text = "[red]a[/red] :smile: <b>c</b> \x1b]0;title\x07 \x9b2J &#x202e; [d](https://e.test/f)"
    model.script(text)
    shown = (await cli("run", "greeter", "Ada")).stdout
    assert "[red]a[/red] :smile: <b>c</b>" in shown and "https://e.test/f" in shown
    assert not set(shown) & set("\x1b\x07\x9b\u202e")


async def test_a_long_line_is_shown_whole(cli, model, either_output):
    words = [f"word{number}" for number in range(200)]
    line = " ".join(words)
    model.script(f"{line}\n\n- {line}\n\n```\n{line}\n```\n\n| a |\n|---|\n| {'x' * 300} |")
    shown = (await cli("run", "greeter", "Ada")).stdout
    assert shown.count("word199") == 3 and shown.count("x") >= 300


async def test_a_run_from_slack_is_not_resumed_here(cli, deployment, ana):
    await deployment.serve()
    thread = await ana.start("pick")
    run_id = re.search(r"run \W?(\w{12})", thread.run_card.words)[1]
    done = await cli("resume", run_id, *choosing("North"))
    assert done.exit_code == 2 and "started in Slack" in done.stderr
