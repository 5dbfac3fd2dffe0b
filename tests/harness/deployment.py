"""A folder with skills and a configuration, and the replicas that serve it.

`serve()` runs a replica in this process, which is quick. `spawn()` runs `skillrelay serve`, for
tests of the whole program and of `kill -9`.
"""

import asyncio
import os
import subprocess
import sys
from contextlib import AsyncExitStack, chdir, suppress
from pathlib import Path
from textwrap import dedent
from unittest.mock import patch

import aiohttp
import redis
import yaml

from state.timings import Timings
from tests.harness.machine import free_port
from tests.harness.waiting import eventually

QUICK = Timings(lease=1.0, sweep=0.05, grace=0.5, backoff=0.05, drain=1.0)
#: Of a spawned replica's claims, in seconds.
LEASE = 2
COMMAND = Path(sys.executable).with_name("skillrelay")


class Replica:
    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def slack_url(self):
        return f"{self.url}/slack/events"

    @property
    def teams_url(self):
        return f"{self.url}/api/messages"

    async def get(self, path):
        """The status of a GET, or None if nothing answers."""
        with suppress(aiohttp.ClientConnectionError):
            async with aiohttp.ClientSession() as session, session.get(self.url + path) as response:
                return response.status
        return None


class InProcess(Replica):
    async def start(self, config, role, timings):
        from skillrelay.serve import serving
        from skillrelay.settings import load_settings

        async def run():  # one task enters and leaves the block, whichever task calls stop
            settings = load_settings(config)
            async with serving(
                settings, host="127.0.0.1", port=0, role=role, timings=timings
            ) as server:
                started.set_result(server.port)
                await self._stopping.wait()

        started, self._stopping = asyncio.get_running_loop().create_future(), asyncio.Event()
        self._task = asyncio.create_task(run())
        await asyncio.wait([started, self._task], return_when=asyncio.FIRST_COMPLETED)
        self.port = started.result() if started.done() else self._task.result()

    async def stop(self):
        self._stopping.set()
        await eventually(self._task.done, explain=lambda: "the replica did not stop")
        self._task.result()


class Process(Replica):
    def __init__(self, folder, env, role):
        self.port = free_port()
        self._log = folder / f"serve-{self.port}.log"
        command = [COMMAND, "serve", "--host", "127.0.0.1", "--port", str(self.port)]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--role", role],
                cwd=folder,
                env=os.environ | {"SKILLRELAY_LEASE": str(LEASE)} | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text()

    async def is_ready(self):
        assert self.process.poll() is None, f"skillrelay serve exited:\n{self.log}"
        return await self.get("/healthz") == 200

    def kill(self):
        self.process.kill()
        self.process.wait()

    async def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.process.terminate()
        await eventually(lambda: self.process.poll() is not None, explain=lambda: self.log)
        return self.process.returncode


class Deployment(AsyncExitStack):
    """Leaving the block stops every replica. `env` may be changed before one starts."""

    def __init__(self, folder, env, *, slack=None, teams=None):
        super().__init__()
        self.folder, self.env, self.slack, self.teams = folder, env, slack, teams
        self.config = folder / "skillrelay.yaml"
        self._settings = {}
        (folder / "skills").mkdir(parents=True)
        self.configure(skills=["./skills"], data="./data")
        self.callback(self._stop_embedded_server)

    def configure(self, **settings):
        self._settings |= settings
        self.config.write_text(yaml.safe_dump(self._settings), encoding="utf-8")

    def skill(self, id, manifest, files=None):
        """Write a skill, or overwrite it. The manifest is YAML text or data."""
        text = dedent(manifest) if isinstance(manifest, str) else yaml.safe_dump(manifest)
        for name, content in {"skill.yaml": text, **(files or {})}.items():
            path = self.folder / "skills" / id / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content, encoding="utf-8")

    async def serve(self, *, role="all", timings=QUICK):
        self.enter_context(patch.dict(os.environ, self.env))
        self.enter_context(chdir(self.folder))  # away from a developer's own .env
        replica = InProcess()
        await replica.start(self.config, role, timings)
        self.push_async_callback(replica.stop)
        return self._route_to(replica, role)

    async def spawn(self, *, role="all", model=True):
        """Without a model it starts seconds sooner, as it need not import litellm."""
        env = {k: v for k, v in self.env.items() if model or k != "SKILLRELAY_MODEL"}
        replica = Process(self.folder, env, role)
        self.callback(replica.kill)
        await eventually(replica.is_ready, seconds=60, explain=lambda: replica.log)
        return self._route_to(replica, role)

    def _route_to(self, replica, role):
        """Requests go to the newest replica that takes them, unless a test says `via`."""
        if self.slack and role != "worker" and "SLACK_SIGNING_SECRET" in self.env:
            self.slack.request_url = replica.slack_url
        if self.teams and role != "worker":
            self.teams.endpoint = replica.teams_url
        return replica

    def _stop_embedded_server(self):
        """It outlives a killed replica on purpose."""
        for socket in self.folder.glob("data/redis/*.sock"):
            with chdir(socket.parent), suppress(redis.ConnectionError):  # the path may be too long
                redis.Redis(unix_socket_path=socket.name, retry=None).shutdown()
