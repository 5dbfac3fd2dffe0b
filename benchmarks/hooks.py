"""How soon each of a burst of 200 signed webhooks is acknowledged, with its run stored.

Each is a different GitHub delivery of 8 KB on a connection of its own, and starts a run whose card
goes to Slack. None waits for another's answer. Its time runs from when it was due to be sent to the
end of its 202, so a sender that falls behind counts against the bot.
"""

import asyncio
import json
import time
import uuid

import aiohttp

from benchmarks.support import report
from benchmarks.support.rig import running
from tests.fakes.slack import CHANNEL
from tests.harness.hooks import SECRET, github

BURST = 200
_WARM_UP = 10
#: The seconds over which a burst arrives, evenly.
_SPREADS = {"within 1 s": 1, "all at once": 0}
_OPTIONS = [{"label": "Go", "action": "continue"}, {"label": "Stop", "action": "abort"}]
_SKILL = {
    "name": "Deploy",
    "inputs": [{"name": "sha"}],
    "steps": [{"id": "ask", "type": "confirmation", "message": "Deploy?", "options": _OPTIONS}],
}


def _prepare(deployment):
    hook = {"secret": SECRET, "verify": "github", "skill": "deploy", "to": "ops"}
    hook |= {"when": 'body.action == "created"', "inputs": {"sha": "{{ body.sha }}"}}
    deployment.skill("deploy", _SKILL)
    deployment.configure(hooks={"deploy": hook}, destinations={"ops": {"slack": CHANNEL}})


def _delivery():
    id = uuid.uuid4().hex
    repository = {f"url_{n}": f"https://example.com/{id}/{n}" for n in range(115)}
    raw = json.dumps({"action": "created", "sha": id, "repository": repository}).encode()
    return raw, github(raw) | {"X-GitHub-Delivery": id}


async def _burst(rig, count, spread):
    url, deliveries = f"{rig.replicas[0].url}/hooks/deploy", [_delivery() for _ in range(count)]

    async def send(due, raw, headers):
        await asyncio.sleep(due - time.perf_counter())
        async with session.post(url, data=raw, headers=headers) as response:
            assert response.status == 202, await response.text()
            return (await response.json())["run_id"], time.perf_counter() - due

    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    async with aiohttp.ClientSession(connector=connector) as session:
        began = time.perf_counter()
        sends = (send(began + spread * n / count, *each) for n, each in enumerate(deliveries))
        seconds = dict(await asyncio.gather(*sends))
    assert len(seconds) == count
    # Every run posts its card and its question before the next burst.
    async with asyncio.timeout(120):
        for _ in range(2 * count):
            await rig.slack.posts[CHANNEL].get()
    await asyncio.sleep(3)  # The run cards' edits come about a second later.
    return list(seconds.values())


async def measure():
    for roles in (("all",), ("web", "worker")):
        async with running(roles, _prepare) as rig:
            await _burst(rig, _WARM_UP, 0)
            for name, spread in _SPREADS.items():
                seconds = await _burst(rig, BURST, spread)
                report.times(f"{name}, {' and '.join(roles)}", seconds, p99=200)
