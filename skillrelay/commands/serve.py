"""The serve command."""

import logging
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillrelay.commands.start import QUIET, REDIS_LOST, Config, refuse, refusing, settings_for

if TYPE_CHECKING:
    from skillrelay.settings import Settings


class Role(StrEnum):
    ALL = "all"
    WEB = "web"
    WORKER = "worker"


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 3000,
    role: Annotated[
        Role, typer.Option(help="web takes requests, worker calls models and posts, all does both.")
    ] = Role.ALL,
    config: Config = None,
) -> None:
    """Run the bot and its workers. With no platform or token set up, offer the skills here."""
    import uvloop
    from redis.exceptions import RedisError

    from skillrelay import serve as server
    from state.connection import Unavailable

    settings = settings_for(config, logging.INFO)
    if not server.has_callers(settings):
        _offer_skills(settings, config)
        return
    try:
        with refusing(Unavailable, *server.setup_errors(settings)):
            uvloop.run(server.serve(settings, host, port, role.value))
    except RedisError:
        refuse(REDIS_LOST)
    except OSError as error:
        refuse(f"Cannot listen on {host}:{port}: {error.strerror}. Give another --host or --port.")


def _offer_skills(settings: "Settings", config: Path | None) -> None:
    from contextlib import suppress
    from functools import partial

    from bots.terminal.drawing import console
    from bots.terminal.keyboard import has_keyboard
    from bots.terminal.menu import choose_skill, show_skills
    from bots.terminal.player import Player
    from engine.skills.catalog import Catalog
    from skillrelay.commands.playing import INTERRUPTED, Sitting

    logging.root.setLevel(QUIET)
    out = console()
    catalog = Catalog(settings.skill_folders)
    out.print("Slack is not connected. To connect it, run: skillrelay init", end="\n\n")
    if not has_keyboard():
        show_skills(out, catalog.all())
        out.print("\nTo run one in a terminal: skillrelay run NAME")
        return
    while skill := choose_skill(out, catalog):
        # A refusal has been printed, and leads back to the menu.
        with suppress(typer.Exit):
            begin = partial(Player.start, skill=skill, given={})
            if Sitting(settings, config).play(begin) == INTERRUPTED:
                raise KeyboardInterrupt
        out.print()
