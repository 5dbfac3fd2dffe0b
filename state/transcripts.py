"""Transcripts in Redis. Each replica keeps those it has read, and fetches only what is new."""

import hashlib
from collections import OrderedDict
from typing import cast

from pydantic import TypeAdapter
from redis.asyncio import Redis

from engine.conversation import Entry, Summary
from engine.machine.effects import Transcribe
from engine.models.history import History
from state import keys
from state.commit.change import Change
from state.runs.formats import Shape

_CACHED = 200
#: Milliseconds for which people remember a note.
_REMEMBERED = 3_600_000
_ENTRY = Shape("entry", TypeAdapter(Entry))

#: Takes the summary's `through` and the last entry's id, as the replica has them.
_READ = """
local entries, summed, known, last = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
local through = redis.call('HGET', summed, 'through') or ''
local summary = through ~= known and (redis.call('HGET', summed, 'summary') or '')
local first = redis.call('XRANGE', entries, '-', '+', 'COUNT', 1)[1]
return {through, summary, first and first[1] or false, redis.call('XRANGE', entries, last, '+')}
"""


def write(change: Change, name: str, effect: Transcribe, now: float, retention: float) -> None:
    entries, notes = keys.transcript(name), keys.transcript_notes(name)
    oldest = max(0, int((now - retention) * 1000))
    for entry in effect.entries:
        text = entry.model_dump_json(exclude_defaults=True)
        change.add("XADD", entries, "MINID", oldest, "*", "format", keys.FORMAT, "json", text)
    for thread, at in effect.heard.items():
        change.add("HSET", notes, f"heard:{thread}", repr(at))
    if summary := effect.summary:
        ms, number = _position(summary.through)
        summed = keys.transcript_summary(name)
        change.add("HSETNX", summed, "through", "")
        # Later turns do not renew it, or a chat that is in use would keep its first words for ever.
        change.add("PEXPIRE", summed, int(retention * 1000))
        # Two turns can sum up at once, and the later must not undo the earlier.
        change.add_if(
            ["HGET", summed, "through"],
            summary.replaces,
            ["HSET", summed, "through", summary.through, "summary", summary.text],
            ["XTRIM", entries, "MINID", f"{ms}-{number + 1}"],
        )
    for key in (entries, notes):
        change.add("PEXPIRE", key, int(retention * 1000))


class Transcripts:
    def __init__(self, redis: Redis, retention: float) -> None:
        self._redis = redis
        self._milliseconds = int(retention * 1000)
        self._read = redis.register_script(_READ)
        self._known: OrderedDict[str, History] = OrderedDict()

    async def read(self, name: str) -> History:
        known = self._known.get(name) or History(Summary(), ())
        last = f"({known.entries[-1][0]}" if known.entries else "-"
        through, text, first, new = await self._read(
            [keys.transcript(name), keys.transcript_summary(name)], [known.summary.through, last]
        )
        entries = [e for e in known.entries if first and _position(e[0]) >= _position(first)]
        entries += [(id, _ENTRY.read(json, format)) for id, (_, format, _, json) in new]
        summary = known.summary if text is None else Summary(text=text, through=through)
        self._known[name] = history = History(summary, entries)
        self._known.move_to_end(name)
        if len(self._known) > _CACHED:
            self._known.popitem(last=False)
        return history

    async def is_first_to_sum_up(self, name: str, run_id: str) -> bool:
        """True for only one turn, however many do so at once."""
        return await self._is_first(keys.transcript_summary(name), run_id, self._milliseconds)

    async def is_first_to_say(self, name: str, run_id: str, note: str) -> bool:
        """True for only one turn, for as long as the conversation's turns keep having the note."""
        key = keys.transcript_notes(f"{name}#{hashlib.sha256(note.encode()).hexdigest()[:16]}")
        return await self._is_first(key, run_id, min(self._milliseconds, _REMEMBERED))

    async def _is_first(self, key: str, run_id: str, milliseconds: int) -> bool:
        async with self._redis.pipeline() as pipe:
            pipe.hsetnx(key, "first", run_id)
            pipe.pexpire(key, milliseconds)
            pipe.hget(key, "first")
            return bool((await pipe.execute())[-1] == run_id)

    async def heard_until(self, name: str, thread: str) -> float | None:
        """The time up to which the transcript has this thread's messages."""
        at = await self._redis.hget(keys.transcript_notes(name), f"heard:{thread}")
        return float(cast(str, at)) if at else None


def _position(id: str) -> tuple[int, int]:
    ms, _, number = id.partition("-")
    return int(ms), int(number)
