"""Bringing every copy of a card up to date."""

import time
from dataclasses import dataclass, replace

import structlog

from bots.delivery.pacing import Pacing, rank_of, stage_of
from bots.delivery.sending import LONGEST_PAUSE, Sender, Shown, digest, read_copies, write_copies
from bots.surface import Busy, Rejected, SendError, SignedOut, Unconfirmed
from bots.views.blocks import View, aside
from bots.views.run import simplified
from engine.machine.effects import Card, QuestionCard, RunCard
from state import metrics
from state.commit.jobs import Later
from state.runs.mailbox import Mailbox

log = structlog.get_logger()

#: 30 s: how long after it was sent an edit that got no answer may still arrive.
_SWEEPS_IN_DOUBT = 60
#: In place of a digest: an edit is under way, or one was and got no answer.
_BEING_EDITED, _UNKNOWN = "", "?"
_CUT_ELSEWHERE = aside(
    "This card has been laid out anew, so it may repeat or skip some lines here. "
    "The run's history has all of it."
)


@dataclass(frozen=True)
class Editor(Sender):
    pacing: Pacing

    async def edit_questions(self, box: Mailbox) -> None:
        waits = []
        for edit, stored in box.edits:
            # Otherwise it is not posted yet, and its post will wake this job again.
            if edit.card.card in box.cards:
                final = not (isinstance(edit.card, QuestionCard) and edit.card.question.is_in_play)
                try:
                    await self.edit(box, edit.card, final=final)
                    box.edited(edit, stored, final=final)
                except Later as later:
                    waits.append(later.seconds)
        if waits:
            raise Later(min(waits))

    async def edit(self, box: Mailbox, card: Card, final: bool = False) -> None:
        """One platform's trouble does not hold up the copy on another."""
        if not (before := box.cards.get(card.card)):
            return
        copies, waits, stale = read_copies(before), [], []
        for shown in copies:
            if shown.posted.id is None or shown.posted.place.surface not in self.surfaces:
                continue
            if shown.content == _BEING_EDITED:  # Its worker did not come back.
                self._doubt(shown)
            page = await self._last_page(box, card, shown)
            if page and (shown.content != digest(page) or shown.may_be_overwritten):
                if (wait := await self._wait(box, card, shown, page)) > 0:
                    waits.append(wait)
                else:
                    stale.append((shown, page))
        if stale and not final:
            # Until an edit is confirmed, nobody knows what the message shows.
            begun = {id(shown) for shown, _ in stale}
            marked = [
                shown.model_copy(update={"content": _BEING_EDITED}) if id(shown) in begun else shown
                for shown in copies
            ]
            await box.note(card.card, before := write_copies(marked))
        # The copy that someone has just pressed is the one that is being watched.
        stale.sort(key=lambda each: not box.vouchers.of(each[0].posted.place, each[0].posted.id))
        for shown, page in stale:
            if (again := await self._attempt(box, card, shown, page, final)) is not None:
                waits.append(again)
        if (waits or not final) and (after := write_copies(copies)) != before:
            box.note_at_the_end(card.card, after)
        if waits:
            raise Later(min(waits))
        if final or (box.run.ended and isinstance(card, RunCard)):
            for shown in copies:
                box.vouchers.drop(shown.posted.place, shown.posted.id)

    async def _wait(self, box: Mailbox, card: Card, shown: Shown, page: View) -> float:
        place = shown.posted.place
        if shown.content == digest(page):
            return shown.late_until - time.time()
        if not (allowance := self.surface(place).allowance(place)):
            return 0
        if shown.content != _UNKNOWN and (rest := self.pacing.rest(box.run, card, shown)) > 0:
            return rest
        if box.vouchers.of(place, shown.posted.id):
            return 0
        return await self.pacing.standing_back(allowance, rank_of(box.run, card, shown))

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

    async def _attempt(
        self, box: Mailbox, card: Card, shown: Shown, page: View, final: bool
    ) -> float | None:
        """The seconds until it needs another, if it does."""
        place, began = shown.posted.place, time.time()
        box.check_claim()
        try:
            if not await self._redeem(box, shown, page, final):
                page = await self._edit_copy(shown, page)
        except Busy as busy:
            allowance = self.surface(place).allowance(place)
            if allowance and not isinstance(busy, SignedOut):
                await self.pacing.ran_out(allowance, busy.seconds)
            return busy.seconds
        except SendError as error:
            shown.failing_since = shown.failing_since or time.time()
            failing = time.time() - shown.failing_since
            if isinstance(error, Unconfirmed) and not final:
                self._doubt(shown)
            if isinstance(error, Unconfirmed) and failing < self.timings.patience:
                return min(LONGEST_PAUSE, self.timings.backoff + failing)
            log.warning("edit given up", run_id=box.run.id, card=card.card, reason=str(error))
            shown.failing_since = None
            return None
        shown.content, shown.stage = digest(page), stage_of(box.run, card)
        shown.edited_at, shown.failing_since = began, None
        if shown.may_be_overwritten:
            return max(0, shown.late_until - time.time())
        shown.late_until = 0
        return None

    async def _redeem(self, box: Mailbox, shown: Shown, page: View, final: bool) -> bool:
        """Whether a voucher has paid for the edit."""
        place = shown.posted.place
        if not (voucher := box.vouchers.of(place, shown.posted.id)):
            return False
        try:
            with metrics.timed(metrics.PLATFORM_CALLS, place.surface, "redeem"):
                await self.surface(place).redeem(voucher.secret, page)
        except Busy:
            return False
        except SendError as error:
            box.vouchers.drop(place, voucher.message)
            if isinstance(error, Unconfirmed) and not final:
                self._doubt(shown)
            return False
        box.vouchers.spent(place, voucher)
        return True

    async def _edit_copy(self, shown: Shown, page: View) -> View:
        """Returns what it shows now."""
        try:
            with metrics.timed(metrics.PLATFORM_CALLS, shown.posted.place.surface, "edit"):
                await self.surface(shown.posted.place).edit(shown.posted, page)
        except Rejected:
            if shown.simplified:
                raise
            shown.simplified = True
            return await self._edit_copy(shown, simplified(page))
        return page

    def _doubt(self, shown: Shown) -> None:
        """No platform orders edits. Newer ones go at once, and the last again when that is safe."""
        shown.content = _UNKNOWN
        shown.late_until = time.time() + self.timings.sweep * _SWEEPS_IN_DOUBT
