"""An answer starts from the run that its replica remembers, and counts only if Redis agrees."""

from contextlib import AsyncExitStack

import pytest

from engine.machine import events
from engine.refusal import Refused
from skillrelay.settings import load_settings
from skillrelay.wiring import wired
from state import keys
from state.commit import recent
from state.runs import store
from state.runs.retention import Retention
from tests.machine.bench import ANA, THREAD, confirm, option

AGAIN, OTHERWISE = 0, 1
STEP = confirm("ask", options=[option(label, "goto", "ask") for label in ("Again", "Otherwise")])


@pytest.fixture
async def relays(deployment, monkeypatch):
    for name, value in deployment.env.items():
        monkeypatch.setenv(name, value)
    deployment.skill("round", {"name": "Round", "steps": [STEP | {"output": "said"}]})
    settings = load_settings(deployment.config)
    async with AsyncExitStack() as stack:
        yield [(await stack.enter_async_context(wired(settings))).relay for _ in range(2)]


async def asking(relay):
    run = await relay.start(await relay.skill("round"), {}, ANA, THREAD)
    await relay.apply(run.id, events.Placed(THREAD, THREAD))
    return run.id


async def round_trips(redis, answering):
    await redis.config_resetstat()
    await answering
    return (await redis.info("commandstats"))["cmdstat_evalsha"]["calls"]


async def test_an_answer_is_one_round_trip_until_its_run_has_left_the_cache(
    relays, redis, monkeypatch
):
    one, _ = relays
    id = await asking(one)
    assert await round_trips(redis, one.answer(id, ANA, THREAD, 1, AGAIN)) == 1
    monkeypatch.setattr(recent, "_BYTES", 100)
    await asking(one)
    assert await round_trips(redis, one.answer(id, ANA, THREAD, 2, AGAIN)) == 2


async def test_a_replica_that_is_behind_takes_the_open_question_and_not_a_settled_one(relays):
    one, other = relays
    id = await asking(one)
    await other.answer(id, ANA, THREAD, 1, AGAIN)
    assert (await one.answer(id, ANA, THREAD, 2, OTHERWISE)).question.number == 3
    with pytest.raises(Refused, match=r"already settled.*Otherwise"):
        await other.answer(id, ANA, THREAD, 2, AGAIN)


async def test_a_remembered_run_that_was_removed_with_its_skill_is_refused(relays, monkeypatch):
    one, other = relays
    monkeypatch.setattr(store, "_SKILLS_CACHED", 0)
    id = await asking(one)
    await other.cancel(id, ANA)
    await Retention(runs=-1, audit=0).apply(other.store)
    with pytest.raises(store.NoSuchRun):
        await one.answer(id, ANA, THREAD, 1, AGAIN)


async def test_a_commit_that_redis_has_lost_does_not_come_back_from_memory(relays, redis):
    one, _ = relays
    id = await asking(one)
    await one.answer(id, ANA, THREAD, 1, AGAIN)
    # As if a failover had undone that commit, and another had then reached the same version.
    stored = await redis.hget(keys.run(id), "json")
    rewritten = stored.replace('"title":"Round"', '"title":"What Redis has"')
    await redis.hset(keys.run(id), mapping={"json": rewritten, "token": "another"})
    assert (await one.answer(id, ANA, THREAD, 2, AGAIN)).title == "What Redis has"
