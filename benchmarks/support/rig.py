"""What every benchmark runs against: `skillrelay serve`, a durable Redis and the fakes."""

import asyncio
import gc
import os
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.support.games import LOOP
from state.timings import Timings
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.harness.deployment import Deployment, Process
from tests.harness.redis_server import RedisServer


class TimedSlack(FakeSlack):
    """Hands over each post with its time of arrival, so that nothing has to poll."""

    def __init__(self):
        super().__init__(rate_limits=False)
        self.posts = defaultdict(asyncio.Queue)  # by channel

    def store(self, channel, *content, **details):
        message = super().store(channel, *content, **details)
        self.posts[channel].put_nowait((time.perf_counter(), message))
        return message


@dataclass
class Rig:
    slack: TimedSlack
    model: FakeModel
    redis: RedisServer
    deployment: Deployment
    replicas: list[Process]

    def processor_seconds(self):
        """What the replicas and Redis have used so far."""
        return sum(processor_seconds(each.process) for each in (*self.replicas, self.redis))


def processor_seconds(process):
    """Of all its threads, to the nanosecond. Linux only."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def resident_bytes(process):
    pages = Path(f"/proc/{process.pid}/statm").read_text().split()[1]
    return int(pages) * os.sysconf("SC_PAGE_SIZE")


@asynccontextmanager
async def running(roles=("all",), prepare=None, teams=None):
    """`prepare` is given the deployment before any replica starts. `teams` is a `FakeTeams`."""
    with TemporaryDirectory() as name, RedisServer(Path(name, "redis"), durable=True) as redis:
        async with TimedSlack() as slack, FakeModel() as model:
            # The tests' short lease would add renewals that a real replica does not make.
            env = {"REDIS_URL": redis.url, "SKILLRELAY_LEASE": str(Timings().lease)}
            env |= slack.env() | model.env | (teams.env() if teams else {})
            async with Deployment(Path(name), env, slack=slack, teams=teams) as deployment:
                deployment.skill("loop", LOOP)
                if prepare:
                    prepare(deployment)
                replicas = [await deployment.spawn(role=role) for role in roles]
                # The fakes keep all that they see; a pause to scan it would count as the bot's.
                gc.disable()
                try:
                    yield Rig(slack, model, redis, deployment, replicas)
                except Exception as error:
                    for replica in replicas:
                        error.add_note(f"A replica's log ends:\n{replica.log[-2000:]}")
                    raise
                finally:
                    gc.enable()
            assert not slack.breaches, slack.breaches
