"""One sitting at the terminal: wires up a player, and turns the outcome into an exit code."""

import asyncio
import json
import shlex
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path

from redis.exceptions import RedisError

from bots.terminal.asking import Asker
from bots.terminal.drawing import console, literal
from bots.terminal.player import Player
from bots.terminal.surface import Terminal
from engine.machine.envelope import envelope
from engine.machine.run import Status
from skillrelay.commands.start import REDIS_LOST, REFUSED, refusing
from skillrelay.settings import Settings
from skillrelay.wiring import wired
from state.connection import Unavailable
from state.keys import NewerFormat

INTERRUPTED = 130
EXIT_CODES: dict[Status, int] = {
    "completed": 0,
    "failed": 1,
    "waiting": 3,
    "running": 3,
    "aborted": 4,
    "cancelled": 4,
}


class Sitting:
    def __init__(
        self,
        settings: Settings,
        config: Path | None,
        chosen: Sequence[str] = (),
        as_json: bool = False,
    ) -> None:
        self._settings = settings
        self._chosen = chosen
        self._as_json = as_json
        flags = ["--config", str(config)] if config else []
        self._resume = shlex.join(["skillrelay", "resume", *flags])
        self._errors = console(stderr=True)
        self._player: Player | None = None

    def play(self, begin: Callable[[Player], Awaitable[None]]) -> int:
        """Start or resume a run with `begin`, play it as far as it goes, and give the exit code."""
        code = None
        # No library's stray print may end up beside the envelope.
        shown = sys.stderr if self._as_json else sys.stdout
        with refusing(Unavailable, NewerFormat), redirect_stdout(shown):
            try:
                asyncio.run(self._play(begin))
            except KeyboardInterrupt:
                code = INTERRUPTED
            except RedisError:
                self._errors.print(REDIS_LOST)
                code = EXIT_CODES["failed"]
        if not (self._player and self._player.seen):
            return code or REFUSED
        skill, run = self._player.seen
        if not run.ended:
            state = "is waiting for an answer" if run.question else "is saved"
            advice = f"The run {state}. To go on: {self._resume} {run.id}"
            self._errors.print(literal(advice, "yellow"), soft_wrap=True)
        if self._as_json:
            print(json.dumps(envelope(skill, run), indent=2))
        return code or EXIT_CODES[run.status]

    async def _play(self, begin: Callable[[Player], Awaitable[None]]) -> None:
        # With this prefix, chat's "retry RUN" reads "skillrelay resume --retry RUN".
        terminal = Terminal(console(stderr=self._as_json), prefix=f"{self._resume} --")
        asker = Asker(terminal.console, self._chosen)
        async with wired(self._settings) as app:
            drive = app.runner(terminal).drive
            self._player = Player(app.relay, drive, terminal, asker, self._errors)
            await begin(self._player)
