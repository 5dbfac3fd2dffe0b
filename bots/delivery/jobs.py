"""The jobs that get a run's views onto its surfaces."""

from collections.abc import Mapping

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
from state.timings import Pace


class Delivery:
    def __init__(self, relay: Relay, surfaces: Mapping[str, Surface], pace: Pace) -> None:
        self._redis = relay.store.redis
        self._surfaces = surfaces
        self._pace = pace
        self._poster = Poster(relay, surfaces, pace)
        self._editor = Editor(relay, surfaces, pace)

    async def perform(self, claim: Claim) -> None:
        try:
            box = Mailbox(self._redis, claim)
        except NoSuchRun:
            return
        if box.run.place.surface not in self._surfaces:
            # Another replica may have its credentials.
            raise Later(self._pace.grace)
        if claim.job.name == jobs.CARD:
            await self._editor.edit(box, RunCard())
        elif claim.job.name == jobs.EDIT:
            await self._editor.edit_questions(box)
        elif post := box.post:
            await self._poster.post(box, post)
