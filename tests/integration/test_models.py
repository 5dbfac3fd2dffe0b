import asyncio
import os
import socket
import subprocess
import sys
from datetime import date

import pytest

from engine.models.client import ATTEMPTS, Models
from engine.models.failures import diagnose
from engine.models.offer import definition
from engine.models.settings import ModelRoute, ModelSettings
from engine.models.types import EXAMPLES, ModelError, ModelRequest
from engine.secrets import Secrets
from engine.tools.http_settings import HttpTool
from engine.tools.toolbox import Toolbox
from tests.fakes import model as fake

MESSAGES = [{"role": "user", "content": "Think of an animal."}]
SCHEMA = {"type": "object", "properties": {"legs": {"type": "integer"}}}
TOOLS = [{"name": "search", "description": "", "parameters": SCHEMA}]


@pytest.fixture
async def server(monkeypatch):
    async with fake.FakeModel() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


async def complete(name=None, **settings):
    models = Models(ModelSettings(**{"default": "openai/fake-model", **settings}))
    return await models.complete(ModelRequest(model=name, messages=MESSAGES))


async def ask(server, model="openai/fake-model", messages=MESSAGES, **request):
    route = {"model": model, "api_base": server.url, "api_key": fake.KEY}
    models = Models(ModelSettings(default="m", available={"m": route}))
    return await models.complete(ModelRequest(messages=messages, **request))


async def failure(name=None, **settings):
    with pytest.raises(ModelError) as caught:
        await complete(name, **settings)
    return str(caught.value)


async def test_a_reply_comes_back_with_its_model_and_tokens(server):
    server.script("A cat.")
    completion = await complete()
    assert (completion.text, completion.model) == ("A cat.", "openai/fake-model")
    assert completion.note is None
    assert completion.spend.tokens > 0
    assert server.requests == [{"model": "fake-model", "messages": MESSAGES}]


async def test_a_model_that_is_not_available_gives_way_to_the_default_with_a_note(server):
    server.script("A cat.")
    completion = await complete("openai/costly")
    assert server.requests[0]["model"] == "fake-model"
    assert "openai/costly is not available" in completion.note


@pytest.mark.parametrize(("name", "default"), [("big", None), (None, "big")])
async def test_an_available_model_uses_its_own_server_key_and_limit(server, name, default):
    async with fake.FakeModel() as other:
        other.script("A dog.")
        big = {"model": "openai/large", "api_base": other.url, "api_key": fake.KEY, "max_tokens": 9}
        completion = await complete(name, default=default, available={"big": big})
    assert (completion.text, completion.note) == ("A dog.", None)
    assert (other.requests[0]["model"], other.requests[0]["max_tokens"]) == ("large", 9)
    assert server.requests == []


def test_with_no_model_the_variable_is_named_without_importing_litellm():
    program = (
        "import sys; from engine.models.client import Models, ModelSettings;"
        "models = Models(ModelSettings(available={'big': {'model': 'openai/large'}}));"
        "assert models.unavailable('big') is None;"
        "print(models.unavailable('other')); assert 'litellm' not in sys.modules"
    )
    assert "Set SKILLRELAY_MODEL" in subprocess.check_output(
        [sys.executable, "-c", program], text=True
    )


@pytest.mark.parametrize(
    ("model", "variable"),
    [
        ("openai/fake-model", "OPENAI_API_KEY"),
        ("gpt-4o", "OPENAI_API_KEY"),
        ("anthropic/claude", "ANTHROPIC_API_KEY"),
    ],
)
async def test_a_missing_key_is_named_and_nothing_is_sent(server, monkeypatch, model, variable):
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_API_KEY", "")
    message = await failure("m", available={"m": {"model": model, "api_base": server.url}})
    assert f"has no API key. Set {variable}" in message
    assert server.requests == server.rejected == []


async def test_a_wrong_key_is_named_but_not_shown(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "wrong-key-0123456789")
    message = await failure()
    assert "did not accept the API key. Check OPENAI_API_KEY" in message
    assert "0123456789" not in message
    assert len(server.rejected) == 1


