"""The test command: skills' own tests, offline or with real models."""

from functools import partial
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from skillrelay.commands.authoring.skills import Paths, load_paths
from skillrelay.commands.start import Config, refuse, refusing, say, settings_for

if TYPE_CHECKING:
    from engine.problems import Problem
    from engine.skills.loader import Loaded
    from engine.testing.live import Score
    from engine.testing.suite import Verdict
    from skillrelay.settings import Settings


def test(
    paths: Paths,
    live: Annotated[
        bool, typer.Option("--live", help="Call a real model. Tools and people stay scripted.")
    ] = False,
    models: Annotated[
        str | None, typer.Option(metavar="A,B", help="With --live: the models to compare.")
    ] = None,
    config: Config = None,
) -> None:
    """Run skills' own tests/*.yaml, with no real tool. Exits 1 on a failure."""
    import asyncio

    names = list(dict.fromkeys(filter(None, map(str.strip, (models or "").split(",")))))
    if models is not None and not (live and names):
        refuse("--models needs --live and at least one name, as in: --live --models A,B")
    settings = settings_for(config)
    with refusing():
        loaded = load_paths(paths, settings)
    if not asyncio.run(_compare(loaded, names, settings) if live else _test(loaded)):
        raise typer.Exit(1)


async def _test(loaded: "list[Loaded]") -> bool:
    from engine.skills.files import FolderFiles
    from engine.testing.suite import run_tests, unreached

    results = [False] * _report_unloaded(loaded)
    for one in loaded:
        if one.skill:
            verdicts = await run_tests(one.skill, FolderFiles(one.folder))
            _report(one.id, one, verdicts)
            passed = [not verdict.problems for verdict in verdicts]
            # A failed test stops early, so what it missed would only bury the reason.
            for missed in unreached(one.skill, verdicts) if passed and all(passed) else ():
                say(f"  No test reaches {missed}.")
            results += passed
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return all(results)


async def _compare(loaded: "list[Loaded]", names: list[str], settings: "Settings") -> bool:
    """One model at a time, so that two on one server do not slow each other."""
    from rich.progress import Progress

    from bots.terminal.drawing import console
    from engine.skills.files import FolderFiles
    from engine.testing.live import LiveModel, score
    from engine.testing.suite import find_tests, run_tests

    with refusing():
        models = [LiveModel(settings.models, settings.secrets, name) for name in names or [""]]
    unloaded = _report_unloaded(loaded)
    suites = [(one, one.skill, FolderFiles(one.folder)) for one in loaded if one.skill]
    total = len(models) * sum(len(find_tests(files)) for *_, files in suites)
    scores = []
    screen = console(stderr=True)
    # Redirected, the report would leave a file or a pipe for the bar's terminal.
    with Progress(console=screen, redirect_stdout=console().is_terminal) as bar:
        advance = partial(bar.advance, bar.add_task("Testing", total=total))
        for model in models:
            verdicts = []
            for one, skill, files in suites:
                found = await run_tests(skill, files, model, advance)
                _report(f"{one.id} with {model.name}" if model.name else one.id, one, found)
                verdicts += found
            scores.append(score(model.name, verdicts))
    if scores[0].tests:
        _tabulate(scores)
    elif not unloaded:
        refuse("There is no test to run with a real model. Add one to the skill's tests folder.")
    return not unloaded and all(one.passed == one.tests for one in scores)


def _tabulate(scores: "list[Score]") -> None:
    from rich.table import Column, Table

    from bots.terminal.drawing import console, literal

    def rate(good: int, of: int) -> str:
        return f"{good}/{of} ({good * 100 // of}%)" if of else "-"

    figures = ("Pass rate", "Schema success", "Latency", "Credits")
    columns = (Column(title, justify="right", no_wrap=True) for title in figures)
    table = Table(Column("Model", overflow="fold"), *columns, box=None, pad_edge=False)
    for one in scores:
        table.add_row(
            literal(one.model),
            rate(one.passed, one.tests),
            rate(one.matched, one.checked),
            "-" if one.ms is None else f"{one.ms:.0f} ms",
            f"{one.credits:.3f}",
        )
    screen = console()
    if not screen.is_terminal:
        screen.width = 1000  # so that a log has each row on one line
    screen.print("", table, sep="\n")


def _report_unloaded(loaded: "list[Loaded]") -> int:
    from bots.terminal.drawing import console, verdict

    unloaded = [one for one in loaded if one.skill is None]
    for one in unloaded:
        console().print(verdict(False, one.id))
        _show([problem for problem in one.problems if problem.level == "error"])
    return len(unloaded)


def _report(title: str, loaded: "Loaded", verdicts: "list[Verdict]") -> None:
    from bots.terminal.drawing import console, verdict
    from engine.testing.suite import FOLDER

    results = [not one.problems for one in verdicts if not one.left_out]
    said = f"{sum(results)} of {len(results)} passed"
    if not verdicts:
        said = f"no tests in {loaded.folder / FOLDER}"
    elif left_out := len(verdicts) - len(results):
        said += f", {left_out} left out as not for a real model"
    console().print(verdict(all(results) if results else None, f"{title}: {said}"))
    _show([problem for one in verdicts for problem in one.problems])


def _show(problems: "list[Problem]") -> None:
    for problem in problems:
        say("  " + indent(str(problem), "    ").lstrip())
