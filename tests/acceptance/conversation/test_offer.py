"""Which tools and skills a model is offered, and what becomes of its choices."""

import json

import pytest

from tests.fakes.model import offered, tool_calls
from tests.fakes.rest import FakeRest
from tests.harness.machine import free_port
from tests.harness.talks.stage import answered


@pytest.fixture
async def rest():
    async with FakeRest() as rest:
        yield rest


def results(body):
    return [message["content"] for message in body["messages"] if message["role"] == "tool"]


async def test_past_forty_tools_a_search_finds_only_the_senders_and_the_card_names_the_real_one(
    deployment, talk, model, rest
):
    tools = {f"crm_filler{n}": rest.tool("POST", f"/{n}") for n in range(41)}
    tools["crm_refund"] = rest.tool("POST", "/refund", description="Refunds an order.")
    deployment.configure(
        http_tools=tools,
        assistant={"tools": ["crm_*"], "skills": []},
        policies=[{"tools": ["crm_refund"], "run_by": "slack:U0ANA"}],
    )
    await deployment.serve()
    search = tool_calls(("search_tools", {"query": "refund an order"}))
    refund = ("call_tool", {"name": "crm_refund", "arguments": "{}"})
    model.script(search, tool_calls(refund, ("call_tool", {"name": "call_tool"})), "I cannot.")
    await talk.say("bo", "refund it")
    await talk.shows("I cannot.")
    found, *refused = results(model.requests[-1])
    assert "crm_refund" not in found and all("There is no tool" in text for text in refused)

    rest.answer(422, "No such order.")
    model.script(search, tool_calls(refund), "It has no such order.")
    await talk.say("ana", "refund it")
    card = await talk.shows("crm_refund")
    assert "call_tool" not in card.words and not rest.received
    assert offered(model.requests[-1]) == ["search_tools", "call_tool"]
    await talk.press("ana", card, "Approve")
    await talk.shows("It has no such order.")
    found, failed = results(model.requests[-1])
    assert json.loads(found.splitlines()[0])["name"] == "crm_refund"
    assert failed.startswith("Error:") and "No such order." in failed
    assert not any("Retry" in post.labels for post in talk.posts)


async def test_a_server_that_is_down_costs_only_its_own_tools(deployment, talk, model, rest):
    deployment.configure(
        mcp_servers={"tracker": {"url": f"http://127.0.0.1:{free_port()}/mcp"}},
        http_tools={"crm_put": rest.tool("POST", "/put")},
        assistant={"tools": ["tracker_*", "crm_*"], "skills": []},
    )
    step = {"id": "r", "type": "llm", "message": "{{ inputs.words }}", "history": True}
    manifest = {"name": "Ours", "conversational": True, "inputs": [{"name": "words"}]}
    deployment.skill("assistant", manifest | {"steps": [step | {"model": "absent"}]})
    await deployment.serve()
    model.script("Hello.")
    await talk.say("ana", "hello there")
    await talk.shows("Hello.")
    await talk.shows("goes without tracker_*")
    assert offered(model.requests[0]) == ["crm_put"]
    await answered(talk, "bo", "and again")
    for note in ("goes without tracker_*", "not available here"):
        assert sum(note in post.words for post in talk.posts) == 1


async def test_an_ordinary_skill_can_have_instructions_and_patterns(deployment, ana, model, rest):
    step = {"id": "s", "type": "llm", "message": "Go", "tools": ["crm_*"]}
    manifest = {
        "name": "Plain",
        "inputs": [{"name": "tone", "default": "curt"}],
        "permissions": {"tools": ["crm_get*"]},
        "steps": [step | {"instructions": "Be {{ inputs.tone }}."}],
    }
    deployment.skill("plain", manifest)
    names = ("crm_get", "crm_put", "hr_get")
    deployment.configure(http_tools={name: rest.tool("POST", "/") for name in names})
    await deployment.serve()
    model.script("No call is needed.")
    await (await ana.start("plain")).ends("completed")
    [request] = model.requests
    assert request["messages"][0] == {"role": "system", "content": "Be curt."}
    assert offered(request) == ["crm_get"] and "tool_choice" not in request


async def test_a_thread_can_pass_between_skills_for_ever_and_each_is_started_once(
    deployment, talk, model
):
    ids = [f"guide{n}" for n in range(4)]
    for id in ids:
        (folder := deployment.folder / "skills" / id).mkdir()
        (folder / "SKILL.md").write_text(f"---\ndescription: Guides\n---\nYou are {id}.")
    await deployment.serve()
    for number, id in enumerate([*ids, ids[0]]):
        choice = (f"skill_{id}", {})
        model.script(tool_calls(choice, choice), "Over to it.", f"Answer {number}.")
        await talk.say("ana", f"please ask {id}")
        await talk.shows(f"Answer {number}.")
        assert f"You are {id}." in model.prompts[-1]
    assert len(model.requests) == 15
