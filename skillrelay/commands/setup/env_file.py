"""Reading and changing `.env` without disturbing its other lines."""

import io
import os
import re
import tempfile
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from engine.refusal import Refused


class EnvFile:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        try:
            self._text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        except UnicodeDecodeError:
            raise Refused(f"{path}: This is not UTF-8 text. Save it again as UTF-8.") from None

    def get(self, name: str) -> str:
        return dotenv_values(stream=io.StringIO(self._text)).get(name) or ""

    def set(self, name: str, value: str) -> None:
        """Saves at once, so that leaving half-way loses nothing that was typed."""
        if not re.fullmatch(r"[\w./:@+=-]*", value):
            value = "'" + re.sub(r"(['\\])", r"\\\1", value) + "'"
        line = f"{name}={value}\n"
        entries = list(parse_stream(io.StringIO(self._text)))
        text = "".join(
            _blank_lines(entry.original.string) + line
            if entry.key == name
            else entry.original.string
            for entry in entries
        )
        if all(entry.key != name for entry in entries):
            text += ("\n" if text and not text.endswith("\n") else "") + line
        # mkstemp makes a file that only its owner can read.
        handle, temporary = tempfile.mkstemp(dir=self._path.parent, prefix=".env.")
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(text)
        Path(temporary).replace(self._path)
        self._text = text


def _blank_lines(entry: str) -> str:
    """The parser counts the blank lines before an entry as part of it."""
    return entry[: len(entry) - len(entry.lstrip())]
