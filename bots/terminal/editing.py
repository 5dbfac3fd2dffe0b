"""Changing a value at the keyboard. What is typed is kept exactly, spaces included."""

import os
import shlex
import subprocess
import tempfile
from itertools import chain, takewhile
from pathlib import Path

from rich.console import Console

from bots.terminal.drawing import literal
from bots.terminal.keyboard import read_exact_line

_END = "."


def edit_value(console: Console, name: str, value: str) -> str:
    """Raises EOFError at Ctrl-D."""
    if "\n" not in value:
        return read_exact_line(console, name + (value and f" [{value}]") + " › ") or value
    if editor := os.environ.get("EDITOR", "").strip():
        try:
            return _in_editor(editor, value)
        except (OSError, ValueError, subprocess.CalledProcessError) as error:
            console.print(literal(f"$EDITOR ({editor}) gave no text back: {error}", "yellow"))
    advice = f'Enter keeps {name}. Or type it anew, and end with a line that holds only "{_END}".'
    console.print(literal(advice if editor else f"{advice} Set $EDITOR to use an editor.", "dim"))
    if not (first := read_exact_line(console, f"{name} › ")):
        return value
    lines = chain([first], iter(lambda: read_exact_line(console, ""), None))
    typed = "\n".join(takewhile(lambda line: line != _END, lines))
    return typed + "\n" if typed and value.endswith("\n") else typed


def _in_editor(editor: str, value: str) -> str:
    with tempfile.TemporaryDirectory(prefix="skillrelay-") as folder:
        # Bytes, so that line endings stay as they are.
        file = Path(folder, "value.txt")
        file.write_bytes(value.encode())
        subprocess.run([*shlex.split(editor), file], check=True)
        return file.read_bytes().decode()
