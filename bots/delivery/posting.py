"""Making one post: every page of every copy, once, whatever the platform or this process does."""

import math
import time
from dataclasses import replace
from functools import reduce

import structlog
from pydantic import BaseModel, Field, TypeAdapter

from bots.delivery import audience
from bots.delivery.audience import Target
from bots.delivery.sending import (
    LONGEST_PAUSE,
    Shown,
    digest,
    faults_rejected,
    write_copies,
)
from bots.delivery.turns import Turns, in_own_thread
from bots.surface import Busy, Posted, Rejected, SendError, SignedOut, Unconfirmed
from bots.views.blocks import View
from bots.views.run import simplified
from engine.conversation import Turn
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
)
from engine.machine.run import Run
from state import metrics
from state.commit.jobs import Later
from state.runs.formats import Shape, stamped
from state.runs.mailbox import HANDLE, PROGRESS, Mailbox

log = structlog.get_logger()

#: A copy for elsewhere is not tried for long, because the run's own thread waits behind it.
_PATIENCE_ELSEWHERE = 600
#: After that, a turn is answered without the thread's earlier messages.
_PATIENCE_READING = 15


class _Progress(BaseModel):
    """What may already be there, for whoever goes on.

    It is stored before each send but the first, for which `Mailbox.begun` says as much.
    """

    post: int
    since: float
    failures: int = 0
    #: Where it has still to go, once that is known. The rest is about the first of these.
    targets: list[Target] | None = None
    page: int = 0
    #: A digest of the pages before that one. Another version may cut a view in other places.
    sent: str = ""
    simplified: bool = False
    #: Whether a long text is posted in full, since its file was not taken.
    whole: bool = False
    maybe_sent: bool = False
    shown: list[Shown] = []
    #: Each place that it could not go to, with the reason.
    missed: list[str] = []
    is_first_send: bool = Field(default=False, exclude=True)

    def start_again(self) -> None:
        self.page, self.sent, self.simplified, self.maybe_sent = 0, "", False, False


_PROGRESS = Shape("progress", TypeAdapter(_Progress))


