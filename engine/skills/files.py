"""The files of one skill. The loader reads through `SkillFiles` and touches no disk itself."""

import io
import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Protocol

MANIFEST = "skill.yaml"
MISNAMED_MANIFEST = "skill.yml"
MAX_FILE_BYTES = 1_000_000
LINKED = "is a link, which no package may hold. Copy the file in."

Stamp = tuple[int, ...] | None


class Unreadable(Exception):
    """Why a file cannot be read, as the rest of a sentence about the file."""


class Missing(Unreadable):
    pass


class SkillFiles(Protocol):
    """Paths are relative to the skill and written with slashes."""

    @property
    def folder(self) -> Path:
        """Where problems are said to be. Its name is the skill's id unless the skill sets one."""

    def read(self, path: str) -> str:
        """Raises Unreadable."""

    def beside(self, path: str) -> list[str]:
        """The paths in the same folder as this one, for suggestions."""


class FolderFiles:
    """A folder on disk. It remembers what was read, to tell cheaply whether any of it changed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stamps: dict[Path, Stamp] = {}

    def read(self, path: str) -> str:
        file = self.folder / path
        # Stamped first, so that an edit made during the read counts as a change.
        self._stamps[file] = _stamp(file)
        try:
            real = Path(os.path.realpath(file))
            if not real.is_relative_to(os.path.realpath(self.folder)):
                raise Unreadable("is a link out of the skill's folder. Copy the file in.")
            if not real.is_file():
                raise Missing("does not exist.")
            check_bytes(real.stat().st_size)
            return text_of(real.read_bytes())
        except OSError as error:
            raise Unreadable(f"cannot be read: {error.strerror}.") from None

    def beside(self, path: str) -> list[str]:
        parent = Path(path).parent
        try:
            return [(parent / file.name).as_posix() for file in (self.folder / parent).iterdir()]
        except OSError:
            return []

    def changed(self) -> bool:
        return any(_stamp(file) != stamp for file, stamp in self._stamps.items())


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise Unreadable(f"is over {MAX_FILE_BYTES:,} bytes. Shorten it.")


def text_of(data: bytes) -> str:
    check_bytes(len(data))
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise Unreadable("is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise Unreadable("holds NUL characters. Save it as UTF-8 text.")
    return text


def siblings(path: str, paths: Iterable[str]) -> list[str]:
    return [other for other in paths if PurePosixPath(other).parent == PurePosixPath(path).parent]


def _stamp(file: Path) -> Stamp:
    try:
        stat = file.stat()
    except OSError:
        return None
    return stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino
