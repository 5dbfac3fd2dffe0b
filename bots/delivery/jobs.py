"""The jobs that get a run's views onto its surfaces."""

from collections.abc import Mapping

from redis.asyncio import Redis

from bots.delivery.editing import Editor
from bots.delivery.posting import Poster
from bots.surface import Surface
from engine.machine.effects import RunCard
from state.commit import jobs
from state.commit.change import Claim
from state.commit.jobs import Later
from state.relay import Relay
from state.runs.mailbox import Mailbox
from state.runs.store import NoSuchRun
from state.timings import Timings


class Delivery:
    def __init__(
        self, relay: Relay, redis: Redis, surfaces: Mapping[str, Surface], timings: Timings
    ) -> None:
        self._redis = redis
        self._surfaces = surfaces
        self._timings = timings
        self._poster = Poster(relay, surfaces, timings)
        self._editor = Editor(relay, surfaces, timings)

    async def perform(self, claim: Claim) -> None:
        try:
            box = Mailbox(self._redis, claim)
        except NoSuchRun:
            return
        if box.run.place.surface not in self._surfaces:
            # Another replica may have its credentials.
            raise Later(self._timings.grace)
        if claim.job.name == jobs.CARD:
            await self._editor.edit(box, RunCard())
        elif claim.job.name == jobs.EDIT:
            await self._editor.edit_questions(box)
        elif post := box.post:
            await self._poster.post(box, post)
