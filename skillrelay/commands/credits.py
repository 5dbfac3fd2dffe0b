"""The usage and credits commands: the ledger, for reading or as JSON, and grants."""

import json
import re
from collections.abc import Awaitable, Callable, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from engine.refusal import Refused
from skillrelay.commands.start import Config, moment, refuse, settings_for, with_store

if TYPE_CHECKING:
    from skillrelay.settings import Settings
    from state.ledger import Ledger, Row
    from state.runs.store import Store

app = typer.Typer()

T = TypeVar("T")
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

_ACCOUNT = re.compile(r"slack:[UW][A-Z0-9]+|teams:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_HEADINGS = {"money": "US$", "schema_matched": "schema ok", "schema_mismatched": "not ok"}


class By(StrEnum):
    person = "person"
    skill = "skill"
    model = "model"


def usage(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="One run, by step.")] = None,
    by: Annotated[list[By] | None, typer.Option(help="What to add up by. Repeatable.")] = None,
    days: Annotated[int | None, typer.Option(min=1, help="How far back. By default 30.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Print the use of models: tokens, credits, money, latency and schema results."""
    from state.ledger import usage_in

    if run and (by or days):
        refuse("One run is shown whole, by step. Leave out --by and --days, or the run.")

    async def read(ledger: "Ledger", store: "Store") -> list["Row"]:
        if not run:
            return await ledger.usage(days or 30, [one.value for one in dict.fromkeys(by or By)])
        found = await store.load(run.strip().lower())
        return usage_in(await store.history(found.run.id))

    rows = _with_ledger(settings_for(config), read)
    print(json.dumps(rows, indent=2) if as_json else _table(rows) or "No use is recorded.")


@app.callback(invoke_without_command=True)
def credits(context: typer.Context, as_json: AsJson = False, config: Config = None) -> None:
    """Print balances, entitlements and what each skill has earned, or grant credits."""
    if context.invoked_subcommand:
        context.obj = config
        return

    async def read(ledger: "Ledger", store: "Store") -> dict[str, list["Row"]]:
        balances, earnings = await ledger.balances(), await ledger.earnings()
        return {
            "balances": [{"person": name, "credits": n} for name, n in balances.items()],
            "entitlements": [
                {"person": name, "skill": skill, "until": until and moment(until)}
                for name, skill, until in await ledger.entitlements()
            ],
            "earnings": [{"skill": name, "credits": n} for name, n in earnings.items()],
        }

    found = _with_ledger(settings_for(config), read)
    tables = (f"{title.capitalize()}\n{_table(rows) or 'None.'}" for title, rows in found.items())
    print(json.dumps(found, indent=2) if as_json else "\n\n".join(tables))


# So that a negative amount is not taken for an option.
@app.command(context_settings={"ignore_unknown_options": True})
def grant(
    context: typer.Context,
    who: Annotated[
        str, typer.Argument(metavar="WHO", help="A name in people, slack:ID, teams:ID or api:NAME.")
    ],
    amount: Annotated[
        float, typer.Argument(metavar="AMOUNT", help="Credits to add; if negative, to take back.")
    ],
    config: Config = None,
) -> None:
    """Add credits to a balance."""
    from redis.exceptions import RedisError

    from engine.credits import show
    from state.connection import explain

    settings = settings_for(config or context.obj)

    async def give(ledger: "Ledger", store: "Store") -> str:
        # A balance can be emptied even if the configuration no longer leads to its name.
        takes_back = amount < 0 and await ledger.balance(who) > 0
        account = who if takes_back else _account(who.strip(), settings)
        try:
            return f"{account} now has {show(await ledger.grant(account, amount))}."
        except RedisError as error:
            doubt = "The grant may have been made, so check the balance before you repeat it."
            raise Refused(f"{doubt} {explain(error)}") from None

    print(_with_ledger(settings, give))


def _account(who: str, settings: "Settings") -> str:
    from engine.approvals.roster import normal
    from engine.approvals.rules import API, TERMINAL
    from engine.suggest import suggest

    roster = settings.rules.roster
    if who in roster.groups:
        raise Refused(f'"{who}" is a group, which has no balance. Grant to each of its people.')
    (account,) = roster.expand([who])
    known = [*roster.people, *(f"{API}:{name}" for name in settings.rules.tokens)]
    known.append(f"{TERMINAL}:local")
    if account in known or _ACCOUNT.fullmatch(account):
        return account
    raise Refused(
        f'"{who}" is nobody\'s account.{suggest(normal(who), known)} Give a name from people, '
        f"slack:ID or teams:ID (whoami in chat prints it), {API}:TOKEN or {TERMINAL}:local."
    )


def _with_ledger(settings: "Settings", act: Callable[["Ledger", "Store"], Awaitable[T]]) -> T:
    from state.ledger import Ledger

    return with_store(settings, lambda store: act(Ledger(store.redis, settings.budgets), store))


def _table(rows: Sequence["Row"]) -> str:
    """Plain columns, so that no name is cut short or read as markup."""
    from bots.terminal.drawing import printable
    from engine.credits import number

    def cell(value: Any) -> str:
        if value is None:
            return "-"
        return printable(value) if isinstance(value, str) else number(value)

    columns = []
    for key in rows[0] if rows else ():
        cells = [_HEADINGS.get(key, key.replace("_", " ")), *(cell(row[key]) for row in rows)]
        pad = str.ljust if any(isinstance(row[key], str) for row in rows) else str.rjust
        columns.append([pad(text, max(map(len, cells))) for text in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
