"""Skills' own tests with a model in place of their replies."""

import re

import pytest

from tests.fakes.model import KEY, cut_off, error, tool_calls
from tests.harness import terminal

cli = terminal.cli

SORT = """
    name: Sort
    models: {mode: fast}
    steps:
      - id: sort
        type: llm
        message: Sort it
        output: sorted
        output_schema: {type: object, required: [kind]}
        error_handler: {action: continue}
"""
IS_FIX = """
replies: {sort: [{data: {kind: fix}}]}
expect: {that: ["outputs.sorted.kind == 'fix'"]}
"""


@pytest.fixture(autouse=True)
def sort(deployment):
    down = "replies: {sort: [{fail: Down.}]}\nexpect: {}"
    tests = {"fix": IS_FIX, "down": down, "exact": IS_FIX + "live: false"}
    deployment.skill("sort", SORT, {f"tests/{name}.yaml": text for name, text in tests.items()})
    dear = {"model": "openai/large", "credits_per_1k_tokens": 100}
    deployment.configure(models={"available": {"dear": dear}, "modes": {"fast": "openai/quick"}})


def rows(done):
    table = done.stdout[done.stdout.index("\nModel ") :].strip().splitlines()[1:]
    return {name: rest for name, *rest in (re.split(r"  +", row.strip()) for row in table)}


async def test_each_named_model_gets_a_row_whatever_became_of_the_others(cli, model):
    model.script(error(401, f"Bad key {KEY}"), "Prose.", {"kind": "fix"}, cut_off())
    names = "openai/locked, openai/small,dear,openai/wordy"
    done = await cli("test", "skills/sort", "--live", "--models", names)
    assert done.exit_code == 1, done.output
    assert [body["model"] for body in model.requests] == ["locked", "small", "large", "wordy"]
    locked, small, dear, wordy = rows(done).values()
    assert locked == ["0/1 (0%)", "-", "-", "0.000"]
    assert small[:2] == ["0/1 (0%)", "0/1 (0%)"] and dear[:2] == ["1/1 (100%)", "1/1 (100%)"]
    assert re.fullmatch(r"\d+ ms", dear[2])
    assert (small[3], dear[3], wordy[3]) == ("0.050", "5.300", "0.053")
    assert "did not accept the API key" in done.stdout and KEY not in done.output
    assert "2 left out" in done.stdout and "100%" in done.stderr


async def test_with_no_names_the_skill_gets_the_model_that_a_real_run_would(cli, model):
    model.script({"kind": "fix"})
    done = await cli("test", "skills/sort", "--live")
    assert done.exit_code == 0 and list(rows(done)) == ["openai/quick"], done.output


async def test_on_error_cannot_pass_a_test_for_a_model_that_never_answered(deployment, cli, model):
    deployment.skill("sort", SORT, {"tests/fix.yaml": "expect: {}"})
    model.script(error(404))
    done = await cli("test", "skills/sort", "--live")
    assert done.exit_code == 1 and "was not found" in done.stdout, done.output


async def test_tools_are_offered_to_the_model_and_answered_by_the_script(deployment, cli, model):
    test = """
        toolbox: {wiki_find: {read_only: true, description: Finds., schema: {required: [q]}}}
        tools: {look: [Page 7]}
        expect: {that: ["outputs.said == 'On page 7.'"]}
    """
    step = {"id": "look", "type": "llm", "message": "Look", "tools": ["find"], "output": "said"}
    deployment.skill("look", {"name": "Look", "steps": [step]}, {"tests/one.yaml": test})
    model.script(tool_calls(("wiki_find", {"q": "doors"})), "On page 7.")
    done = await cli("test", "skills/look", "--live")
    assert done.exit_code == 0, done.output
    schema = {"type": "object", "properties": {}, "required": ["q"]}
    offered = {"name": "wiki_find", "description": "Finds.", "parameters": schema}
    assert model.requests[0]["tools"][0]["function"] == offered | {"strict": False}
    assert "Page 7" in model.requests[1]["messages"][-1]["content"]


async def test_a_comparison_that_cannot_start_is_refused_with_no_call(deployment, cli, model):
    async def refusal(*words):
        done = await cli("test", *words)
        assert done.exit_code == 2 and not model.requests, done.output
        return done.stderr

    assert "needs --live" in await refusal("skills/sort", "--models", "dear")
    assert "at least one name" in await refusal("skills/sort", "--live", "--models", ",")
    deployment.skill("untested", SORT)
    assert "no test to run" in await refusal("skills/untested", "--live")
    deployment.configure(models={})
    del deployment.env["SKILLRELAY_MODEL"]
    assert "No model is set" in await refusal("skills/sort", "--live")
