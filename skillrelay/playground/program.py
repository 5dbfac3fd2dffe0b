"""The Playground's own process, which can reach only this machine."""

import asyncio
import json
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bots.teams.http import Json
from engine.refusal import Refused
from skillrelay import ROOT

LOOPBACK = Path(__file__).with_name("loopback.cjs")
SCRIPT = ROOT / ".peers/playground/node_modules/@microsoft/m365agentsplayground/cli.js"
_START_SECONDS = 60


@dataclass(frozen=True)
class Program:
    """It checks no caller, so it listens on a Unix socket, which no web page can reach."""

    #: Its own, and readable by nobody else.
    folder: Path
    node: str

    @classmethod
    def found(cls, folder: Path) -> "Program":
        if not (node := shutil.which("node")):
            raise Refused("The Playground needs node. Install Node.js 20 or later.")
        if not SCRIPT.exists():
            raise Refused("The Playground is not installed. In a checkout, run: make playground")
        return cls(folder, node)

    @property
    def socket(self) -> Path:
        return self.folder / "socket"

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def stopped(self, how: str = "stopped") -> Refused:
        return Refused(f"The Playground {how}. Its last words:\n{self.log[-2000:]}")

    @asynccontextmanager
    async def running(
        self, configuration: Json, endpoint: str, service_url: str
    ) -> AsyncIterator[asyncio.subprocess.Process]:
        (self.folder / ".m365agentsplayground.yml").write_text(json.dumps(configuration))
        # Nothing else is inherited: not the person's secrets, and not a proxy on loopback.
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            # Its telemetry client keeps what it could not send, for a later one to find.
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "APPLICATION_INSIGHTS_NO_STATSBEAT": "1",
            "M365_AGENTS_PLAYGROUND_LOGFILE": str(self.folder / "log"),
            "LOOPBACK_SOCKET": str(self.socket),
            "TEAMSAPPTESTER_BROWSER": "none",
            "TEAMSAPPTESTER_PORT": "0",
            "BOT_ENDPOINT": endpoint,
            "M365_AGENTS_PLAYGROUND_SERVICE_URL": service_url,
        }
        with (self.folder / "log").open("a") as log:
            process = await asyncio.create_subprocess_exec(
                *(self.node, "--require", LOOPBACK, SCRIPT, "start", "--disable-telemetry"),
                cwd=self.folder,
                env=env,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Or Ctrl-C would reach it first, and look like a crash.
                start_new_session=True,
            )
        try:
            await self._listening(process)
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def _listening(self, process: asyncio.subprocess.Process) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                while process.returncode is None:
                    if self.socket.exists():
                        return
                    await asyncio.sleep(0.05)
        raise self.stopped("did not start")
