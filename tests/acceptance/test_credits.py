"""Prices, budgets and the ledger, as people, programs and the operator meet them."""

import asyncio
import json
import time
from dataclasses import replace

import pytest

from engine.credits import Price
from engine.machine.run import Run
from state import keys
from state.ledger import Ledger
from state.runs import history
from tests.fakes.model import Hold, cut_off
from tests.harness import terminal
from tests.harness.deployment import QUICK
from tests.harness.programs import Caller, token
from tests.harness.waiting import eventually

cli = terminal.cli

SAY = {"id": "say", "type": "llm", "message": "Say it.", "output": "said"}
#: A credit a token, so that sums are whole.
MODELS = {"available": {"dear": {"model": "openai/dear", "credits_per_1k_tokens": 1000}}}


@pytest.fixture(autouse=True)
def shop(deployment, model):
    model.respond = lambda body: "Said."
    deployment.configure(
        people={"ana": {"slack": "U0ANA"}},
        groups={"sre": ["ana"]},
        api_tokens=token("ci"),
        models=MODELS | {"modes": {"best": "dear"}},
        starts_per_minute=500,
    )

    def skill(id, *steps, plan=None, **more):
        pricing = {"pricing": {"plan": plan, "credits": 5}} if plan else {}
        manifest = {"name": id, "models": {"mode": "best"}, "steps": list(steps or [SAY])}
        deployment.skill(id, manifest | pricing | more)

    return skill


@pytest.fixture
def report(cli):
    async def as_json(*words):
        done = await cli(*words, "--json")
        assert done.exit_code == 0, done.output
        return json.loads(done.stdout)

    return as_json


async def bought(ci, skill):
    """Whether the run asked for its price. It is taken to its end."""
    run = await ci.start(skill)
    if asked := run["status"] == "waiting":
        run = await ci.answer(run, "Buy")
    assert run["status"] == "completed", run
    return asked


async def test_each_plan_is_paid_as_often_as_it_says(shop, deployment, cli, report, redis):
    shop("free")
    for plan in ("credit_premium", "one_time", "subscription"):
        shop(plan.replace("_", "-"), plan=plan)
    shop("parent", {"id": "kid", "type": "skill", "ref": "credit-premium"})
    await cli("credits", "grant", "api:ci", "31")
    replica = await deployment.serve()
    ci = Caller(replica)

    plans = ("free", "credit-premium", "one-time", "subscription")
    asked = [[await bought(ci, skill) for _ in range(2)] for skill in plans]
    assert asked == [[False, False], [True, True], [True, False], [True, False]]
    assert await bought(ci, "parent")
    field = '["api:ci","subscription"]'
    until = int(await redis.hget(keys.ENTITLEMENTS, field))
    assert until == pytest.approx(time.time() + 30 * 86400, abs=120)
    await redis.hset(keys.ENTITLEMENTS, field, until - 30 * 86400)
    assert await bought(ci, "subscription")
    await replica.stop()  # its log would mix with the command's output

    found = await report("credits")
    assert found["balances"] == [{"person": "api:ci", "credits": 1}]
    earned = {row["skill"]: row["credits"] for row in found["earnings"]}
    assert earned == {"credit-premium": 15, "one-time": 5, "subscription": 10}
    lapses = {row["skill"]: bool(row["until"]) for row in found["entitlements"]}
    assert lapses == {"one-time": False, "subscription": True}


