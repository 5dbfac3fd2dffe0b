"""The serve command."""

import gc
import logging
from enum import StrEnum
from typing import Annotated

import typer

from skillrelay.commands.start import Config, refuse, settings_for, using_redis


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
    """Run the bot and its workers. With no platform or token set up, open the local chat."""
    import uvloop

    from bots.surface import SetupError
    from skillrelay import serve as server

    settings = settings_for(config, logging.INFO)
    # At the default of 700, clicks pay for collections of objects that are about to be freed.
    gc.set_threshold(20_000)
    try:
        with using_redis(SetupError):
            uvloop.run(server.serve(settings, host, port, role.value))
    except OSError as error:
        refuse(f"Cannot listen on {host}:{port}: {error.strerror}. Give another --host or --port.")
