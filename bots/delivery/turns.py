"""Delivery's part in a turn: its place in line, the thread's status, and what the thread holds."""

import asyncio
import re
from contextlib import suppress

from bots.delivery.sending import Sender
from bots.surface import Posted, Said, SendError
from bots.transcripts import first_that_fits
from bots.views import listings
from engine import limits
from engine.approvals.rules import TERMINAL
from engine.conversation import Activity, Entry, Turn, conversation_of
from engine.machine import access, events
from engine.machine.run import Run
from engine.people import Place
from engine.refusal import Refused
from state.runs.mailbox import Mailbox
from state.runs.store import NoSuchRun

#: The longest that a turn waits to show its status.
_STATUS_SECONDS = 2
_MENTION = re.compile(r"@\S+")
_MOVED = listings.message("I answer in our direct messages.")
_UNREAD = "You cannot read this thread's other messages. If they matter, ask to have them pasted."


class Turns(Sender):
    async def is_next(self, run: Run, posted: Posted | None = None) -> bool:
        """Whether the turn may go on where it was asked, or in the thread that it has opened.

        If not, the turn ahead wakes it.
        """
        return run.turn is None or bool(run.ended) or await self._join(run, run.turn, posted)

    async def is_called_off(self, run: Run) -> bool:
        """Whether it has now been cancelled, as the turn that handed its message over was."""
        if run.ended or not (run.turn and run.turn.handed_by):
            return False
        with suppress(NoSuchRun, Refused):
            ended = (await self.relay.read(run.turn.handed_by)).ended
            if ended and ended.reason == "cancelled" and ended.by:
                await self.relay.apply(run.id, events.Cancelled(ended.by))
                return True
        return False

    async def _join(self, run: Run, turn: Turn, posted: Posted | None) -> bool:
        lines = _lines(turn, posted)
        # Each terminal is on its own, and nothing would end a turn that one has abandoned.
        if not lines or run.place.surface == TERMINAL:
            return True
        return await self.relay.lines.join(run, lines[-1])

    async def show_doing(self, box: Mailbox, activity: Activity) -> None:
        run, is_followed = box.run, False
        assert run.turn
        if activity != "working":
            is_followed = await box.make_way(self.relay.lines)
        elif run.thread:
            # After an approval or Retry it waits for nobody, but later messages wait for it.
            await self._join(run, run.turn, Posted(place=run.place, id=None, thread=run.thread))
        # In a direct chat, the next turn may be in another thread.
        if run.thread and (not is_followed or run.turn.is_direct):
            await self._show(run, run.thread, activity)

    async def hear(self, run: Run, turn: Turn, posted: Posted) -> tuple[events.Heard, list[str]]:
        """Shows that the turn is at work. Returns what it finds, and what it must say it lacks."""
        if run.ended:
            return events.Heard(), []
        showing = asyncio.create_task(self._show(run, posted.thread, "working"))
        try:
            if turn.thread and turn.has_left_for(posted.thread) and not turn.is_handed_over:
                with suppress(SendError):
                    await self.surface(run.place).send_private(
                        run.place, run.requester, _MOVED, None
                    )
            if turn.thread and turn.has_left_for(posted.thread) and run.private:
                # The turn before has left its status for this one to end.
                await self._show(run, turn.thread, "idle")
            return await self._catch_up(run, turn, posted)
        finally:
            await showing

    async def _show(self, run: Run, thread: Place, activity: Activity) -> None:
        with suppress(SendError, TimeoutError):
            async with asyncio.timeout(_STATUS_SECONDS):
                await self.surface(thread).show_activity(thread, activity, run.requester)

    async def _catch_up(
        self, run: Run, turn: Turn, posted: Posted
    ) -> tuple[events.Heard, list[str]]:
        if not (await self.relay.skill_of(run)).has_history:
            return events.Heard(), []
        # A private skill has a transcript of its own.
        name = _lines(turn, posted)[-1] + (f"/{run.skill}" if run.private else "")
        if turn.is_direct:
            return events.Heard(name), []
        if not turn.thread:
            return events.Heard(name, until={posted.thread.thread_key: turn.at}), []
        key, transcripts = turn.thread.thread_key, self.relay.transcripts
        if turn.is_caught_up:
            return events.Heard(name, until={key: turn.at}), []
        since = await transcripts.heard_until(name, key)
        if turn.is_handed_over and (since or 0) >= turn.at:
            return events.Heard(name), []
        found = await self.surface(turn.thread).thread_messages(turn.thread, since)
        if found is None:
            unread = [Entry(kind="note", text=_UNREAD)] if since is None else []
            return events.Heard(name, unread, {key: since or 0.0}), []
        known = {turn.message, *(e.message for _, e in (await transcripts.read(name)).entries)}
        new = [
            said
            for said in found.said
            if (since or 0) < said.at.timestamp() <= turn.at and said.id not in known
            # The transcript has what the bot has said since it began.
            if not (said.is_ours and since)
        ]
        admitted = [said for said in new if self._is_admitted(said)]
        start = first_that_fits([len(said.text) for said in admitted], limits.CAUGHT_UP)
        kept = [*admitted[:1], *admitted[start:]]
        notes = [found.left_out] if found.left_out else []
        if strangers := len(new) - len(admitted):
            notes.append(
                f"I did not read {strangers:,} of the messages here: outsiders wrote them."
            )
        if dropped := len(admitted) - len(kept):
            notes.append(
                f"The thread is too long to read whole: {dropped:,} messages were left out."
            )
        entries = [self._entry(said) for said in kept]
        return events.Heard(name, entries, {key: max(since or 0, turn.at)}), notes

    def _is_admitted(self, said: Said) -> bool:
        sender = said.sender
        return said.is_ours or bool(sender and access.is_admitted(sender, self.relay.rules))

    def _entry(self, said: Said) -> Entry:
        accounts, text = self.relay.accounts, said.text
        if accounts.servers and accounts.is_code(_MENTION.sub("", text)):
            text = "(a sign-in code)"
        return Entry(
            kind="words",
            text=self.relay.secrets.scrub(text),
            name=said.author,
            person=said.sender.key if said.sender and not said.is_ours else "",
            message=said.id,
            attachments=list(said.attachments),
        )


def in_own_thread(run: Run, turn: Turn) -> Posted:
    """For a turn that opens no thread."""
    assert turn.thread
    return Posted(place=run.place, id=None, thread=turn.thread, link=turn.link)


def _lines(turn: Turn, posted: Posted | None) -> list[str]:
    """The conversation where it was asked, and then the one that it has moved to or opened."""
    lines = [conversation_of(turn.thread, turn.is_direct)] if turn.thread else []
    if posted and posted.thread != turn.thread:
        lines.append(conversation_of(posted.thread, turn.is_direct_in(posted.thread)))
    return lines