@pytest.mark.parametrize("was_debited", [True, False])
async def test_a_purchase_cut_off_and_then_cancelled_is_recorded_if_it_was_made(
    shop, deployment, cli, redis, was_debited
):
    shop("paid", plan="credit_premium")
    await cli("credits", "grant", "api:ci", "7")
    ci = Caller(await deployment.serve(role="web"))
    worker = await deployment.serve(role="worker")
    run = await ci.start("paid")
    await worker.stop()
    await ci.answer(run, "Buy", params={"wait": 0})
    key, ledger = keys.run(run["run_id"]), Ledger(redis, [])
    if was_debited:
        stored = Run.model_validate_json(await redis.hget(key, "json"))
        await ledger.purchase(stored, stored.owed)
    await ci.cancel(run, params={"wait": 0})
    await deployment.serve(role="worker")

    async def is_done():
        return not any(name.startswith("work:") for name in await redis.hkeys(key))

    await eventually(is_done)
    recorded = [record.what for record in await history.read(redis, run["run_id"])].count(
        "purchased"
    )
    assert (recorded, await ledger.balance("api:ci")) == ((1, 2) if was_debited else (0, 7))


async def test_in_chat_no_model_is_called_without_an_entitlement_or_over_budget(
    shop, deployment, cli, model, ana, bo
):
    shop("paid", plan="one_time")
    shop("free")
    deployment.configure(budgets=[{"per": "person", "credits": 1, "period": "week"}])
    await cli("credits", "grant", "slack:U0ANA", "7")
    await deployment.serve()

    assert "credits grant slack:U0BO" in (await bo.ask("paid")).words
    thread = await ana.start("paid")
    await bo.reply_to(bo.person.press(await thread.question("5 credits"), "Buy"))
    assert model.requests == []
    await thread.choose("Buy")
    await thread.ends("completed")
    assert "budget of 1 credit a week" in (await ana.ask("free")).words
    assert len(model.requests) == 1

    hers, his = (await ana.ask("usage")).words, (await bo.ask("usage")).words
    assert all(words in hers for words in ("2 credits", "paid is paid for", "0 credits left"))
    assert "1 credit left" in his
    assert "paid" not in his


async def test_a_balance_spent_since_the_question_fails_the_run_before_any_model_call(
    shop, deployment, cli, model
):
    shop("paid", plan="credit_premium")
    await cli("credits", "grant", "api:ci", "5")
    ci = Caller(await deployment.serve())
    first, second = await ci.start("paid"), await ci.start("paid")
    assert (await ci.answer(first, "Buy"))["status"] == "completed"
    assert "more than your balance of 0 credits" in json.dumps(await ci.answer(second, "Buy"))
    assert len(model.requests) == 1


async def test_a_schema_failure_and_an_unusable_reply_are_charged(shop, cli, report, model):
    shop("strict", output={"data": "{{ outputs.said }}", "schema": {"type": "object"}})
    model.script("Not an object.", cut_off())
    runs = [json.loads((await cli("run", "strict", "--json")).stdout) for _ in range(2)]
    assert [run["status"] for run in runs] == ["failed", "failed"]

    [total] = await report("usage", "--by", "skill")
    assert (total["skill"], total["calls"], total["schema_mismatched"]) == ("strict", 2, 1)
    assert total["credits"] == total["tokens"] > 0
    call, check = await report("usage", runs[0]["run_id"])
    assert (call["step"], call["model"], call["money"]) == ("say", "openai/dear", None)
    assert (call["calls"], check["schema_mismatched"]) == (1, 1)
    assert "There is no run" in (await cli("usage", "nothing")).output


async def test_a_mode_selects_the_operators_model_and_each_model_has_its_rate(
    shop, deployment, cli, report, model
):
    deployment.env["SKILLRELAY_MODEL"] = "openai/gpt-4o"
    shop("best")
    shop("fast", models={"mode": "fast"})
    for skill in ("best", "fast"):
        assert (await cli("run", skill)).exit_code == 0
    assert [body["model"] for body in model.requests] == ["dear", "gpt-4o"]

    dear, default = await report("usage", "--by", "model")
    assert (dear["credits"], dear["money"]) == (dear["tokens"], None)
    assert default["credits"] == default["tokens"] / 1000
    assert default["money"] > 0
    _heading, line, _ = (await cli("usage")).stdout.splitlines()
    assert line.split()[:4] == ["terminal:local", "best", "openai/dear", "1"]