async def test_a_name_without_a_provider_gets_the_spelling(server):
    assert "provider/model" in await failure(default="my-model")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (fake.cut_off(), "cut off at its length limit"),
        (fake.refusal("Not that."), "refused to answer.*Not that"),
        (fake.filtered(), "refused to answer"),
        (" \n", "empty reply"),
        (fake.error(404, "No such model."), "was not found"),
        (fake.error(400, "Odd request."), "rejected the request.*Details: Odd request"),
        (fake.error(400, "This model's maximum context length is 8 tokens"), "prompt this long"),
        (fake.error(413, "Over the maximum size."), "prompt this long"),
        (fake.error(429, "Request too large for m on tokens per min"), "prompt this long"),
        (fake.error(429, "You exceeded your current quota", "insufficient_quota"), "its quota"),
        (fake.rate_limit(retry_after=3600), "rate limit.*a wait of 1 hour"),
        (fake.rate_limit(retry_after="Fri, 01 Jan 2100 00:00:00 GMT"), "a wait of .* days"),
    ],
)
async def test_a_failure_that_a_retry_would_not_mend_is_named_at_once(server, reply, cause):
    server.script(reply)
    with pytest.raises(ModelError, match=cause):
        await complete()
    assert len(server.requests) == 1


async def test_a_passing_fault_is_retried(server):
    server.script(fake.error(503), fake.rate_limit(), "A cat.")
    assert (await complete()).text == "A cat."


async def test_retries_are_bounded(server):
    server.respond = lambda body: fake.rate_limit()
    assert f"rate limit (tried {ATTEMPTS} times)" in await failure()
    assert len(server.requests) == ATTEMPTS


async def test_a_retry_waits_as_long_as_the_provider_asks(server):
    arrivals = []

    def respond(body):
        arrivals.append(asyncio.get_running_loop().time())
        return fake.rate_limit(retry_after=1) if len(arrivals) == 1 else "A cat."

    server.respond = respond
    await complete()
    assert arrivals[1] - arrivals[0] >= 1


async def test_a_reply_of_tool_calls_alone_is_not_empty(server):
    server.script(fake.tool_calls(("search", {})))
    assert [call.name for call in (await complete()).calls] == ["search"]


async def test_a_silent_model_times_out(server):
    server.hold()
    assert "within 0.3 seconds. Retry, or raise the step's timeout" in await failure(timeout="0.3s")


async def test_an_unreachable_server_is_not_called_a_server_error(server):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        route = {"model": "openai/m", "api_base": f"http://127.0.0.1:{reserved.getsockname()[1]}"}
        assert "could not be reached" in await failure("m", available={"m": route})


async def test_a_slow_call_holds_up_no_other_and_can_be_cancelled(server):
    held = server.hold()
    slow = asyncio.create_task(complete())
    await held.arrived.wait()
    server.script("A cat.")
    assert (await complete()).text == "A cat."
    slow.cancel()
    with pytest.raises(asyncio.CancelledError):
        await slow


@pytest.mark.parametrize(
    ("schema", "tools", "in_field"),
    [
        (SCHEMA, [], True),
        (SCHEMA, TOOLS, False),
        ({"type": "array"}, [], False),
        ({"type": "object", "properties": {"counts": {"type": "object"}}}, [], False),
    ],
)
async def test_a_schema_goes_in_words_where_its_field_would_do_harm(
    server, schema, tools, in_field
):
    server.script({})
    await ask(server, json_schema=schema, tools=tools)
    assert ("response_format" in server.requests[0]) == in_field
    assert ("JSON Schema" in server.prompts[0]) != in_field
    assert server.rejected == []


@pytest.mark.parametrize(
    ("field", "demand", "words"),
    [
        ("response_format", {"json_schema": SCHEMA}, '"legs"'),
        ("tool_choice", {"tools": TOOLS, "must_call": True}, "must call one of the tools"),
    ],
)
async def test_a_model_that_rejects_a_field_is_asked_once_in_words(server, field, demand, words):
    server.respond = lambda body: fake.error(400, "Unavailable.")
    with pytest.raises(ModelError, match=r"rejected the request\. Check"):
        await ask(server, **demand)
    assert [field in body for body in server.requests] == [True, False]
    server.respond = lambda body: fake.error(400, "Unavailable.") if field in body else "A cat."
    assert (await ask(server, **demand)).text == "A cat."
    assert words in server.prompts[-1]


