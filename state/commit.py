"""The one atomic write: some Redis commands, applied only if a run is still at a known version."""

import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from redis.asyncio import Redis
from redis.exceptions import ConnectionError as RedisConnectionError

from state import keys
from state.outbox import LUA_PRELUDE, Job
from state.pace import Pace

# Lua does not roll back, so it checks first and then only writes. The run's JSON stays opaque.
_COMMIT = """
local change = cjson.decode(ARGV[1])
if change.run then
  local stored = redis.call('HMGET', change.run, 'version', 'token')
  if stored[2] == change.token then return {} end
  if (stored[1] or '0') ~= change.version then return false end
  redis.call('HSET', change.run, 'version', change.version + 1, 'token', change.token)
end
for _, command in ipairs(change.commands) do redis.call(unpack(command)) end
local woken = {}
for position, job in ipairs(change.wakes) do
  local wanted = job[5] == '' or redis.call('EXISTS', job[5]) == 1
  if wanted and wake(unpack(job)) then table.insert(woken, position - 1) end
end
return woken
"""


class Conflict(Exception):
    """Another commit came first: reload and apply the event again."""


@dataclass(frozen=True)
class _Wake:
    #: Left to the sweeper, and not handed over at once.
    lazily: bool
    #: A key without which the job has nothing to do.
    unless_missing: str


@dataclass
class Change:
    commands: list[list[str]] = field(default_factory=list)
    wakes: dict[Job, _Wake] = field(default_factory=dict)

    def add(self, *command: str | float) -> None:
        self.commands.append([str(word) for word in command])

    def wake(self, job: Job, *, lazily: bool = False, unless_missing: str = "") -> None:
        self.wakes[job] = _Wake(lazily, unless_missing)


class Committer:
    def __init__(self, redis: Redis, pace: Pace) -> None:
        self._script = redis.register_script(LUA_PRELUDE + _COMMIT)
        self._pace = pace
        #: Told of jobs that want a worker now. Without it they wait for the sweeper.
        self.hand_over: Callable[[Sequence[Job]], None] = lambda jobs: None

    async def commit(self, change: Change, run_id: str | None = None, version: int = 0) -> None:
        """With a run, compare and set its version; 0 stands for a run that does not exist."""
        body: dict[str, object] = {
            "commands": change.commands,
            "wakes": [
                [job.due, str(job), keys.claim(str(job)), self._delay(job, how), how.unless_missing]
                for job, how in change.wakes.items()
            ],
        }
        if run_id:
            body |= {"run": keys.run(run_id), "version": str(version)}
            body["token"] = secrets.token_hex(8)
        args = [json.dumps(body, ensure_ascii=False)]
        try:
            woken = await self._script([], args)
        except RedisConnectionError:
            # It may have been applied, which the token makes safe to find out.
            woken = await self._script([], args)
        # RESP2 gives None for Lua's false, RESP3 may give False.
        if not isinstance(woken, list):
            raise Conflict
        wakes = list(change.wakes.items())
        self.hand_over(
            [job for job, how in (wakes[n] for n in woken) if not (how.lazily or job.own)]
        )

    def _delay(self, job: Job, how: _Wake) -> float:
        if job.own:
            return 0
        return self._pace.sweep * 2 if how.lazily else self._pace.grace
