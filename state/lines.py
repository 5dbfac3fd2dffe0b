"""The line in which a conversation's turns wait for each other.

A turn joins it in the commit that starts it. It leaves once its last words are posted, which is
later than any commit of the run, and whoever takes it out must wake the turn that is then first.
"""

from redis.asyncio import Redis

from engine.conversation import conversation_of
from engine.machine.run import Run
from state import keys
from state.commit.change import Change
from state.commit.jobs import POST, Job

_PRELUDE = f"local RUN, LINE = '{keys.run('')}', '{keys.line('')}'"
_PRELUDE += """
local cards, run, line = KEYS[1], ARGV[1], ARGV[2]

local function first_in(line)
  local first = redis.call('LINDEX', line, 0)
  while first and redis.call('EXISTS', RUN .. first) == 0 do
    redis.call('LPOP', line)
    first = redis.call('LINDEX', line, 0)
  end
  return first
end
"""

#: The line is noted with the run's cards, since the run may move on or never learn of the thread.
_JOIN = (
    _PRELUDE
    + """
if not redis.call('LPOS', line, run) then
  redis.call('HSET', cards, line, '')
  redis.call('RPUSH', line, run)
end
return first_in(line)
"""
)

_LEAVE = (
    _PRELUDE
    + """
local firsts = {}
for _, each in ipairs({line, unpack(redis.call('HKEYS', cards))}) do
  if each:sub(1, #LINE) == LINE then
    redis.call('LREM', each, 0, run)
    table.insert(firsts, first_in(each) or nil)
  end
end
return firsts
"""
)


def enter(change: Change, run: Run) -> None:
    """In the commit that starts the run."""
    if line := _asked_in(run):
        change.add("RPUSH", line, run.id)


def _asked_in(run: Run) -> str:
    turn = run.turn
    return keys.line(conversation_of(turn.thread, turn.is_direct)) if turn and turn.thread else ""


class Lines:
    def __init__(self, redis: Redis) -> None:
        self._join = redis.register_script(_JOIN)
        self._leave = redis.register_script(_LEAVE)

    async def join(self, run: Run, conversation: str) -> bool:
        """Whether the run is first. If it is not in line yet, it joins the end."""
        first: str = await self._join([keys.cards(run.id)], [run.id, keys.line(conversation)])
        return first == run.id

    async def leave(self, run: Run, change: Change) -> bool:
        """Whether another turn is in line, which `change` then wakes. It is safe to repeat."""
        firsts = await self._leave([keys.cards(run.id)], [run.id, _asked_in(run)])
        for first in firsts:
            change.wake(Job(first, POST), unless_missing=keys.posts(first))
        return bool(firsts)
