"""Our /mcp, as the official TypeScript client sees it."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.fakes.mcp_server import FakeMcp
from tests.harness import team as teamwork
from tests.harness.programs import bearer, token
from tests.peers.installed import NODE

team = teamwork.team
TIMED_OUT = -32001


async def client(script, replica, *more):
    path = Path(__file__).with_name(script)
    done = await asyncio.to_thread(
        subprocess.run,
        ["node", path, f"{replica.url}/mcp", json.dumps(bearer("ci")), *more],
        env={"PATH": os.environ["PATH"], "NODE_PATH": str(NODE / "node_modules")},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.platforms("slack", "teams")
async def test_the_client_gives_up_on_a_write_and_comes_back_after_a_kill(
    team, deployment, tmp_path
):
    async with FakeMcp(tmp_path / "tracker", "http") as tracker:
        agent = token("ci", [], tools=["tracker_*"], approvers=["sre"], to="board")
        deployment.configure(mcp_servers={"tracker": tracker.config}, api_tokens=agent)
        first = await deployment.spawn(model=False)
        await team.di.teams.person.install(team.board)
        assert await client("gateway.cjs", first, "500") == {"code": TIMED_OUT}
        await team.bo.press(await team.on_board())
        await team.ana.teams.until(lambda: "is done" in team.teams.posted(team.board)[-1].words)
        first.kill()
        done = await client("gateway.cjs", await deployment.spawn(model=False), "30000")
        assert done["content"] == [{"type": "text", "text": "Created issue 1: A"}]
        assert tracker.calls() == [("create_issue", {"title": "A"})]


async def test_the_client_lists_starts_and_answers_a_skill(deployment):
    deployment.configure(api_tokens=token("ci", ["gate"]))
    seen = await client("client.cjs", await deployment.serve())
    assert seen["errors"] == []
    assert {"gate", "skillrelay_answer"} <= {tool["name"] for tool in seen["tools"]}
    assert seen["waiting"]["question"]["text"] == "Open the gate?"
    assert seen["done"]["structuredContent"]["summary"] == "The gate is open."
    assert seen["refused"]["isError"] and "no run" in seen["refused"]["content"][0]["text"]
