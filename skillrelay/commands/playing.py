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
from skillrelay.commands.start import REFUSED, refusing
from skillrelay.settings import Settings
from skillrelay.wiring import wired
from state.connection import Unavailable, explain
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


def play(
    settings: Settings,
    config: Path | None,
    chosen: Sequence[str],
    as_json: bool,
    begin: Callable[[Player], Awaitable[None]],
) -> int:
    """Start or resume a run with `begin`, play it as far as it goes, and give the exit code."""
    resume = shlex.join(["skillrelay", "resume", *(["--config", str(config)] if config else [])])
    errors = console(stderr=True)
    player: Player | None = None

    async def sit() -> None:
        nonlocal player
        # With this prefix, chat's "retry RUN" reads "skillrelay resume --retry RUN".
        terminal = Terminal(console(stderr=as_json), prefix=f"{resume} --")
        asker = Asker(terminal.console, chosen)
        async with wired(settings) as app:
            player = Player(app.relay, app.runner(terminal).drive, terminal, asker, errors)
            await begin(player)

    code = None
    # No library's stray print may end up beside the envelope.
    with refusing(Unavailable, NewerFormat), redirect_stdout(sys.stderr if as_json else sys.stdout):
        try:
            asyncio.run(sit())
        except KeyboardInterrupt:
            code = INTERRUPTED
        except RedisError as error:
            errors.print(explain(error))
            code = EXIT_CODES["failed"]
    if not (player and player.seen):
        return code or REFUSED
    runs = [run for _, run in player.seen.values()]
    for run in runs:
        if not run.ended:
            state = "is waiting for an answer" if run.question else "is saved"
            advice = f"The run {state}. To go on: {resume} {run.id}"
            errors.print(literal(advice, "yellow"), soft_wrap=True)
    if as_json:
        first, *others = (
            envelope(skill, run) | ({"reply": player.replies.get(run.id)} if run.turn else {})
            for skill, run in player.seen.values()
        )
        print(json.dumps(first | ({"started": others} if runs[0].turn else {}), indent=2))
    return code or next(filter(None, (EXIT_CODES[run.status] for run in runs)), 0)
