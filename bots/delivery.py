"""Getting a run's views onto its surface: posts in order and once, edits merged."""

import hashlib
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import structlog
from pydantic import BaseModel
from redis.exceptions import RedisError

from bots import cards
from bots.surface import Busy, Posted, Rejected, SendError, Surface, Unconfirmed, Unreachable
from bots.views import View
from engine.machine import events
from engine.machine.effects import Farewell, Notice, Post, QuestionCard, Remark, RunCard
from engine.machine.run import Run
from engine.people import Place
from state import outbox
from state.keys import NewerFormat
from state.mailbox import HANDLE, PROGRESS, Mailbox, Mailboxes
from state.outbox import Job, Later
from state.pace import Pace
from state.relay import Relay

log = structlog.get_logger()

#: How long a post is tried while the platform fails, and the longest pause between tries.
_PATIENCE = 6 * 3600
_LONGEST_PAUSE = 60


class _Shown(BaseModel):
    """A card's message."""

    posted: Posted
    simplified: bool = False
    #: A digest of what it shows, so that an edit that would change nothing is not sent.
    content: str = ""


class _Progress(BaseModel):
    """Stored before each send, so that whoever goes on knows what may already be there."""

    post: int
    since: float
    place: Place
    page: int = 0
    simplified: bool = False
    maybe_sent: bool = False
    failures: int = 0