async def answer_calls(server, reply, model="openai/fake-model"):
    """The model's own message, as it is sent back with the results of its calls."""
    server.script(reply, "A cat.")
    first = await ask(server, model, tools=TOOLS)
    results = [{"role": "tool", "tool_call_id": call.id, "content": "No."} for call in first.calls]
    await ask(server, model, [*MESSAGES, first.as_message(), *results], tools=TOOLS)
    return server.requests[-1]["messages"][1]


async def test_a_malformed_call_does_not_spoil_the_conversation(server):
    calls = [("search", "{oops"), ("search", "[1]"), ("search", ""), ("a.b c", {"legs": 4})]
    sent = await answer_calls(server, fake.tool_calls(*calls))
    assert [c["function"]["arguments"] for c in sent["tool_calls"]] == [*["{}"] * 3, '{"legs": 4}']


@pytest.mark.parametrize("model", ["deepseek/any", "openai/any"])
@pytest.mark.parametrize("name", ["reasoning_content", "reasoning", "yet_unheard_of"])
async def test_a_field_goes_back_under_the_name_that_it_came_with(server, model, name):
    reply = fake.tool_calls(("search", '{"legs":4}'))
    reply.message[name] = "Hm."
    sent = await answer_calls(server, reply, model)
    assert {"content": None} | sent == {"role": "assistant", **reply.message}


async def test_a_server_that_refuses_its_own_field_is_asked_without_it(server):
    reply = fake.tool_calls(("search", {}))
    reply.message["reasoning_content"] = "Hm."
    server.script(reply)
    first = await ask(server, tools=TOOLS)
    result = {"role": "tool", "tool_call_id": "call_0", "content": "No."}
    messages = [*MESSAGES, first.as_message(), result]
    server.script(fake.error(400, "Unknown field."), "A cat.")
    assert (await ask(server, messages=messages, tools=TOOLS)).text == "A cat."
    assert ["reasoning_content" in r["messages"][1] for r in server.requests[1:]] == [True, False]

    server.script(fake.error(400, "The real cause."), fake.error(400, "A field is missing."))
    with pytest.raises(ModelError, match="The real cause"):
        await ask(server, messages=messages, tools=TOOLS)


async def test_a_call_is_forced_only_at_first_and_the_system_text_stays(server):
    server.script(fake.tool_calls(("search", {})), "")
    first = await ask(server, tools=TOOLS, must_call=True)
    result = {"role": "tool", "tool_call_id": "call_0", "content": "No."}
    messages = [*MESSAGES, first.as_message(), result]
    assert (await ask(server, messages=messages, tools=TOOLS, must_call=True)).text == ""
    one, two = server.requests
    assert (one["tool_choice"], two.get("tool_choice")) == ("required", None)
    assert one["messages"] == two["messages"][:2]


@pytest.mark.parametrize(
    ("prompt", "reply", "answer"),
    [
        ("A title?", "Blame the vendor? No.\n</think>\n\nRenew it", "Renew it"),
        ("A title?", "Hm.</think>Renew it", "Renew it"),
        ("A title?", "\n<think>Hm.</think>\nRenew it", "Renew it"),
        ("A title?", 'Say "Renew it"</think>\n\nRenew it', "Renew it"),
        ("A title?", "<think>Run `renew`</think>Renew it", "Renew it"),
        ("A title?", '{"title": "Strip </think> tags"}', None),
        ("Which tag?", "It ends with `</think>`.", None),
        ("Which tags?", "Between <think> and </think>, it muses.", None),
        ("Fix: Strip </think> tags", "Strip </think> tags", None),
    ],
)
async def test_reasoning_left_in_the_text_is_not_the_answer(server, prompt, reply, answer):
    server.script(reply)
    completion = await ask(server, messages=[{"role": "user", "content": prompt}])
    assert completion.text == (answer or reply)


