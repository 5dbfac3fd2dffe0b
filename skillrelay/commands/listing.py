"""The list and runs commands."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skillrelay.commands.packages import catalog_for
from skillrelay.commands.start import Config, moment, say, settings_for, with_store

if TYPE_CHECKING:
    from state.runs.store import Store


def list_(config: Config = None) -> None:
    """List the skills on offer, and the installed versions."""
    from bots.terminal.drawing import console
    from bots.terminal.skill_list import show_skills

    catalog = catalog_for(settings_for(config))
    show_skills(console(), catalog.all())
    if catalog.installed:
        print(f"\nInstalled: {', '.join(sorted(catalog.installed))}")


def runs(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON array.")] = False,
    config: Config = None,
) -> None:
    """List every run that is kept, from any surface, oldest first."""
    found = with_store(settings_for(config), _all_runs)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    if not found:
        typer.echo("There are no runs.", err=True)
    for run in found:
        who = "{name} ({surface}:{id})".format(**run["requester"])
        line = f"{moment(run['started_at'])}  {run['run_id']}  {run['skill']}  {run['status']}  by "
        via = f"  via {run['chosen_by']}" if "chosen_by" in run else ""
        say(line + " ".join(who.split()) + via)


async def _all_runs(store: "Store") -> list[dict[str, Any]]:
    """A scan, because an index of all runs would cost every commit for this command's sake."""
    from state import keys
    from state.runs.store import NoSuchRun

    found = {}
    async for key in store.redis.scan_iter(keys.run("*"), count=1000):
        with suppress(NoSuchRun):  # removed since the scan saw it
            run = (await store.load(key.removeprefix(keys.run("")))).run
            found[run.id] = {
                "run_id": run.id,
                "skill": run.skill,
                "status": run.status,
                "started_at": run.started_at,
                "requester": run.requester.model_dump(include={"surface", "id", "name"}),
            }
            if run.via and (by := (await store.history(run.id, 0))[0].detail.get("chosen_by")):
                found[run.id]["chosen_by"] = by
    return sorted(found.values(), key=lambda run: run["started_at"])
