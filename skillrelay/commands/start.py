"""What every command starts with: its settings, Redis, and a plain way to refuse."""

import logging
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn, TextIO, TypeVar

import typer

from engine.refusal import Refused

if TYPE_CHECKING:
    from skillrelay.settings import Settings
    from state.runs.store import Store

T = TypeVar("T")

REFUSED = 2
#: The log level of a command that a person is reading.
QUIET = logging.ERROR

Config = Annotated[
    Path | None,
    typer.Option(
        "--config",
        metavar="FILE",
        help="The configuration file. By default skillrelay.yaml, if there is one.",
    ),
]


def say(text: str, file: TextIO | None = None) -> None:
    """Prints text that anyone may have written, so that it cannot steer the terminal."""
    from bots.terminal.drawing import printable

    print(printable(text), file=file)


def moment(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def refuse(message: str) -> NoReturn:
    say(message, sys.stderr)
    raise typer.Exit(REFUSED)


@contextmanager
def refusing(*kinds: type[Exception]) -> Iterator[None]:
    """Ends the command with the message of a refusal, a file error or one of `kinds`."""
    refusals: tuple[type[Exception], ...] = (Refused, *kinds)
    try:
        yield
    except refusals as error:
        refuse(str(error))
    except OSError as error:
        if error.filename is None:
            raise
        refuse(f"{error.filename}: {error.strerror}. Check the path and its permissions.")


@contextmanager
def using_redis(*kinds: type[Exception]) -> Iterator[None]:
    """As `refusing`, and also when Redis cannot be used or stops answering."""
    from redis.exceptions import RedisError

    from state.connection import Unavailable, explain

    try:
        with refusing(Unavailable, *kinds):
            yield
    except RedisError as error:
        refuse(explain(error))


def settings_for(config: Path | None, log_level: int = QUIET) -> "Settings":
    from skillrelay.logs import configure_logs
    from skillrelay.settings import SettingsError, load_settings

    with refusing(SettingsError):
        settings = load_settings(config)
    configure_logs(settings.secrets, log_level, serving=log_level < QUIET)
    return settings


def with_store(settings: "Settings", act: Callable[["Store"], Awaitable[T]]) -> T:
    """For a command that needs Redis, but no worker, model or tool."""
    import asyncio

    from state.commit.committer import Committer
    from state.connection import connect
    from state.keys import NewerFormat
    from state.runs.store import Store
    from state.timings import Timings

    async def connected() -> T:
        url = settings.env.redis_url
        async with connect(url, settings.data, settings.redis_replicas) as connection:
            return await act(Store(connection.redis, Committer(connection.redis, Timings())))

    with using_redis(NewerFormat):
        return asyncio.run(connected())
