"""Making one post: every page of every copy, once, whatever the platform or this process does."""

import math
import time
from collections.abc import Sequence
from functools import reduce

import structlog

from bots.delivery import audience, saying
from bots.delivery.inviting import Inviter
from bots.delivery.placing import Placer
from bots.delivery.progress import PATIENCE_ELSEWHERE, Progress
from bots.delivery.sending import (
    Shown,
    digest,
    faults_rejected,
    write_copies,
)
from bots.delivery.targets import Target
from bots.surface import Busy, Posted, Rejected, SendError, SignedOut
from bots.views import files
from bots.views.blocks import View
from bots.views.run import simplified
from engine.machine import events
from engine.machine.effects import (
    AtWork,
    Dispatch,
    Doing,
    Farewell,
    Notice,
    Nudge,
    Post,
    QuestionCard,
    Remark,
    RunCard,
    Say,
)
from engine.machine.run import Run
from state import metrics
from state.runs.mailbox import HANDLE, PROGRESS, Mailbox

log = structlog.get_logger()


class Poster(Placer, Inviter):
    async def post(self, box: Mailbox, post: Post) -> None:
        notice = post.notice
        if isinstance(notice, Doing):
            await self.show_doing(box, notice.activity)
            box.posted({}, *[HANDLE] * (notice.activity == "idle"))
            return
        if isinstance(notice, RunCard) and not await self.is_next(box.run):
            return
        if isinstance(notice, RunCard) and await self.is_called_off(box.run):
            return  # Its ending brings this post up again.
        progress = Progress.of(box, post)
        context = await self._read_context(box, progress) if isinstance(notice, RunCard) else None
        while progress.targets != []:
            if progress.shown and box.run.turn and _asks(notice):
                # Its card is in the thread, and a copy for elsewhere can take minutes.
                await box.make_way(self.relay.lines)
            try:
                progress.targets = progress.targets or await self._targets(box, notice)
                for target in progress.targets[:1]:
                    progress.shown.append(await self._send(box, notice, target, progress))
            except SendError as error:
                await self._give_up(box, notice, progress, error)
            progress.targets, progress.is_first_send = (progress.targets or [])[1:], False
            progress.whole = False
            progress.start_again()

        notes = {}
        if context and box.run.turn and not progress.missed:
            if not await self._begin_turn(box, box.run.turn, progress, context):
                return
        elif isinstance(notice, RunCard | QuestionCard):
            await self._report(box, notice, progress, context)
        if isinstance(notice, QuestionCard) and notice.question.kind == "sign_in":
            if box.run.turn:
                await box.make_way(self.relay.lines)
            await self.invite(box, notice.question, progress)
        if (card := _to_be_edited(notice)) and progress.shown:
            notes = {card: write_copies(progress.shown)}
        done_with = [HANDLE] if progress.shown or isinstance(notice, Farewell) else []
        box.posted(notes, *done_with)

    async def _targets(self, box: Mailbox, notice: Notice) -> list[Target]:
        if isinstance(notice, Say):
            return await saying.targets(self, box.run, notice)
        return await audience.targets(self, box, notice)

    async def _pages(
        self, run: Run, notice: Notice, target: Target, progress: Progress
    ) -> Sequence[View]:
        if isinstance(notice, Say) and notice.file and saying.is_for_file(notice, target):
            return [files.attached(run.title, notice.file)]
        holder = run.requester if progress.shown else None
        return await self.pages(
            run, notice, target.place, target.called, whole=progress.whole, file_is_with=holder
        )

    async def _send(
        self, box: Mailbox, notice: Notice, target: Target, progress: Progress
    ) -> Shown:
        run = box.run
        pages = await self._pages(run, notice, target, progress)
        if progress.page >= len(pages) or progress.sent != reduce(
            digest, pages[: progress.page], ""
        ):
            # Better its beginning twice than a part of it never.
            progress.start_again()
        while True:
            page, is_last = pages[progress.page], progress.page == len(pages) - 1
            # A message that is looked up may have been there all along.
            sent_at = 0 if progress.maybe_sent else time.time()
            sent = progress.sent if is_last else digest(progress.sent, page)
            try:
                with faults_rejected(run):
                    page = simplified(page) if progress.simplified else page
                    posted = await self._send_page(box, page, target, progress, sent)
            except Rejected:
                if saying.is_for_file(notice, target):
                    raise
                if page.needs_file:
                    progress.whole, progress.maybe_sent = True, False
                    return await self._send(box, notice, target, progress)
                if progress.simplified:
                    raise
                progress.simplified, progress.maybe_sent = True, False
                continue
            if target.name is None and posted.place != target.place and run.thread:
                # The thread is gone, and this message is the root of the run's next one.
                await self._placed(run, posted, None)
                target.place = posted.thread
            if is_last:
                return Shown(
                    posted=posted,
                    simplified=progress.simplified,
                    called=target.called,
                    content=digest(page),
                    part=digest(pages[-1].body) if progress.page else "",
                    at=sent_at if _takes_words(notice) else 0,
                )
            progress.page, progress.sent = progress.page + 1, sent
            progress.maybe_sent = progress.simplified = False

    async def _send_page(
        self, box: Mailbox, page: View, target: Target, progress: Progress, cut: str
    ) -> Posted:
        surface, before = self.surface(target.place), progress.maybe_sent
        key = f"{box.run.id}:{progress.post}:{progress.page}:{int(progress.simplified)}{cut}"
        is_first, progress.is_first_send = progress.is_first_send, False
        if before and (found := await surface.find(target.place, key, progress.since)):
            return found
        progress.maybe_sent = True
        if not is_first:
            await box.note(PROGRESS, progress.stored)
        box.check_claim()
        try:
            with metrics.timed(metrics.PLATFORM_CALLS, surface.name, "post"):
                return await surface.post(target.place, page, key)
        except Busy:
            progress.maybe_sent = before
            raise

    async def _give_up(
        self, box: Mailbox, notice: Notice, progress: Progress, error: SendError
    ) -> None:
        """On one copy, unless it is worth trying again."""
        run, reason = box.run, self._reason(error)
        elsewhere = progress.targets[0].name if progress.targets else None
        patience = PATIENCE_ELSEWHERE if elsewhere else self.timings.patience
        if isinstance(error, SignedOut) and not elsewhere:
            # A credential can take days to replace, and none of that time counts.
            patience = math.inf
            progress.since = progress.since if progress.maybe_sent else time.time()
        elif isinstance(error, SignedOut) and _is_over(run, notice):
            patience = 0  # The run's own thread does not wait for a copy that nobody needs now.
        await self._try_again_later(box, progress, error, patience)
        log.warning("post given up", run_id=run.id, notice=notice.kind, reason=reason)
        if progress.targets and saying.is_for_file(notice, progress.targets[0]):
            return  # The thread comes next, and is told.
        if elsewhere and isinstance(notice, Dispatch | Say) and run.thread and progress.targets:
            progress.targets.append(Target(place=run.thread, called=progress.targets[0].called))
            text = f"This could not be posted in {elsewhere}. {reason}"
            await self.relay.apply(run.id, events.Misdirected(text))
        elif elsewhere or isinstance(notice, RunCard | QuestionCard):
            progress.missed.append(f"For {elsewhere}: {reason}" if elsewhere else reason)
        if elsewhere or isinstance(notice, RunCard | QuestionCard) or run.is_from_hook:
            return
        # The requester still hears of it, privately.
        if isinstance(error, Rejected) and not (isinstance(notice, Farewell) and notice.failure):
            notice = Remark(text=f"A message of run {run.id} could not be shown. {reason}")
        try:
            for page in await self.pages(run, notice, run.place):
                handle = box.cards.get(HANDLE)
                await self.surface(run.place).send_private(run.place, run.requester, page, handle)
        except SendError as again:
            await self._try_again_later(box, progress, again, patience)


def _to_be_edited(notice: Notice) -> str | None:
    """The name under which an edit will look for its messages, if one may come."""
    match notice:
        case QuestionCard() if notice.question.is_in_play:
            return notice.card
        case AtWork() | Farewell() if notice.number:
            return notice.card
    return None


def _asks(notice: Notice) -> bool:
    return isinstance(notice, QuestionCard) and not notice.question.settled


def _takes_words(notice: Notice) -> bool:
    return isinstance(notice, QuestionCard) and notice.question.is_open_to_words


def _is_over(run: Run, notice: Notice) -> bool:
    """Whether the notice asks a question that is no longer open."""
    open_now = run.question and run.question.number
    return isinstance(notice, QuestionCard | Nudge) and notice.question.number != open_now
