"""Runs caught in the middle of something, some with jobs that no worker has taken.

    python -m tests.stored.busy_runs

writes this version's format-N-busy.json.
"""

import asyncio
import json
import math
from dataclasses import asdict

from state import keys
from tests.fakes.teams import FakeTeams
from tests.harness.chats.slack import SlackChat
from tests.harness.chats.teams import TeamsChat
from tests.harness.talks.slack import SlackTalk
from tests.harness.waiting import eventually
from tests.stored import waiting_runs
from tests.stored.released import write
from tests.stored.steps import ASK, put
from tests.stored.waiting_runs import dump, messages, world


def _escalating(kind, first, after, then):
    approval = {"approvers": [first], "escalate": {"after": after, "approvers": [then]}}
    return [put(kind, approval=approval)]


_ASK_TWICE = [ASK, ASK | {"id": "again", "message": "Really?"}]
STEPS = {
    "each": [put("{{ item }}", for_each=["each 1", "each 2", "each 3"])],
    "closing": [
        put("granted", "grant", "free"),
        ASK,
        put("shelved", "revoke", "free", always=True),
        put("closing", always=True),
    ],
    "escalated": _escalating("escalated", "slack:U0BO", "1s", "slack:U0ANA"),
    "escalating": _escalating("escalating", "slack:U0ANA", "36000d", "slack:U0BO"),
    "teams": [put("teams")],
    "queued-call": [put("queued-call")],
    "queued-prepare": [ASK, put("queued-prepare")],
    "queued-model": [ASK, {"id": "draft", "type": "llm", "message": "Go"}],
    "queued-post": _ASK_TWICE,
    "half-posted": _ASK_TWICE,
    "queued-start": [put("queued-start", tool="free")],
}
_POLL = {
    "id": "poll",
    "type": "ask",
    "people": ["requester"],
    "message": "Tea?",
    "options": ["Yes"],
}
_FILE = {"name": "a.csv", "content": "a,b"}
#: Format 1 has none of these, and no turns.
SINCE_2 = {
    "queued-ask": [ASK, _POLL],
    "queued-file": [ASK, {"id": "tell", "type": "message", "message": "Here", "attach": _FILE}],
    "queued-items": [put("{{ item }}", for_each=["item 1", "item 2", "item 3"], parallel=2)],
}
#: The second is in line behind the first.
TURNS = ["first words", "second words"]


def configure(deployment, rest):
    waiting_runs.configure(deployment, rest)
    deployment.configure(
        policies=[{"tools": ["free"], "approval": "none"}],
        http_tools={name: rest.tool("POST", "/put") for name in ("put", "free")},
    )


async def _make():
    async with FakeTeams(rate_limits=False) as teams, world() as (deployment, _, rest, redis):
        deployment.teams, slack = teams, deployment.slack
        deployment.env |= teams.env()
        configure(deployment, rest)
        deployment.configure(assistant={})
        for id, steps in (STEPS | SINCE_2).items():
            deployment.skill(id, {"name": id, "steps": steps})
        replica = await deployment.serve()
        ana, threads = SlackChat(slack.person("U0ANA")), {}
        slack.person("U0BO")
        in_teams = await TeamsChat(teams.person("Ana")).start("teams")
        await in_teams.question()
        for id in [id for id in STEPS | SINCE_2 if id not in ("teams", "queued-start")]:
            threads[id] = await ana.start(id)
            await threads[id].question()

        rest.answer("drop", times=1)
        rest.answer(200, {}, times=1)
        each = await threads["each"].question()
        await threads["each"].choose(next(x for x in each.labels if x.startswith("Approve")))
        await threads["each"].question("Outcome unknown")
        rest.answer(400, "No.", times=1)
        await ana.person.press(threads["closing"].run_card, "Cancel")
        await ana.until(lambda: any("Approve" in m.labels for m in threads["closing"].messages))
        await threads["escalated"].shows("Escalated:")

        async def is_at_rest():
            return all(job.endswith(":timer") for job in await redis.zrange(keys.DUE, 0, -1))

        async def has_progress():
            notes = [await redis.hkeys(key) for key in await redis.keys(keys.cards("*"))]
            return any("progress" in names for names in notes)

        await eventually(is_at_rest)
        slack.fail("chat.postMessage", "internal_error", times=math.inf)
        await threads["half-posted"].choose("Continue")
        await eventually(has_progress)
        await replica.stop()

        # From here on there is no worker, so each job stays in the outbox.
        replica = await deployment.serve(role="web")
        await threads["queued-call"].choose("Approve")
        for id in ("queued-prepare", "queued-model", "queued-post"):
            await threads[id].choose("Continue")
        await ana.person.command("queued-start")

        async def is_queued():
            return len(await redis.keys(keys.posts("*"))) == 3

        await eventually(is_queued)
        for id in SINCE_2:
            await threads[id].choose((await threads[id].question()).labels[0])
        talk = SlackTalk(slack, ana.person, None)
        for words in TURNS:
            await talk.say("ana", words)
        await replica.stop()
        return {
            "urls": {"slack": slack.url, "teams": teams.url},
            "runs": {id: thread.ts for id, thread in threads.items()},
            "talk": talk.ts,
            "slack": messages(slack),
            "teams": [
                asdict(message) | {"pings": sorted(message.pings)} for message in teams.messages
            ],
            "redis": await dump(redis),
        }


if __name__ == "__main__":
    write("-busy.json", json.dumps(asyncio.run(_make()), ensure_ascii=False))