async def test_half_an_emoji_in_a_reply_can_be_stored(server):
    reply = fake.tool_calls(("search", '{"a": "\ud83d"}'))
    reply.message |= {"content": "\ud83d", "reasoning_content": "\ud83d"}
    server.script(reply)
    assert "\ufffd" in (await ask(server, tools=TOOLS)).model_dump_json()


async def test_a_schema_that_makes_the_server_fail_goes_in_words(server, monkeypatch):
    monkeypatch.setattr("engine.models.client._FIRST_PAUSE", 0)
    broken = fake.error(500, "Failed to parse grammar")
    server.respond = lambda body: broken if "response_format" in body else {"legs": 4}
    assert (await ask(server, json_schema=SCHEMA)).text == '{"legs": 4}'
    assert "JSON Schema" in server.prompts[-1]


async def test_a_models_options_reach_its_provider(server):
    server.script("A cat.")
    await complete("m", available={"m": {"model": "openai/m", "options": {"temperature": 0}}})
    assert server.requests[0]["temperature"] == 0


@pytest.mark.parametrize(("name", "remedy"), [("api_key", "beside"), ("stream", "remove it")])
def test_an_option_that_is_not_the_providers_is_refused(name, remedy):
    with pytest.raises(ValueError, match=remedy):
        ModelRoute(model="openai/m", options={name: "x"})


def test_credentials_among_the_options_are_secrets():
    options = {
        "aws_secret_access_key": "first-secret",
        "aws_region_name": "eu-west-1",
        "extra_headers": {"Authorization": "Bearer second-secret"},
    }
    secrets = Secrets(ModelRoute(model="bedrock/m", options=options).secrets())
    assert (
        secrets.scrub("first-secret second-secret eu-west-1") == "[redacted] [redacted] eu-west-1"
    )


async def test_a_models_last_day_is_known_and_no_example_has_one():
    models = Models(ModelSettings(available={"old": {"model": "openai/gpt-4o"}}))
    for name in ("old", "gpt-4o", "openai/responses/gpt-4o"):
        assert await models.retirement(name) == date(2027, 1, 14)
    for name in (*EXAMPLES, "openai/own-model", "ollama_chat/gpt-4o"):
        assert await models.retirement(name) is None


@pytest.mark.parametrize(
    ("schema", "names"),
    [
        ({"type": "object"}, []),
        ({"properties": {"a": {"anyOf": [{"type": "array"}, {"type": "null"}]}}}, ["a"]),
        ({"oneOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}, ["a", "b"]),
    ],
)
async def test_any_tools_schema_is_offered_in_a_form_that_providers_take(
    server, tmp_path, schema, names
):
    tools = {"find": HttpTool(method="GET", url=server.url, schema=schema)}
    box = Toolbox({}, tmp_path, allow_outside=False, protected=[], timeout=1, http_tools=tools)
    server.script("A cat.")
    await ask(server, tools=[definition("find", "", (await box.find("find")).parameters)])
    assert list(server.requests[0]["tools"][0]["function"]["parameters"]["properties"]) == names


async def test_a_schema_in_an_older_dialect_is_offered_in_todays(server, tmp_path):
    old = {
        "share": {"type": "number", "minimum": 0, "exclusiveMinimum": True},
        "owner": {"type": "string", "required": True},
    }
    schema = {"type": "object", "properties": old}
    tools = {"find": HttpTool(method="GET", url=server.url, schema=schema)}
    box = Toolbox({}, tmp_path, allow_outside=False, protected=[], timeout=1, http_tools=tools)
    server.script("A cat.")
    await ask(server, tools=[definition("find", "", (await box.find("find")).parameters)])
    assert server.requests[0]["tools"][0]["function"]["parameters"]["properties"] == {
        "share": {"type": "number", "exclusiveMinimum": 0},
        "owner": {"type": "string"},
    }


def test_an_empty_anthropic_account_is_not_called_a_bad_request():
    error = Exception("Your credit balance is too low to access the Anthropic API.")
    assert diagnose(error, "anthropic").cause == "has used up its quota"
