"""Serving a key's line: asking older runs to give way, and telling each run what is ahead of it.

All of it is safe to repeat, and to do in two processes at once. Each event names a ticket, which
a run ignores once it has left the line, and nobody can get ahead of a ticket that is first.
"""

import time

from engine.machine import events, holds
from engine.machine.hold import Line, Ticket
from engine.machine.run import Run
from state import holds as lines
from state.commit.change import Change
from state.relay import Relay
from state.runs.store import NoSuchRun


async def serve(relay: Relay, key: str) -> None:
    while await _changed_line(relay, key):
        pass


async def _changed_line(relay: Relay, key: str) -> bool:
    """One pass. True if it stopped because someone has left the line."""
    line, untold = await lines.read(relay.redis, key)
    try:
        # The newest first, so that a run which is about to be replaced does not begin.
        for ticket in reversed(untold):
            if await _tell(relay, ticket, line):
                return True
        if len(line.tickets) > 1:
            await _hurry(relay, line.tickets[0])
    except NoSuchRun as gone:
        # It was deleted by hand, or since the line was read.
        change = Change(even_if_full=True)
        for ticket in (ticket for ticket in line.tickets if ticket.run == gone.run_id):
            lines.remove(change, key, ticket)
        await relay.store.committer.commit(change)
        return bool(change.commands)
    return False


async def _tell(relay: Relay, ticket: Ticket, line: Line) -> bool:
    """True if someone has left the line."""
    stored = await relay.store.load(ticket.run)
    if not (hold := stored.run.hold_with(ticket)):
        return False  # Its leaving has woken the line again.
    older, requester = holds.to_replace(hold, line), stored.run.requester
    if any([await relay.ask_to_give_way(each, ticket, requester) for each in older]):
        return True
    told = await relay.apply(ticket.run, events.LineSeen(ticket, line), loaded=stored)
    return not told.run.hold_with(ticket)


async def _hurry(relay: Relay, first: Ticket) -> None:
    """See that the run which is first will let go. Of runs in a circle, the last started fails."""
    run = await relay.read(first.run)
    hold = run.hold_with(first)
    if hold and hold.ends_at and hold.ends_at <= time.time():
        await relay.apply(run.id, events.Tick())  # Nobody serves the timer of a terminal's run.
    elif circle := await _way_back(relay, run, first, first, set()):
        _, ticket, holder = max(circle, key=lambda wait: (wait[0].started_at, wait[0].id))
        await relay.apply(ticket.run, events.Deadlocked(ticket, holder))


#: A run, its ticket in a line, and the ticket that is first there.
_Wait = tuple[Run, Ticket, Ticket]


async def _way_back(
    relay: Relay, run: Run, first: Ticket, goal: Ticket, seen: set[Ticket]
) -> list[_Wait]:
    """The waits that lead from a run, which is `first` in a line, to `goal`, if any do."""
    seen.add(first)
    if not (held := run.hold_with(first)) or held.is_over:
        return []
    for hold in (hold for hold in run.holds if not hold.is_held):
        line = (await lines.read(relay.redis, hold.key)).line
        for holder in line.ahead_of(hold.ticket)[:1] if hold.ticket in line.tickets else ():
            wait = (run, hold.ticket, holder)
            if holder == goal:
                return [wait]
            if holder not in seen:
                other = await relay.read(holder.run)
                if rest := await _way_back(relay, other, holder, goal, seen):
                    return [wait, *rest]
    return []