async def test_a_grant_needs_a_real_account_and_a_real_amount_and_is_audited(cli, report):
    assert (await cli("credits", "grant", "ana", "10")).stdout == "ana now has 10 credits.\n"
    assert (await cli("credits", "grant", "slack:U0ANA", "-2.5")).exit_code == 0
    refusals = [
        ("anna", "1", 'Did you mean "ana"?'),
        ("api:cii", "1", 'Did you mean "api:ci"?'),
        ("slack:ana", "1", "nobody's account"),
        ("sre", "1", "is a group"),
        ("ana", "-8", "only 7.5 credits"),
        *(("ana", amount, "Give an amount") for amount in ("0", "nan", "inf", "1e30")),
    ]
    for who, amount, words in refusals:
        done = await cli("credits", "grant", who, amount)
        assert (done.exit_code, words in done.output) == (2, True), done.output

    assert ["ana", "7.5"] in map(str.split, (await cli("credits")).stdout.splitlines())
    entries = await report("audit", "--what", "granted")
    assert [entry["detail"] for entry in entries] == [
        {"to": "ana", "credits": amount} for amount in (10, -2.5)
    ]
    assert (await cli("audit")).stdout.count("granted") == 2
    assert await report("audit", "--run", "*", "--skill", "*") == []


async def test_fifty_runs_and_a_kill_9_leave_an_exact_ledger_and_a_bounded_overspend(
    shop, deployment, cli, report, model, redis
):
    """The kill cuts off every first call. Half the runs owe 5 each, and half the same 5."""
    steps = [SAY | {"id": f"say{n}", "output": f"said{n}"} for n in range(4)]
    shop("each", *steps, plan="credit_premium")
    shop("once", *steps, plan="one_time")
    budget = 1000
    deployment.configure(budgets=[{"per": "all", "credits": budget, "period": "month"}])
    await cli("credits", "grant", "api:ci", "1000")
    web, process = await deployment.serve(role="web"), await deployment.spawn(role="worker")
    ci = Caller(web)
    runs = await asyncio.gather(*(ci.start(skill) for skill in ("each", "once") * 25))

    model.respond = lambda body: Hold()
    ending = asyncio.gather(*(ci.answer(run, "Buy") for run in runs))
    await eventually(lambda: len(model.requests) == 50, explain=lambda: process.log)
    process.kill()
    model.reset()
    model.respond = lambda body: "Said."
    # As if each purchase had been made, but its worker had died before reporting it.
    ledger, before = Ledger(redis, []), await redis.hgetall(keys.BALANCES)
    for run in runs:
        stored = Run.model_validate_json(await redis.hget(keys.run(run["run_id"]), "json"))
        await ledger.purchase(stored, [Price(skill="each", plan="credit_premium", credits=5)])
    assert await redis.hgetall(keys.BALANCES) == before

    # On a busy machine a short claim would lapse, and its call be made again.
    worker = await deployment.serve(role="worker", timings=replace(QUICK, lease=5))
    await ending

    async def ended():
        found = await asyncio.gather(*map(ci.read, runs))
        return all(run["status"] != "running" for run in found) and found

    assert any("budget of 1,000 credits" in json.dumps(run) for run in await eventually(ended))
    await asyncio.gather(web.stop(), worker.stop())

    records = [record for run in runs for record in await history.read(redis, run["run_id"])]
    replies = [record.detail["tokens"] for record in records if record.what == "reply"]
    [total] = await report("usage", "--by", "person")
    assert total["calls"] == len(replies) == len(model.requests)
    assert total["tokens"] == total["credits"] == sum(replies)
    assert budget <= total["credits"] < budget + len(runs) * max(replies)
    assert budget + len(runs) * max(replies) < len(runs) * len(steps) * min(replies)
    found = await report("credits")
    assert [row["credits"] for row in found["earnings"]] == [25 * 5, 5]
    assert found["balances"] == [{"person": "api:ci", "credits": 1000 - 26 * 5}]
