"""Replicas that start in a moment: each is forked from a process that has done the imports."""

import asyncio
import gc
import importlib
import os
import pkgutil
import signal
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from tests.harness.deployment import Replica
from tests.harness.machine import free_port
from tests.harness.waiting import eventually

_SLOW_IMPORTS = ("openai.resources.chat", "litellm", "jsonschema", "httpcore2")
_OURS = ("engine", "state", "bots", "skillrelay.commands")
#: As the product sets them before its own import, so that litellm fetches nothing.
_OFFLINE = {
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


class Forked(Replica):
    def __init__(self, pid, port):
        self.port = port
        self.process = SimpleNamespace(send_signal=partial(os.kill, pid))

    def kill(self):
        self.process.send_signal(signal.SIGKILL)


class Nursery:
    """Leaving the block kills every replica."""

    def __init__(self, deployment, lease):
        self._folder, self._asking = deployment.folder, asyncio.Lock()
        self._env = os.environ | deployment.env | _OFFLINE | {"SKILLRELAY_LEASE": str(lease)}
        self._env["PYTHONPATH"] = str(Path(__file__).parents[3])

    async def __aenter__(self):
        pipes = dict.fromkeys(["stdin", "stdout"], asyncio.subprocess.PIPE)
        self._parent = await asyncio.create_subprocess_exec(
            sys.executable, "-m", __name__, cwd=self._folder, env=self._env, **pipes
        )
        return self

    async def __aexit__(self, *_):
        self._parent.stdin.close()
        await self._parent.wait()

    async def spawn(self):
        async with self._asking:
            self._parent.stdin.write(b"%d\n" % (port := free_port()))
            replica = Forked(int(await self._parent.stdout.readline()), port)

        async def is_ready():
            return await replica.get("/healthz") == 200

        await eventually(is_ready, seconds=60, explain=(self._folder / f"{port}.log").read_text)
        return replica


def _serve(port):
    from skillrelay.cli import app

    with Path(f"{port}.log").open("w") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())
    app(["serve", "--host", "127.0.0.1", "--port", port])


def _fork_on_request():
    for name in _SLOW_IMPORTS:
        importlib.import_module(name)
    for package in map(importlib.import_module, _OURS):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    gc.freeze()
    # None is waited for, so no other process can be given a dead one's id.
    children = []
    for port in sys.stdin:
        Path(f"{port.strip()}.log").touch()
        if not (pid := os.fork()):
            _serve(port.strip())
            return
        children.append(pid)
        print(pid, flush=True)
    for pid in children:
        os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    _fork_on_request()
