"""The line of runs that want one key, kept in the same commits as those runs.

A commit that changes a line wakes the line's own job, which `state/workers/holds.py` performs.
"""

import math
from typing import NamedTuple

from redis.asyncio import Redis

from engine.approvals.rules import TERMINAL
from engine.machine import holds
from engine.machine.hold import Hold, Line, Ticket
from engine.machine.run import Run
from state import keys
from state.commit.change import Change
from state.commit.jobs import LINE, Job

#: Seconds beyond `retention` for which a key's last holder is known, and a job is kept safe.
_MARGIN = 86400
#: In its place under `replace`, since an older caller can be live for far longer than `retention`.
_REPLACE_MARGIN = 365 * 86400


class Seen(NamedTuple):
    line: Line
    #: The tickets whose runs have yet to learn who is just ahead of them, or that nobody is.
    untold: list[Ticket]


async def read(redis: Redis, key: str) -> Seen:
    async with redis.pipeline() as pipe:
        pipe.lrange(keys.key_line(key), 0, -1)
        pipe.hgetall(keys.key_told(key))
        pipe.get(keys.key_last(key))
        texts, told, last = await pipe.execute()
    tickets = [Ticket.model_validate_json(text) for text in texts]
    ahead = zip(tickets, ["", *texts], strict=False)
    untold = [ticket for ticket, text in ahead if told.get(ticket.run) != text]
    return Seen(Line(tickets, Ticket.model_validate_json(last) if last else None), untold)


async def check_entries(redis: Redis, change: Change, before: Run | None, run: Run) -> None:
    """Refuses a start or a Retry, or makes `change` a conflict if what allowed it changes."""
    for hold in holds.refusable(before, run):
        line = (await read(redis, hold.key)).line
        holds.check_entry(hold, line)
        end = line.tickets[-1] if line.tickets else None
        change.expect("LINDEX", keys.key_line(hold.key), "-1", to_be=_text(end))
        change.expect("GET", keys.key_last(hold.key), to_be=_text(line.last))


def update(change: Change, before: Run | None, after: Run | None, retention: float) -> None:
    old, new = ({hold.ticket: hold for hold in run.holds} if run else {} for run in (before, after))
    for ticket, hold in old.items():
        if ticket not in new:
            remove(change, hold.key, ticket)
            if hold.is_held:
                margin = _REPLACE_MARGIN if hold.on_conflict == "replace" else _MARGIN
                kept = math.ceil(retention) + margin
                change.add("SET", keys.key_last(hold.key), _text(ticket), "EX", kept)
    for ticket, hold in new.items():
        if ticket not in old:
            change.add("RPUSH", keys.key_line(hold.key), _text(ticket))
        if (told := _told(hold)) is not None and told != _told(old.get(ticket)):
            change.add("HSET", keys.key_told(hold.key), ticket.run, told)
    # A terminal run looks at its line itself, as there may be no worker.
    if (run := after or before) and run.requester.surface != TERMINAL:
        for ticket in old.keys() ^ new.keys():
            _wake(change, (old | new)[ticket].key)


def _wake(change: Change, key: str) -> None:
    change.wake(Job(key, LINE), lazily=change.posts_lazily)
    # A replica of format 1 would drop the job as a removed run's. It leaves a newer run's alone.
    change.add("HSET", keys.run(key), "format", keys.FORMAT)
    change.add("EXPIRE", keys.run(key), _MARGIN)


def remove(change: Change, key: str, ticket: Ticket) -> None:
    change.add("LREM", keys.key_line(key), 1, _text(ticket))
    change.add("HDEL", keys.key_told(key), ticket.run)


def _told(hold: Hold | None) -> str | None:
    return _text(hold.behind) if hold and (hold.is_held or hold.behind) else None


def _text(ticket: Ticket | None) -> str:
    return ticket.model_dump_json() if ticket else ""
