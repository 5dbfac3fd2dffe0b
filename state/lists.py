"""The lists of runs that people ask for. None costs more for other people's runs."""

from contextlib import suppress
from typing import cast

from engine.approvals.tally import Tally
from engine.machine import access
from engine.machine.run import Run
from engine.people import Person
from state import keys
from state.relay import Relay
from state.runs import indexes
from state.runs.store import NoSuchRun

#: The most runs in one list.
MOST = 20


async def newest(relay: Relay, *names: str, most: int = MOST) -> list[Run]:
    """The newest runs in any of these `state.indexes`."""
    async with relay.store.redis.pipeline(transaction=False) as pipe:
        for name in names:
            pipe.zrevrange(name, 0, most - 1, withscores=True)
        scores = {id: score for found in await pipe.execute() for id, score in found}
    runs = []
    for run_id in sorted(scores, key=scores.__getitem__, reverse=True)[:most]:
        with suppress(NoSuchRun, keys.NewerFormat):
            runs.append(await relay.read(run_id))
    return runs


async def live_first(relay: Relay, *names: str) -> list[Run]:
    live = await newest(relay, *map(indexes.live, names))
    return (live + [run for run in await newest(relay, *names) if run.ended])[:MOST]


async def of_person(relay: Relay, person: Person) -> list[Run]:
    return await live_first(relay, *map(indexes.of_person, relay.rules.roster.aliases(person)))


async def inbox(relay: Relay, person: Person) -> list[Run]:
    """The runs whose open question waits for this person."""
    roster = relay.rules.roster
    platform_groups = cast(set[str], await relay.store.redis.smembers(keys.WAITED_GROUPS))
    person = await relay.identities.complete(person, [*roster.groups, *platform_groups])
    nobody = Person(surface="", id="", name="")
    ours = [group for group in roster.groups if roster.includes([group], person, nobody)]
    names = map(indexes.waiting_for, [*roster.aliases(person), *person.groups, *ours])

    def waits(run: Run) -> bool:
        if not access.shares_world(run, person):
            return False
        poll = run.question.poll if run.question else None
        if poll is None:
            return run.question is not None
        voted = any(roster.same(vote.person, person) for vote in poll.votes)
        tally = Tally((), run.requester, roster)
        return not voted and any(tally.qualifies(need, person) for need in poll.needs)

    # More are read than are listed, since the person may have voted on some.
    return list(filter(waits, await newest(relay, *names, most=MOST * 5)))