class Delivery:
    def __init__(self, relay: Relay, surfaces: Mapping[str, Surface], pace: Pace) -> None:
        self._relay = relay
        self._surfaces = surfaces
        self._pace = pace
        self._mailboxes = Mailboxes(relay.store)

    async def perform(self, job: Job) -> None:
        while box := await self._mailboxes.open(job.run):
            if box.run.place.surface not in self._surfaces:
                # Another replica may have its credentials.
                raise Later(self._pace.grace)
            if job.name == outbox.CARD:
                await self._edit(box, RunCard())
            elif job.name == outbox.EDIT:
                await self._edit_questions(box)
            elif box.post:
                await self._post(box, *box.post)
                if box.more_posts:
                    continue
            return

    async def _draw(self, run: Run, notice: Notice) -> tuple[Surface, Sequence[View]]:
        surface = self._surfaces[run.place.surface]
        skill = await self._relay.skill_of(run)
        with _faults_rejected(run):
            return surface, surface.split(cards.draw(skill, run, notice, surface.prefix))

    async def _post(self, box: Mailbox, post: Post, stored: str) -> None:
        run, notice = box.run, post.notice
        progress = _Progress(post=post.id, since=time.time(), place=run.thread or run.place)
        if PROGRESS in box.cards:
            earlier = _Progress.model_validate_json(box.cards[PROGRESS])
            progress = earlier if earlier.post == post.id else progress
        notes = {}
        try:
            shown = await self._send(run, notice, progress)
            if isinstance(notice, RunCard | QuestionCard):
                notes[notice.card] = shown.model_dump_json()
        except SendError as error:
            await self._try_again_later(run, progress, error)
            await self._give_up(box, notice, progress, error)
        done_with = [HANDLE] if notes or isinstance(notice, Farewell) else []
        if isinstance(notice, RunCard) and notes:
            # Its first edit can come as soon as the run knows its thread.
            await self._mailboxes.note(run, notice.card, notes.pop(notice.card))
            posted = shown.posted
            await self._relay.apply(run.id, events.Placed(posted.place, posted.thread))
        await self._mailboxes.posted(run, stored, notes, *done_with)

    async def _send(self, run: Run, notice: Notice, progress: _Progress) -> _Shown:
        if isinstance(notice, RunCard):
            progress.place = await self._safe_place(run)
        elif run.thread is None:
            raise Unreachable("The run has no thread.")
        while True:
            try:
                with _faults_rejected(run):
                    return await self._send_pages(run, notice, progress)
            except Rejected:
                if progress.simplified:
                    raise
                progress.simplified, progress.maybe_sent = True, False

    async def _safe_place(self, run: Run) -> Place:
        """Where the run was started, unless outsiders can read that."""
        surface = self._surfaces[run.place.surface]
        if await surface.outsiders(run.place) - self._relay.rules.allow_external:
            return await surface.direct(run.requester)
        return run.place

    async def _send_pages(self, run: Run, notice: Notice, progress: _Progress) -> _Shown:
        surface, pages = await self._draw(run, notice)
        while True:
            page = pages[progress.page]
            page = cards.simplified(page) if progress.simplified else page
            key = f"{run.id}:{progress.post}:{progress.page}:{int(progress.simplified)}"
            posted = None
            if progress.maybe_sent:
                posted = await surface.find(progress.place, key, progress.since)
            if posted is None:
                posted = await self._send_page(run, surface, page, key, progress)
            if posted.place != progress.place and not isinstance(notice, RunCard):
                # The thread is gone, and this message is the root of the run's next one.
                await self._relay.apply(run.id, events.Placed(posted.place, posted.thread))
                progress.place = posted.thread
            if progress.page == len(pages) - 1:
                return _Shown(posted=posted, simplified=progress.simplified, content=_digest(page))
            progress.page += 1
            progress.maybe_sent = progress.simplified = False

    async def _send_page(
        self, run: Run, surface: Surface, page: View, key: str, progress: _Progress
    ) -> Posted:
        before, progress.maybe_sent = progress.maybe_sent, True
        await self._mailboxes.note(run, PROGRESS, progress.model_dump_json())
        try:
            return await surface.post(progress.place, page, key)
        except Busy:
            progress.maybe_sent = before
            raise

    async def _try_again_later(self, run: Run, progress: _Progress, error: SendError) -> None:
        """Returns only if there is no point."""
        if isinstance(error, Busy | Unconfirmed) and time.time() - progress.since < _PATIENCE:
            backoff = min(_LONGEST_PAUSE, self._pace.backoff * 2**progress.failures)
            progress.failures = min(progress.failures + 1, 16)
            await self._mailboxes.note(run, PROGRESS, progress.model_dump_json())
            raise Later(error.seconds if isinstance(error, Busy) else backoff)

    async def _give_up(
        self, box: Mailbox, notice: Notice, progress: _Progress, error: SendError
    ) -> None:
        run = box.run
        reason = self._relay.secrets.scrub(str(error)) if not isinstance(error, Busy) else ""
        reason = reason or "The platform took no messages for hours. Retry when it is back."
        log.warning("post given up", run=run.id, notice=notice.kind, reason=reason)
        if isinstance(notice, RunCard | QuestionCard):
            number = notice.question.number if isinstance(notice, QuestionCard) else None
            await self._relay.apply(run.id, events.Undeliverable(number, reason))
            return
        # The requester still hears of it, privately.
        if isinstance(error, Rejected) and not (isinstance(notice, Farewell) and notice.failure):
            notice = Remark(text=f"A message of run {run.id} could not be shown. {reason}")
        try:
            surface, pages = await self._draw(run, notice)
            for page in pages:
                await surface.whisper(run.place, run.requester, page, box.cards.get(HANDLE))
        except SendError as again:
            await self._try_again_later(run, progress, again)

    async def _edit_questions(self, box: Mailbox) -> None:
        for edit, stored in box.edits:
            # Otherwise it is not posted yet, and its post will wake this job again.
            if edit.card.card in box.cards:
                await self._edit(box, edit.card)
                await self._mailboxes.edited(box.run, edit, stored, final=True)

    async def _edit(self, box: Mailbox, card: RunCard | QuestionCard) -> None:
        if card.card not in box.cards:
            return
        shown = _Shown.model_validate_json(box.cards[card.card])
        surface, pages = await self._draw(box.run, card)
        page = cards.simplified(pages[-1]) if shown.simplified else pages[-1]
        content = _digest(page)
        if shown.posted.id is None or shown.content == content:
            return
        if isinstance(card, RunCard):
            # Until the edit is confirmed, nobody knows what the message shows.
            await self._remember(box.run, card, shown, "")
        try:
            await surface.edit(shown.posted, page)
        except Busy as busy:
            raise Later(busy.seconds) from None
        except Unconfirmed:
            raise Later(self._pace.backoff * 5) from None
        except (Unreachable, Rejected) as error:
            if isinstance(error, Rejected) and not shown.simplified:
                shown.simplified = True
                box.cards[card.card] = shown.model_dump_json()
                await self._edit(box, card)
                return
            log.warning("edit given up", run=box.run.id, card=card.card, reason=str(error))
        if isinstance(card, RunCard):
            await self._remember(box.run, card, shown, content)

    async def _remember(self, run: Run, card: RunCard, shown: _Shown, content: str) -> None:
        shown.content = content
        await self._mailboxes.note(run, card.card, shown.model_dump_json())


def _digest(view: View) -> str:
    return hashlib.blake2b(repr(view).encode(), digest_size=8).hexdigest()


@contextmanager
def _faults_rejected(run: Run) -> Iterator[None]:
    """A fault of ours would repeat for ever at the head of the queue, with the thread silent."""
    try:
        yield
    except (SendError, RedisError, NewerFormat):
        raise
    except Exception as error:
        log.exception("view failed", run=run.id)
        raise Rejected("skillrelay met an internal error, which is in its log.") from error
