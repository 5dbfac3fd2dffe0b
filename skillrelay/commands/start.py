"""What every command starts with: its settings, and a plain way to refuse."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from engine.refusal import Refused

if TYPE_CHECKING:
    from skillrelay.settings import Settings

REFUSED = 2
REDIS_LOST = "Redis stopped answering. Check it with: skillrelay doctor"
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


def refuse(message: str) -> NoReturn:
    from bots.terminal.drawing import printable

    print(printable(message), file=sys.stderr)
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


def settings_for(config: Path | None, log_level: int = QUIET) -> "Settings":
    from skillrelay.logs import configure_logs
    from skillrelay.settings import SettingsError, load_settings

    with refusing(SettingsError):
        settings = load_settings(config)
    configure_logs(settings.secrets, log_level, serving=log_level < QUIET)
    return settings
