"""A run's large values, stored beside its record."""

import json

import pytest

from engine.machine import events
from state import keys
from state.commit.change import Change
from state.commit.committer import Committer, Conflict
from state.commit.jobs import POST, Job
from state.runs import parts
from state.runs.retention import Retention
from state.runs.store import Store
from state.timings import Timings
from state.workers.claims import Outbox
from tests.machine.bench import ANA, Bench, confirm, llm, option, skill_of, tool

LONG, LONGER = "é" * 20_000, "é" * 30_000
AGAIN = confirm("ask", options=[option("Again", "goto", "say")])


def new_store(redis):
    return Store(redis, Committer(redis, Timings()))


async def saved(redis, reply):
    store, bench = new_store(redis), Bench(skill_of(llm("say", output="said"), AGAIN))
    bench.reply(reply)
    await store.create(bench.skill, bench.run, bench.effects, Change())
    return store, bench


async def stored_parts(redis):
    fields = await redis.hgetall(keys.run("r1"))
    return [json.loads(text) for name, text in fields.items() if name.startswith("part:")]


@pytest.mark.parametrize(
    ("reply", "apart"), [("word " * 1000 + "end", False), (LONG, True), ("part:0123", True)]
)
async def test_another_replica_reads_the_same_run_from_a_claim(reply, apart, redis):
    _, bench = await saved(redis, reply)
    assert await stored_parts(redis) == [reply] * apart
    other = new_store(redis)
    (claim,) = await Outbox(other, Timings()).take([Job("r1", POST)])
    assert (await other.stored_in(claim)).run == bench.run


async def test_a_part_lasts_as_long_as_the_record_names_it(redis):
    store, bench = await saved(redis, LONG)
    before, other = await store.load("r1"), new_store(redis)
    (claim,) = await Outbox(other, Timings()).take([Job("r1", POST)])
    bench.choose("Again")
    bench.reply(LONGER)
    after = await store.save(before, bench.run, [], Change())
    with pytest.raises(Conflict):
        await store.save(before, before.run, [], Change())
    assert await stored_parts(redis) == [LONGER]
    assert (await other.stored_in(claim)).run == bench.run

    bench.send(events.Cancelled(ANA))
    await store.save(after, bench.run, [], Change())
    await Retention(runs=0, audit=0).apply(other)
    assert await stored_parts(redis) == []


async def test_a_part_that_has_left_the_cache_is_read_again(redis, monkeypatch):
    monkeypatch.setattr(parts, "_BYTES_CACHED", 50_000)
    store, bench = await saved(redis, LONG)
    said = bench.outputs["said"]
    assert (await store.load("r1")).run.frames[0].outputs["said"] is said
    await store.create(bench.skill, bench.run.model_copy(update={"id": "r2"}), [], Change())
    again = (await store.load("r1")).run.frames[0].outputs["said"]
    assert again == said
    assert again is not said


@pytest.mark.parametrize(("prepared", "focus"), [(1, 0), (1, 1), (3, 3), (3, 0), (6, 0)])
async def test_a_format_1_for_each_goes_on_from_any_point(prepared, focus, redis):
    step = tool("each", params={"n": "{{ item }}"}, for_each=list(range(7)), output="all")
    bench = Bench(skill_of(step))
    first = bench.work
    bench.prepare()
    old = bench.run.model_dump(mode="json")
    call = old["frames"][0]["visit"]["calls"][0]["call"]
    calls = [{"name": "put", "arguments": {"n": n}} for n in range(1, 7)]
    for pending in calls[:prepared]:
        pending["call"] = call | {"arguments": pending["arguments"]}
    visit = {"started_at": bench.now, "begun": True, "items": list(range(7)), "calls": calls}
    old["frames"][0]["visit"] = visit | {"results": ["part:0"], "focus": focus}
    old["awaiting"] = old["effects"] = 99
    await redis.hset(keys.run("r1"), mapping={"format": 1, "version": 1, "json": json.dumps(old)})

    bench.run = (await new_store(redis).load("r1")).run
    bench.effects = [first.model_copy(update={"id": 99, "arguments": {"n": focus + 1}})]
    bench.settle().choose("Approve")
    assert bench.settle().outputs["all"] == ["part:0"] + ["done"] * 6
    assert [sent["arguments"]["n"] for sent in bench.sent] == [1, 2, 3, 4, 5, 6]
