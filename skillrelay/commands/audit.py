"""The audit command: the audit log, filtered, for reading, as JSON or as CSV."""

import json
import sys
import time
from collections.abc import AsyncIterator, Callable
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skillrelay.commands.start import Config, moment, refuse, settings_for, with_store

if TYPE_CHECKING:
    from engine.approvals.roster import Roster
    from state.runs.store import Store

Entry = dict[str, Any]

_COLUMNS = ("at", "run_id", "skill", "step", "what", "by", "tool", "detail")
#: What each filter is compared with.
_FILTERED: dict[str, Callable[[Entry], list[str]]] = {
    "run": lambda entry: [entry["run_id"]],
    "skill": lambda entry: [entry["skill"]],
    "what": lambda entry: [entry["what"]],
    "tool": lambda entry: [entry["detail"].get("tool")],
}


def audit(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON array.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a spreadsheet.")] = False,
    run: Annotated[str | None, typer.Option(help="Only this run's entries.")] = None,
    skill: Annotated[str | None, typer.Option(help="Only this skill's.")] = None,
    person: Annotated[str | None, typer.Option(help="Only theirs, by name, id or e-mail.")] = None,
    tool: Annotated[str | None, typer.Option(help="Only this tool's, by its full name.")] = None,
    what: Annotated[str | None, typer.Option(help="Only this kind: approved, edited…")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="From then on: 7d ago, or 2026-03-01 (UTC).")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Up to then. A date includes its whole day.")
    ] = None,
    config: Config = None,
) -> None:
    """Print who did what, and every write. A filter ignores case, and * matches anything."""
    start, end = _moment("--since", since), _moment("--until", until, end_of_day=True)
    if start is not None and end is not None and start >= end:
        refuse(f"--since {since} is not before --until {until}. Give the earlier one to --since.")
    if as_json and as_csv:
        refuse("--json and --csv cannot go together. Give just one.")
    given = {"run": run, "skill": skill, "tool": tool, "what": what}
    filters = {name: pattern for name, pattern in given.items() if pattern is not None}
    show = _print_json if as_json else _print_csv if as_csv else _print_lines
    settings = settings_for(config)

    async def print_from(store: "Store") -> None:
        found = _entries(store, filters, start, end)
        if person is not None:
            found = _by(await _accounts(store, person, settings.roster), found)
        await show(found)

    with_store(settings, print_from)


def _moment(flag: str, text: str | None, *, end_of_day: bool = False) -> float | None:
    from engine.durations import parse_moment

    try:
        return None if text is None else parse_moment(text, time.time(), end_of_day=end_of_day)
    except ValueError as error:
        refuse(f"{flag}: {error}")


async def _accounts(store: "Store", pattern: str, roster: "Roster") -> set[str]:
    """The accounts that the pattern names anywhere in the log: few entries hold an address."""
    from engine.people import Person

    found = set()
    async for entry in _entries(store, {}):
        for one in map(Person.model_validate, entry["by"]):
            if matches(pattern, [one.name, one.id, *roster.aliases(one)]):
                found.add(one.key)
    linked = [entry.email for entry in roster.people.values() if entry.slack or entry.teams]
    if "@" in pattern and not found and not matches(pattern, list(filter(None, linked))):
        refuse(
            f"--person: neither the log nor people says whose address {pattern} is. "
            "Give their name or id, or add the address and the id to people."
        )
    return found


async def _by(accounts: set[str], entries: AsyncIterator[Entry]) -> AsyncIterator[Entry]:
    async for entry in entries:
        if not accounts.isdisjoint(map(_principal, entry["by"])):
            yield entry


async def _entries(
    store: "Store", filters: dict[str, str], start: float | None = None, end: float | None = None
) -> AsyncIterator[Entry]:
    from state.runs.audit import entries

    async for entry in entries(store.redis, start, end):
        if all(matches(pattern, _FILTERED[name](entry)) for name, pattern in filters.items()):
            yield entry


def matches(pattern: str, values: list[str]) -> bool:
    # A bracket is literal: names such as "Ana [SRE]" have them.
    pattern = pattern.strip().casefold().replace("[", "[[]")
    return any(value and fnmatchcase(value.casefold(), pattern) for value in values)


async def _print_json(entries: AsyncIterator[Entry]) -> None:
    """The array is closed only after the last entry, so a cut-off export does not parse."""
    count = 0
    async for entry in entries:
        print(",\n" if count else "[\n", json.dumps(entry), end="")
        count += 1
    print("\n]" if count else "[]")


async def _print_lines(entries: AsyncIterator[Entry]) -> None:
    found = False
    async for entry in entries:
        found = True
        print(_line(entry))
    if not found:
        typer.echo("The audit log has no such entries.", err=True)


async def _print_csv(entries: AsyncIterator[Entry]) -> None:
    from engine.templates.tables import csv_line

    # As bytes, so that neither the locale nor the platform changes the encoding or the line ends.
    # Without the mark at its start, Excel does not read it as UTF-8.
    out = sys.stdout.buffer
    out.write(csv_line(_COLUMNS).encode("utf-8-sig"))
    async for entry in entries:
        cells = _cells(entry)
        out.write(csv_line([cells[name] for name in _COLUMNS]).encode())


def _line(entry: Entry) -> str:
    cells = _cells(entry)
    where = "/".join(filter(None, (cells["skill"], cells["step"])))
    people = cells["by"] and f"by {cells['by']}"
    columns = (cells["at"], cells["run_id"], where, cells["what"], people, cells["detail"])
    return "  ".join(filter(None, columns))


def _cells(entry: Entry) -> dict[str, str]:
    cells = entry | {
        "at": moment(entry["at"]),
        "by": ", ".join(f"{person['name']} ({_principal(person)})" for person in entry["by"]),
        "tool": entry["detail"].get("tool"),
        "detail": entry["detail"] and json.dumps(_dated(entry["detail"]), ensure_ascii=False),
    }
    return {name: _escaped(cells.get(name) or "") for name in _COLUMNS}


def _escaped(text: str) -> str:
    """Nobody's text may steer the terminal, hide itself or start a line of its own."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def _dated(detail: Entry) -> Entry:
    """With the end of each standing approval as a time that people read."""
    dated = dict(detail)
    if "until" in detail and "rule" in detail:
        dated["until"] = moment(detail["until"])
    if "standing" in detail:
        dated["standing"] = [*map(_dated, detail["standing"])]
    return dated


def _principal(person: Entry) -> str:
    return f"{person['surface']}:{person['id']}"
