"""Our use of litellm's private names. An upgrade of litellm that moves one fails here."""

import pytest

from engine.models import library
from engine.models.client import Models
from engine.models.settings import ModelSettings
from engine.models.types import ModelRequest
from tests.fakes.providers import Anthropic, Bedrock, Gateway, Gemini, Responses
from tests.harness.waiting import eventually

REQUEST = ModelRequest(messages=[{"role": "user", "content": "Go"}])


async def spend(provider, **route):
    provider.script("Done.")
    models = Models(ModelSettings(default="m", available={"m": provider.route | route}))
    return (await models.complete(REQUEST)).spend


def counted(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(a) or real(*a, **k))
    return calls


@pytest.mark.parametrize("kind", [Anthropic, Bedrock, Gemini, Responses])
async def test_a_call_is_priced_but_not_logged(kind, monkeypatch):
    litellm = await library.load()
    logged = counted(monkeypatch, litellm.utils, "_schedule_async_success_logging")
    async with kind() as provider:
        costs = [(await spend(provider)).money for _ in range(2)]
    prices = litellm.model_cost[kind.model.rpartition("/")[2]]
    each = 10 * (prices["input_cost_per_token"] + prices["output_cost_per_token"])
    assert costs == pytest.approx([each, each])
    assert logged == []


async def test_a_callback_among_the_options_is_told_of_the_call(monkeypatch):
    litellm = await library.load()
    logged, told = counted(monkeypatch, litellm.utils, "_schedule_async_success_logging"), []

    async def callback(details, *_):
        told.append(details["messages"])

    async with Anthropic() as provider:
        await spend(provider, options={"success_callback": [callback]})
    await eventually(lambda: told)
    assert told == [REQUEST.messages] and len(logged) == 1


async def test_an_unknown_model_is_looked_up_again_only_once_the_prices_change(monkeypatch):
    litellm = await library.load()
    look_ups = counted(monkeypatch, litellm.utils, "_model_not_mapped_message")
    async with Gateway() as provider:
        assert (await spend(provider, model="openai/newcomer")).money is None
        assert look_ups
        look_ups.clear()
        assert (await spend(provider, model="openai/newcomer")).money is None
        assert not look_ups
        prices = {"input_cost_per_token": 1.0, "output_cost_per_token": 2.0}
        litellm.register_model({"newcomer": {"litellm_provider": "openai", **prices}})
        assert (await spend(provider, model="openai/newcomer")).money == 30


async def test_prices_among_the_options_are_for_that_route_alone():
    prices = {"input_cost_per_token": 1.0, "output_cost_per_token": 2.0}
    async with Gateway() as provider:
        routes = [{"model": "openai/own", "options": each} for each in ({}, prices, {})]
        assert [(await spend(provider, **route)).money for route in routes] == [None, 30, None]


async def test_a_fall_back_among_the_options_answers_and_is_priced():
    async with Anthropic() as down, Gemini() as spare:
        spare.script("Done.")
        route = down.route | {"options": {"fallbacks": [spare.route]}}
        del route["options"]["fallbacks"][0]["options"]
        models = Models(ModelSettings(default="m", available={"m": route}))
        completion = await models.complete(REQUEST)
    assert down.rejected and completion.text == "Done." and completion.spend.money > 0
