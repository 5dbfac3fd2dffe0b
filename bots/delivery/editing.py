"""Bringing every copy of a card up to date."""

import time
from dataclasses import replace

import structlog

from bots.delivery.sending import LONGEST_PAUSE, Sender, Shown, digest, read_copies, write_copies
from bots.surface import Busy, Rejected, SendError, Unconfirmed
from bots.views.blocks import View, aside
from bots.views.run import simplified
from bots.views.survey import reader_of
from engine.machine.effects import Card, QuestionCard
from state import metrics
from state.commit.jobs import Later
from state.runs.mailbox import Mailbox

log = structlog.get_logger()

#: 5 s. Slack allows about 50 edits a minute in a whole workspace.
_SWEEPS_BETWEEN_EDITS = 10
_CUT_ELSEWHERE = aside(
    "This card has been laid out anew, so it may repeat or skip some lines here. "
    "The run's history has all of it."
)


class Editor(Sender):
    async def edit_questions(self, box: Mailbox) -> None:
        waits = []
        for edit, stored in box.edits:
            # Otherwise it is not posted yet, and its post will wake this job again.
            if edit.card.card in box.cards:
                question = edit.card.question if isinstance(edit.card, QuestionCard) else None
                try:
                    await self.edit(box, edit.card, final=not question or bool(question.settled))
                    box.edited(edit, stored, final=not (question and question.is_in_play))
                except Later as later:
                    waits.append(later.seconds)
        if waits:
            raise Later(min(waits))

    async def edit(self, box: Mailbox, card: Card, final: bool = False) -> None:
        """One platform's trouble does not hold up the copy on another."""
        copies, waits = read_copies(box.cards.get(card.card)), []

        stale = []
        for shown in copies:
            if shown.posted.id is None or shown.posted.place.surface not in self.surfaces:
                continue
            if (page := await self._last_page(box, card, shown)) and shown.content != digest(page):
                if (rest := self._rest(box, card, shown)) > 0:
                    waits.append(rest)
                else:
                    stale.append((shown, page))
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

    def _rest(self, box: Mailbox, card: Card, shown: Shown) -> float:
        """Seconds until a card that many people are answering may be edited again."""
        if not (isinstance(card, QuestionCard) and card.question.survey) or card.question.settled:
            return 0
        if reader_of(box.run, card, shown.posted.place, shown.called):
            return 0
        return shown.edited_at + self.timings.sweep * _SWEEPS_BETWEEN_EDITS - time.time()

    async def _last_page(self, box: Mailbox, card: Card, shown: Shown) -> View | None:
        """None if the message is better left as it is."""
        *earlier, page = await self.pages(box.run, card, shown.posted.place, shown.called)
        if earlier and shown.part != digest(page.body):
            # It was cut in other places, so part of what it shows would be lost. Nobody may be
            # asked to approve the rest.
            if page.buttons:
                return None
            page = replace(page, body=(_CUT_ELSEWHERE, *page.body))
        return simplified(page) if shown.simplified else page

    async def _edit_copy(self, box: Mailbox, card: Card, shown: Shown, page: View) -> None:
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
            shown.edited_at = time.time()
