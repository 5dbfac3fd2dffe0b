"""Twenty reads of one second each, with `parallel: 20`."""

import asyncio
import time
from contextlib import asynccontextmanager

from aiohttp import web

from benchmarks.support import report
from benchmarks.support.rig import running

ITEMS, ROUNDS = 20, 10
READ = {"id": "read", "type": "tool", "tool": "slow_read", "params": {"n": "{{ item }}"}}
SKILL = {
    "name": "Reads",
    "steps": [READ | {"for_each": list(range(ITEMS)), "parallel": ITEMS, "output": "found"}],
    "output": {"summary": "Found {{ outputs.found | join: ' ' }}."},
}


@asynccontextmanager
async def _slow_server():
    async def answer(request):
        await asyncio.sleep(1)
        return web.json_response(int(request.query["n"]))

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    finally:
        await runner.cleanup()


async def _timed(slack):
    channel, wanted = slack.add_channel(), f"Found {' '.join(map(str, range(ITEMS)))}."
    began = time.perf_counter()
    await slack.person().command("reads", channel)
    while True:
        at, message = await asyncio.wait_for(slack.posts[channel].get(), 60)
        if wanted in message.words:
            return at - began


async def measure():
    async with _slow_server() as url:

        def prepare(deployment):
            tool = {"method": "GET", "url": url, "read_only": True}
            deployment.configure(http_tools={"slow_read": tool})
            deployment.skill("reads", SKILL)

        async with running(prepare=prepare) as rig:
            seconds = [await _timed(rig.slack) for _ in range(ROUNDS)]
    report.times("from the command to the summary", seconds, max=1500)
