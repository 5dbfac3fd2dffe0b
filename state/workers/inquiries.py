"""Finding out for the gate whom its lookups give, and which standing approvals there are."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from redis.exceptions import RedisError

from engine.approvals.lookups import NobodyFound
from engine.approvals.rules import API
from engine.machine.effects import Inquiry
from engine.machine.events import CallStarting, Consulted, Event, Findings, People, StandingLapsed
from engine.machine.run import Run
from engine.tools.types import ToolError
from state import keys
from state.commit.change import Change
from state.relay import Relay
from state.runs.store import NoSuchRun
from state.standing import rely_on
from state.workers import voters
from state.workers.tool_calls import ToolWork


async def inquire(
    relay: Relay, tools: ToolWork, run: Run, inquiry: Inquiry
) -> tuple[Findings, People]:
    """With the people whom the decision rests on. Raises `NobodyFound` or `LookupFailed`."""
    found = await looked_up(relay, tools, run, inquiry.lookups)
    standing = await relay.standing(inquiry.scope) if inquiry.scope else None
    others = [voter for each in standing or () for voter in each.voters]
    named = [name for names in found.values() for name in names]
    named += relay.rules.principals if others else ()
    return Findings(found, standing), await voters.look_up(relay, run, named, others)


async def looked_up(
    relay: Relay, tools: ToolWork, run: Run, names: Iterable[str]
) -> dict[str, tuple[str, ...]]:
    """The principals that each lookup among these names gives. Raises `NobodyFound`."""
    found = {}
    for name in names:
        if lookup := relay.rules.lookups.get(name):
            try:
                if run.is_from_hook:
                    raise NobodyFound("A hook has no person behind it to look up. Name approvers.")
                if run.acting.surface == API:
                    raise NobodyFound(f'Give the token "{run.acting.id}" an owner.')
                result = await tools.read(lookup.tool, lookup.arguments(run.acting))
                found[name] = lookup.principals(run.acting, result, relay.rules.roster)
            except (NobodyFound, ToolError) as error:
                raise NobodyFound(f'The lookup "{name}" found no approver. {error}') from None
    return found


async def still_standing(
    relay: Relay, event: Event, also: Change | None
) -> tuple[Event, Change | None]:
    """Someone can press End it at any time before a call's start is committed."""
    if not (isinstance(event, CallStarting) and event.findings.standing):
        return event, also
    stored = await relay.standing(event.findings.standing[0].scope)
    still = [each for each in event.findings.standing if each in stored]
    change = also.copy() if also else Change()
    for each in still:
        rely_on(change, each)
    return replace(event, findings=replace(event.findings, standing=still)), change


async def show_lapses(relay: Relay, event: Event, run: Run) -> None:
    """After the event: tell the card of each approval that it has ended, in that card's run."""
    found = event.findings.standing if isinstance(event, Consulted | CallStarting) else None
    held = [each.cited() for each in run.ballot.standing]
    for each in found or ():
        # It has ended whether or not its card learns of that.
        with suppress(NoSuchRun, RedisError, keys.NewerFormat):
            is_in_doubt = each.cited() not in held and each.until > time.time()
            if is_in_doubt and each not in await relay.standing(each.scope):
                await relay.apply(each.run, StandingLapsed(each))
