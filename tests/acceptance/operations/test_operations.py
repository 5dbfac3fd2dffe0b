"""What an operator sees of a real process, and how it stops."""

import asyncio
import json

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from tests.fakes.mcp_server import FakeMcp
from tests.harness.waiting import eventually

FILE = {
    "name": "File",
    "steps": [
        {"id": "draft", "type": "llm", "message": "A private prompt", "output": "title"},
        {"id": "file", "type": "tool", "tool": "create_issue", "params": {"title": "{{ title }}"}},
    ],
}


async def scrape(replica):
    async with aiohttp.ClientSession() as session, session.get(f"{replica.url}/metrics") as reply:
        families = text_string_to_metric_families(await reply.text())
    samples = (sample for family in families for sample in family.samples)
    return {(s.name.removeprefix("skillrelay_"), *s.labels.values()): s.value for s in samples}


async def test_it_counts_and_logs_a_run_and_finishes_its_write_after_sigterm(
    deployment, ana, model, tmp_path_factory
):
    async with FakeMcp(tmp_path_factory.mktemp("mcp"), "http") as tracker:
        deployment.configure(mcp_servers={"tracker": tracker.config})
        deployment.skill("file", FILE)
        deployment.env["SKILLRELAY_DRAIN"] = "0.5"
        model.script("A private reply")
        replica = await deployment.spawn()
        thread = await ana.start("file")
        await thread.question("create_issue")
        assert (await scrape(replica))["runs_waiting",] == 1

        tracker.hold()
        await thread.choose("Approve")
        await tracker.called("create_issue")
        counted = await scrape(replica)
        stopping = asyncio.create_task(replica.stop())
        await eventually(lambda: "waiting for a write" in replica.log)
        tracker.release()
        assert await stopping == 0

        await deployment.serve()
        await thread.ends("completed")
        assert len(tracker.calls("create_issue")) == 1
        assert "unknown" not in thread.text

    assert counted["runs_waiting",] == 0
    for name in [
        ("runs_started_total", "file", "slack"),
        ("writes_total", "started"),
        ("wait_seconds_count",),
        ("model_call_seconds_count", "ok"),
        ("redis_up",),
    ]:
        assert counted[name] == 1, name
    assert counted["platform_call_seconds_count", "post", "ok", "slack"] >= 2
    assert counted["queue_delay_seconds_count",] > 0
    lines = [json.loads(line) for line in replica.log.splitlines()]
    assert {"started", "approved"} <= {
        n["event"] for n in lines if n.get("run_id") == thread.run_id
    }
    assert "A private" not in replica.log
