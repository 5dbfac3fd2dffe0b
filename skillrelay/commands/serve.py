"""The serve command."""

import logging
from enum import StrEnum
from typing import Annotated

import typer

from skillrelay.commands.start import REDIS_LOST, Config, refuse, refusing, settings_for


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
    from redis.exceptions import RedisError

    from skillrelay import serve as server
    from state.connection import Unavailable

    settings = settings_for(config, logging.INFO)
    try:
        with refusing(Unavailable, *server.setup_errors(settings)):
            uvloop.run(server.serve(settings, host, port, role.value))
    except RedisError:
        refuse(REDIS_LOST)
    except OSError as error:
        refuse(f"Cannot listen on {host}:{port}: {error.strerror}. Give another --host or --port.")
