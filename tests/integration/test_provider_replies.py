"""Failures and unusual replies, as each provider documents them."""

import pytest
from aiohttp import web

from engine.models.client import ATTEMPTS, Models
from engine.models.settings import ModelSettings
from engine.models.types import ModelError, ModelRequest
from tests.fakes.providers import Anthropic, Azure, Bedrock, Gateway, Gemini, Responses

RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "299.999999s"}


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("engine.models.client._FIRST_PAUSE", 0)


async def ask(provider):
    models = Models(ModelSettings(default="m", available={"m": provider.route}))
    return await models.complete(ModelRequest(messages=[{"role": "user", "content": "Go"}]))


def error(status, message="No.", headers=None, **fields):
    return {"data": {"error": {"message": message, **fields}}, "status": status, "headers": headers}


@pytest.mark.parametrize(
    ("kind", "answer", "cause"),
    [
        (Gemini, error(429, details=[RETRY_INFO]), "a wait of 5 minutes"),
        (Gemini, error(400, details=[{"reason": "API_KEY_INVALID"}]), "not accept the API key"),
        (Azure, error(429, headers={"retry-after-ms": "300000"}), "a wait of 5 minutes"),
        (Gateway, error(429, type="insufficient_quota"), "its quota"),
        (Responses, error(429, type="insufficient_quota"), "its quota"),
        (Responses, error(400, code="context_length_exceeded"), "prompt this long"),
        (Anthropic, error(413, type="request_too_large"), "prompt this long"),
        (Anthropic, error(400, "You have reached your specified API usage limits."), "its quota"),
        (Anthropic, error(429, details={"error_code": "enforced_spend_limit_reached"}), "quota"),
    ],
)
async def test_a_failure_is_named_at_once(kind, answer, cause):
    async with kind() as provider:
        provider.script(web.json_response(**answer), "Too late.")
        with pytest.raises(ModelError, match=cause):
            await ask(provider)


def gemini_stops(reason):
    return lambda reply: reply["candidates"][0].update(finishReason=reason)


@pytest.mark.parametrize(
    ("kind", "broken"),
    [
        (Gemini, gemini_stops("MALFORMED_FUNCTION_CALL")),
        (Gemini, gemini_stops("UNEXPECTED_TOOL_CALL")),
        (Bedrock, lambda reply: reply.update(stopReason="malformed_tool_use")),
        (Gateway, lambda reply: reply["choices"][0].update(finish_reason="error")),
    ],
)
async def test_a_reply_that_broke_off_is_paid_for_but_is_not_the_answer(kind, broken):
    async with kind() as provider:
        provider.script(broken, "Whole.", *[broken] * ATTEMPTS)
        completion = await ask(provider)
        with pytest.raises(ModelError, match="broke off") as caught:
            await ask(provider)
    assert (completion.text, completion.spend.tokens) == ("Whole.", 2 * 20)
    assert caught.value.spend.tokens == ATTEMPTS * 20


@pytest.mark.parametrize(("phase", "answer"), [("final_answer", "Half"), (None, "Hm 🤔. Half")])
async def test_commentary_before_a_final_answer_is_not_the_answer(phase, answer):
    def comment(reply):
        last = reply["output"].pop()
        said = [{"type": "output_text", "text": "Hm 🤔. ", "annotations": []}]
        reply["output"] += [
            last | {"content": said, "phase": "commentary"},
            last | {"phase": phase},
        ]

    async with Responses() as provider:
        provider.script(comment)
        assert (await ask(provider)).text == answer


@pytest.mark.parametrize(
    ("kind", "section", "cached"),
    [
        (Anthropic, "usage", {"input_tokens": 2, "cache_read_input_tokens": 8}),
        (Gemini, "usageMetadata", {"cachedContentTokenCount": 8}),
        (Responses, "usage", {"input_tokens_details": {"cached_tokens": 8}}),
    ],
)
async def test_cached_tokens_are_counted_but_cost_less(kind, section, cached):
    async with kind() as provider:
        provider.script("Whole.", lambda reply: reply[section].update(cached))
        full, cheap = [(await ask(provider)).spend for _ in range(2)]
    assert cheap.tokens == full.tokens and 0 < cheap.money < full.money
