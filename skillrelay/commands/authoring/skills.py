"""Commands for writing skills: new, check and schema."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skillrelay.commands.packages import catalog_for, reviewed
from skillrelay.commands.start import Config, refuse, refusing, settings_for

if TYPE_CHECKING:
    from engine.problems import Problem
    from engine.skills.catalog import Catalog
    from engine.skills.loader import Loaded
    from skillrelay.settings import Settings

Paths = Annotated[
    list[Path],
    typer.Argument(metavar="PATH", help="A skill's folder, file or id, or a folder of skills."),
]


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The skill's id: release-notes.")],
    config: Config = None,
) -> None:
    """Write a starter skill into the first folder of skills."""
    from engine.folder_patterns import expand
    from engine.skills.files import MANIFEST

    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name):
        refuse(
            f'"{name}" cannot name a skill. Start with a letter and use up to 64 letters, digits, '
            "- and _, such as release-notes."
        )
    plain = [folder for folder in settings_for(config).skills if expand(folder) == [folder]]
    if not plain:
        refuse('Every entry of "skills" in the configuration is a pattern. Add a folder.')
    folder = plain[0] / name
    if os.path.lexists(folder):
        refuse(f"{_short(folder)} already exists, and is left as it is. Choose another name.")
    title = re.sub(r"[-_]+", " ", name).strip().capitalize()
    starter = Path(__file__).with_name("starter.yaml").read_text(encoding="utf-8")
    with refusing():
        folder.mkdir(parents=True)
        (folder / MANIFEST).write_text(f'name: "{title}"\n{starter}', encoding="utf-8")
        (folder / "tests").mkdir()
        test = Path(__file__).with_name("starter_test.yaml").read_bytes()
        (folder / "tests" / "second-draft.yaml").write_bytes(test)
    print(f"Wrote {_short(folder / MANIFEST)} and a test. Edit them, then:")
    for command in ("check", "test", "run"):
        print(f"  skillrelay {command} {_short(folder)}")


def check(
    paths: Paths,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    config: Config = None,
) -> None:
    """Validate skills, and list their writes with the approval each needs. Exits 1 on an error."""
    from dataclasses import asdict

    from engine.review.findings import (
        located,
        review_hand_overs,
        review_policies,
        slips_in_configuration,
    )
    from engine.review.hooks import hook_faults
    from engine.review.known_tools import KnownTools
    from engine.review.rules import rule_doubts, rule_faults
    from engine.review.writes import writes_of
    from skillrelay.settings import CONFIG_FILE

    settings = settings_for(config)
    rules = settings.rules
    with refusing():
        checked = [reviewed(one, settings) for one in load_paths(paths, settings)]
        file = config or CONFIG_FILE
        hands_over = any(step.skills for one in checked if one.skill for step in one.skill.steps)
        wanted = hands_over or settings.assistant or settings.schedules
        on_offer = catalog_for(settings, needed=False).all() if wanted else []
        known = KnownTools.declared(settings.mcp_servers, settings.http_tools)
        faults, doubts = rule_faults(rules, known), rule_doubts(rules, known, settings.retention)
        of_configuration = {
            "configuration": slips_in_configuration(file, settings.http_tools),
            "policies": review_policies(file, rules) + located(file, [*faults, *doubts]),
            **_review_starters(file, settings, on_offer),
        }
        if settings.hooks:
            catalog = catalog_for(settings, needed=False)
            of_configuration["hooks"] = located(file, list(hook_faults(settings.hooks, catalog)))
    ids = [one.id for one in (*checked, *on_offer)]
    findings = [
        (
            one,
            [
                *one.problems,
                *review_hand_overs(one, ids),
                *writes_of(one, rules, settings.mcp_servers, settings.http_tools),
            ],
        )
        for one in checked
    ]
    if as_json:
        found = [{"skill": one.id, **asdict(p)} for one, entries in findings for p in entries]
        found += [
            {"skill": None, **asdict(problem)}
            for part in of_configuration.values()
            for problem in part
        ]
        print(json.dumps(found, indent=2))
    else:
        for one, entries in findings:
            _report(one.skill is not None, one.id, entries)
        for name, problems in of_configuration.items():
            if problems:
                _report(None, name, problems)
    if not all(one.skill for one in checked):
        raise typer.Exit(1)


def _review_starters(
    file: Path, settings: "Settings", skills: "list[Loaded]"
) -> "dict[str, list[Problem]]":
    """What starts skills without their being named in chat: the assistant, and schedules."""
    from engine.models.client import Models
    from engine.review.assistant import assistant_faults
    from engine.review.findings import located
    from engine.review.patterns import may_match
    from engine.skills.conversational import only_by_message
    from engine.skills.terms import is_pattern
    from engine.tools.candidates import candidates

    def has_tool(name: str) -> bool:
        find = may_match if is_pattern(name) else candidates
        return bool(find(name, settings.mcp_servers, settings.http_tools))

    talking = {one.id for one in skills if one.skill and one.skill.conversational}
    scheduled = [
        (("schedules", position, "skill"), only_by_message(id))
        for position, schedule in enumerate(settings.schedules)
        if (id := schedule.skill.partition("@")[0]) in talking
    ]
    faults = assistant_faults(settings.assistant, skills, Models(settings.models), has_tool)
    return {"assistant": located(file, list(faults)), "schedules": located(file, scheduled)}


def schema(config: Config = None) -> None:
    """Print the JSON Schema of skill.yaml, for editors."""
    from engine.skills.schema import json_schema

    settings_for(config)
    print(json.dumps(json_schema(), indent=2))


def load_paths(paths: list[Path], settings: "Settings") -> "list[Loaded]":
    """Redis is asked only for a skill that is sound but for a call that no folder serves."""
    from engine.skills.catalog import Catalog
    from engine.skills.loader import load_skill

    def among(catalog: Catalog) -> "list[Loaded]":
        return [one for path in dict.fromkeys(paths) for one in _load(path, catalog)]

    loaded = among(Catalog(settings.skill_folders))
    if any(not one.skill and load_skill(one.folder).skill for one in loaded):
        return among(catalog_for(settings))
    return loaded


def _load(path: Path, catalog: "Catalog") -> "list[Loaded]":
    from engine.problems import Problem
    from engine.skills.loader import Loaded

    if found := catalog.at(path):
        return found
    # As for run and graph. An installed skill has no folder to check or take tests from.
    for one in catalog.all():
        if one.id == str(path) and one.folder.is_dir():
            return catalog.at(_short(one.folder))
    cause = "There is no skill here" if path.exists() else "This path does not exist"
    message = f"{cause}. Give a skill's id, its folder, or a folder of skills."
    return [Loaded(str(path), path, None, [Problem(str(path), None, "error", message)])]


def _report(good: bool | None, name: str, problems: "Sequence[Problem]") -> None:
    from bots.terminal.drawing import console, literal, verdict

    out = console()
    out.print(verdict(good, name))
    for problem in problems:
        place = problem.file if problem.line is None else f"{problem.file}:{problem.line}"
        line = literal(f"  {place}: {problem.level}: {problem.message}")
        line.highlight_words([" error:"], "bold red")
        line.highlight_words([" warning:"], "bold yellow")
        out.print(line, soft_wrap=True)


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
