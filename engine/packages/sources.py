"""What `inspect`, `install` and `publish` take: a folder, a package or a git URL."""

from collections.abc import Collection
from pathlib import Path

from engine.packages.archive import unpack
from engine.packages.collection import Found, gather_below, is_skill
from engine.packages.git import fetched, is_git_url
from engine.packages.package import Package, gather
from engine.refusal import Refused
from engine.skills.discovery import skill_at
from engine.skills.files import LINKED, MANIFEST, FolderFiles, Unreadable


def packages_at(source: str, only: Collection[str] = ()) -> Found:
    """Refuses unless there is at least one. `only` chooses among many, by their folders' names."""
    if is_git_url(source):
        with fetched(source) as files:
            found = _one(gather(files), only) if is_skill(files) else gather_below(files, only)
        if not (found.packages or found.faults):
            raise Refused(
                f"There is no {MANIFEST} or SKILL.md at that place in the repository. "
                "Name the skill's folder after the URL: URL#BRANCH:FOLDER."
            )
    elif folder := skill_folder(source):
        found = _one(gather(_UnlinkedFiles(folder)), only)
    elif Path(source).is_file():
        found = _one(unpack(Path(source)), only)
    else:
        found = gather_below(_UnlinkedFiles(Path(source)), only)
    if not found.packages:
        raise Refused(
            "\n".join(found.faults)
            or f"There is no skill at {source}. Give a folder that holds {MANIFEST} or SKILL.md, "
            "a folder of those, a package, or a git URL."
        )
    return found


def package_at(source: str) -> Package:
    """For a source that is known to be one skill."""
    [package] = packages_at(source).packages
    return package


def _one(package: Package, only: Collection[str]) -> Found:
    if set(only) - {package.id}:
        raise Refused(f'The only skill there is "{package.id}". Leave out --skill.')
    return Found([package])


def skill_folder(source: str) -> Path | None:
    return skill_at(Path(source))


class _UnlinkedFiles(FolderFiles):
    """Even a link within the folder could put its .env into a package."""

    def read(self, path: str) -> str:
        parts = (Path(path), *Path(path).parents[:-1])
        if any((self.folder / part).is_symlink() for part in parts):
            raise Unreadable(LINKED)
        return super().read(path)

    def follows(self, link: Path) -> bool:
        return False
