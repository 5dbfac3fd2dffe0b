"""Packed history and audit entries read back as they were written, whoever wrote them."""

import json
import random
import zlib
from contextlib import suppress

import pytest
from redis.exceptions import TimeoutError as RedisTimeoutError

from engine.machine.effects import Record
from engine.machine.records import RECORDS
from engine.refusal import Refused
from engine.testing.export import export
from state import keys
from state.commit.change import Change
from state.commit.committer import Conflict
from state.runs import audit, history, packing
from tests.integration.test_parts import new_store
from tests.machine.bench import ANA, Bench, confirm, skill_of
from tests.machine.drawing import Drawing
from tests.machine.test_random_exports import World

WORDS = ["plain", "Zoë", "日本語", "🎉", "\n", "\r", "\u2028", "\x85", "\0", '"', "\\", "{}", " "]
KEY = keys.history("r1")


def text_of(rng, words):
    return "".join(rng.choice(WORDS) + str(rng.randrange(1000)) for _ in range(words))


class Writing:
    """One run, to which made-up records are committed."""

    def __init__(self, redis):
        self.redis, self.records, self.question = redis, [], 0
        self.bench = Bench(skill_of(confirm("ask")))

    async def start(self, store):
        await store.create(self.bench.skill, self.bench.run, [], Change())
        return self

    def add(self, text, what="prompt"):
        place = {"question": self.question, "number": len(self.records) + 1}
        self.records.append(Record(**place, at=1.5, what=what, by=[ANA], detail={"text": text}))
        return self.records[-1]

    async def commit(self, store, *records):
        """As the relay does, it tries again after a conflict. Twice must be enough."""
        with suppress(Conflict):
            return await store.save(await store.load("r1"), self.bench.run, records, Change())
        return await store.save(await store.load("r1"), self.bench.run, records, Change())

    async def check(self):
        assert await history.read(self.redis, "r1") == self.records
        for question in range(self.question + 2):
            wanted = [record for record in self.records if record.question == question]
            assert await history.read(self.redis, "r1", question) == wanted

    async def chains(self):
        return {fields["chain"] for _, fields in await self.redis.xrange(KEY)}


def lose_next_reply(store, then):
    """The commit is applied, and then either sent again or given up."""
    send = store.committer._send

    async def losing(*body):
        if not all(replies := await send(*body)):
            return replies
        del store.committer._send
        if then == "given up":
            raise RedisTimeoutError
        return await send(*body)

    store.committer._send = losing


@pytest.mark.parametrize("seed", range(6))
async def test_any_records_read_back_whole_by_question_and_in_pages(seed, redis):
    rng, stores = random.Random(seed), [new_store(redis) for _ in range(3)]
    writing, text = await Writing(redis).start(stores[0]), ""
    for _ in range(rng.randrange(4)):
        old = writing.add(text_of(rng, 5))
        await redis.xadd(KEY, {"format": 1, "json": old.model_dump_json()}, f"0-{old.number}")
    backup = None

    for _ in range(40):
        store, kept, new = rng.choice(stores), len(writing.records), []
        for _ in range(rng.randint(1, 4)):
            writing.question += rng.random() < 0.2
            if rng.random() < 0.15:
                text = text_of(rng, rng.choice([0, 10, 300, 2000, 7000]))
            new.append(writing.add(text + text_of(rng, 2)))
        match rng.choice(["restart", "conflict", "repeated", "given up", "backup", *"....."]):
            case "restart":
                stores[stores.index(store)] = store = new_store(redis)
            case "conflict":
                stale, loser = await store.load("r1"), new[0].model_copy(update={"what": "reply"})
                await writing.commit(rng.choice(stores), new.pop(0))
                with pytest.raises(Conflict):
                    await store.save(stale, stale.run, [loser], Change())
            case "repeated" | "given up" as then:
                lose_next_reply(store, then)
            case "backup" if not backup:
                names = (KEY, keys.run("r1"), keys.chains("r1"))
                backup = kept, names
                for name in names:
                    await redis.copy(name, f"backup:{name}")
            case "backup":  # Redis goes back in time under replicas that keep running.
                (kept, names), backup, new = backup, None, []
                del writing.records[kept:]
                for name in names:
                    await redis.delete(name)
                    if await redis.exists(f"backup:{name}"):
                        await redis.rename(f"backup:{name}", name)
        with suppress(RedisTimeoutError):
            await writing.commit(store, *new)

    await writing.check()
    reader, entries, paged = history.Reader(), await redis.xrange(KEY), []
    while entries:
        size = rng.randint(1, 9)
        paged, entries = paged + reader.records(entries[:size]), entries[size:]
    assert paged == writing.records


