"""The skills on offer: installed, or found in folders and reloaded when their files change."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from engine.refusal import Refused
from engine.skills.discovery import age, find_skills, not_overridden
from engine.skills.files import FolderFiles
from engine.skills.linking import Versions, link, pick
from engine.skills.loader import Loaded, load_files
from engine.skills.model import Skill
from engine.suggest import suggest

_ERRORS_SHOWN = 5


class Catalog:
    """For one id the first folder wins, then the newest installed version, then `bundled`.

    A broken skill overrides nothing.
    """

    def __init__(self, folders: Sequence[Path], bundled: Path | None = None) -> None:
        self._folders = list(folders)
        self._bundled = [bundled] if bundled and bundled not in folders else []
        #: By id@version, newest first.
        self.installed: dict[str, Loaded] = {}
        self._cache: dict[Path, tuple[FolderFiles, Loaded]] = {}
        self._linked: list[Loaded] = []
        self._linked_from: list[Loaded] = []

    def set_installed(self, installed: Mapping[str, Loaded]) -> None:
        self.installed = {ref: installed[ref] for ref in sorted(installed, key=age, reverse=True)}

    def all(self) -> list[Loaded]:
        """Every skill that is not overridden, by id, broken ones included."""
        listed, pinnable = self._find(self._folders)
        found = [*listed, *pinnable]
        # By identity, since true equals 1 and an edit that only moves lines equals no edit.
        if list(map(id, found)) != list(map(id, self._linked_from)):
            self._linked = [link(loaded, _among(listed, pinnable)) for loaded in listed]
            self._linked_from = found
        return list(self._linked)

    def get(self, ref: str) -> Skill:
        """`ref` is an id, with @version to pin one."""
        if "@" not in ref:
            return runnable(_versions(self.all(), ref)[0])
        versions = _among(*self._find(self._folders))
        return runnable(link(pick(ref, versions)[0], versions))

    def link(self, loaded: Loaded, beside: bool = True) -> Loaded:
        """Joins a skill from anywhere to those it calls: `beside` it, or else on offer."""
        if not (loaded.skill and any(step.ref for step in loaded.skill.steps)):
            return loaded
        # Not resolve(): a linked folder's siblings are the link's.
        siblings = [Path(os.path.abspath(loaded.folder)).parent] if beside else []  # noqa: PTH100
        return link(loaded, _among(*self._find([*siblings, *self._folders])))

    def at(self, path: Path) -> list[Loaded]:
        """The skills at a path, on offer or not, each linked as `link` does."""
        return [self.link(loaded) for loaded in not_overridden(self._scan([path])[0])]

    def in_folders(self) -> list[Loaded]:
        """Unlinked, and without the bundled ones."""
        return self._scan(self._folders)[0]

    def callers(self, ref: str) -> list[tuple[Loaded, str]]:
        """The skills whose steps lead to this installed version, each with the ref it wrote."""
        listed, pinnable = self._find(self._folders)
        versions = _among(listed, pinnable)
        found = []
        for loaded in {id(each): each for each in (*listed, *pinnable)}.values():
            steps = loaded.skill.steps if loaded.skill else ()
            for written in dict.fromkeys(step.ref for step in steps if step.ref):
                with suppress(Refused):
                    if pick(written, versions)[0] is self.installed[ref]:
                        found.append((loaded, written))
        return found

    def _find(self, roots: Sequence[Path]) -> tuple[list[Loaded], list[Loaded]]:
        """The skills on offer, and those that a pin reaches even when they are overridden."""
        own, bundled = self._scan(roots, self._bundled)
        newest = {loaded.id: loaded for loaded in reversed(self.installed.values())}
        listed = not_overridden([*own, *newest.values(), *bundled])
        return listed, [*self.installed.values(), *bundled]

    def _scan(self, *groups: Sequence[Path]) -> list[list[Loaded]]:
        found = [dict.fromkeys(f for root in roots for f in find_skills(root)) for roots in groups]
        self._cache = {folder: self._current(folder) for folders in found for folder in folders}
        return [[self._cache[folder][1] for folder in folders] for folders in found]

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


def _among(listed: Sequence[Loaded], pinnable: Sequence[Loaded]) -> Versions:
    def versions(ref: str) -> list[Loaded]:
        name, _, version = ref.partition("@")
        others = [one for one in pinnable if version and one.id == name and one.skill]
        return _versions([*listed, *others], name)

    return versions


def _versions(listed: Sequence[Loaded], name: str) -> list[Loaded]:
    """The working skills with this id, of which a folder of skills holds at most one."""
    named = [loaded for loaded in listed if loaded.id == name]
    if working := [loaded for loaded in named if loaded.skill]:
        return working
    if named:
        raise Refused(_why_broken(named[0]))
    hint = suggest(name, (loaded.id for loaded in listed)) or ' "list" shows the skills.'
    raise Refused(f'There is no skill "{name}".{hint}')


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