class Poster(Turns):
    async def post(self, box: Mailbox, post: Post) -> None:
        notice = post.notice
        if isinstance(notice, Doing):
            await self.show_doing(box, notice.activity)
            box.posted({}, *[HANDLE] * (notice.activity == "idle"))
            return
        if isinstance(notice, RunCard) and not await self.is_next(box.run):
            return
        progress = _Progress(
            post=post.id, since=box.begun or time.time(), maybe_sent=bool(box.begun)
        )
        progress.is_first_send = PROGRESS not in box.cards
        if PROGRESS in box.cards:
            earlier = _PROGRESS.read(box.cards[PROGRESS])
            progress = earlier if earlier.post == post.id else progress
        context = await self._read_context(box, progress) if isinstance(notice, RunCard) else None
        while progress.targets != []:
            try:
                progress.targets = progress.targets or await audience.targets(self, box, notice)
                for target in progress.targets[:1]:
                    progress.shown.append(await self._send(box, notice, target, progress))
            except SendError as error:
                await self._give_up(box, notice, progress, error)
            progress.targets, progress.is_first_send = (progress.targets or [])[1:], False
            progress.start_again()

        notes = {}
        if context and box.run.turn and not progress.missed:
            if not await self._begin_turn(box, box.run.turn, progress, context):
                return
        elif isinstance(notice, RunCard | QuestionCard):
            await self._report(box, notice, progress, context)
        if (card := _to_be_edited(notice)) and progress.shown:
            notes = {card: write_copies(progress.shown)}
        done_with = [HANDLE] if progress.shown or isinstance(notice, Farewell) else []
        box.posted(notes, *done_with)

    async def _read_context(self, box: Mailbox, progress: _Progress) -> events.Context:
        """Before the run card is posted, so that the run does not read itself."""
        run, texts, notes = box.run, {}, []
        for source in dict.fromkeys(run.context.values()):
            message = run.message if source == "message" else None
            try:
                readable = message if source == "message" else run.place.thread
                surface = self.surface(run.place)
                if readable and (found := await surface.read(run.place, message)):
                    texts[source] = self.relay.secrets.scrub(found.text)
                    notes += [found.left_out] if found.left_out else []
            except SendError as error:
                await self._try_again_later(box, progress, error, _PATIENCE_ELSEWHERE)
                notes.append(f"The {source} could not be read. {self._reason(error)}")
        return events.Context(texts, notes)

    async def _begin_turn(
        self, box: Mailbox, turn: Turn, progress: _Progress, context: events.Context
    ) -> bool:
        """False if it has opened a thread, and must wait there for another turn."""
        run = box.run
        posted = progress.shown[0].posted if progress.shown else in_own_thread(run, turn)
        if run.thread:
            return True
        if progress.shown:
            await box.note(PROGRESS, stamped(progress.model_dump_json()))
            if not await self.is_next(run, posted):
                return False
        try:
            heard, notes = await self.hear(run, turn, posted)
        except SendError as error:
            await self._try_again_later(box, progress, error, _PATIENCE_READING)
            heard, _ = await self.hear(run, turn.model_copy(update={"is_caught_up": True}), posted)
            heard, notes = replace(heard, until={}), [f"I could not read this thread. {error}"]
        notes = self.relay.secrets.scrub([*context.notes, *notes])
        await self._placed(run, posted, events.Context(context.texts, notes, heard))
        return True

    async def _report(
        self,
        box: Mailbox,
        card: RunCard | QuestionCard,
        progress: _Progress,
        context: events.Context | None,
    ) -> None:
        run = box.run
        number = card.question.number if isinstance(card, QuestionCard) else None
        if progress.missed:
            missed = events.Undeliverable(number, " ".join(progress.missed), bool(progress.shown))
            await self.relay.apply(run.id, missed)
        if number is None and progress.shown:
            # Its first edit can come as soon as the run knows its thread.
            await box.note(card.card, write_copies(progress.shown))
            await self._placed(run, progress.shown[0].posted, context)

    async def _placed(self, run: Run, posted: Posted, context: events.Context | None) -> None:
        event = events.Placed(posted.place, posted.thread, posted.link, context or events.Context())
        await self.relay.apply(run.id, event)

    async def _send(
        self, box: Mailbox, notice: Notice, target: Target, progress: _Progress
    ) -> Shown:
        run = box.run
        pages = await self.pages(run, notice, target.place, target.called, whole=progress.whole)
        if progress.page >= len(pages) or progress.sent != reduce(
            digest, pages[: progress.page], ""
        ):
            # Better its beginning twice than a part of it never.
            progress.start_again()
        while True:
            page, is_last = pages[progress.page], progress.page == len(pages) - 1
            sent = progress.sent if is_last else digest(progress.sent, page)
            try:
                with faults_rejected(run):
                    page = simplified(page) if progress.simplified else page
                    posted = await self._send_page(box, page, target, progress, sent)
            except Rejected:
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
                )
            progress.page, progress.sent = progress.page + 1, sent
            progress.maybe_sent = progress.simplified = False

    async def _send_page(
        self, box: Mailbox, page: View, target: Target, progress: _Progress, cut: str
    ) -> Posted:
        surface, before = self.surface(target.place), progress.maybe_sent
        key = f"{box.run.id}:{progress.post}:{progress.page}:{int(progress.simplified)}{cut}"
        is_first, progress.is_first_send = progress.is_first_send, False
        if before and (found := await surface.find(target.place, key, progress.since)):
            return found
        progress.maybe_sent = True
        if not is_first:
            await box.note(PROGRESS, stamped(progress.model_dump_json()))
        try:
            with metrics.timed(metrics.PLATFORM_CALLS, surface.name, "post"):
                return await surface.post(target.place, page, key)
        except Busy:
            progress.maybe_sent = before
            raise

    async def _try_again_later(
        self, box: Mailbox, progress: _Progress, error: SendError, patience: float
    ) -> None:
        """Returns only if there is no point."""
        if isinstance(error, Busy | Unconfirmed) and time.time() - progress.since < patience:
            backoff = min(LONGEST_PAUSE, self.timings.backoff * 2**progress.failures)
            progress.failures = min(progress.failures + 1, 16)
            box.note_at_the_end(PROGRESS, stamped(progress.model_dump_json()))
            if isinstance(error, Busy) and not isinstance(error, SignedOut):
                raise Later(error.seconds)
            raise Later(backoff)

    async def _give_up(
        self, box: Mailbox, notice: Notice, progress: _Progress, error: SendError
    ) -> None:
        """On one copy, unless it is worth trying again."""
        run, reason = box.run, self._reason(error)
        elsewhere = progress.targets[0].name if progress.targets else None
        patience = _PATIENCE_ELSEWHERE if elsewhere else self.timings.patience
        if isinstance(error, SignedOut) and not elsewhere:
            # A credential can take days to replace, and none of that time counts.
            patience = math.inf
            progress.since = progress.since if progress.maybe_sent else time.time()
        elif isinstance(error, SignedOut) and _is_over(run, notice):
            patience = 0  # The run's own thread does not wait for a copy that nobody needs now.
        await self._try_again_later(box, progress, error, patience)
        log.warning("post given up", run_id=run.id, notice=notice.kind, reason=reason)
        if elsewhere and isinstance(notice, Dispatch) and run.thread and progress.targets:
            progress.targets.append(Target(place=run.thread))
            text = f"This could not be posted in {elsewhere}. {reason}"
            await self.relay.apply(run.id, events.Misdirected(text))
        elif elsewhere or isinstance(notice, RunCard | QuestionCard):
            progress.missed.append(f"For {elsewhere}: {reason}" if elsewhere else reason)
        if elsewhere or isinstance(notice, RunCard | QuestionCard):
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

    def _reason(self, error: SendError) -> str:
        if isinstance(error, SignedOut):
            return "The bot cannot sign in there. The operator can run `skillrelay doctor`."
        if isinstance(error, Busy):
            return "The platform has taken no messages for a long time. Retry when it is back."
        return self.relay.secrets.scrub(str(error))


def _to_be_edited(notice: Notice) -> str | None:
    """The name under which an edit will look for its messages, if one may come."""
    match notice:
        case QuestionCard() if notice.question.is_in_play:
            return notice.card
        case AtWork() | Farewell() if notice.number:
            return notice.card
    return None


def _is_over(run: Run, notice: Notice) -> bool:
    """Whether the notice asks a question that is no longer open."""
    open_now = run.question and run.question.number
    return isinstance(notice, QuestionCard | Nudge) and notice.question.number != open_now
