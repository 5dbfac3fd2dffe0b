"""Which folders are skills, and which of several with one id wins."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from engine.problems import Problem
from engine.skills.files import MANIFEST, MARKDOWN_MANIFESTS, MISNAMED_MANIFEST
from engine.skills.loader import Loaded

_YAML = (MANIFEST, MISNAMED_MANIFEST)  # the second is found so that it can be reported
_MANIFESTS = (MANIFEST, *MARKDOWN_MANIFESTS, MISNAMED_MANIFEST)


def find_skills(path: Path) -> list[Path]:
    """The skill folders at a path, which is a skill, its manifest, or a folder of skills."""
    if path.name in _MANIFESTS and path.is_file():
        return [path.parent]
    if _holds(path, _YAML):
        return [path]
    try:
        children = sorted(path.iterdir())
    except OSError:
        return []
    found = [
        child
        for child in children
        if not child.name.startswith(".") and child.name != "node_modules" and _holds(child)
    ]
    # A SKILL.md hides no skill below it, and among skill.yaml folders it is a stray file.
    if _holds(path) and not any(_holds(child, _YAML) for child in found):
        return [path, *found]
    return found


def skill_at(path: Path) -> Path | None:
    """The folder of the one skill that a path names."""
    found = find_skills(path)[:1]
    return found[0] if found in ([path], [path.parent]) else None


def _holds(folder: Path, names: Iterable[str] = _MANIFESTS) -> bool:
    return any(os.path.lexists(f"{folder}/{name}") for name in names)


def age(ref: str) -> tuple[object, ...]:
    """Orders versions by number, with every release ahead of every pre-release."""
    numbers, _, suffix = ref.partition("@")[2].partition("-")
    parts = [(0, int(part), "") if part.isdigit() else (1, 0, part) for part in suffix.split(".")]
    return not suffix, [int(number) for number in numbers.split(".")], parts, ref


def not_overridden(found: Sequence[Loaded]) -> list[Loaded]:
    """The first that works wins. No SKILL.md takes the id of a skill.yaml, even a broken one."""
    of_yaml = {loaded.id for loaded in found if not loaded.is_from_markdown}
    working: dict[str, Loaded] = {}
    listed: list[Loaded] = []
    for loaded in found:
        if loaded.is_from_markdown and loaded.id in of_yaml:
            continue
        winner = working.get(loaded.id)
        if winner is None:
            listed.append(loaded)
            if loaded.skill:
                working[loaded.id] = loaded
        elif winner.folder.parent == loaded.folder.parent:
            # Side by side, one id twice is a copied folder and not a deliberate override.
            taken = f'The skill in {winner.folder.name} already has the id "{loaded.id}".'
            problem = Problem(str(loaded.folder / MANIFEST), None, "error", f"{taken} Change one.")
            listed.append(replace(loaded, skill=None, problems=[problem, *loaded.problems]))
    return sorted(listed, key=lambda loaded: loaded.id)
