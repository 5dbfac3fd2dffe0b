"""The files of one skill. The loader reads through `SkillFiles` and touches no disk itself."""

import codecs
import hashlib
import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import IO, Literal, Protocol

MANIFEST = "skill.yaml"
MISNAMED_MANIFEST = "skill.yml"
MARKDOWN_MANIFESTS = ("SKILL.md", "skill.md", "Skill.md", "SKILL.MD")
NEVER_ENTERED = ("node_modules", "__pycache__")
MAX_FILE_BYTES = 1_000_000
#: Of one package, or of the text in the folder of one SKILL.md.
MAX_FILES, MAX_BYTES = 500, 5_000_000
LINKED = "is a link, which no package may hold. Copy the file in."

_SNIFFED = 8192

Stamp = tuple[int, ...] | None
#: A link that may be followed has the kind of what it leads to.
Kind = Literal["file", "folder", "link"]


class Unreadable(Exception):
    """Why a file cannot be read, as the rest of a sentence about the file."""


class Missing(Unreadable):
    pass


class NotText(Unreadable):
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

    def entries(self, folder: str) -> dict[str, Kind]:
        """By path, what is directly in one of its folders. "" is its own."""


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
            with real.open("rb") as stream:
                return text_in(stream)
        except OSError as error:
            raise Unreadable(f"cannot be read: {error.strerror}.") from None

    def beside(self, path: str) -> list[str]:
        parent = Path(path).parent
        try:
            return [(parent / file.name).as_posix() for file in (self.folder / parent).iterdir()]
        except OSError:
            return []

    def entries(self, folder: str) -> dict[str, Kind]:
        # A folder's stamp changes when a file comes or goes.
        self._stamps[self.folder / folder] = _stamp(self.folder / folder)
        try:
            with os.scandir(self.folder / folder) as found:
                return {PurePosixPath(folder, e.name).as_posix(): self._kind(e) for e in found}
        except OSError:
            return {}

    def _kind(self, entry: os.DirEntry[str]) -> Kind:
        if entry.is_symlink() and not self.follows(Path(entry.path)):
            return "link"
        return "folder" if entry.is_dir() else "file"

    def follows(self, link: Path) -> bool:
        """Only to what the folder shows anyway. Kubernetes mounts files as links into ..data."""
        self._stamps[link] = _stamp(link)
        root, real, parent = (Path(os.path.realpath(p)) for p in (self.folder, link, link.parent))
        if not (self._stamps[link] and real.is_relative_to(root)) or parent.is_relative_to(real):
            return False
        parts = real.relative_to(root).parts
        return not any(re.match(r"\.[^.]", part) or part in NEVER_ENTERED for part in parts)

    def changed(self) -> bool:
        return any(_stamp(file) != stamp for file, stamp in self._stamps.items())


def text_in(stream: IO[bytes]) -> str:
    """Reads no more than it takes to refuse a large or a binary file."""
    data = stream.read(_SNIFFED)
    if b"\0" not in data:
        data += stream.read(MAX_FILE_BYTES)
    decoder = codecs.getincrementaldecoder("utf-8-sig")()
    try:
        text = decoder.decode(data, final=len(data) <= MAX_FILE_BYTES)
    except UnicodeDecodeError:
        raise NotText("is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise NotText("holds NUL characters. Save it as UTF-8 text.")
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable(f"is over {MAX_FILE_BYTES:,} bytes. Shorten it.")
    return io.StringIO(text, newline=None).read()


def digest_of(texts: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps(dict(texts), sort_keys=True).encode()).hexdigest()


def is_plain_path(path: str) -> bool:
    odd = re.search(r"[\\\x00-\x1f\ud800-\udfff]|^[A-Za-z]:", path)
    return not (odd or {"", ".", ".."} & set(path.split("/")))


def markdown_manifest(names: Iterable[str]) -> str | None:
    """Of a folder with these names in it, unless it has a skill.yaml."""
    held = set(names)
    return None if MANIFEST in held else next((n for n in MARKDOWN_MANIFESTS if n in held), None)


def entries_among(folder: str, paths: Iterable[str]) -> dict[str, Kind]:
    top = f"{folder}/" if folder else ""
    below = (path.removeprefix(top).partition("/") for path in paths if path.startswith(top))
    return {top + name: "folder" if slash else "file" for name, slash, _ in below if name}


def siblings(path: str, paths: Iterable[str]) -> list[str]:
    return [other for other in paths if PurePosixPath(other).parent == PurePosixPath(path).parent]


def _stamp(file: Path) -> Stamp:
    try:
        stat = file.stat()
    except OSError:
        return None
    return stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino
