"""Which folders are skills, and which of several with one id wins."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from engine.folder_patterns import expand, subfolders
from engine.problems import Problem
from engine.skills.files import MANIFEST, MARKDOWN_MANIFESTS, MISNAMED_MANIFEST
from engine.skills.loader import Loaded
from engine.skills.markdown import is_digest_version

_YAML = (MANIFEST, MISNAMED_MANIFEST)  # the second is found so that it can be reported
_MANIFESTS = (MANIFEST, *MARKDOWN_MANIFESTS, MISNAMED_MANIFEST)


def find_skills(path: Path) -> list[Path]:
    """The skill folders at a path: a skill, its manifest, a folder of skills, or a pattern."""
    return [folder for each in expand(path) for folder in _skills_in(each)]


def _skills_in(path: Path) -> list[Path]:
    if path.name in _MANIFESTS and path.is_file():
        return [path.parent]
    if _holds(path, _YAML):
        return [path]
    found = [child for child in subfolders(path) if _holds(child)]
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


def by_preference(installed: Mapping[str, Loaded]) -> dict[str, Loaded]:
    """From the order of installing to that in which a bare id tries them.

    Versions made from digests have no order, so among those the one installed last is first.
    """
    position = {ref: position for position, ref in enumerate(installed)}
    unordered = {installed[ref].id for ref in installed if is_digest_version(ref.partition("@")[2])}

    def rank(ref: str) -> tuple[object, ...]:
        loaded = installed[ref]
        is_by_time = loaded.is_from_markdown and loaded.id in unordered
        return not loaded.is_from_markdown, position[ref] if is_by_time else -1, _age(ref)

    return {ref: installed[ref] for ref in sorted(installed, key=rank, reverse=True)}


def _age(ref: str) -> tuple[object, ...]:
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


def noting_rival(loaded: Loaded, listed: Iterable[Loaded]) -> Loaded:
    """A SKILL.md, with a warning if its id means another skill."""
    rival = next((each for each in listed if each.id == loaded.id), None)
    if not rival or os.path.realpath(rival.folder) == os.path.realpath(loaded.folder):
        return loaded
    message = f"This id means the skill in {rival.folder}. To offer both, rename this folder."
    warning = Problem(str(loaded.folder / loaded.manifest), None, "warning", message)
    return replace(loaded, problems=[warning, *loaded.problems])
