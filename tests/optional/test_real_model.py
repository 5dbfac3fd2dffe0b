"""The comparison against a real model, which `make test-model` runs. See docs/contributing.md."""

import os
import re

import pytest

from tests.harness import terminal

cli = terminal.cli

CAPITAL = """
    name: Capital
    steps:
      - {id: ask, type: llm, message: "What is the capital of France? Be brief.", output: said}
"""
COPY = """
    name: Copy
    steps:
      - id: copy
        type: llm
        message: 'Repeat this JSON exactly, and write nothing else: {"colour": "red"}'
        output: copied
        output_schema: {type: object, required: [colour]}
"""


@pytest.mark.timeout(300)
async def test_a_real_model_is_compared_with_one_that_its_server_lacks(deployment, cli):
    url, name = os.environ.get("MODEL_URL"), os.environ.get("MODEL_NAME")
    assert url and name, "Set MODEL_URL and MODEL_NAME to an OpenAI-compatible server and model."
    route = {"api_base": url, "api_key": os.environ.get("MODEL_KEY", "none"), "max_tokens": 60}
    names = {"real": name, "missing": "no-such-model"}
    available = {key: route | {"model": f"openai/{model}"} for key, model in names.items()}
    deployment.configure(models={"available": available, "timeout": "60s"})
    knows = """expect: {that: ["outputs.said contains 'Paris'"]}"""
    deployment.skill("capital", CAPITAL, {"tests/paris.yaml": knows})
    deployment.skill("copy", COPY, {"tests/copied.yaml": "expect: {}"})

    done = await cli("test", "skills/capital", "skills/copy", "--live", "--models", "real,missing")

    print(done.output)
    assert done.exit_code == 1 and "capital with real: 1 of 1 passed" in done.stdout
    row = re.search(r"^real +(\d)/2 \S+ +(\d)/1 \S+ +(\d+) ms +([\d.]+)", done.stdout, re.M)
    passed, matched, ms, credits = map(float, row.groups())
    # A small model may miss the schema, but then its test must fail too.
    assert passed == 1 + matched and ms > 0 and credits > 0
    assert re.search(r"^missing +0/2 ", done.stdout, re.M)
