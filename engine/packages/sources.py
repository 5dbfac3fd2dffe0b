"""What `inspect`, `install` and `publish` take: a folder, a package or a git URL."""

from pathlib import Path

from engine.packages.archive import unpack
from engine.packages.git import fetch, is_git_url
from engine.packages.package import Package, gather
from engine.refusal import Refused
from engine.skills.discovery import skill_at
from engine.skills.files import LINKED, MANIFEST, FolderFiles, Unreadable


def package_at(source: str) -> Package:
    if is_git_url(source):
        return fetch(source)
    if folder := skill_folder(source):
        return gather(_UnlinkedFiles(folder))
    if Path(source).is_file():
        return unpack(Path(source))
    raise Refused(
        f"There is no skill at {source}. Give a folder that holds {MANIFEST}, a package, "
        "or a git URL."
    )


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
