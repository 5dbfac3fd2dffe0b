"""The text files in the folder of a SKILL.md, and what is left out of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from engine.problems import Level
from engine.skills.files import (
    MAX_BYTES,
    MAX_FILES,
    NEVER_ENTERED,
    Kind,
    NotText,
    SkillFiles,
    Unreadable,
    is_plain_path,
)

#: Of any kind, so that a folder of pictures or a whole disk is not searched without end.
MAX_ENTRIES = 20_000

_PROSE = (".md", ".txt", ".csv")
_SECRET_NAME = re.compile(
    r".*\.env|skillrelay\.yaml|(secrets?|credentials|client_secret.*|token)\.(json|ya?ml|toml)",
    re.IGNORECASE,
)
# With the key's first line, so that a guide may name the header. JSON writes a line break as \n.
_PRIVATE_KEY = re.compile(r"PRIVATE KEY( BLOCK)?-----(\s|\\[rn])+([A-Za-z0-9+/]{40}|Proc-Type)")


class TooLarge(Exception):
    pass


@dataclass
class Contents:
    texts: dict[str, str] = field(default_factory=dict)
    #: What was left out, and why.
    notes: list[tuple[Level, str]] = field(default_factory=list)


def read_contents(files: SkillFiles) -> Contents:
    """Raises TooLarge."""
    contents, size = Contents(), 0
    binary, hidden, links, secret = [], [], [], []
    for path, kind in _walk(files):
        if _is_hidden(path):
            hidden.append(path)
        elif kind == "link":
            links.append(path)
        elif not is_plain_path(path):
            contents.notes.append(("warning", f"Left out: {path!a} has an odd name. Rename it."))
        elif _SECRET_NAME.fullmatch(path.rpartition("/")[2]):
            secret.append(path)
        else:
            try:
                text = files.read(path)
            except Unreadable as error:
                if isinstance(error, NotText) and not path.lower().endswith(_PROSE):
                    binary.append(path)
                else:
                    contents.notes.append(("warning", f'Left out: "{path}" {error}'))
                continue
            if holds_private_key(text):
                secret.append(path)
                continue
            contents.texts[path] = text
            size += len(text.encode())
            if len(contents.texts) > MAX_FILES or size > MAX_BYTES:
                raise TooLarge(
                    f"The folder holds over {MAX_FILES} text files or {MAX_BYTES:,} bytes of "
                    "text. Move out what the model need not read."
                )
    if secret:
        message = f"Files that may hold secrets are left out: {some(secret)}. Move them out."
        contents.notes.append(("warning", message))
    if links:
        contents.notes.append(("warning", f"Links are left out: {some(links)}. Copy the files in."))
    if binary:
        contents.notes.append(("info", f"Binary files are left out: {some(binary)}."))
    if hidden:
        contents.notes.append(("info", f"Hidden files and packages are left out: {some(hidden)}."))
    return contents


def holds_private_key(text: str) -> bool:
    return bool(_PRIVATE_KEY.search(text))


def some(paths: list[str], most: int = 5) -> str:
    more = f" and {len(paths) - most} more" if len(paths) > most else ""
    named = (path if path.isprintable() else ascii(path) for path in paths[:most])
    return ", ".join(named) + more


def _walk(files: SkillFiles) -> Iterator[tuple[str, Kind]]:
    folders, seen = [""], 0
    for folder in folders:
        entries = files.entries(folder)
        seen += len(entries)
        if seen > MAX_ENTRIES:
            raise TooLarge(
                f"The folder holds over {MAX_ENTRIES:,} files and folders. Give the skill a "
                "folder of its own."
            )
        for path, kind in sorted(entries.items()):
            if kind == "folder" and not _is_hidden(path):
                folders.append(path)
            else:
                yield path, kind


def _is_hidden(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name.startswith(".") or name in NEVER_ENTERED
