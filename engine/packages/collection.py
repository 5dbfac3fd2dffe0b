"""The skills in a folder or a repository that holds many."""

import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from engine.packages.package import Package, gather
from engine.refusal import Refused
from engine.skills.files import MANIFEST, NEVER_ENTERED, Kind, SkillFiles, markdown_manifest
from engine.suggest import suggest_or_list

MAX_DEPTH = 6
MAX_FOLDERS = 5_000


@dataclass
class Found:
    packages: list[Package] = field(default_factory=list)
    #: Why each other skill there cannot be a package.
    faults: list[str] = field(default_factory=list)


def is_skill(files: SkillFiles) -> bool:
    names = files.entries("")
    return MANIFEST in names or bool(markdown_manifest(names))


def gather_below(files: SkillFiles, only: Collection[str]) -> Found:
    """`only` names the folders to take, if not all. Of two with one id, the first found wins."""
    skills = list(_skills_below(files))
    names = [skill.folder.name for skill in skills]
    for name in only:
        if names and name not in names:
            raise Refused(f'There is no skill "{name}" there.{suggest_or_list(name, names)}')
    found = Found()
    first: dict[str, tuple[str, Package]] = {}
    for skill in (each for each in skills if not only or each.folder.name in only):
        try:
            package = gather(skill)
        except Refused as refusal:
            found.faults.append(f"{skill.inside}: {refusal}")
            continue
        place, winner = first.setdefault(package.id, (skill.inside, package))
        if winner is package:
            found.packages.append(package)
        elif winner != package:  # Repositories keep the same copy for several programs.
            found.faults.append(f'{skill.inside}: {place} already has the id "{package.id}".')
    return found


def _skills_below(files: SkillFiles) -> Iterator["_Within"]:
    """Nearest first. Hidden folders are searched too, for the likes of .claude/skills."""
    folders = [""]
    for folder in folders:
        if folder and is_skill(skill := _Within(files, folder)):
            yield skill
        elif folder.count("/") + 1 < MAX_DEPTH:
            below = [path for path, kind in files.entries(folder).items() if kind == "folder"]
            skipped = (".git", ".venv", *NEVER_ENTERED)
            below = [path for path in below if posixpath.basename(path) not in skipped]
            folders += sorted(below, key=lambda path: (posixpath.basename(path)[0] == ".", path))
        if len(folders) > MAX_FOLDERS:
            raise Refused(f"There are over {MAX_FOLDERS:,} folders to search. Name a smaller one.")


class _Within:
    def __init__(self, files: SkillFiles, inside: str) -> None:
        self._files, self._top = files, f"{inside}/"
        self.inside, self.folder = inside, files.folder / inside

    def read(self, path: str) -> str:
        return self._files.read(self._top + path)

    def beside(self, path: str) -> list[str]:
        return [found.removeprefix(self._top) for found in self._files.beside(self._top + path)]

    def entries(self, folder: str) -> dict[str, Kind]:
        found = self._files.entries((self._top + folder).rstrip("/"))
        return {path.removeprefix(self._top): kind for path, kind in found.items()}
