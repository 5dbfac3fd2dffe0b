"""Bringing every copy of a card up to date."""

import time

import structlog

from bots.delivery.sending import LONGEST_PAUSE, Sender, Shown, digest, read_copies, write_copies
from bots.surface import Busy, Rejected, SendError, Unconfirmed
from bots.views.blocks import View
from bots.views.run import simplified
from engine.machine.effects import QuestionCard, RunCard
from state import metrics
from state.commit.jobs import Later
from state.runs.mailbox import Mailbox

log = structlog.get_logger()


class Editor(Sender):
    async def edit_questions(self, box: Mailbox) -> None:
        waits = []
        for edit, stored in box.edits:
            # Otherwise it is not posted yet, and its post will wake this job again.
            if edit.card.card in box.cards and isinstance(edit.card, QuestionCard):
                final = edit.card.question.settled is not None
                try:
                    await self.edit(box, edit.card, final=final)
                    box.edited(edit, stored, final=not edit.card.question.is_in_play)
                except Later as later:
                    waits.append(later.seconds)
        if waits:
            raise Later(min(waits))

    async def edit(self, box: Mailbox, card: RunCard | QuestionCard, final: bool = False) -> None:
        """One platform's trouble does not hold up the copy on another."""
        copies, waits = read_copies(box.cards.get(card.card)), []

        stale = [
            (shown, page)
            for shown in copies
            if shown.posted.id is not None and shown.posted.place.surface in self.surfaces
            if shown.content != digest(page := await self._last_page(box, card, shown))
        ]
        for shown, _ in stale:
            shown.content = ""
        if stale and not final:
            # Until an edit is confirmed, nobody knows what the message shows.
            await box.note(card.card, write_copies(copies))
        for shown, page in stale:
            try:
                await self._edit_copy(box, card, shown, page)
            except Busy as busy:
                waits.append(busy.seconds)
            except SendError as error:
                shown.failing_since = shown.failing_since or time.time()
                failing = time.time() - shown.failing_since
                if isinstance(error, Unconfirmed) and failing < self.timings.patience:
                    waits.append(min(LONGEST_PAUSE, self.timings.backoff + failing))
                    continue
                log.warning("edit given up", run_id=box.run.id, card=card.card, reason=str(error))
                shown.failing_since = None
        if waits or (stale and not final):
            box.note_at_the_end(card.card, write_copies(copies))
        if waits:
            raise Later(min(waits))

    async def _last_page(self, box: Mailbox, card: RunCard | QuestionCard, shown: Shown) -> View:
        pages = await self.pages(box.run, card, shown.posted.place, shown.called)
        return simplified(pages[-1]) if shown.simplified else pages[-1]

    async def _edit_copy(
        self, box: Mailbox, card: RunCard | QuestionCard, shown: Shown, page: View
    ) -> None:
        try:
            with metrics.timed(metrics.PLATFORM_CALLS, shown.posted.place.surface, "edit"):
                await self.surface(shown.posted.place).edit(shown.posted, page)
        except Rejected:
            if shown.simplified:
                raise
            shown.simplified = True
            await self._edit_copy(box, card, shown, simplified(page))
        else:
            shown.content, shown.failing_since = digest(page), None
