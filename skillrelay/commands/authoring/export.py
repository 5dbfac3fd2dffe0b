"""The export command: a real run as a skill's test."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from skillrelay.commands.start import Config, say, settings_for, with_store

if TYPE_CHECKING:
    from skillrelay.settings import Settings
    from state.runs.store import Store


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")],
    config: Config = None,
) -> None:
    """Print a run as a test for its skill's tests folder. Exits 1 if it does not replay."""
    settings = settings_for(config)
    if not with_store(settings, lambda store: _export(store, settings, run)):
        raise typer.Exit(1)


async def _export(store: "Store", settings: "Settings", run_id: str) -> bool:
    from engine.testing.export import export, left_out
    from engine.testing.suite import run_test

    run = (await store.load(run_id)).run
    skill = await store.skill(run)
    # The run may have moved on between the two reads.
    records = [r for r in await store.history(run_id) if r.number <= run.records]
    text = export(skill, run, records, settings.rules)
    # A test file is UTF-8, whatever the terminal is set to.
    sys.stdout.buffer.write(text.encode())
    for note in left_out(run):
        say(note, sys.stderr)
    problems = (await run_test(skill, text, "the test")).problems
    if problems:
        lines = ["This test does not replay the run as it stands. Correct it:", *map(str, problems)]
        say("\n".join(lines), sys.stderr)
    return not problems
