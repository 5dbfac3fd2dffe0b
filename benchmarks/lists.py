"""`inbox` and `runs`, with no other run stored and with 100,000."""

import asyncio
import json
import re
import time

from redis.asyncio import Redis

from benchmarks.support import report
from benchmarks.support.rig import running
from engine.machine.run import Run
from state import keys
from state.commit.jobs import TIMER, Job
from state.runs import indexes
from tests.fakes.slack import CHANNEL
from tests.harness.chats.slack import SlackChat
from tests.harness.samples import SAMPLES

OTHERS = 100_000
OWN = 5
ROUNDS = 300
_PEOPLE = 1000
_BATCH = 500
# The client takes far longer to send a pipeline than Redis takes to unpack a batch.
_PERFORM = "for _, command in ipairs(cjson.decode(ARGV[1])) do redis.call(unpack(command)) end"


async def store_copies(redis, run_id, count):
    """Store copies of a waiting Slack run: its keys, its index entries and its timer.

    Each has its own id, and one of a thousand other people and channels.
    """
    # A rewrite of the log, set off by the filling, would be timed along with what follows.
    await redis.config_set("auto-aof-rewrite-percentage", 0)
    stored = await redis.hgetall(keys.run(run_id))
    cards = await redis.hgetall(keys.cards(run_id))
    run = Run.model_validate_json(stored["json"])
    entries = [(index, run_id, score) for index, score in indexes.holding(run).items()]
    entries.append((keys.DUE, str(Job(run_id, TIMER)), run.wake_at))
    for first in range(0, count, _BATCH):
        commands = []
        for number in range(first, min(first + _BATCH, count)):
            id, other = f"z{number:07d}", number % _PEOPLE
            swaps = {run_id: id, run.requester.id: f"U{other}", run.place.conversation: f"C{other}"}
            swaps[run.requester.id.lower()] = f"u{other}"
            commands.append(["COPY", keys.history(run_id), keys.history(id)])
            for key, fields in ((keys.run(id), stored), (keys.cards(id), cards)):
                pairs = (_swapped(part, swaps) for pair in fields.items() for part in pair)
                commands.append(["HSET", key, *pairs])
            for index, member, score in entries:
                commands.append(
                    ["ZADD", _swapped(index, swaps), str(score), _swapped(member, swaps)]
                )
        await redis.eval(_PERFORM, 0, json.dumps(commands))
    await redis.hincrby(keys.skill(run.digest), "runs", count)


def _swapped(text, swaps):
    for old, new in swaps.items():
        text = text.replace(old, new)
    return text


async def _waiting_run(chat):
    thread = await chat.start("gate")
    await thread.question()
    return thread.run_id


async def _time(slack, person, command, expected):
    """From sending the command to Slack's having the reply."""
    posts = slack.posts[CHANNEL] = asyncio.Queue()
    sent = time.perf_counter()
    await person.command(command)
    while True:
        arrived, reply = await asyncio.wait_for(posts.get(), 30)
        if reply.only_for:
            assert all(id in reply.words for id in expected), reply
            assert len(re.findall(r"\b[a-z2-7]{12}\b", reply.words)) == len(expected), reply
            return arrived - sent


async def _prepare(rig, others):
    """The Slack of a deployment that holds this many other runs, a person, and their runs."""
    slack, person = rig.slack, rig.slack.person()
    rig.deployment.skill("gate", SAMPLES["gate"])
    own = [await _waiting_run(SlackChat(person)) for _ in range(OWN)]
    if others:
        original = await _waiting_run(SlackChat(slack.person(), slack.add_channel()))
        await asyncio.sleep(2)  # for its last edit, which every copy would otherwise inherit
        async with Redis.from_url(rig.redis.url, decode_responses=True) as redis:
            await store_copies(redis, original, others - 1)
            assert await redis.zcard(keys.DUE) >= others + OWN
    return slack, person, own


async def measure():
    # Two deployments take turns, so that whatever else the machine does slows both alike.
    async with running() as empty, running() as full:
        sides = {0: await _prepare(empty, 0), OTHERS: await _prepare(full, OTHERS)}
        for command in ("inbox", "runs"):
            times = {others: [] for others in sides}
            for _ in range(ROUNDS):
                for others, (slack, person, own) in sides.items():
                    times[others].append(await _time(slack, person, command, own))
            for others, seconds in times.items():
                report.times(f"{command}, {others:,} other runs", seconds)
