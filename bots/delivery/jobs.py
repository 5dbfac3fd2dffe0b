"""The jobs that get a run's views onto its surfaces."""

from dataclasses import dataclass

from redis.asyncio import Redis

from bots.delivery.editing import Editor
from bots.delivery.posting import Poster
from engine.machine.effects import RunCard
from state.commit import jobs
from state.commit.change import Claim
from state.commit.jobs import Later
from state.runs.mailbox import Mailbox
from state.runs.store import NoSuchRun


@dataclass(frozen=True)
class Delivery(Poster, Editor):
    redis: Redis

    async def perform(self, claim: Claim) -> None:
        try:
            box = Mailbox(self.redis, claim, (await self.relay.stored_in(claim)).run)
        except NoSuchRun:
            return
        if box.run.place.surface not in self.surfaces:
            # Another replica may have its credentials.
            raise Later(self.timings.grace)
        if claim.job.name == jobs.CARD:
            await self.edit(box, RunCard())
        elif claim.job.name == jobs.EDIT:
            await self.edit_questions(box)
        elif post := box.post:
            await self.post(box, post)
