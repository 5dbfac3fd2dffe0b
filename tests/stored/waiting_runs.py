"""A run waiting at each kind of thing, and the means to save Redis's contents and put them back.

    python -m tests.stored.waiting_runs

writes this version's format-N.json. A released file is never written again: every later version
must resume it as it is.
"""

import asyncio
import json
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from redis.asyncio import Redis

from state import keys
from state.ledger import Ledger
from tests.fakes.model import FakeModel, tool_calls
from tests.fakes.rest import FakeRest
from tests.fakes.slack import FakeSlack
from tests.harness.chats.slack import SlackChat
from tests.harness.deployment import Deployment
from tests.harness.redis_server import RedisServer
from tests.harness.waiting import eventually
from tests.stored import team_runs
from tests.stored.released import write
from tests.stored.steps import A_CENTURY, ASK, put

_A_DAY = 86400
_TWO = {"approvers": ["leads"], "quorum": 2}
SKILLS = {
    "inputs": {
        "inputs": [{"name": "size", "enum": ["s", "m"]}],
        "steps": [ASK | {"when": "size == 's'"}],
    },
    "confirmation": {"steps": [ASK]},
    "child": {"steps": [{"id": "call", "type": "skill", "ref": "confirmation"}]},
    "price": {
        "pricing": {"plan": "one_time", "credits": 2},
        "steps": [ASK | {"when": "totalSteps == 0"}],
    },
    "quorum": {"steps": [put("quorum", approval=_TWO)]},
    "loop": {"steps": [{"id": "act", "type": "llm", "message": "Act", "tools": ["put"]}]},
    "proposal": {"steps": [{"id": "draft", "type": "llm", "message": "Go", "run_mode": "propose"}]},
    "outcome": {"steps": [put("outcome")]},
    "failed": {"steps": [{"id": "draft", "type": "llm", "message": "Go"}]},
    "wait": {"steps": [{"id": "hold", "type": "wait", "for": A_CENTURY}, put("wait", always=True)]},
}


def configure(deployment, rest):
    deployment.configure(
        question_timeout=A_CENTURY,
        retention=A_CENTURY,
        audit_retention=A_CENTURY,
        groups={"leads": ["slack:U0ANA", "slack:U0BO"]},
        policies=[{"tools": ["put"], "skills": ["wait"], "approval": "none"}],
        http_tools={"put": rest.tool("POST", "/put")},
    )


async def dump(redis):
    """Everything that is kept for over a day, less the queue's own bookkeeping."""
    read = {
        "string": redis.get,
        "hash": redis.hgetall,
        "list": lambda key: redis.lrange(key, 0, -1),
        "set": lambda key: redis.sort(key, alpha=True),
        "zset": lambda key: redis.zrange(key, 0, -1, withscores=True),
        "stream": redis.xrange,
    }
    lives = {key: await redis.ttl(key) for key in sorted(await redis.keys("sr:*"))}
    kept = [key for key, seconds in lives.items() if seconds == -1 or seconds > _A_DAY]
    return [[key, kind := await redis.type(key), await read[kind](key)] for key in kept]


def messages(slack):
    return [m.as_json() | {"channel": m.channel} for m in slack.messages if not m.only_for]


async def restore(redis, dumped):
    for key, kind, value in dumped:
        if kind == "stream":
            for id, fields in value:
                await redis.xadd(key, fields, id)
        elif kind == "hash":
            await redis.hset(key, mapping=value)
        elif kind == "zset":
            await redis.zadd(key, dict(value))
        elif kind == "string":
            await redis.set(key, value)
        else:
            await (redis.rpush if kind == "list" else redis.sadd)(key, *value)


@asynccontextmanager
async def world():
    with TemporaryDirectory() as name, RedisServer(Path(name, "redis")) as server:
        async with FakeSlack(rate_limits=False) as slack, FakeModel() as model, FakeRest() as rest:
            env = {"REDIS_URL": server.url} | slack.env() | model.env
            async with (
                Deployment(Path(name), env, slack=slack) as deployment,
                Redis.from_url(server.url, decode_responses=True) as redis,
            ):
                yield deployment, model, rest, redis


async def _make():
    async with world() as (deployment, model, rest, redis):
        configure(deployment, rest)
        for id, skill in SKILLS.items():
            deployment.skill(id, {"name": id, **skill})
        wiki = await team_runs.configure(deployment, rest)
        await Ledger(redis, ()).grant("slack:U0ANA", 5)
        replica = await deployment.serve()
        slack, threads = deployment.slack, {}
        ana, bo = (SlackChat(slack.person(id)) for id in ("U0ANA", "U0BO"))
        model.script(tool_calls(("put", {"kind": "loop"})), "A draft")
        rest.answer("drop", times=1)
        for id in SKILLS:
            thread = threads[id] = await ana.start(id)
            if id == "failed":
                await thread.ends("failed")
            elif id == "wait":
                await ana.until(lambda: "until" in threads["wait"].run_card.words)
            else:
                await thread.question()
        await bo.person.press(await threads["quorum"].question(), "Approve")
        await threads["quorum"].question("1 so far")
        await threads["outcome"].choose("Approve")
        await threads["outcome"].question("Outcome unknown")
        team = await team_runs.leave(deployment, replica, model, rest, wiki, ana, bo)

        async def is_at_rest():
            return all(job.endswith(":timer") for job in await redis.zrange(keys.DUE, 0, -1))

        await eventually(is_at_rest)
        return {
            "runs": {id: thread.ts for id, thread in threads.items()},
            "team": team,
            "slack": messages(slack),
            "redis": await dump(redis),
        }


if __name__ == "__main__":
    write(".json", json.dumps(asyncio.run(_make()), ensure_ascii=False))
