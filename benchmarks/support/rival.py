"""Runs `rival_bot.py` against fakes of its own, as `rig.py` runs skillrelay."""

import asyncio
import os
import sqlite3
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.support.rig import TimedSlack, processor_seconds, running
from tests.fakes.model import FakeModel
from tests.harness.deployment import Replica
from tests.harness.machine import free_port
from tests.harness.waiting import eventually

# Apart from the product's packages, so that nothing of ours can import them.
PACKAGES = Path(sys.prefix, "rival")
#: LangGraph's default saves after every step; "exit" only when the graph stops to wait.
DURABILITIES = {"the rival": "async", "the rival, saving only at waits": "exit"}


@dataclass
class Rival(Replica):
    slack: TimedSlack
    model: FakeModel
    process: subprocess.Popen
    port: int
    database: Path

    def processor_seconds(self):
        return processor_seconds(self.process)

    def stored_bytes(self):
        """The values that the checkpointer holds, without keys, indexes or free pages."""
        query = """SELECT (SELECT total(length(checkpoint) + length(metadata)) FROM checkpoints)
                        + (SELECT total(length(value)) FROM writes)"""
        with closing(sqlite3.connect(self.database)) as database:
            return int(database.execute(query).fetchone()[0])

    async def is_ready(self):
        assert self.process.poll() is None, "The rival exited; its error is above."
        return await self.get("/") is not None


@asynccontextmanager
async def rival_running(durability="async"):
    if not PACKAGES.is_dir():
        raise SystemExit("The rival's packages are not installed. Run `make bench`.")
    with TemporaryDirectory() as folder:
        async with TimedSlack() as slack, FakeModel() as model:
            port, database = free_port(), Path(folder, "checkpoints.db")
            env = os.environ | slack.env() | model.env | {"PYTHONPATH": str(PACKAGES)}
            env |= {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
            env |= {"LITELLM_OFFLINE_MODE": "true", "LANGSMITH_TRACING_V2": "false"}
            bot = Path(__file__).with_name("rival_bot.py")
            command = [sys.executable, "-P", bot, str(port), database, durability]
            with subprocess.Popen(command, env=env, cwd=folder) as process:
                try:
                    rival = Rival(slack, model, process, port, database)
                    await eventually(rival.is_ready, seconds=90)
                    slack.request_url = rival.slack_url
                    yield rival
                finally:
                    process.kill()
            assert not slack.breaches, slack.breaches


@asynccontextmanager
async def side_by_side(rivals=2):
    """skillrelay and the first `rivals` of `DURABILITIES`, by name, started together."""
    wanted = list(DURABILITIES.items())[:rivals]
    contexts = {"skillrelay": running()} | {name: rival_running(mode) for name, mode in wanted}
    async with AsyncExitStack() as stack:
        bots = await asyncio.gather(*map(stack.enter_async_context, contexts.values()))
        yield dict(zip(contexts, bots, strict=True))
