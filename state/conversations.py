"""Whose turn it is in a conversation, and who has the floor in a thread."""

import json
from dataclasses import dataclass

from redis.asyncio import Redis

from engine.conversation import conversation_of
from engine.machine.run import Run
from engine.people import Place
from state import keys
from state.commit.change import Change
from state.runs import indexes

#: Takes the sender, the message's id, and how long to watch a thread that only has a live run.
#: The keys are the floor and the thread's live runs. A thread with neither is left alone.
_NOTE = """
local floor, sender, message, watch = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
local fields = redis.call('HGETALL', floor)
if #fields == 0 and (watch == '0' or redis.call('EXISTS', KEYS[2]) == 0) then return false end
local person, writer, wrote_at = unpack(redis.call('HMGET', floor, 'person', 'writer', 'wrote_at'))
if person ~= sender then redis.call('HDEL', floor, 'person') end
if writer and writer ~= sender then redis.call('HSET', floor, 'others_at', wrote_at) end
local time = redis.call('TIME')
local now = string.format('%d.%06d', time[1], time[2])
redis.call('HSET', floor, 'writer', sender, 'wrote_at', now, 'latest', message)
if #fields == 0 then redis.call('PEXPIRE', floor, watch) end
return fields
"""

#: Takes a run, whether it joins or leaves, and the prefix of runs' keys. Returns the first in line.
_LINE = """
local line, run = KEYS[1], ARGV[1]
if ARGV[2] == 'leave' then
  redis.call('LREM', line, 0, run)
elseif not redis.call('LPOS', line, run) then
  redis.call('RPUSH', line, run)
end
local first = redis.call('LINDEX', line, 0)
while first and redis.call('EXISTS', ARGV[3] .. first) == 0 do
  redis.call('LPOP', line)
  first = redis.call('LINDEX', line, 0)
end
return first
"""


@dataclass(frozen=True)
class Floor:
    """How a thread stood when a message came, as its sender finds it."""

    #: The conversational skill that last answered, and how its conversation began.
    skill: str | None = None
    via: tuple[str, ...] = ()
    opening: str = ""
    #: Whether it last answered the sender, and nobody else has written since.
    is_theirs: bool = False
    #: Whether nobody at all has written since.
    is_unbroken: bool = False
    #: When someone else last wrote.
    others_at: float = 0
    is_muted: bool = False


def update(change: Change, before: Run | None, run: Run, retention: float) -> None:
    """In the commit of a turn: it joins the line as it starts, and takes the floor where it is."""
    if not run.turn:
        return
    if not before and run.turn.thread:
        change.add("RPUSH", keys.line(conversation_of(run.turn.thread, run.turn.is_direct)), run.id)
    old, new = _floor_of(before), _floor_of(run)
    if new is None or new == old:
        return
    if old:
        change.add("HDEL", keys.floor(old.thread_key), "person")
    key = keys.floor(new.thread_key)
    change.add("HSET", key, "skill", run.skill, "via", json.dumps(run.via))
    change.add("HSET", key, "opening", run.turn.opening)
    if not run.turn.is_handed_over:
        change.add("HSET", key, "person", run.requester.key, "answered", run.turn.message or "")
    change.add("PEXPIRE", key, int(retention * 1000))


def _floor_of(run: Run | None) -> Place | None:
    """The thread in which this turn's skill is the one that answers."""
    if not (run and run.turn) or run.go_ahead == "owed":
        return None
    is_certain = not (run.turn.is_handed_over or (run.private and not run.turn.is_direct))
    return run.thread or (run.turn.thread if is_certain else None)


class Conversations:
    def __init__(self, redis: Redis, retention: float) -> None:
        self._redis = redis
        self._milliseconds = int(retention * 1000)
        self._note = redis.register_script(_NOTE)
        self._line = redis.register_script(_LINE)

    async def note(self, thread: Place, sender: str, message: str, *, watch: bool) -> Floor | None:
        """Someone has written. None if the bot has no part in this thread; then nothing is kept.

        With `watch`, a live run counts as a part.
        """
        found = await self._note(
            [keys.floor(thread.thread_key), indexes.live(indexes.in_thread(thread))],
            [sender, message, self._milliseconds if watch else 0],
        )
        if found is None:
            return None
        fields = dict(zip(found[::2], found[1::2], strict=True))
        was_last = fields.get("writer") == sender
        return Floor(
            skill=fields.get("skill"),
            via=tuple(json.loads(fields.get("via", "[]"))),
            opening=fields.get("opening", ""),
            is_theirs=fields.get("person") == sender,
            is_unbroken=fields.get("latest") in (None, fields.get("answered")),
            others_at=float(fields.get("others_at" if was_last else "wrote_at", 0)),
            is_muted=fields.get("muted") == "1",
        )

    async def mute(self, thread: Place, is_muted: bool) -> None:
        key = keys.floor(thread.thread_key)
        async with self._redis.pipeline() as pipe:
            pipe.hset(key, "muted", int(is_muted))
            pipe.pexpire(key, self._milliseconds)
            await pipe.execute()

    async def join(self, conversation: str, run_id: str) -> bool:
        """Whether it is this run's turn. If it is not in line yet, it joins the end."""
        return await self._move(conversation, run_id, "join") == run_id

    async def leave(self, conversation: str, run_id: str) -> str | None:
        """Returns the run whose turn it is then."""
        return await self._move(conversation, run_id, "leave")

    async def _move(self, conversation: str, run_id: str, how: str) -> str | None:
        first: str | None = await self._line([keys.line(conversation)], [run_id, how, keys.run("")])
        return first
