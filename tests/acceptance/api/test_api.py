"""Programs starting, reading, answering and cancelling runs over HTTP."""

import asyncio
from contextlib import aclosing

import pytest

from state.runs import history
from state.runs.watch import Watch
from tests.fakes.model import Hold
from tests.harness.programs import Caller, token
from tests.harness.redis_server import RedisServer

COUNT = """
    name: Count
    inputs:
      - {name: upto, type: number}
      - {name: tone, enum: [dry, warm], default: dry, prompt: Which tone?}
    steps: [{id: say, type: llm, message: "Count to {{ inputs.upto }}", output: said}]
"""
FORM = """
    name: Form
    steps:
      - id: ask
        type: confirmation
        message: How many?
        output: reply
        options:
          - label: Order
            action: continue
            fields: [{name: n, type: number}, {name: rush, type: boolean}, {name: to, type: array}]
"""


@pytest.fixture
def platforms():
    return ()


@pytest.fixture
def tokens(deployment):
    deployment.skill("count", COUNT)
    deployment.skill("form", FORM)
    deployment.configure(api_tokens=token("ci") | token("other", ["gat*"]), starts_per_minute=500)


@pytest.fixture
async def ci(tokens, deployment):
    return Caller(await deployment.serve())


async def test_serve_with_only_tokens_takes_a_run_to_its_question_and_its_end(tokens, deployment):
    deployment.env = {}  # no model to load, and the embedded server
    ci = Caller(await deployment.spawn())
    run = await ci.start("gate")
    assert (run["status"], run["question"]["options"]) == ("waiting", ["Open", "Keep shut"])
    assert await ci.read(run) == run
    assert "Open, Keep shut" in (await ci.answer(run, "Maybe", status=422))["error"]
    done = await ci.answer(run, "Open")
    assert (done["status"], done["summary"]) == ("completed", "The gate is open.")
    assert "ci chose “Open”" in (await ci.answer(run, "Keep shut", status=409))["error"]
    assert "already ended" in (await ci.cancel(run, status=409))["error"]


async def test_every_route_needs_a_token(ci):
    run = await ci.start("gate")
    routes = [("GET", f"/{run['run_id']}"), ("POST", "")]
    routes += [("POST", f"/{run['run_id']}/{verb}") for verb in ("answer", "cancel")]
    for method, path in routes:
        for header in ("", "Bearer", "Bearer é", "Bearer ci", "Basic ci-0123456789abcdef"):
            await ci.send(method, path, 401, {"Authorization": header})
    assert await ci.read(run) == run


async def test_a_token_has_only_its_own_runs_and_skills(ci):
    run, other = await ci.start("gate"), Caller(ci.replica, "other")
    missing = (await other.read({"run_id": "nothing"}, 404))["error"]
    same = {"error": missing.replace("nothing", run["run_id"])}
    assert await other.read(run, 404) == same
    assert await other.answer(run, "Open", status=404) == same
    assert await other.cancel(run, status=404) == same
    for skill in ("loop", "not-there"):
        assert "may not start" in (await other.start(skill, status=403))["error"]
    assert '"gate"' in (await other.start("gatr", status=404))["error"]
    assert (await ci.cancel(run))["status"] == "cancelled"


async def test_a_bad_request_names_its_field_and_calls_no_model(ci, model, redis):
    for inputs, field in [
        ({}, "upto"),
        ({"upto": "many"}, "upto"),
        ({"upto": [1]}, "upto"),
        ({"upto": 1, "tone": "cold"}, "tone"),
        ({"upto": 1, "tonr": "dry"}, "tonr"),
    ]:
        assert f'"{field}"' in (await ci.start("count", inputs, status=422))["error"]
    assert "on_behalf_of" in (await ci.start("gate", on_behalf_of="who", status=422))["error"]
    assert "Idempotency-Key" in (await ci.start("gate", key="", status=400))["error"]
    assert "wait" in (await ci.start("gate", params={"wait": "1h"}, status=400))["error"]
    for body, field in [
        (b"", "JSON"),
        (b"\xff", "JSON"),
        (b"[]", "body"),
        (b"{}", "skill"),
        (b'{"skill": "gate", "inputs": 3}', "inputs"),
        (b'{"skill": "gate", "input": {}}', "input:"),
    ]:
        assert field in (await ci.send("POST", "", 400, data=body))["error"]
    assert model.requests == [] and await redis.keys("sr:run:*") == []


