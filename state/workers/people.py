"""Finding the people for whom a step's principals stand."""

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


async def find_people(
    relay: Relay, tools: ToolWork, run: Run, work: FindPeople, backoff: float
) -> Event:
    people: dict[str, list[Person]] = {}
    unlisted: list[str] = []
    rules = relay.rules
    try:
        for principal in work.principals:
            names = rules.roster.expand([principal])
            found = await looked_up(relay, tools, run, sorted(names))
            people[principal] = []
            for name in sorted(rules.roster.expand((names - found.keys()).union(*found.values()))):
                some = await _standing_for(relay, run, name, backoff)
                admitted = [one for one in some if access.is_admitted(one, rules)]
                unlisted += [one.name for one in some if one not in admitted] if some else [name]
                known = {one.key for one in people[principal]}
                people[principal] += [one for one in admitted if one.key not in known]
    except (NobodyFound, LookupFailed) as error:
        text = relay.secrets.scrub(f"Its people could not be looked up. {error}")
        return WorkFailed(work.id, text, final=True)
    return PeopleFound(work.id, people, list(dict.fromkeys(unlisted)))


async def _standing_for(relay: Relay, run: Run, name: str, backoff: float) -> list[Person]:
    if name == REQUESTER:
        # A token cannot be reached, but its owner can.
        return [] if run.acting.surface == API else [run.acting]
    if name == ANYONE or not relay.rules.roster.is_known(name):
        return []
    return await relay.identities.standing_for(name, run.place.surface, backoff)
