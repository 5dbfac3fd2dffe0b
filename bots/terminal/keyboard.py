"""Reading what the person types."""

import getpass
import importlib
import signal
import sys
from contextlib import redirect_stdout, suppress

from rich.console import Console

from bots.terminal.drawing import printable


def has_keyboard() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def read_line(console: Console, prompt: str, hidden: bool = False) -> str:
    return printable(read_exact_line(console, prompt, hidden)).strip()


def read_exact_line(console: Console, prompt: str, hidden: bool = False) -> str:
    """Raises EOFError at Ctrl-D and KeyboardInterrupt at Ctrl-C."""
    with suppress(ImportError):
        # Loading it gives `input` line editing.
        importlib.import_module("readline")
    # asyncio's own handler only cancels a task, which a blocked read would never notice.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with redirect_stdout(console.file):
            read = getpass.getpass if hidden and has_keyboard() else input
            return read(printable(prompt))
    except (EOFError, KeyboardInterrupt):
        console.print()
        raise
    finally:
        signal.signal(signal.SIGINT, previous)
