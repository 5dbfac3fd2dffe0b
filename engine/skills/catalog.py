"""The skills on offer: installed, or found in folders and reloaded when their files change."""

import os
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from engine.refusal import Refused
from engine.skills.discovery import by_preference, find_skills, not_overridden, noting_rival
from engine.skills.files import FolderFiles
from engine.skills.linking import link, pick
from engine.skills.loader import Loaded, load_files
from engine.skills.model import Skill
from engine.suggest import suggest

_ERRORS_SHOWN = 5

#: By folder: what was read there, and what came of it.
Read = Mapping[Path, tuple[FolderFiles, Loaded]]


@dataclass(frozen=True, eq=False)
class Shelf:
    """The skills as one look found them. Nothing in it touches the disk unless it says so.

    For one id the first folder wins, then the newest installed version, then `bundled`. A broken
    skill overrides nothing.
    """

    own: Read
    #: By id@version, newest first.
    installed: Mapping[str, Loaded]
    bundled: Read

    @cached_property
    def listed(self) -> list[Loaded]:
        """Every skill that is not overridden, by id, broken ones included. None is linked."""
        newest = {loaded.id: loaded for loaded in reversed(list(self.installed.values()))}
        return not_overridden([*_loaded(self.own), *newest.values(), *_loaded(self.bundled)])

    @cached_property
    def pinnable(self) -> list[Loaded]:
        """Those that a pin reaches even when they are overridden."""
        return [*self.installed.values(), *_loaded(self.bundled)]

    @cached_property
    def linked(self) -> list[Loaded]:
        return [link(loaded, self.versions) for loaded in self.listed]

    def versions(self, ref: str) -> list[Loaded]:
        name, _, version = ref.partition("@")
        others = [one for one in self.pinnable if version and one.id == name and one.skill]
        return _versions([*self.listed, *others], name)

    def get(self, ref: str) -> Skill:
        """`ref` is an id, with @version to pin one."""
        if "@" not in ref:
            return runnable(_versions(self.linked, ref)[0])
        return runnable(link(pick(ref, self.versions)[0], self.versions))

    def changed(self, ids: Container[str] | None = None) -> list[Path]:
        """Asks the disk which folders of the skills with these ids, or of all, were edited."""
        return [
            folder
            for read in (self.own, self.bundled)
            for folder, (files, loaded) in read.items()
            if (ids is None or loaded.id in ids) and files.changed()
        ]

    def reread(self, folders: Container[Path]) -> Self:
        """With these folders read from the disk again."""
        own, bundled = (
            {folder: _read(folder) if folder in folders else was for folder, was in read.items()}
            for read in (self.own, self.bundled)
        )
        return replace(self, own=own, bundled=bundled)


class Catalog:
    """Every call looks at every folder, so a server reaches it through `Offered`."""

    def __init__(self, folders: Sequence[Path], bundled: Path | None = None) -> None:
        self.folders = list(folders)
        self._bundled = [bundled] if bundled and bundled not in folders else []
        #: By id@version, newest first.
        self.installed: dict[str, Loaded] = {}
        self._cache: Read = {}
        self._shelf = Shelf({}, self.installed, {})

    def set_installed(self, installed: Mapping[str, Loaded]) -> None:
        """Given in the order in which they were installed."""
        self.installed = by_preference(installed)

    def shelf(self) -> Shelf:
        """The same one for as long as nothing changes."""
        old, new = self._shelf, self._find(self.folders)
        if _identities(old) == _identities(new):
            return old
        self._shelf = new
        return new

    def all(self) -> list[Loaded]:
        """Every skill that is not overridden, by id, broken ones included."""
        return list(self.shelf().linked)

    def get(self, ref: str) -> Skill:
        return self.shelf().get(ref)

    def link(self, loaded: Loaded, beside: bool = True) -> Loaded:
        """Joins a skill from anywhere to those it calls: `beside` it, or else on offer."""
        if not (loaded.skill and any(step.ref for step in loaded.skill.steps)):
            return loaded
        # Not resolve(): a linked folder's siblings are the link's.
        siblings = [Path(os.path.abspath(loaded.folder)).parent] if beside else []  # noqa: PTH100
        return link(loaded, self._find([*siblings, *self.folders]).versions)

    def at(self, path: Path) -> list[Loaded]:
        """The skills at a path, on offer or not, each linked as `link` does."""
        found = _loaded(self._scan([path])[0])
        markdown = [loaded for loaded in found if loaded.is_from_markdown]
        others = not_overridden([loaded for loaded in found if not loaded.is_from_markdown])
        rivals = [*others, *self.shelf().listed] if markdown else []
        listed = [*map(self.link, others), *(noting_rival(each, rivals) for each in markdown)]
        return sorted(listed, key=lambda loaded: loaded.id)

    def in_folders(self) -> list[Loaded]:
        """Unlinked, and without the bundled ones."""
        return _loaded(self.shelf().own)

    def callers(self, ref: str) -> list[tuple[Loaded, str]]:
        """The skills whose steps lead to this installed version, each with the ref it wrote."""
        shelf = self.shelf()
        found = []
        for loaded in {id(each): each for each in (*shelf.listed, *shelf.pinnable)}.values():
            steps = loaded.skill.steps if loaded.skill else ()
            for written in dict.fromkeys(step.ref for step in steps if step.ref):
                with suppress(Refused):
                    if pick(written, shelf.versions)[0] is self.installed[ref]:
                        found.append((loaded, written))
        return found

    def _find(self, roots: Sequence[Path]) -> Shelf:
        own, bundled = self._scan(roots, self._bundled)
        return Shelf(own, self.installed, bundled)

    def _scan(self, *groups: Sequence[Path]) -> list[Read]:
        found = [
            {folder: self._current(folder) for root in roots for folder in find_skills(root)}
            for roots in groups
        ]
        self._cache = {folder: each for read in found for folder, each in read.items()}
        return list(found)

    def _current(self, folder: Path) -> tuple[FolderFiles, Loaded]:
        cached = self._cache.get(folder)
        return cached if cached and not cached[0].changed() else _read(folder)


def _read(folder: Path) -> tuple[FolderFiles, Loaded]:
    files = FolderFiles(folder)
    return files, load_files(files)


def _loaded(read: Read) -> list[Loaded]:
    return [loaded for _, loaded in read.values()]


def _identities(shelf: Shelf) -> list[int]:
    """Not equality, since true equals 1 and an edit that only moves lines equals no edit."""
    return [id(each) for each in (*_loaded(shelf.own), shelf.installed, *_loaded(shelf.bundled))]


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
