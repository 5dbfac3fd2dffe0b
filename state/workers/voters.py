"""Looking up the people whom a run's decision rests on, as their directories have them now."""

import asyncio
import time
from collections.abc import Iterable

from engine.machine.events import People
from engine.machine.run import Run
from engine.people import Person
from state.relay import Relay

#: How old an answer may be for the later calls of one card, which spares the platform's limits.
_SHARED_SECONDS = 10


async def look_up(
    relay: Relay, run: Run, also: Iterable[str] = (), others: Iterable[Person] = ()
) -> People:
    """The voters and the requester, where a directory can matter. Raises `LookupFailed`.

    `also` are principals to resolve besides those that the run has asked, and `others` are
    the voters of standing approvals.
    """
    ballots = [pending.ballot for pending in run.calls_in_hand] or [run.ballot]
    votes, runners = [vote for each in ballots for vote in each.votes], relay.rules.runners
    principals = {*run.approvers, *runners, *also}
    people = {person.key: person for person in (*others, *(vote.person for vote in votes))}
    if runners:
        people[run.acting.key] = run.acting
    elif not (principals or relay.rules.guests_are_outsiders):
        people.pop(run.requester.key, None)
    max_age = min([_SHARED_SECONDS, *(time.time() - vote.at for vote in votes if vote.at)])
    current = relay.identities.current
    found = await asyncio.gather(*(current(one, principals, max_age) for one in people.values()))
    return dict(zip(people, found, strict=True))
