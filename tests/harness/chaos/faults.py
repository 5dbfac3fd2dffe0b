"""What the crash test does to the replicas and to Redis, one fault after another."""

import asyncio
import time
from contextlib import ExitStack

from tests.harness.deployment import LEASE
from tests.harness.redis_server import frozen

COUNTED = (
    "replicas killed",
    "replicas frozen and thawed",
    "Redis restarts",
    "Redis pauses",
    "commands refused by a full Redis",
    "failovers from a killed primary",
    "failovers from a frozen primary",
)
_MOST_CALLS_BEFORE_A_KILL = 25


class Faults:
    def __init__(self, world, chance):
        self.world, self.nodes, self.seen, self._chance = world, world.nodes, world.seen, chance
        self.round = (
            self.kill_and_freeze_during_writes,
            self.fill_and_pause_redis,
            self.fail_over_from_a_killed_primary,
            self.kill_at_any_point,
            self.fail_over_from_a_frozen_primary,
        )

    async def kill_and_freeze_during_writes(self):
        tools = self.world.tools
        with ExitStack() as freeze:
            with tools.holding():
                before = len(tools.cases)
                self._kill(await self._sender_since(before))
                freeze.enter_context(frozen(sleeper := await self._sender_since(before)))
            self.world.note(f"froze {sleeper.port}")
            await self._restart_redis()
            # In this order: a replica refuses to start while Redis is down.
            starting = asyncio.create_task(self.world.spawn())
            await self._outlast_claims(sleeper)
        self.world.note(f"thawed {sleeper.port}")
        self.seen["replicas frozen and thawed"] += 1
        await starting

    async def fill_and_pause_redis(self):
        """The pause is so long that every claim lapses."""
        primary, refusals = self.nodes.primary, self.nodes.primary.refusals()
        await self._meet("clicks")
        with primary.full():
            await self._until(lambda: primary.refusals() > refusals + 5, seconds=LEASE)
        self.seen["commands refused by a full Redis"] += primary.refusals() - refusals
        await self._meet("clicks")
        with frozen(primary):
            await asyncio.sleep(LEASE * 1.1)
        self.seen["Redis pauses"] += 1

    async def kill_at_any_point(self):
        """The replica that was sent the latest request most likely has work in hand."""
        world = self.world
        with world.tools.away():
            await asyncio.sleep(0.5)
        moment = world.calls + self._chance.randint(1, _MOST_CALLS_BEFORE_A_KILL)
        await self._until(lambda: world.calls >= moment, pause=0.002)
        self._kill(world.busy if world.busy in world.replicas else world.replicas[0])
        await world.spawn()

    async def fail_over_from_a_killed_primary(self):
        await self._cut_replication()
        self.nodes.primary.kill()
        await self.nodes.rejoin(await self._promote())
        self.seen["failovers from a killed primary"] += 1

    async def fail_over_from_a_frozen_primary(self):
        """Once thawed, it takes itself for the primary a little longer."""
        await self._cut_replication()
        with frozen(self.nodes.primary):
            old = await self._promote()
        await asyncio.sleep(self._chance.uniform(0.2, 1))
        await self.nodes.demote(old)
        self.seen["failovers from a frozen primary"] += 1

    async def _cut_replication(self):
        """While people vote and writes start. Half the time, for longer than a reply waits."""
        await self._meet("clicks")
        self.nodes.cut_off(self.nodes.replicas[0])
        await asyncio.sleep(self._chance.uniform(0.4, 1.6))
        self.seen["bytes that failovers lost"] += self.nodes.lag()

    async def _promote(self):
        old = await self.nodes.promoted()
        self.nodes.reconnect(self.nodes.primary)
        return old

    async def _restart_redis(self):
        """Both servers, so that all has to come back from the disk."""
        await asyncio.sleep(self._chance.uniform(0, 0.3))
        for server in self.nodes.servers:
            server.kill()
        await asyncio.sleep(self._chance.uniform(0.3, self.world.size.longest_outage))
        self.nodes.primary.follows = None
        await asyncio.to_thread(self.nodes.primary.start)
        await self.nodes.rejoin(self.nodes.replicas[0])
        self.seen["Redis restarts"] += 1

    def _kill(self, victim):
        self.world.replicas.remove(victim)
        victim.kill()
        self.world.note(f"killed {victim.port}")
        self.seen["replicas killed"] += 1

    async def _sender_since(self, before):
        """A live replica that is sending a write, if one does so soon.

        The replica that took a run's last request is nearly always the one that sends its write.
        """
        world = self.world

        def senders():
            asked = (world.stories[case].replica for case in world.tools.cases[before:])
            return [replica for replica in asked if replica in world.replicas]

        await self._until(senders)
        return [*senders(), *world.replicas][0]

    async def _outlast_claims(self, sleeper):
        """Until another replica has taken over one of its writes."""
        waiting = [s for s in self.world.playing if s.replica is sleeper and not s.is_in_doubt]

        def is_taken_over():
            return any(story.is_in_doubt for story in waiting)

        await self._until(is_taken_over, seconds=2 * LEASE)
        self.seen["writes taken over from a frozen replica"] += is_taken_over()

    async def _meet(self, what):
        before = self.seen[what]
        await self._until(lambda: self.seen[what] > before)

    async def _until(self, check, seconds=3 * LEASE, pause=0.02):
        deadline = time.monotonic() + seconds
        while self.world.playing and not check() and time.monotonic() < deadline:
            await asyncio.sleep(pause)
