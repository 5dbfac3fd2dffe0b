"""A server's skills: kept up to date with their folders, at the same cost however many they are.

A thread reads the folders. A request asks the disk only about the skill that it names and about
the folders in which a skill can appear. Other edits wait for the next look at everything.
"""

import asyncio
import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from engine.folder_patterns import expand
from engine.refusal import Refused
from engine.skills.catalog import Catalog, Shelf
from engine.skills.loader import Loaded
from engine.skills.model import Skill

#: Seconds between two looks at everything.
EVERY = 5
#: Skills and their reference files that are few enough to be checked at every request.
FEW = 40
#: Seconds into a look after which requests go on with what the last one found.
_PATIENCE = 0.5


@dataclass(frozen=True)
class _Look:
    shelf: Shelf
    #: The folders that change when a skill is added or removed.
    places: dict[Path, int | None]
    is_few: bool

    def is_outdated(self) -> bool:
        moved = any(_changed_at(place) != was for place, was in self.places.items())
        return moved or (self.is_few and bool(self.shelf.changed()))


class Offered:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._last: _Look | None = None
        self._looking: asyncio.Task[None] | None = None
        self._began = 0.0
        self._timer: asyncio.TimerHandle | None = None

    async def all(self) -> list[Loaded]:
        """Every skill that is not overridden, by id, broken ones included."""
        return list((await self._shelf()).linked)

    async def get(self, ref: str) -> Skill:
        """As its files, and those of the skills that it calls, are at this moment."""
        shelf = await self._shelf()
        with suppress(Refused):
            while edited := shelf.changed({each.id for each in shelf.get(ref).with_called}):
                self._look()
                shelf = await asyncio.to_thread(shelf.reread, edited)
            return shelf.get(ref)
        # Any folder may have been given that id, or have mended what stood in the way.
        if self._looking:
            await asyncio.shield(self._looking)
        await asyncio.shield(self._look())
        return (await self._shelf()).get(ref)

    async def aclose(self) -> None:
        if self._looking:
            await asyncio.wait([self._looking])
        if self._timer:
            self._timer.cancel()

    async def _shelf(self) -> Shelf:
        while not self._last:
            await asyncio.shield(self._look())
        # Twice, since a look that is under way may have passed the folder before it changed.
        for _ in range(2):
            if not self._last.is_outdated():
                break
            looking, left = self._look(), self._began + _PATIENCE - time.monotonic()
            if left > 0:
                await asyncio.wait([looking], timeout=left)
        if self._last.shelf.installed is not self._catalog.installed:
            shelf = replace(self._last.shelf, installed=self._catalog.installed)
            self._last = replace(self._last, shelf=shelf)
        return self._last.shelf

    def _look(self) -> asyncio.Task[None]:
        """The look that is under way, or else one that starts now."""
        if not self._looking:
            if self._timer:
                self._timer.cancel()
            self._began, self._looking = time.monotonic(), asyncio.create_task(self._keep())
        return self._looking

    async def _keep(self) -> None:
        try:
            self._last = await asyncio.to_thread(_look_at, self._catalog)
        finally:
            self._looking = None
            self._timer = asyncio.get_running_loop().call_later(EVERY, self._look)


def _look_at(catalog: Catalog) -> _Look:
    # Stamped first, so that a skill that is added during the look counts as a change.
    stamps = {place: _changed_at(place) for place in _places(catalog.folders)}
    shelf = catalog.shelf()
    files = sum(1 + len(loaded.skill.files if loaded.skill else ()) for loaded in shelf.linked)
    taken = shelf.own.keys() - catalog.folders
    return _Look(shelf, {p: at for p, at in stamps.items() if p not in taken}, files <= FEW)


def _places(configured: Sequence[Path]) -> Iterable[Path]:
    for level in (level for entry in configured for level in (entry, *entry.parents)):
        yield from expand(level.parent) if "*" in level.name else ()
    for root in (root for entry in configured for root in expand(entry)):
        yield root
        with suppress(OSError), os.scandir(root) as entries:
            yield from (root / e.name for e in entries if e.is_dir() and e.name[0] != ".")


def _changed_at(folder: Path) -> int | None:
    try:
        return folder.stat().st_ctime_ns
    except OSError:
        return None
