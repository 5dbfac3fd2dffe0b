"""The jobs that get a run's views onto its surfaces."""

from collections.abc import Mapping

from bots.editing import Editor
from bots.posting import Poster
from bots.surface import Surface
from engine.machine.effects import RunCard
from state import outbox
from state.mailbox import Mailboxes
from state.outbox import Job, Later
from state.pace import Pace
from state.relay import Relay


class Delivery:
    def __init__(self, relay: Relay, surfaces: Mapping[str, Surface], pace: Pace) -> None:
        self._surfaces = surfaces
        self._pace = pace
        self._mailboxes = Mailboxes(relay.store)
        self._poster = Poster(relay, surfaces, self._mailboxes, pace)
        self._editor = Editor(relay, surfaces, self._mailboxes, pace)

    async def perform(self, job: Job) -> None:
        while box := await self._mailboxes.open(job.run):
            if box.run.place.surface not in self._surfaces:
                # Another replica may have its credentials.
                raise Later(self._pace.grace)
            if job.name == outbox.CARD:
                await self._editor.edit(box, RunCard())
            elif job.name == outbox.EDIT:
                await self._editor.edit_questions(box)
            elif box.post:
                await self._poster.post(box, *box.post)
                if box.more_posts:
                    continue
            return
