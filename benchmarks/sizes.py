"""Redis memory for a waiting run, and the bytes stored after 100 turns against the rival's."""

import asyncio
from collections import Counter

from redis.asyncio import Redis

from benchmarks.support import report
from benchmarks.support.games import settle, start_games
from benchmarks.support.rival import side_by_side
from state import keys

TURNS = 100
WAITING = 100


async def _play(bot):
    [game] = await start_games(bot, 1, model_seconds=0)
    await game.play(TURNS)
    await settle()
    return game


async def _stream_bytes(redis, key):
    return sum(_bytes(fields) for _, fields in await redis.xrange(key))


def _bytes(fields):
    return sum(len(name) + len(value) for name, value in fields.items())


async def _memory(redis):
    """Of every key in Redis, so that shared indexes and timers count too."""
    used = Counter()
    for key in await redis.keys():
        kinds = {"history": keys.history(""), "audit": keys.AUDIT}
        kind = next((k for k, start in kinds.items() if key.decode().startswith(start)), "run")
        used[kind] += await redis.memory_usage(key, samples=0) or 0
    return used


async def measure():
    async with side_by_side() as bots, Redis.from_url(bots["skillrelay"].redis.url) as redis:
        game, *_ = await asyncio.gather(*map(_play, bots.values()))
        rig = bots.pop("skillrelay")
        hashes = (keys.run(game.run_id), keys.cards(game.run_id))
        record = sum([_bytes(await redis.hgetall(key)) for key in hashes])
        history = await _stream_bytes(redis, keys.history(game.run_id))
        audit = await _stream_bytes(redis, keys.AUDIT)
        assert record and history and audit
        sizes = {"our run record": record, "our history": history, "our audit log": audit}
        sizes |= {name: rival.stored_bytes() for name, rival in bots.items()}
        for name, size in sizes.items():
            report.figure(f"{TURNS} turns: {name}", size / 1000, "kB")
        rival, thrifty = (sizes[name] for name in bots)
        report.figure("our run record over the rival's", record / rival, "times", 1 / 20)
        report.figure("  when it saves only at waits", record / thrifty, "times")
        report.figure("  with our history and audit", (record + history + audit) / rival, "times")

        before = await _memory(redis)
        await start_games(rig, WAITING, model_seconds=0)
        each = {
            kind: size / WAITING / 1000 for kind, size in (await _memory(redis) - before).items()
        }
        report.figure("memory for a waiting run", each["run"], "kB", 8)
        report.figure("  its history, beside that", each["history"], "kB")
        report.figure("  its part of the audit log", each.get("audit", 0), "kB")
