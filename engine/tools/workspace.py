"""Where the file tools may write, and reading and replacing a file there."""

import contextlib
import fcntl
import os
import secrets
import stat
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.folder_patterns import covers, expand
from engine.tools.types import ToolError

MAX_BYTES = 1_000_000
MAX_PATH = 1_000

# O_PATH, where there is one, passes through a folder that may be entered but not listed.
_PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


@dataclass(frozen=True)
class Place:
    """A file's real path. No symlink is followed from here on, so a new one cannot divert it."""

    path: Path
    #: As people are shown it: relative to the workspace, if it is inside.
    name: str
    inside: bool

    def read(self) -> bytes | None:
        """None if there is no such file."""
        try:
            with self._folder(make=False) as folder:
                if not stat.S_ISREG(os.lstat(self.path.name, dir_fd=folder).st_mode):
                    raise ToolError(f'"{self.name}" is a folder or a special file. Name a file.')
                flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
                with os.fdopen(os.open(self.path.name, flags, dir_fd=folder), "rb") as file:
                    content = file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            return None
        if len(content) > MAX_BYTES:
            raise ToolError(f'"{self.name}" is over {MAX_BYTES:,} bytes. Change it by hand.')
        return content

    def replace(self, old: bytes | None, new: bytes) -> bool:
        """Atomically. False, with the file untouched, if it no longer holds `old`."""
        with self._folder(make=True) as way, contextlib.ExitStack() as stack:
            folder = os.open(".", os.O_RDONLY, dir_fd=way)
            stack.callback(os.close, folder)
            # Or two runs could both find `old`, and one's change be lost. Not every disk can lock.
            with contextlib.suppress(OSError):
                fcntl.flock(folder, fcntl.LOCK_EX)
            if self.read() != old:
                return False
            before = None if old is None else os.lstat(self.path.name, dir_fd=folder)
            draft = f".skillrelay-{secrets.token_hex(8)}"
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            descriptor = os.open(draft, flags, 0o600 if before else 0o666, dir_fd=folder)
            try:
                with os.fdopen(descriptor, "wb") as file:
                    file.write(new)
                    file.flush()
                    if before:
                        with contextlib.suppress(OSError):  # Only root may give a file away.
                            os.fchown(descriptor, before.st_uid, before.st_gid)
                        os.fchmod(descriptor, stat.S_IMODE(before.st_mode))
                    os.fsync(descriptor)
                os.replace(draft, self.path.name, src_dir_fd=folder, dst_dir_fd=folder)
            except OSError:
                os.unlink(draft, dir_fd=folder)
                raise
            # The file is written by now, so nothing may be reported as a failure.
            with contextlib.suppress(OSError):
                os.fsync(folder)
        return True

    @contextlib.contextmanager
    def _folder(self, *, make: bool) -> Iterator[int]:
        folder = os.open(self.path.anchor, _PASS_THROUGH)
        try:
            for part in self.path.parent.parts[1:]:
                if make and not os.access(part, os.F_OK, dir_fd=folder):
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(part, dir_fd=folder)
                outer, folder = folder, os.open(part, _PASS_THROUGH, dir_fd=folder)
                os.close(outer)
            yield folder
        finally:
            os.close(folder)


@dataclass(frozen=True)
class Workspace:
    folder: Path
    allow_outside: bool
    protected: Sequence[Path]

    def locate(self, file_path: str) -> Place:
        """Raises ToolError unless the file tools may write there."""
        if len(file_path) > MAX_PATH or any(unicodedata.category(c) == "Cc" for c in file_path):
            raise ToolError(
                f'"filePath" must be one line of at most {MAX_PATH:,} characters, '
                "with no control characters."
            )
        if file_path.rpartition("/")[2].strip() in ("", ".", ".."):
            raise ToolError(
                f'"{file_path}" does not end in a file name. Write one, like notes/a.md.'
            )
        root = _real(self.folder)
        path = _real(root / file_path)
        inside = root in path.parents
        if not inside and not self.allow_outside:
            raise ToolError(f'"{file_path}" leads outside the workspace. Use a path inside it.')
        if any(covers(_folded(kept), _folded(path)) for kept in self._kept()):
            raise ToolError(
                f'"{file_path}" is among skillrelay\'s own skills, configuration and data, '
                "which the file tools never write. Use another path."
            )
        return Place(path, str(path.relative_to(root) if inside else path), inside)

    def _kept(self) -> Iterator[Path]:
        for path in {each for entry in self.protected for each in (entry, *expand(entry))}:
            yield _real(path)
            # A skill may be a symlink to a folder that is kept elsewhere.
            with contextlib.suppress(OSError):
                yield from (_real(entry) for entry in path.iterdir() if entry.is_symlink())


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of symlinks.


def _folded(path: Path) -> Path:
    """Some disks take "Skills" and "skills" for one folder."""
    return Path(unicodedata.normalize("NFC", str(path)).casefold())
