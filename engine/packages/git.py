"""The files of a git repository. Nothing is checked out, so no hook or filter can run."""

import os
import posixpath
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from engine.refusal import Refused
from engine.skills.files import (
    LINKED,
    Kind,
    Missing,
    SkillFiles,
    Unreadable,
    text_in,
)

_URL = re.compile(r"(https?|ssh|git|file)://[^\s-]\S*|\w[\w.-]*@\w[\w.-]*:[^\s-]\S*")
_SECONDS = 120
_MAX_CLONE_BYTES = 200_000_000
_LINK_MODE = "120000"
# The last is a submodule.
_KINDS: dict[str, Kind] = {"040000": "folder", _LINK_MODE: "link", "160000": "link"}


def is_git_url(source: str) -> bool:
    return bool(_URL.fullmatch(source))


@contextmanager
def fetched(source: str) -> Iterator[SkillFiles]:
    """`source` is URL, URL#BRANCH, URL#BRANCH:FOLDER or URL#:FOLDER. A tag is as a branch."""
    url, _, fragment = source.partition("#")
    branch, _, folder = fragment.partition(":")
    name = re.split("[/:]", url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]
    inside = PurePosixPath(folder.strip("/"))
    with tempfile.TemporaryDirectory(prefix="skillrelay-") as temporary:
        clone = Path(temporary, "clone")
        _clone(url, branch, clone)
        yield _GitFiles(clone, inside, inside.name or name)


def _environment() -> dict[str, str]:
    # Inside a git hook, these point at the user's own repository.
    own = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY")
    kept = {name: value for name, value in os.environ.items() if name not in own}
    return kept | {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file", "GIT_TERMINAL_PROMPT": "0"}


def _clone(url: str, branch: str, clone: Path) -> None:
    command = ["git", "-c", f"core.hooksPath={os.devnull}", "clone", "--quiet", "--bare"]
    command += ["--depth=1", "--template=", *([f"--branch={branch}"] if branch else [])]
    log = clone.with_name("log")
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                [*command, "--", url, str(clone)],
                env=_environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except FileNotFoundError:
            raise Refused(
                "A git URL needs git. Install it, or give a folder or a package."
            ) from None
    try:
        _wait(process, clone.parent)
    finally:
        process.terminate()
        process.wait()
    if process.returncode:
        said = re.sub(r"//[^/\s]*@", "//", log.read_text(errors="replace").strip())[-500:]
        raise Refused(f"git could not fetch it. Check the URL and your access. git said:\n{said}")


def _wait(process: "subprocess.Popen[bytes]", folder: Path) -> None:
    deadline = time.monotonic() + _SECONDS
    while time.monotonic() < deadline and _size(folder) <= _MAX_CLONE_BYTES:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
            return
    raise Refused(
        f"The repository is over {_MAX_CLONE_BYTES:,} bytes, or took over {_SECONDS} seconds to "
        "fetch. Clone it yourself and give the skill's folder."
    )


def _size(folder: Path) -> int:
    with suppress(FileNotFoundError):  # git renames files as it goes
        return sum(file.stat().st_size for file in folder.rglob("*"))
    return 0


class _GitFiles:
    """Lists one folder at a time, as a small repository can describe an endless tree."""

    def __init__(self, clone: Path, inside: PurePosixPath, name: str) -> None:
        self.folder = Path(name)
        self._git, self._inside = ["git", f"--git-dir={clone}"], inside
        self._deadline = time.monotonic() + _SECONDS
        self._listed: dict[str, dict[str, list[str]]] = {}

    def read(self, path: str) -> str:
        entry = self._list(posixpath.dirname(path)).get(path)
        if entry is None or entry[1] != "blob":
            raise Missing("is not in the repository.")
        mode, _, blob = entry
        if mode == _LINK_MODE:
            raise Unreadable(LINKED)
        command = [*self._git, "cat-file", "blob", blob]
        with subprocess.Popen(
            command, env=_environment(), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as process:
            assert process.stdout
            text = text_in(process.stdout)
        if process.returncode:
            raise Unreadable("cannot be read from the repository.")
        return text

    def beside(self, path: str) -> list[str]:
        return list(self._list(posixpath.dirname(path)))

    def entries(self, folder: str) -> dict[str, Kind]:
        return {path: _KINDS.get(facts[0], "file") for path, facts in self._list(folder).items()}

    def _list(self, folder: str) -> dict[str, list[str]]:
        if time.monotonic() > self._deadline:
            raise Refused(f"The repository took over {_SECONDS} seconds to read. Name one folder.")
        if folder not in self._listed:
            tree = "/".join((self._inside / folder).parts)
            command = [*self._git, "ls-tree", "-z", f"HEAD:{tree}"]
            listed = subprocess.run(command, env=_environment(), capture_output=True).stdout
            rows = (row.partition("\t") for row in listed.decode(errors="replace").split("\0"))
            self._listed[folder] = {
                posixpath.join(folder, name): facts.split() for facts, _, name in rows if name
            }
        return self._listed[folder]
