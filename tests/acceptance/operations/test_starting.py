"""Each role with every feature at once. Only a new process has nothing imported yet."""

import asyncio
import json
from dataclasses import replace

import pytest

from tests.fakes.mcp_server import FakeMcp
from tests.fakes.rest import FakeRest
from tests.fakes.slack import CHANNEL
from tests.harness.deployment import QUICK, Process
from tests.harness.programs import token
from tests.harness.waiting import eventually

# The role, and how the names of the variables that it goes without begin.
STARTS = [
    ("web", ()),
    ("web", ("SKILLRELAY_MODEL", "TEAMS_")),
    ("worker", ()),
    ("worker", ("SKILLRELAY_MODEL", "SLACK_")),
    ("all", ()),
    ("all", ("SKILLRELAY_MODEL",)),
]


@pytest.mark.platforms("slack", "teams")
async def test_every_role_starts_and_stops_with_everything_configured(deployment, ana):
    tracker = await deployment.enter_async_context(FakeMcp(deployment.folder / "tracker"))
    rest = await deployment.enter_async_context(FakeRest())
    deployment.configure(
        api_tokens=token("ci"),
        mcp_servers={"tracker": tracker.config},
        http_tools={"grant": rest.tool("POST", "/")},
        public_url="https://bot.example.com",
        people={"ana": {"slack": ana.person.id}},
        destinations={"ops": {"slack": CHANNEL}},
        policies=[{"tools": ["tracker_create*"], "run_by": ["ana"]}],
        schedules=[{"skill": "gate", "cron": "0 9 1 1 *", "to": "ops", "owner": "ana"}],
    )
    # Two at a time, so that the load does not use up an MCP server's time to answer.
    room = asyncio.Semaphore(2)

    async def starts(role, lacks):
        env = {name: text for name, text in deployment.env.items() if not name.startswith(lacks)}
        async with room:
            replica = Process(deployment.folder, env, role)
            deployment.callback(replica.kill)
            await eventually(
                lambda: replica.process.poll() is not None or '"ready"' in replica.log, seconds=90
            )
            assert await replica.is_ready()
            assert await replica.stop() == 0, replica.log
        assert {json.loads(line)["level"] for line in replica.log.splitlines()} <= {
            "info",
            "warning",
        }, replica.log

    async with asyncio.TaskGroup() as group:
        for role, lacks in STARTS:
            group.create_task(starts(role, lacks))


async def test_a_worker_gets_a_web_replicas_jobs_without_the_sweeper(deployment, ana):
    del deployment.env["SKILLRELAY_MODEL"]
    # No job is overdue within the test, so only the queue can carry one.
    timings = replace(QUICK, grace=3600, sweep=3600)
    await deployment.serve(role="worker", timings=timings)
    await deployment.serve(role="web", timings=timings)
    thread = await ana.start("gate")
    await thread.choose((await thread.question()).labels[0])
    await thread.ends("completed")
