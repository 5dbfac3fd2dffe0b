"""Finding out for the gate whom its lookups give, and which standing approvals there are."""

from engine.approvals.lookups import NobodyFound
from engine.machine.effects import Inquiry
from engine.machine.events import Findings, People
from engine.machine.run import Run
from engine.tools.types import ToolError
from state.relay import Relay
from state.workers import voters
from state.workers.tool_calls import ToolWork


async def inquire(
    relay: Relay, tools: ToolWork, run: Run, inquiry: Inquiry
) -> tuple[Findings, People]:
    """With the people whom the decision rests on. Raises `NobodyFound` or `LookupFailed`."""
    found = {}
    for name in inquiry.lookups:
        if lookup := relay.rules.lookups.get(name):
            try:
                result = await tools.read(lookup.tool, lookup.arguments(run.acting))
                found[name] = lookup.principals(run.acting, result, relay.rules.roster)
            except (NobodyFound, ToolError) as error:
                raise NobodyFound(f'The lookup "{name}" found no approver. {error}') from None
    standing = await relay.standing(inquiry.scope) if inquiry.scope else None
    others = [voter for each in standing or () for voter in each.voters]
    named = [name for names in found.values() for name in names]
    named += relay.rules.principals if others else ()
    return Findings(found, standing), await voters.look_up(relay, run, named, others)
