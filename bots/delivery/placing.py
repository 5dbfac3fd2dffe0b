"""Telling a run where its thread is and what it holds, or that a card could not be shown."""

from dataclasses import replace

from bots.delivery.progress import PATIENCE_ELSEWHERE, Progress, Trying
from bots.delivery.sending import (
    write_copies,
)
from bots.delivery.turns import Turns, in_own_thread
from bots.surface import Posted, SendError
from engine.conversation import Turn
from engine.machine import events
from engine.machine.effects import (
    QuestionCard,
    RunCard,
)
from engine.machine.run import Run
from state.runs.mailbox import PROGRESS, Mailbox

#: After that, a turn is answered without the thread's earlier messages.
_PATIENCE_READING = 15


class Placer(Turns, Trying):
    async def _read_context(self, box: Mailbox, progress: Progress) -> events.Context:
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
                await self._try_again_later(box, progress, error, PATIENCE_ELSEWHERE)
                notes.append(f"The {source} could not be read. {self._reason(error)}")
        return events.Context(texts, notes)

    async def _begin_turn(
        self, box: Mailbox, turn: Turn, progress: Progress, context: events.Context
    ) -> bool:
        """False if it has opened a thread, and must wait there for another turn."""
        run = box.run
        posted = progress.shown[0].posted if progress.shown else in_own_thread(run, turn)
        if run.thread:
            return True
        if progress.shown:
            await box.note(PROGRESS, progress.stored)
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
        progress: Progress,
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
