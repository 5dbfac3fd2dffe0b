"""Our /mcp, as the official TypeScript client sees it."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

from tests.harness.programs import bearer, token
from tests.peers.installed import NODE

CLIENT = Path(__file__).with_name("client.cjs")


async def test_the_client_lists_starts_and_answers_a_skill(deployment):
    deployment.configure(api_tokens=token("ci", ["gate"]))
    replica = await deployment.serve()
    done = await asyncio.to_thread(
        subprocess.run,
        ["node", CLIENT, f"{replica.url}/mcp", json.dumps(bearer("ci"))],
        env={"PATH": os.environ["PATH"], "NODE_PATH": str(NODE / "node_modules")},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["errors"] == []
    assert {"gate", "skillrelay_answer"} <= {tool["name"] for tool in seen["tools"]}
    assert seen["waiting"]["question"]["text"] == "Open the gate?"
    assert seen["done"]["structuredContent"]["summary"] == "The gate is open."
    assert seen["refused"]["isError"] and "no run" in seen["refused"]["content"][0]["text"]
