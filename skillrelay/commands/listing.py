"""The list and runs commands."""

import json
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from skillrelay.commands.audit import matches
from skillrelay.commands.packages import catalog_for
from skillrelay.commands.start import Config, moment, refuse, say, settings_for, with_store

if TYPE_CHECKING:
    from engine.approvals.roster import Roster
    from state.runs.overview import Brief
    from state.runs.store import Store

Row = dict[str, Any]
_LIVE = {"running", "waiting"}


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
    status: Annotated[
        list[str] | None,
        typer.Option(metavar="S", help="Only those that are waiting, failed… Can be repeated."),
    ] = None,
    skill: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this skill's. * matches anything.")
    ] = None,
    config: Config = None,
) -> None:
    """List the runs that are kept, from any surface, oldest first, with who is awaited."""
    from engine.machine.run import Status

    known = get_args(Status)
    wanted = {word.strip().lower() for each in status or known for word in each.split(",")}
    if unknown := wanted.difference(known):
        refuse(f'--status: there is no status "{min(unknown)}". Use one of: {", ".join(known)}.')
    settings = settings_for(config)
    found = with_store(settings, lambda store: _find(store, settings.roster, wanted, skill))
    if as_json:
        print(json.dumps(found, indent=2))
        return
    if found:
        say("\n".join(map(_line, found)))
    else:
        typer.echo(f"There are no {'such ' if status or skill else ''}runs.", err=True)


def _line(run: Row) -> str:
    who = "{name} ({surface}:{id})".format(**run["requester"])
    columns = [moment(run["started_at"]), run["run_id"], run["skill"], run["status"], f"by {who}"]
    if "chosen_by" in run:
        columns.append(f"via {run['chosen_by']}")
    if "waiting_since" in run:
        columns.append(f"awaits {', '.join(run['awaited'])} since {moment(run['waiting_since'])}")
    return "  ".join(" ".join(column.split()) for column in columns)


async def _find(store: "Store", roster: "Roster", wanted: set[str], skill: str | None) -> list[Row]:
    from state.runs.overview import Overview
    from state.runs.store import NoSuchRun

    found = []
    briefs = Overview(store).briefs(live=bool(wanted & _LIVE), ended=bool(wanted - _LIVE))
    async for brief in briefs:
        if brief.status in wanted and (skill is None or matches(skill, [brief.skill])):
            with suppress(NoSuchRun):  # removed since it was listed
                found.append(await _row(store, roster, brief))
    return sorted(found, key=lambda run: run["started_at"])


async def _row(store: "Store", roster: "Roster", brief: "Brief") -> Row:
    from engine.machine import waits

    row: Row = {
        "run_id": brief.id,
        "skill": brief.skill,
        "status": brief.status,
        "started_at": brief.started_at,
        "requester": brief.requester.model_dump(include={"surface", "id", "name"}),
    }
    for started in (await store.history(brief.id, 0))[:1] if brief.via else ():
        if by := started.detail.get("chosen_by"):
            row["chosen_by"] = by
    if brief.ended_at is None and (since := waits.since(run := (await store.load(brief.id)).run)):
        row |= {"awaited": waits.awaited(run, roster), "waiting_since": since}
    return row
