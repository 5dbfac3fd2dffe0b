"""One version of a skill, with the text of every file that it needs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from engine.refusal import Refused
from engine.skills.catalog import runnable
from engine.skills.contents import holds_private_key
from engine.skills.files import (
    MAX_BYTES,
    MAX_FILES,
    Kind,
    Missing,
    SkillFiles,
    Unreadable,
    digest_of,
    entries_among,
    is_plain_path,
    siblings,
)
from engine.skills.loader import Loaded, load_files
from engine.testing.suite import find_tests

CHANGELOG = "CHANGELOG.md"

_DOCUMENTS = (CHANGELOG, "README.md", "LICENSE", "LICENSE.md", "LICENSE.txt")
_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}")


@dataclass(frozen=True)
class Package:
    """It is its own `SkillFiles`."""

    id: str
    version: str
    texts: Mapping[str, str]
    #: What its source holds beside a SKILL.md, and it does not.
    left_out: Sequence[str] = field(default=(), compare=False)

    @property
    def ref(self) -> str:
        return f"{self.id}@{self.version}"

    @property
    def folder(self) -> Path:
        return Path(self.ref, self.id)

    def read(self, path: str) -> str:
        if path not in self.texts:
            raise Missing("is not in the package.")
        return self.texts[path]

    def beside(self, path: str) -> list[str]:
        return siblings(path, self.texts)

    def entries(self, folder: str) -> dict[str, Kind]:
        return entries_among(folder, self.texts)

    @cached_property
    def loaded(self) -> Loaded:
        return load_files(self)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.texts)

    @property
    def has_changelog_entry(self) -> bool:
        heading = rf"^#+ (.*[^\w.\n])?v?{re.escape(self.version)}(?![\w]|[.-]\w)"
        return bool(re.search(heading, self.texts.get(CHANGELOG, ""), re.MULTILINE))


def gather(files: SkillFiles) -> Package:
    """Takes what the skill reads, its tests and its documents, so no stray secret goes along."""
    taken = _Taken(files)
    loaded = load_files(taken)
    skill = runnable(loaded)
    if not _ID.fullmatch(skill.id):
        remedy = "Rename its folder" if skill.is_from_markdown else 'Set "id" in skill.yaml'
        raise Refused(
            f'"{skill.id}" cannot name a package. {remedy} to at most 100 letters, digits, dots, '
            "- and _."
        )
    if skill.is_from_markdown:
        # Such a file had to be read before it could be left out.
        texts = {p: text for p, text in taken.texts.items() if not holds_private_key(text)}
        texts[loaded.manifest] = taken.texts[loaded.manifest]
        package = Package(skill.id, skill.version, texts)
        kept = {problem.message for problem in package.loaded.problems}
        left_out = [problem.message for problem in loaded.problems if problem.message not in kept]
        return replace(package, left_out=left_out)
    for path in (*_DOCUMENTS, *map(str, find_tests(files))):
        try:
            taken.read(path)
        except Missing:
            continue
        except Unreadable as error:
            raise Refused(f'The file "{path}" {error}') from None
    return Package(skill.id, skill.version, taken.texts)


def check_path(path: str) -> None:
    if not is_plain_path(path):
        raise Refused(
            f"The path {path!r} could lead out of the package. "
            "A package holds only plain paths inside the skill's folder."
        )


def check_size(files: int, size: int) -> None:
    if files > MAX_FILES or size > MAX_BYTES:
        raise Refused(
            f"This is too large for a package, which holds at most {MAX_FILES} files and "
            f"{MAX_BYTES:,} bytes. Remove or shorten some files."
        )


class _Taken:
    def __init__(self, files: SkillFiles) -> None:
        self._files = files
        self._size = 0
        self.folder = files.folder
        self.beside = files.beside
        self.entries = files.entries
        self.texts: dict[str, str] = {}

    def read(self, path: str) -> str:
        if path not in self.texts:
            if any(part.startswith(".") for part in path.split("/")):
                raise Unreadable("is hidden, and no package holds a dot-file. Rename it.")
            check_path(path)
            self.texts[path] = self._files.read(path)
            self._size += len(self.texts[path].encode())
            check_size(len(self.texts), self._size)
        return self.texts[path]
