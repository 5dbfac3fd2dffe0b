"""What a read through the gateway adds to the same call made directly to its MCP server."""

import time
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters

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

    program = StdioServerParameters(command=tracker.config["command"], args=tracker.config["args"])
    async with (
        running(prepare=prepare) as rig,
        Client(program, mode="legacy") as direct,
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
        # Over HTTP this server stalls on delayed ACKs for 40 ms, which would hide the difference.
        async with FakeMcp(folder, "stdio") as tracker:
            await _compare(tracker)
