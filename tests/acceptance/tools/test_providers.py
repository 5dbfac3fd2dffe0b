"""The tool loop in each provider's own wire format."""

import json

import pytest

from engine.models.client import Models
from engine.models.offer import definition
from engine.models.settings import ModelSettings
from engine.models.types import ModelRequest
from tests.fakes.mcp_server import FakeMcp
from tests.fakes.providers import Anthropic, Bedrock, Gateway, Gemini, Ollama, OpenRouter, Responses
from tests.fakes.rest import TOKEN, FakeRest

FILE = {
    "name": "File",
    "steps": [{"id": "file", "type": "llm", "message": "File two tickets", "tools": ["put"]}],
}
SCHEMA = {"type": "object", "properties": {"title": {"type": "string"}, "body": {"type": "string"}}}
PROMPT = [{"role": "user", "content": "Go"}]


def configure(deployment, provider, rest, description="Files a ticket.", **models):
    deployment.env.pop("SKILLRELAY_MODEL", None)
    deployment.skill("file", FILE)
    deployment.configure(
        models={"default": "m", "available": {"m": provider.route}, **models},
        http_tools={"put": rest.tool("POST", "/put", schema=SCHEMA, description=description)},
    )


def models_of(provider, **route):
    return Models(ModelSettings(default="m", available={"m": provider.route | route}))


@pytest.mark.parametrize(
    "kind", [Anthropic, Bedrock, Gemini, Ollama, Responses, Gateway, OpenRouter]
)
async def test_the_loop_survives_an_edit_a_restart_and_a_changed_tool(deployment, ana, kind):
    async with kind() as provider, FakeRest() as rest:
        provider.thought = f"I must not say {TOKEN}."
        provider.script(("put", {"title": "Door"}), ("put", {"title": "Roof"}), "")
        configure(deployment, provider, rest)
        first = await deployment.serve()
        thread = await ana.start("file")
        await thread.question("Door")
        await first.stop()
        configure(deployment, provider, rest, "Files a ticket, and is now described otherwise.")
        await deployment.serve()

        await thread.fill({"title": "Gate"}, "Edit")
        await thread.question("Roof")
        await thread.choose("Approve")
        await thread.ends("completed")

    assert [call.body for call in rest.received] == [{"title": "Gate"}, {"title": "Roof"}]
    assert provider.rejected == []
    last = provider.requests[-1]
    edited, _ = provider.results(last)
    assert "changed this call's arguments" in edited and "Gate" in edited
    assert TOKEN not in thread.text
    if isinstance(provider, Anthropic):
        # It would also take a request that left its thinking out.
        assert json.dumps(last).count(provider.thought) == 2


async def test_a_model_that_cannot_be_forced_is_told_and_checked(deployment, ana):
    async with Ollama() as provider, FakeRest() as rest:
        provider.script("Done, I filed ticket 42.", "As I said.")
        configure(deployment, provider, rest)
        await deployment.serve()
        thread = await ana.start("file")
        await thread.ends("failed")
    assert "must call one of the tools" in provider.requests[0]["messages"][0]["content"]
    assert "must call put" in thread.text and "ticket 42" not in thread.text


async def test_gemini_can_use_a_server_whose_name_begins_with_a_digit(deployment, ana, tmp_path):
    async with Gemini() as provider, FakeMcp(tmp_path / "2do", "http") as todo:
        provider.script(("_2do_create_issue", {"title": "Door"}))
        deployment.env.pop("SKILLRELAY_MODEL", None)
        deployment.configure(
            models={"default": "m", "available": {"m": provider.route}},
            mcp_servers={"2do": todo.config},
        )
        step = FILE["steps"][0] | {"tools": ["2do_create_issue"]}
        deployment.skill("file", FILE | {"steps": [step]})
        await deployment.serve()
        await (await ana.start("file")).question("Door")


async def test_the_limits_of_the_loop_can_be_configured(deployment, ana):
    async with Ollama() as provider, FakeRest() as rest:
        provider.script(("put", {"title": "Door"}))
        configure(deployment, provider, rest, max_requests=1, max_result_characters=5)
        await deployment.serve()
        thread = await ana.start("file")
        await thread.choose("Approve")
        await thread.ends("failed")
    assert "only the first 5 of" in thread.text and "raise models.max_requests" in thread.text


@pytest.mark.parametrize("kind", [Anthropic, Bedrock])
async def test_thinking_that_is_bound_to_another_system_text_is_left_out(kind):
    """As in a loop that an earlier version began."""
    tools = [{"name": "put", "description": "", "parameters": SCHEMA}]
    async with kind() as provider:
        provider.script(("put", {}), "Filed.")
        first = await models_of(provider).complete(ModelRequest(messages=PROMPT, tools=tools))
        result = {"role": "tool", "tool_call_id": first.calls[0].id, "content": "Done."}
        messages = [*PROMPT, first.as_message(), result]
        request = ModelRequest(messages=messages, tools=tools, must_call=True)
        assert (await models_of(provider).complete(request)).text == "Filed."
    assert ["different conversation" in fault for fault in provider.rejected] == [True]


async def test_gemini_is_told_an_arguments_alternatives():
    label = {
        "oneOf": [{"type": "string"}, {"type": "object", "properties": {"hue": {"type": "string"}}}]
    }
    schema = {"type": "object", "properties": {"labels": {"type": "array", "items": label}}}
    async with Gemini() as provider:
        tools = [definition("put", "", schema)]
        provider.script("Hi.")
        await models_of(provider).complete(ModelRequest(messages=PROMPT, tools=tools))
    assert "hue" in json.dumps(provider.requests[0]["tools"])


@pytest.mark.parametrize(
    ("kind", "route", "section", "expected"),
    [
        (Ollama, {"options": {"num_ctx": 32768}}, "options", {"num_ctx": 32768}),
        (Bedrock, {}, "inferenceConfig", {"maxTokens": 32000}),
        (Bedrock, {"max_tokens": 900}, "inferenceConfig", {"maxTokens": 900}),
    ],
)
async def test_a_providers_small_defaults_can_be_raised(kind, route, section, expected):
    async with kind() as provider:
        provider.script("Hi.")
        await models_of(provider, **route).complete(ModelRequest(messages=PROMPT))
    assert provider.requests[0][section] == expected
