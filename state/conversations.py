"""Who has the floor in a thread: which skill last answered whom, and who has written since."""

import json
from dataclasses import dataclass

from redis.asyncio import Redis

from engine.machine.run import Run
from engine.people import Person, Place
from state import keys
from state.commit.change import Change
from state.runs import indexes

#: Platforms deliver a message again within minutes, if at all.
_REDELIVERY_SECONDS = 3600

#: Takes the sender, the message's id, and how long to watch a thread that only has a live run.
#: The keys are the floor, the thread's live runs, and what the message's first delivery found.
#: A thread with neither of the first two is left alone. Returns the fields of `Floor`.
_NOTE = f"local REDELIVERY = {_REDELIVERY_SECONDS}"
_NOTE += """
local floor, sender, message, watch = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
local is_new = redis.call('EXISTS', floor) == 0
if is_new and (watch == '0' or redis.call('EXISTS', KEYS[2]) == 0) then return false end
local skill, via, opening, muted, person, writer, wrote_at, others_at, latest, answered = unpack(
  redis.call('HMGET', floor, 'skill', 'via', 'opening', 'muted', 'person', 'writer', 'wrote_at',
    'others_at', 'latest', 'answered'))
local found = redis.call('GET', KEYS[3])
if not found then
  if writer ~= sender then others_at = wrote_at end
  others_at = others_at or '0'
  found = cjson.encode({person == sender, not latest or latest == answered, others_at})
  redis.call('SET', KEYS[3], found, 'EX', REDELIVERY)
  if person ~= sender then redis.call('HDEL', floor, 'person') end
  local time = redis.call('TIME')
  local now = string.format('%d.%06d', time[1], time[2])
  redis.call('HSET', floor, 'writer', sender, 'wrote_at', now, 'others_at', others_at,
    'latest', message)
  if is_new then redis.call('PEXPIRE', floor, watch) end
end
return {skill, via or '[]', opening or '', muted, found,
  redis.call('HGET', floor, 'opener')}
"""


@dataclass(frozen=True)
class Floor:
    """How a thread stood when a message came, as its sender finds it."""

    #: The conversational skill that last answered, and how its conversation began.
    skill: str | None = None
    via: tuple[str, ...] = ()
    opening: str = ""
    opener: Person | None = None
    #: Whether it last answered the sender, and nobody else has written since.
    is_theirs: bool = False
    #: Whether nobody at all has written since.
    is_unbroken: bool = False
    #: When someone else last wrote.
    others_at: float = 0
    is_muted: bool = False


def update(change: Change, before: Run | None, run: Run, retention: float) -> None:
    """In the commit of a turn: it takes the floor where it is."""
    old, new = _floor_of(before), _floor_of(run)
    if not (run.turn and new):
        return
    key = keys.floor(new.thread_key)
    if new == old:
        if before and _has_answered(before, run):
            # Whoever wrote while it worked did so before its answer.
            change.add_if(["HGET", key, "turn"], run.id, ["HSET", key, "person", run.requester.key])
        return
    if old:
        change.add("HDEL", keys.floor(old.thread_key), "person")
    change.add("HSET", key, "skill", run.skill, "via", json.dumps(run.via))
    opener = (run.turn.opener or run.requester).model_dump_json(include={"surface", "id", "name"})
    change.add("HSET", key, "opening", run.turn.opening, "opener", opener)
    if not run.turn.is_handed_over:
        change.add("HSET", key, "person", run.requester.key, "answered", run.turn.message or "")
        change.add("HSET", key, "turn", run.id)
    change.add("PEXPIRE", key, int(retention * 1000))


def _has_answered(before: Run, run: Run) -> bool:
    return before.status == "running" and run.status != "running"


def _floor_of(run: Run | None) -> Place | None:
    """The thread in which this turn's skill is the one that answers."""
    if not (run and run.turn) or run.go_ahead == "owed":
        return None
    if run.turn.is_handed_over and run.status == "cancelled" and not run.turn.has_replied:
        return None
    is_certain = not (run.turn.is_handed_over or (run.private and not run.turn.is_direct))
    return run.thread or (run.turn.thread if is_certain else None)


class Conversations:
    def __init__(self, redis: Redis, retention: float) -> None:
        self._redis = redis
        self._milliseconds = int(retention * 1000)
        self._note = redis.register_script(_NOTE)

    async def note(self, thread: Place, sender: str, message: str, *, watch: bool) -> Floor | None:
        """Someone has written. None if the bot has no part in this thread; then nothing is kept.

        With `watch`, a live run counts as a part.
        """
        key, live = thread.thread_key, indexes.live(indexes.in_thread(thread))
        found = await self._note(
            [keys.floor(key), live, keys.noted(key, message)],
            [sender, message, self._milliseconds if watch else 0],
        )
        if found is None:
            return None
        skill, via, opening, muted, standing, opener = found
        is_theirs, is_unbroken, others_at = json.loads(standing)
        return Floor(
            skill=skill,
            via=tuple(json.loads(via)),
            opening=opening,
            opener=Person.model_validate_json(opener) if opener else None,
            is_theirs=is_theirs,
            is_unbroken=is_unbroken,
            others_at=float(others_at),
            is_muted=muted == "1",
        )

    async def mute(self, thread: Place, is_muted: bool) -> None:
        key = keys.floor(thread.thread_key)
        async with self._redis.pipeline() as pipe:
            pipe.hset(key, "muted", int(is_muted))
            pipe.pexpire(key, self._milliseconds)
            await pipe.execute()
