"""What a read through the gateway adds to the same call made directly to its MCP server."""

import time
from tempfile import TemporaryDirectory

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from benchmarks.support import report
from benchmarks.support.rig import running
from tests.fakes.mcp_server import FakeMcp
from tests.harness.programs import mcp_over_http, token

ROUNDS = 200
_WARM_UP = 20


async def _timed(client, name, id):
    began = time.perf_counter()
    result = await client.call_tool(name, {"id": id})
    seconds = time.perf_counter() - began
    assert result.structured_content["id"] == id
    return seconds


async def _pairs(direct, agent, count):
    return [
        (await _timed(direct, "get_issue", n), await _timed(agent, "tracker_get_issue", n))
        for n in range(count)
    ]


async def _compare(tracker):
    def prepare(deployment):
        tokens = token("ci", [], tools=["tracker_*"])
        deployment.configure(mcp_servers={"tracker": tracker.config}, api_tokens=tokens)

    async with (
        running(prepare=prepare) as rig,
        httpx2.AsyncClient(headers=tracker.config["headers"], trust_env=False) as http,
        Client(streamable_http_client(tracker.config["url"], http_client=http)) as direct,
        mcp_over_http(rig.replicas[0]) as agent,
    ):
        await _pairs(direct, agent, _WARM_UP)
        before = rig.processor_seconds()
        pairs = await _pairs(direct, agent, ROUNDS)
        used = rig.processor_seconds() - before
    report.times("direct", [alone for alone, _ in pairs])
    report.times("through the gateway", [relayed for _, relayed in pairs])
    report.times("added", [relayed - alone for alone, relayed in pairs], median=15)
    report.figure("processor time of the replica and Redis", 1000 * used / ROUNDS, "ms")


async def measure():
    with TemporaryDirectory() as folder:
        async with FakeMcp(folder, "http") as tracker:
            await _compare(tracker)
