"""What repeats is logged once in a while."""

import json
import logging
import sys

import pytest
import structlog
from prometheus_client import REGISTRY

from engine.secrets import Secrets
from engine.tools.mcp_connection import Connection
from engine.tools.settings import McpServer
from skillrelay import logs
from tests.fakes.mcp_server import FakeMcp
from tests.harness.redis_server import RedisServer
from tests.harness.waiting import eventually


@pytest.fixture
def listen(capsys, monkeypatch):
    """Sets the log up as a server does, and returns a function that reads its new lines."""

    def start():
        monkeypatch.setattr(logging.root, "handlers", [])
        logs.configure_logs(Secrets([]), logging.WARNING, serving=True)
        return lambda: [json.loads(line) for line in capsys.readouterr().err.splitlines()]

    yield start
    logging.captureWarnings(False)
    structlog.reset_defaults()


def counted(level):
    return REGISTRY.get_sample_value("skillrelay_errors_total", {"level": level}) or 0


def test_a_repeat_is_skipped_and_the_next_line_of_its_kind_says_so(listen, monkeypatch):
    lines = listen()

    def complain(attempt):
        logging.getLogger("library").warning("attempt %d failed", attempt)
        for run in "ab":
            structlog.get_logger().warning("job failed", run_id=run)

    for attempt in range(3):
        complain(attempt)
    later = logs.time.monotonic() + logs.QUIET_SECONDS
    with monkeypatch.context() as patch:
        patch.setattr(logs.time, "monotonic", lambda: later)
        complain(3)
    assert [(n.get("run_id", n["event"]), n.get("skipped")) for n in lines()] == [
        *(("attempt 0 failed", None), ("a", None), ("b", None)),
        *(("attempt 3 failed", 2), ("a", 2), ("b", 2)),
    ]


async def test_an_mcp_server_that_prints_costs_one_line(listen, tmp_path):
    lines, before = listen(), counted("warning")
    async with FakeMcp(tmp_path / "tracker") as tracker:
        noisy = [
            "-c",
            'seq -f "step %g" 200; exec "$@"',
            "sh",
            sys.executable,
            *tracker.config["args"],
        ]
        connection = Connection("tracker", McpServer(command="sh", args=noisy))
        try:
            assert await connection.tools()
        finally:
            await connection.close()
    assert ["is no message" in line["event"] for line in lines()] == [True]
    assert counted("warning") - before == 200


async def test_a_redis_that_is_down_costs_one_line_of_each_kind(listen, deployment, tmp_path):
    del deployment.env["SKILLRELAY_MODEL"]
    with RedisServer(tmp_path / "redis") as server:
        deployment.env["REDIS_URL"] = server.url
        replica = await deployment.serve()
        lines, before = listen(), counted("warning")
        server.kill()
        await eventually(lambda: counted("warning") - before >= 40)
        said = [line["event"] for line in lines()]
        server.start()
        await replica.stop()
    assert "Redis does not answer" in said
    assert any("Redis is unavailable" in event for event in said)
    assert len(said) < 15, said
