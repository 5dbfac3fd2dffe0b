"""Which folders are skills, and which of several with one id wins."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from engine.problems import Problem
from engine.skills.files import MANIFEST, MISNAMED_MANIFEST
from engine.skills.loader import Loaded

_MANIFESTS = (MANIFEST, MISNAMED_MANIFEST)  # the second is found so that it can be reported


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


def age(ref: str) -> tuple[object, ...]:
    """Orders versions by number, with every release ahead of every pre-release."""
    numbers, _, suffix = ref.partition("@")[2].partition("-")
    parts = [(0, int(part), "") if part.isdigit() else (1, 0, part) for part in suffix.split(".")]
    return not suffix, [int(number) for number in numbers.split(".")], parts, ref


def not_overridden(found: Iterable[Loaded]) -> list[Loaded]:
    working: dict[str, Loaded] = {}
    listed: list[Loaded] = []
    for loaded in found:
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
