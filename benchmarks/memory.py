"""Retrieval from 10,000 passages, and clicks while a replica indexes and searches them."""

import asyncio
import itertools
import random
import time

from redis.asyncio import Redis

from benchmarks.support import report
from benchmarks.support.games import click, start_games
from benchmarks.support.rig import running
from state.memory import Memory

SKILL = """
    name: Recall
    inputs: [{name: topic}]
    memory: [{collection: runbooks, query: "{{ inputs.topic }}"}]
    steps:
      - {id: show, type: confirmation, message: "Found {{ memory.runbooks.size }}"}
"""
# As in prose, the nth commonest word is 1/n as frequent: a query's common words match nearly all.
_WORDS = [f"w{n}" for n in range(20_000)]
_WEIGHTS = list(itertools.accumulate(1 / n for n in range(1, len(_WORDS) + 1)))
_random = random.Random(0)


def prose(words):
    return " ".join(_random.choices(_WORDS, cum_weights=_WEIGHTS, k=words))


async def measure():
    texts = {
        f"{file}.md": "\n\n".join(f"# {prose(3)}\n\n{prose(120)}" for _ in range(100))
        for file in range(100)
    }
    async with running() as rig, Redis.from_url(rig.redis.url, decode_responses=True) as redis:
        memory = Memory(redis)
        stored = await memory.add("runbooks", texts)
        assert sum(map(len, stored.values())) == 10_000
        report.times("first search, which indexes", [await _search(memory, 10)])
        for words in (3, 10, 100):
            times = [await _search(memory, words) for _ in range(100)]
            report.times(f"warm search, {words} words", times, p99=50)
        await _clicks(rig, memory)


async def _search(memory, words):
    query, began = prose(words), time.perf_counter()
    await memory.search("runbooks", query, 5)
    return time.perf_counter() - began


async def _clicks(rig, memory):
    rig.deployment.skill("recall", SKILL)
    rig.deployment.configure(policies=[{"memory": ["runbooks"]}])
    await rig.replicas[0].stop()
    rig.replicas = [await rig.deployment.spawn()]
    games = await start_games(rig, 25)
    for label, is_busy in (("memory idle", False), ("indexing and searching", True)):
        clicking = asyncio.create_task(click(games, per_second=5, seconds=6))
        runs = 0
        while is_busy and not clicking.done():
            await _recall(rig, memory)
            runs += 1
        turns = await clicking
        report.times(f"click, {label}", (t.acknowledged - t.clicked for t in turns), p99=100)
    print(f"  indexes built and searched meanwhile: {runs}")


async def _recall(rig, memory):
    """One run, after a change that makes the replica index everything again."""
    person, channel = rig.slack.person(), rig.slack.add_channel()
    await memory.remove("runbooks", "absent.md")
    await person.command(f"recall w0 {prose(9)}", channel)
    async with asyncio.timeout(20):
        while "Found 5" not in (await rig.slack.posts[channel].get())[1].words:
            pass
