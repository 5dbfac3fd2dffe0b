"""A skill behaves alike on every surface, and when another skill calls it."""

import json

import pytest

from engine.machine.run import Run
from state import keys
from tests.harness import terminal
from tests.harness.chats.surfaces import IN_CHAT
from tests.harness.chats.teams import TeamsChat
from tests.harness.programs import Caller, mcp_over_http, token

cli = terminal.cli
RATE = """
    name: Rate
    inputs:
      - {name: dish}
      - {name: guests, type: number}
      - {name: spicy, type: boolean}
      - {name: sides, type: array}
      - {name: tone, default: dry}
    steps:
      - id: judge
        type: llm
        message: "Rate {{ inputs.dish }} for {{ inputs.guests }}."
        output: verdict
        output_schema: {type: object, required: [stars]}
    output:
      data: {asked: "{{ inputs }}", verdict: "{{ outputs.verdict }}"}
"""
INPUTS = {"dish": "crème brûlée", "guests": 3, "spicy": False, "sides": ["rice", "peas"]}
TYPED = ['dish="crème brûlée"', "guests=3", "spicy=no", "sides=rice,peas"]
VERDICT = {"stars": 4.5, "why": "<b>Süß</b> & {{ good }}", "but": None}


def calling(ref, **inputs):
    step = {"id": "call", "type": "skill", "ref": ref, "inputs": inputs, "output": "result"}
    return {"name": "Parent", "steps": [step], "output": {"summary": "Got {{ outputs.result }}"}}


@pytest.mark.platforms("slack", "teams")
async def test_the_data_is_the_same_to_the_byte(deployment, ana, teams, cli, model, redis):
    deployment.skill("rate", RATE)
    deployment.skill("parent", calling("rate", **INPUTS))
    deployment.configure(api_tokens=token("ci"))
    model.respond = lambda body: json.dumps(VERDICT)
    printed = await cli("run", "rate", *(word.replace('"', "") for word in TYPED), "--json")
    data = {"terminal": json.loads(printed.stdout)["data"]}
    ci = Caller(await deployment.serve())
    for name, chat in {"slack": ana, "teams": TeamsChat(teams.person("Ana"))}.items():
        thread = await chat.start(" ".join(["rate", *TYPED]))
        await thread.ends("completed")
        # Chat shows no envelope, and no token may read these runs.
        stored = await redis.hget(keys.run(thread.run_id), "json")
        data[name] = Run.model_validate_json(stored).data
    shuffled = dict(reversed(INPUTS.items()))
    data["http"] = (await ci.start("rate", shuffled))["data"]
    async with mcp_over_http(ci.replica) as agent:
        data["mcp"] = (await agent.call_tool("rate", shuffled)).structured_content["data"]
    data["child"] = (await ci.start("parent"))["outputs"]["result"]

    wanted = json.dumps({"asked": INPUTS | {"tone": "dry"}, "verdict": VERDICT})
    assert {name: json.dumps(each) for name, each in data.items()} == dict.fromkeys(data, wanted)
    assert model.requests == [model.requests[0]] * 6


@pytest.mark.parametrize("platform", IN_CHAT)
async def test_a_child_asks_in_its_parent_s_thread_across_a_restart(platform, deployment, ana):
    deployment.skill("parent", calling("gate"))
    first = await deployment.serve()
    thread = await ana.start("parent")
    await thread.question("Open the gate?")
    await first.stop()
    await deployment.serve()
    await thread.choose("Open")
    await thread.ends("completed")
    assert "Open" in (await thread.shows("Got")).words.partition("Got")[2]


async def test_cancelling_the_parent_ends_its_child_s_question(deployment):
    deployment.skill("parent", calling("gate"))
    deployment.configure(api_tokens=token("ci"))
    ci = Caller(await deployment.serve())
    run = await ci.start("parent")
    assert run["question"]["text"] == "Open the gate?"
    assert (await ci.cancel(run))["question"] is None
    assert "cancelled" in (await ci.answer(run, "Open", status=409))["error"]
