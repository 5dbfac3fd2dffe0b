"""Finding the people for whom a step's principals stand."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from engine.approvals.lookups import NobodyFound
from engine.approvals.rules import API
from engine.directory import LookupFailed
from engine.machine import access
from engine.machine.effects import FindPeople
from engine.machine.events import Event, PeopleFound, WorkFailed
from engine.machine.run import Run
from engine.people import Person
from engine.skills.terms import ANYONE, REQUESTER
from state.relay import Relay
from state.workers.inquiries import looked_up
from state.workers.tool_calls import ToolWork

#: How often work waits for a busy directory: about a minute in all.
_PAUSES = 6

T = TypeVar("T")


async def patiently(look_up: Callable[[], Awaitable[T]], backoff: float) -> T:
    for attempt in range(_PAUSES):
        try:
            return await look_up()
        except LookupFailed as error:
            if not error.is_transient:
                raise
        await asyncio.sleep(backoff * 2**attempt)
    return await look_up()


async def find_people(
    relay: Relay, tools: ToolWork, run: Run, work: FindPeople, backoff: float
) -> Event:
    people: dict[str, list[Person]] = {}
    unlisted: list[str] = []
    try:
        for principal in work.principals:
            names = relay.rules.roster.expand([principal])
            found = await looked_up(relay, tools, run, sorted(names))
            names = (names - found.keys()).union(*found.values())
            finding = partial(_everyone, relay, run, sorted(names))
            people[principal], missing = await patiently(finding, backoff)
            unlisted += missing
    except (NobodyFound, LookupFailed) as error:
        text = relay.secrets.scrub(f"Its people could not be looked up. {error}")
        return WorkFailed(work.id, text, final=True)
    return PeopleFound(work.id, people, list(dict.fromkeys(unlisted)))


async def _everyone(relay: Relay, run: Run, names: Sequence[str]) -> tuple[list[Person], list[str]]:
    rules = relay.rules
    others = [name for name in names if name != REQUESTER]
    unknown = [name for name in others if name == ANYONE or not rules.roster.is_known(name)]
    known = [name for name in others if name not in unknown]
    found, unlisted = await relay.identities.everyone(known, run.place.surface)
    # A token cannot be reached, but its owner can.
    if REQUESTER in names and run.acting.surface == API:
        unknown.append(REQUESTER)
    elif REQUESTER in names:
        found = [run.acting, *(one for one in found if not rules.roster.same(one, run.acting))]
    admitted = [one for one in found if access.is_admitted(one, rules)]
    return admitted, [*unknown, *unlisted, *(one.name for one in found if one not in admitted)]
