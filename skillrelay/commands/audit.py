"""The audit command: the audit log, filtered, for reading or as JSON."""

import json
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

#: What each filter is compared with.
_FILTERED: dict[str, Callable[[Entry], list[str]]] = {
    "run": lambda entry: [entry["run_id"]],
    "skill": lambda entry: [entry["skill"]],
    "what": lambda entry: [entry["what"]],
    "tool": lambda entry: [entry["detail"].get("tool")],
}


def audit(
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON array.")] = False,
    run: Annotated[str | None, typer.Option(help="Only this run's entries.")] = None,
    skill: Annotated[str | None, typer.Option(help="Only this skill's.")] = None,
    person: Annotated[str | None, typer.Option(help="Only theirs, by name, id or e-mail.")] = None,
    tool: Annotated[str | None, typer.Option(help="Only this tool's, by its full name.")] = None,
    what: Annotated[str | None, typer.Option(help="Only this kind: approved, edited…")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Only this far back: 30m, 4h, 7d.")
    ] = None,
    config: Config = None,
) -> None:
    """Print who did what, and every write. A filter ignores case, and * matches anything."""
    from engine.durations import parse_duration

    try:
        start = None if since is None else max(0.0, time.time() - parse_duration(since))
    except ValueError as error:
        refuse(f"--since: {error}")
    given = {"run": run, "skill": skill, "tool": tool, "what": what}
    filters = {name: pattern for name, pattern in given.items() if pattern is not None}
    show = _print_json if as_json else _print_lines
    settings = settings_for(config)

    async def print_from(store: "Store") -> None:
        found = _entries(store, start, filters)
        if person is not None:
            found = _by(await _accounts(store, person, settings.roster), found)
        await show(found)

    with_store(settings, print_from)


async def _accounts(store: "Store", pattern: str, roster: "Roster") -> set[str]:
    """The accounts that the pattern names anywhere in the log: few entries hold an address."""
    from engine.people import Person

    found = set()
    async for entry in _entries(store, None, {}):
        for one in map(Person.model_validate, entry["by"]):
            if _matches(pattern, [one.name, one.id, *roster.aliases(one)]):
                found.add(one.key)
    linked = [entry.email for entry in roster.people.values() if entry.slack or entry.teams]
    if "@" in pattern and not found and not _matches(pattern, list(filter(None, linked))):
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
    store: "Store", since: float | None, filters: dict[str, str]
) -> AsyncIterator[Entry]:
    from state.runs.audit import entries

    async for entry in entries(store.redis, since):
        if all(_matches(pattern, _FILTERED[name](entry)) for name, pattern in filters.items()):
            yield entry


def _matches(pattern: str, values: list[str]) -> bool:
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


def _line(entry: Entry) -> str:
    when = moment(entry["at"])
    where = "/".join(filter(None, (entry["skill"], entry.get("step"))))
    people = ", ".join(f"{person['name']} ({_principal(person)})" for person in entry["by"])
    detail = entry["detail"] and json.dumps(_dated(entry["detail"]), ensure_ascii=False)
    columns = (when, entry["run_id"], where, entry["what"], people and f"by {people}", detail)
    # Nobody's text may steer the terminal, hide itself or start a line that looks like an entry.
    line = "  ".join(filter(None, columns))
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line)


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
