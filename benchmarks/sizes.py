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


def _kind(key):
    starts = {"history": (keys.history(""), keys.chains("")), "audit": keys.AUDIT}
    return next((kind for kind, start in starts.items() if key.decode().startswith(start)), "run")


def _bytes(value):
    if isinstance(value, dict):
        return _bytes(list(value.items()))
    if isinstance(value, list | tuple | set):
        return sum(map(_bytes, value))
    return 8 if isinstance(value, float) else len(value or b"")


async def _stored(redis):
    """By key: the bytes of its name and of all that it holds, with ids, fields and scores."""
    readers = {
        b"string": redis.get,
        b"hash": redis.hgetall,
        b"set": redis.smembers,
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"zset": lambda key: redis.zrange(key, 0, -1, withscores=True),
        b"stream": redis.xrange,
        b"none": redis.get,  # It has just expired.
    }
    held = {key: await readers[await redis.type(key)](key) for key in await redis.keys()}
    return {key: len(key) + _bytes(value) for key, value in held.items()}


async def _memory(redis):
    """Of every key in Redis, so that shared indexes and timers count too."""
    used = Counter()
    for key in await redis.keys():
        used[_kind(key)] += await redis.memory_usage(key, samples=0) or 0
    return used


async def measure():
    async with side_by_side() as bots, Redis.from_url(bots["skillrelay"].redis.url) as redis:
        game, *_ = await asyncio.gather(*map(_play, bots.values()))
        rig = bots.pop("skillrelay")
        stored = await _stored(redis)
        record = sum(stored[key(game.run_id).encode()] for key in (keys.run, keys.cards))
        history, audit = (
            sum(size for key, size in stored.items() if _kind(key) == kind)
            for kind in ("history", "audit")
        )
        assert record and history and audit
        everything = sum(stored.values())
        sizes = {"our run record": record, "our history": history, "our audit log": audit}
        sizes["our skill, indexes and all else"] = everything - sum(sizes.values())
        sizes["all of ours"] = everything
        sizes |= {name: rival.stored_bytes() for name, rival in bots.items()}
        for name, size in sizes.items():
            report.figure(f"{TURNS} turns: {name}", size / 1000, "kB")
        rival, thrifty = (sizes[name] for name in bots)
        report.figure("our run record over the rival's", record / rival, "times", 1 / 20)
        report.figure("  when it saves only at waits", record / thrifty, "times")
        report.figure("all of ours over the rival's", everything / rival, "times", 0.2)
        report.figure("  when it saves only at waits", everything / thrifty, "times")

        before = await _memory(redis)
        await start_games(rig, WAITING, model_seconds=0)
        each = {
            kind: size / WAITING / 1000 for kind, size in (await _memory(redis) - before).items()
        }
        report.figure("memory for a waiting run", each["run"], "kB", 8)
        report.figure("  its history, beside that", each["history"], "kB")
        report.figure("  its part of the audit log", each.get("audit", 0), "kB")
