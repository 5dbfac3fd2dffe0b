"""Starting one run for each firing of a schedule, on whichever replicas are up.

A firing is recorded as owed, then started under a key made from its time, then struck off. Any
replica may repeat any of the three, so there is no leader, and a crash between them costs nothing.
"""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import structlog
from pydantic import BaseModel
from redis.asyncio import Redis
from redis.exceptions import RedisError

from engine.machine.holds import KeyBusy
from engine.people import Place
from engine.refusal import Refused, Unanswered
from engine.schedules import Schedule
from state import keys
from state.commit.jobs import not_cancelled
from state.relay import Relay
from state.timings import Timings

log = structlog.get_logger()

Clock = Callable[[], float]

#: Seconds for which a directory that does not answer is tried, before the firing is given up.
_PATIENCE = 300
_REPLACE = """
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
return 1
"""


class _Mark(BaseModel):
    #: Every firing up to this time has been dealt with, but for `owed`.
    through: float
    #: The firing to start. It stands for any others that were missed after it.
    owed: float | None = None


@dataclass
class Scheduler:
    relay: Relay
    redis: Redis
    schedules: Sequence[Schedule]
    timings: Timings
    clock: Clock
    #: Posts a text that belongs to no run.
    tell: Callable[[Place, str], Awaitable[None]]

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        tasks: list[asyncio.Task[None]] = []
        try:
            for name, schedule in _named(self.schedules).items():
                await self._replace(name, "", _Mark(through=self.clock()))
                tasks.append(asyncio.create_task(self._keep(name, schedule)))
            yield
        finally:
            # A library's time-out can swallow a cancel.
            while running := [task for task in tasks if task.cancel()]:
                await asyncio.wait(running, timeout=1)

    async def _keep(self, name: str, schedule: Schedule) -> None:
        due = 0.0
        while not_cancelled():
            pause = self.timings.sweep
            try:
                if self.clock() >= due:
                    due = await self._advance(name, schedule)
            except (RedisError, TimeoutError) as error:
                log.warning("schedule left for later", schedule=name, reason=str(error))
                pause = self.timings.grace
            except Exception:
                log.exception("schedule failed and will be tried again", schedule=name)
                pause = self.timings.grace
            await asyncio.sleep(pause)

    async def _advance(self, name: str, schedule: Schedule) -> float:
        """Deals with all that is due, and returns when the next firing is."""
        while True:
            stored = str(await self.redis.hget(keys.SCHEDULES, name) or "")
            now = self.clock()
            if not stored:
                await self._replace(name, stored, _Mark(through=now))
            elif (mark := _Mark.model_validate_json(stored)).owed is not None:
                refusal = await self._start(name, schedule, mark.owed)
                is_first = await self._replace(name, stored, _Mark(through=mark.through))
                if refusal and is_first:
                    await self._report(schedule, mark.owed, refusal)
            elif (due := next(schedule.firings(mark.through), math.inf)) <= now:
                await self._replace(name, stored, _Mark(through=now, owed=due))
            else:
                return due

    async def _start(self, name: str, schedule: Schedule, firing: float) -> Refused | None:
        deadline = self.clock() + _PATIENCE
        while True:
            try:
                await self._start_run(name, schedule, firing)
            except Refused as refusal:
                if not isinstance(refusal, Unanswered) or self.clock() >= deadline:
                    return refusal
                log.warning("schedule left for later", schedule=name, reason=str(refusal))
                await asyncio.sleep(self.timings.grace)
            else:
                return None

    async def _start_run(self, name: str, schedule: Schedule, firing: float) -> None:
        relay = self.relay
        place = relay.rules.destinations[schedule.to]
        skill = await relay.skill(schedule.skill)
        owners = await relay.identities.people([schedule.owner], [place.surface])
        if not owners:
            raise Unanswered(
                f"Its owner, {schedule.owner}, was not found in {place.surface.title()}. "
                "Check the owner, and the connection with skillrelay doctor."
            )
        await relay.start(
            skill,
            schedule.inputs,
            owners[0],
            place,
            key=f"schedule:{name}:{firing:.0f}",
            occasion=schedule.occasion(firing, self.clock()),
        )

    async def _report(self, schedule: Schedule, firing: float, refusal: Refused) -> None:
        rules, when = self.relay.rules, schedule.local(firing)
        reason = self.relay.secrets.scrub(str(refusal))
        if isinstance(refusal, KeyBusy):
            log.info("scheduled run skipped", skill=schedule.skill, firing=when)
            text = f"The run scheduled for {when} did not start. {refusal.what}"
            await self.tell(rules.destinations[schedule.to], text)
            return
        log.error("scheduled run refused", skill=schedule.skill, firing=when, reason=reason)
        if rules.notify_failures:
            text = f"The run of {schedule.skill} scheduled for {when} did not start. {reason}"
            await self.tell(rules.destinations[rules.notify_failures], text)

    async def _replace(self, name: str, stored: str, mark: _Mark) -> bool:
        """False if another replica has moved on from `stored`."""
        script = self.redis.register_script(_REPLACE)
        return bool(await script([keys.SCHEDULES], [name, stored, mark.model_dump_json()]))


def _named(schedules: Sequence[Schedule]) -> dict[str, Schedule]:
    """Each by a name without its inputs or owner, so that editing those never fires twice."""
    seen: Counter[str] = Counter()
    named = {}
    for schedule in schedules:
        name = (
            f"{schedule.skill.partition('@')[0]} {schedule.cron} {schedule.timezone} {schedule.to}"
        )
        seen[name] += 1
        named[f"{name} #{seen[name]}"] = schedule
    return named
