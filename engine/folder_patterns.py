"""An entry of the configuration's `skills`, in which * stands for any part of one folder's name."""

import os
from contextlib import suppress
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path


def expand(path: Path) -> list[Path]:
    """In order of name. A part without * is kept whether it exists or not."""
    if "*" not in str(path) or os.path.lexists(path):
        return [path]
    parents = expand(path.parent)
    if "*" not in path.name:
        return [parent / path.name for parent in parents]
    return [child for p in parents for child in subfolders(p) if _fits(child.name, path.name)]


def subfolders(folder: Path) -> list[Path]:
    with suppress(OSError):
        shown = (p for p in folder.iterdir() if p.name[0] != "." and p.name != "node_modules")
        return sorted(filter(os.path.isdir, shown))
    return []


def covers(pattern: Path, path: Path) -> bool:
    """Whether the path is in a folder that the pattern matches, or would once it was made."""
    pairs = zip(path.parts, pattern.parts, strict=False)
    return len(path.parts) >= len(pattern.parts) and all(_fits(*pair) for pair in pairs)


def _fits(name: str, pattern: str) -> bool:
    return fnmatchcase(name, "*".join(map(escape, pattern.split("*"))))