async def test_an_option_s_form_takes_json_values(ci):
    run, good = await ci.start("form"), {"n": 2, "rush": True, "to": ["Oslo, Norway", "Bern"]}
    for fields, named in [({}, "n"), (good | {"n": "x"}, "n"), (good | {"m": 1}, "m")]:
        assert f'"{named}"' in (await ci.answer(run, "Order", fields, status=422))["error"]
    assert (await ci.answer(run, "Order", good))["outputs"]["reply"]["fields"] == good


async def test_an_idempotency_key_stands_for_one_request_of_one_token(ci, model):
    model.script("1 2")
    await ci.start("count", {"upto": "x"}, key="k", status=422)
    runs = await asyncio.gather(*(ci.start("count", {"upto": 2}, key="k") for _ in range(5)))
    assert runs == [runs[0]] * 5 and runs[0]["outputs"] == {"said": "1 2"}
    await ci.start("count", {"upto": 3}, key="k", status=409)
    await ci.start("count", {"upto": 2}, "bo@example.com", key="k", status=409)
    await ci.start("gate", key="k", status=409)
    assert (await Caller(ci.replica, "other").start("gate", key="k"))["skill"] == "gate"
    assert len(model.requests) == 1


async def test_many_waiting_calls_share_one_connection_and_all_hear_the_end(ci, model, redis):
    model.script(held := Hold("1"))
    run = await ci.start("count", {"upto": 1}, params={"wait": 0})
    await held.arrived.wait()
    assert (await ci.read(run, wait="0.05"))["status"] == "running"
    waiting = asyncio.gather(*(ci.read(run) for _ in range(150)))
    assert (await ci.answer(await ci.start("gate"), "Open"))["status"] == "completed"
    blocked = [c for c in await redis.client_list() if c["cmd"] == "xread" and "b" in c["flags"]]
    assert len(blocked) < 5
    held.release()
    assert {each["status"] for each in await waiting} == {"completed"}


async def test_a_stopping_replica_answers_the_calls_that_wait(ci):
    run = await ci.start("gate")
    waiting = asyncio.create_task(ci.read(run, until="end"))
    await ci.read(run, until="end", wait="0.1")
    await ci.replica.stop()
    assert await waiting == run


async def test_without_redis_nothing_is_confirmed(tokens, deployment, tmp_path):
    with RedisServer(tmp_path / "own-redis") as server:
        deployment.env["REDIS_URL"] = server.url
        ci = Caller(await deployment.serve(role="web"))
        run = await ci.start("gate", params={"wait": 0})
    assert "not confirmed" in (await ci.start("gate", status=503))["error"]
    await ci.read(run, 503)
    await ci.cancel(run, status=503)


async def test_followers_of_one_run_each_catch_up_from_their_own_record(ci, redis):
    run = await ci.start("gate")
    async with aclosing(Watch(redis)) as watch:
        everything = await watch.entries(run["run_id"])
        places = [history.position(id) for id, _ in everything]
        *behind, level = (asyncio.create_task(watch.entries(run["run_id"], at)) for at in places)
        assert await asyncio.gather(*behind) == [everything[n:] for n in range(1, len(places))]
        assert behind and not level.done()
        await ci.cancel(run)
        records = history.Reader().records([*everything, *await level])
        assert [record.number for record in records] == [*range(1, len(records) + 1)]
        assert records[-1].what == "ended"
