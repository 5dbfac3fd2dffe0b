"""The test command: skills' own tests, offline."""

from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from skillrelay.commands.start import Config, refusing, settings_for

if TYPE_CHECKING:
    from engine.problems import Problem
    from engine.skills.loader import Loaded


def test(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH", help="A skill's folder or file, or a folder of skills."),
    ],
    config: Config = None,
) -> None:
    """Run skills' own tests/*.yaml, with no model, tool or Redis. Exits 1 on a failure."""
    import asyncio

    from engine.skills.catalog import Catalog
    from skillrelay.commands.authoring import _load

    catalog = Catalog(settings_for(config).skill_folders)
    with refusing():
        loaded = [one for path in dict.fromkeys(paths) for one in _load(path, catalog)]
    results = [passed for one in loaded for passed in asyncio.run(_test(one))]
    print(f"{sum(results)} passed, {results.count(False)} failed")
    if not all(results):
        raise typer.Exit(1)


async def _test(loaded: "Loaded") -> list[bool]:
    """Prints the skill's report, and returns whether each test passed."""
    from bots.terminal.drawing import console, printable, verdict
    from engine.skills.files import FolderFiles
    from engine.testing.suite import FOLDER, run_tests, unreached

    if loaded.skill is None:
        console().print(verdict(False, loaded.id))
        _show([problem for problem in loaded.problems if problem.level == "error"])
        return [False]
    verdicts = await run_tests(loaded.skill, FolderFiles(loaded.folder))
    if not verdicts:
        console().print(verdict(None, f"{loaded.id}: no tests in {loaded.folder / FOLDER}"))
        return []
    results = [not one.problems for one in verdicts]
    console().print(verdict(all(results), f"{loaded.id}: {sum(results)} of {len(results)} passed"))
    _show([problem for one in verdicts for problem in one.problems])
    for missed in unreached(loaded.skill, verdicts):
        print(printable(f"  No test reaches {missed}."))
    return results


def _show(problems: "list[Problem]") -> None:
    from bots.terminal.drawing import printable

    for problem in problems:
        print(printable("  " + indent(str(problem), "    ").lstrip()))
