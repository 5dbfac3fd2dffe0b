"""A plain URL comes to name the new primary, while the old one stays connected as a replica."""

import aiohttp
import redis

from tests.acceptance.operations import test_failover
from tests.harness.waiting import eventually

rest, replicated = test_failover.rest, test_failover.replicated


async def test_the_probe_and_the_queues_follow_it(deployment, replicated, ana, rest):
    nodes = await replicated(sentinels=0)
    await deployment.serve(role="worker")
    web = await deployment.serve(role="web")
    thread = await ana.start("grant")
    card = await thread._offering("Approve")
    await nodes.switch_over()
    await test_failover.approve(ana, card)
    await thread.ends("completed")
    assert len(rest.calls("POST")) == 1

    async def is_ready():
        async with aiohttp.request("GET", web.url + "/readyz") as reply:
            return await reply.text() == "ok"

    await eventually(is_ready)
    with redis.Redis.from_url(nodes.url) as primary:
        await eventually(lambda: sum(c["cmd"] == "xreadgroup" for c in primary.client_list()) >= 2)
    with redis.Redis.from_url(nodes.replicas[0].url) as demoted:
        demoted.config_resetstat()
        await (await ana.start("grant"))._offering("Approve")
        assert "errorstat_READONLY" not in demoted.info("errorstats")
