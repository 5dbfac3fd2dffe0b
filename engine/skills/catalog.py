"""The skills on offer: found in folders, and reloaded when their files change."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from engine.problems import Problem
from engine.refusal import Refused
from engine.skills.files import MANIFEST, MISNAMED_MANIFEST, FolderFiles
from engine.skills.linking import link
from engine.skills.loader import Loaded, load_files
from engine.skills.model import Skill
from engine.suggest import suggest

_MANIFESTS = (MANIFEST, MISNAMED_MANIFEST)  # the second is found so that it can be reported
_ERRORS_SHOWN = 5


def find_skills(path: Path) -> list[Path]:
    """The skill folders at a path, which is a skill, its skill.yaml, or a folder of skills."""
    if path.name in _MANIFESTS and path.is_file():
        return [path.parent]
    if _is_skill(path):
        return [path]
    try:
        children = sorted(path.iterdir())
    except OSError:
        return []
    return [
        child
        for child in children
        if not child.name.startswith(".") and child.name != "node_modules" and _is_skill(child)
    ]


def _is_skill(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in _MANIFESTS)


class Catalog:
    """For one id the first folder wins, but a broken skill overrides nothing."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = list(folders)
        self._cache: dict[Path, tuple[FolderFiles, Loaded]] = {}
        self._linked: list[Loaded] = []
        self._linked_from: list[Loaded] = []

    def all(self) -> list[Loaded]:
        """Every skill that is not overridden, by id, broken ones included."""
        listed = self._scan(self._folders)
        # By identity, since true equals 1 and an edit that only moves lines equals no edit.
        if list(map(id, listed)) != list(map(id, self._linked_from)):
            self._linked = [link(loaded, partial(_versions, listed)) for loaded in listed]
            self._linked_from = listed
        return list(self._linked)

    def get(self, name: str) -> Skill:
        return runnable(_versions(self.all(), name)[0])

    def link(self, loaded: Loaded) -> Loaded:
        """Joins a skill from anywhere to those it calls: among its siblings, or else on offer."""
        if not (loaded.skill and any(step.ref for step in loaded.skill.steps)):
            return loaded
        # Not resolve(): a linked folder's siblings are the link's.
        siblings = Path(os.path.abspath(loaded.folder)).parent  # noqa: PTH100
        return link(loaded, partial(_versions, self._scan([siblings, *self._folders])))

    def at(self, path: Path) -> list[Loaded]:
        """The skills at a path, on offer or not, each linked as `link` does."""
        return [self.link(loaded) for loaded in self._scan([path])]

    def _scan(self, roots: Sequence[Path]) -> list[Loaded]:
        folders = dict.fromkeys(folder for root in roots for folder in find_skills(root))
        self._cache = {folder: self._current(folder) for folder in folders}
        return _not_overridden(loaded for _, loaded in self._cache.values())

    def _current(self, folder: Path) -> tuple[FolderFiles, Loaded]:
        cached = self._cache.get(folder)
        if cached and not cached[0].changed():
            return cached
        files = FolderFiles(folder)
        return files, load_files(files)


def runnable(loaded: Loaded) -> Skill:
    if loaded.skill is None:
        raise Refused(_why_broken(loaded))
    return loaded.skill


def _versions(listed: Sequence[Loaded], name: str) -> list[Loaded]:
    """The working skills with this id, of which a folder of skills holds at most one."""
    named = [loaded for loaded in listed if loaded.id == name]
    if working := [loaded for loaded in named if loaded.skill]:
        return working
    if named:
        raise Refused(_why_broken(named[0]))
    hint = suggest(name, (loaded.id for loaded in listed)) or ' "list" shows the skills.'
    raise Refused(f'There is no skill "{name}".{hint}')


def _not_overridden(found: Iterable[Loaded]) -> list[Loaded]:
    working: dict[str, Loaded] = {}
    listed: list[Loaded] = []
    for loaded in found:
        winner = working.get(loaded.id)
        if winner is None:
            listed.append(loaded)
            if loaded.skill:
                working[loaded.id] = loaded
        elif winner.folder.parent == loaded.folder.parent:
            listed.append(_as_duplicate(loaded, winner))
    return sorted(listed, key=lambda loaded: loaded.id)


def _as_duplicate(loaded: Loaded, winner: Loaded) -> Loaded:
    """Side by side, one id twice is a copied folder and not a deliberate override."""
    message = f'The skill in {winner.folder.name} already has the id "{loaded.id}". Change one.'
    problem = Problem(str(loaded.folder / MANIFEST), None, "error", message)
    return replace(loaded, skill=None, problems=[problem, *loaded.problems])


def _why_broken(loaded: Loaded) -> str:
    # This is read in chat, where the server's folders mean nothing.
    errors = [
        str(replace(problem, file=os.path.relpath(problem.file, loaded.folder.parent)))
        for problem in loaded.problems
        if problem.level == "error"
    ]
    lines = [f'The skill "{loaded.id}" cannot run until this is fixed:', *errors[:_ERRORS_SHOWN]]
    if len(errors) > _ERRORS_SHOWN:
        lines.append(f'"skillrelay check" shows {len(errors) - _ERRORS_SHOWN} more.')
    return "\n".join(lines)