async def test_a_replica_does_not_build_on_an_entry_that_redis_has_lost(redis):
    one, two = new_store(redis), new_store(redis)
    writing = await Writing(redis).start(one)
    await writing.commit(one, writing.add("What only the first replica saw"))
    await redis.flushall()

    writing = await Writing(redis).start(two)
    await writing.commit(two, writing.add("Another text in the same place"))
    await writing.commit(one, writing.add("What only the first replica saw"))
    await writing.check()


async def test_a_prompt_like_an_earlier_one_takes_little_room_on_either_replica(redis):
    stores, prompt = [new_store(redis), new_store(redis)], text_of(random.Random(0), 1000)
    writing = await Writing(redis).start(stores[0])
    for turn in range(20):
        store, stale = stores[turn % 2], await stores[0].load("r1")
        await writing.commit(store, writing.add(f"Turn {turn}. {prompt}"))
        with pytest.raises(Conflict):  # A lost race costs no chain.
            await store.save(stale, stale.run, writing.records[-1:], Change())
    sizes = [len(fields["packed"]) for _, fields in await redis.xrange(KEY)]
    assert min(sizes[:2]) > 3000 and max(sizes[2:]) < 300


async def test_chains_and_what_a_replica_remembers_are_bounded(redis, monkeypatch):
    store = new_store(redis)
    writing = await Writing(redis).start(store)
    for _ in range(7):
        await writing.commit(store, writing.add("word " * 20_000))
    assert len(await writing.chains()) == 3

    monkeypatch.setattr(history, "_BYTES_CACHED", packing.WINDOW)
    other = Bench(writing.bench.skill)
    other.run.id = "r2"
    await store.create(other.skill, other.run, other.effects, Change())
    await writing.commit(store, writing.add("word"))
    assert len(await writing.chains()) == 4
    await writing.check()


async def test_a_missing_entry_is_an_error_and_never_other_text(redis):
    store = new_store(redis)
    writing = await Writing(redis).start(store)
    for text in ("Pay Ana", "Pay Bob", "Pay Bob"):
        await writing.commit(store, writing.add(text))
    await redis.xdel(KEY, "0-2")
    with pytest.raises(zlib.error):
        await history.read(redis, "r1")


async def test_what_is_left_of_a_trimmed_audit_log_still_reads(redis):
    rng, store = random.Random(0), new_store(redis)
    writing = await Writing(redis).start(store)
    plain = {"run": "r0", "skill": "old", "what": "started"}
    for _ in range(6):
        await writing.commit(store, writing.add(text_of(rng, 50), "answered"))
        await redis.xadd(keys.AUDIT, {"format": 1, "json": json.dumps(plain)})
    whole = [entry async for entry in audit.entries(redis)]
    assert [entry["detail"] for entry in whole[::2]] == [r.detail for r in writing.records]
    await redis.delete(KEY, keys.chains("r1"), keys.run("r1"))
    for left in range(11, 0, -1):
        await redis.xtrim(keys.AUDIT, maxlen=left, approximate=False)
        assert [entry async for entry in audit.entries(redis)] == whole[-left:]


def shown(bench, records):
    """What the graph and `export` make of these records."""
    drawn = {name: v for name, v in vars(Drawing(bench.skill, records)).items() if name[0] != "_"}
    try:
        return drawn, export(bench.skill, bench.run, records, bench.rules)
    except Refused as refusal:
        return drawn, str(refusal)


async def test_graph_export_and_audit_show_a_varied_run_as_plain_entries_would(redis):
    seen = set()
    for seed in range(10):
        await redis.flushall()
        world, stores = World(seed), [new_store(redis), new_store(redis)]
        bench = world.bench
        await stores[0].create(bench.skill, bench.run, bench.effects, Change())
        for move in range(25):
            done, store = len(bench.effects), stores[move % 2]
            world.move()
            new = [effect for effect in bench.effects[done:] if isinstance(effect, Record)]
            with suppress(Conflict):  # A run that ended and is retried has no chains.
                await store.save(await store.load("r1"), bench.run, new, Change())
                continue
            await store.save(await store.load("r1"), bench.run, new, Change())

        made = (effect for effect in bench.effects if isinstance(effect, Record))
        plain = [Record.model_validate_json(record.model_dump_json()) for record in made]
        read = await history.read(redis, "r1")
        assert read == plain and shown(bench, read) == shown(bench, plain)
        assert [entry async for entry in audit.entries(redis)] == [
            {"run_id": "r1", "skill": bench.run.skill}
            | record.model_dump(mode="json", exclude={"question", "number"})
            for record in plain
            if RECORDS[record.what].audited is True
        ]
        seen |= {record.what for record in read}
    assert seen >= {"child_started", "item_done", "prompt", "write_finished", "retried"}
