"""One live run for each key: when a run asks for a key, gives way, and lets go.

A run that wants a key has a `Hold`, and stands in that key's line for as long as it has.
`state/holds.py` keeps the lines, and a worker shows each run what is ahead of it.
"""

import hashlib
import json
import unicodedata
from collections.abc import Iterator, Sequence

from engine import limits
from engine.approvals.rules import KEPT_APART
from engine.machine import access, ending, events, lanes
from engine.machine.effects import Proceed, Remark
from engine.machine.hold import Hold, Line, Ticket
from engine.machine.run import Ending, Frame, Run
from engine.machine.transition import RunFailure, StepFailure, Transition
from engine.refusal import Refused


class KeyBusy(Refused):
    """Nothing was started, since the skill has `on_conflict: skip` and a live run has its key."""

    def __init__(self, skill: str, live: Ticket) -> None:
        self.what = f"{skill} is skipped, since {live.describe()} has the same key."
        super().__init__(f"{self.what} Try again when that has ended.")
        #: None if that run is private.
        self.run_id = None if live.is_private else live.run


def ask_at_start(tx: Transition) -> None:
    """If its inputs are complete, so that runs stand in line in the order of their starts."""
    is_read_later = any(each.name in tx.run.context for each in tx.skill.inputs)
    is_decided = not (tx.frame.missing or is_read_later or tx.run.go_ahead == "owed")
    if tx.skill.concurrency and is_decided:
        try:
            _ask(tx)
        except RunFailure as failure:
            raise Refused(f"{tx.skill.name} cannot start. {failure}") from None


def has_keys(tx: Transition) -> bool:
    if tx.skill.concurrency and not tx.frame.key:
        return False
    held = {hold.key for hold in tx.run.holds if hold.is_held}
    return all(frame.key in held for frame in _keyed(tx.run))


def wait_for_key(tx: Transition) -> None:
    if tx.skill.concurrency and not tx.frame.key:
        _ask(tx)
    ask_again(tx)
    wanted = {frame.key for frame in _keyed(tx.run)}
    if hold := next((h for h in tx.run.holds if h.key in wanted and not h.is_held), None):
        hold.effect = tx.next_id()
        tx.await_result(hold.effect)


def is_waiting(run: Run) -> bool:
    """For a key. No item moves meanwhile, not even one whose late result has come."""
    return any(hold.effect in run.awaited for hold in run.holds)


def _ask(tx: Transition) -> None:
    run, frame, terms = tx.run, tx.frame, tx.skill.concurrency
    assert terms
    text = unicodedata.normalize("NFC", tx.render(terms.key, "concurrency.key", RunFailure)).strip()
    if not text:
        raise RunFailure("Its concurrency.key is empty. Give a value to the input that it reads.")
    tx.record("keyed", key=text)
    world = run.requester.surface if run.requester.surface in KEPT_APART else ""
    frame.key = hashlib.sha256(json.dumps([world, tx.skill.id, text]).encode()).hexdigest()[:32]
    _join(tx, frame, is_retried=False)


def _join(tx: Transition, frame: Frame, *, is_retried: bool) -> None:
    run, skill = tx.run, tx.skill_of(frame)
    assert frame.key and skill.concurrency
    if any(hold.key == frame.key for hold in run.holds):
        return
    # What it is to do may have been settled at its start, however much later it asks.
    ticket = Ticket(run=run.id, number=tx.next_id(), since=run.started_at, is_private=run.private)
    is_late = is_retried or run.thread is not None
    run.holds.append(
        Hold(
            key=frame.key,
            skill=skill.id,
            on_conflict=skill.concurrency.on_conflict,
            ticket=ticket,
            yields_to="all" if frame.steps else "later" if is_late else "none",
            is_retried=is_retried,
            asked_at=tx.now,
        )
    )


def ask_again(tx: Transition) -> None:
    """For every key that the run has let go of, and may go back to work under."""
    for frame in _keyed(tx.run):
        _join(tx, frame, is_retried=True)


def _with_shelved(frames: Sequence[Frame]) -> Iterator[Frame]:
    for frame in frames:
        yield frame
        for shelved in frame.shelved.values():
            yield from _with_shelved(shelved.children)


def _keyed(run: Run) -> Iterator[Frame]:
    left = [frame for frame in run.closing.left if frame.steps] if run.closing else []
    return (frame for frame in _with_shelved([*run.frames, *left]) if frame.key)


def refusable(before: Run | None, run: Run) -> list[Hold]:
    """The holds that a start or a Retry has just made, and that `check_entry` may refuse."""
    if before is None:
        return [hold for hold in run.holds if hold.on_conflict == "skip"]
    old = [hold.ticket for hold in before.holds]
    again = (hold for hold in run.holds if hold.is_retried and hold.ticket not in old)
    return [hold for hold in again if hold.on_conflict != "queue"] if before.ended else []


def check_entry(hold: Hold, line: Line) -> None:
    """`line` is as it stands without the hold, and must be unchanged when the run is stored."""
    if newer := _newer(hold, line):
        raise Refused(
            f"That run cannot be retried, since {newer.describe()} has come after it with the "
            "same key, and it could undo that one's work. Start it again if you still want it."
        )
    others = [ticket for ticket in line.tickets if ticket.run != hold.ticket.run]
    if others and hold.on_conflict == "skip":
        raise KeyBusy(hold.skill, others[0])


def _newer(hold: Hold, line: Line) -> Ticket | None:
    """A run that has had the key or will have it first, and whose work this one must not undo."""
    if hold.on_conflict != "replace" or hold.yields_to == "none":
        return None
    for other in filter(None, (*reversed(line.ahead_of(hold.ticket)), line.last)):
        is_newer = hold.yields_to == "all" or other.since > hold.ticket.since
        if is_newer and other.run != hold.ticket.run:
            return other
    return None


def to_replace(hold: Hold, line: Line) -> Sequence[Ticket]:
    """Whom to ask to give way. Each answers for itself, in `give_way`."""
    replaces = hold.on_conflict == "replace" and not _newer(hold, line)
    return line.ahead_of(hold.ticket) if replaces else ()


def give_way(tx: Transition, event: events.Replaced) -> None:
    run = tx.run
    if run.ended or run.closing or run.has_written or not run.hold_with(event.ticket):
        return
    if access.is_party(run, event.requester, tx.rules):
        by = None if event.by.is_private else event.requester
        why = f"Replaced by {event.by.describe()}"
        ending.cancel(tx, Ending(reason="cancelled", by=by, why=why))


def see_line(tx: Transition, event: events.LineSeen) -> None:
    hold = tx.run.hold_with(event.ticket)
    if hold is None or hold.is_held:
        return
    ahead = event.line.ahead_of(hold.ticket)
    if newer := _newer(hold, event.line):
        why = f"Replaced by {newer.describe()}"
        _give_up(tx, hold, why, f"{newer.describe()} is newer, and has the same key")
    elif ahead and hold.on_conflict == "skip":
        because = f"{ahead[0].describe()} has the same key"
        _give_up(tx, hold, f"Skipped, since {because}", because)
    elif not ahead:
        hold.is_held, hold.behind = True, None
        tx.record("key_taken", skill=hold.skill)
        if hold.effect and hold.effect in tx.run.awaited:
            lanes.turn_to(tx, hold.effect)
            # The line's worker has other runs to tell, and may not be one that serves this run.
            tx.work(Proceed(id=tx.next_id()))
    elif hold.behind != ahead[-1]:
        if hold.behind is None:
            text = f"{hold.skill} waits for {ahead[-1].describe()}, which has the same key."
            tx.post(Remark(text=text))
        hold.behind = ahead[-1]
        tx.record("key_awaited", skill=hold.skill, behind=hold.behind.describe())


def _give_up(tx: Transition, hold: Hold, why: str, because: str) -> None:
    """A run that has not begun ends. For a called skill, it is the calling step that fails."""
    if tx.run.frames[0].key == hold.key and not tx.run.frames[0].has_begun:
        ending.end_run(tx, Ending(reason="cancelled", why=why))
        return
    _leave(tx, hold)
    message = f"{hold.skill} did not start, since {because}."
    raise StepFailure(message, repeatable=hold.on_conflict == "skip")


def break_circle(tx: Transition, event: events.Deadlocked) -> None:
    hold = tx.run.hold_with(event.ticket)
    if hold is None or hold.is_held:
        return
    _leave(tx, hold)
    raise RunFailure(
        f"{hold.skill} needs a key that {event.holder.describe()} has, which in turn waits for a "
        "key of this run. Retry when that has ended, and have skills take keys in the same order."
    )


def _leave(tx: Transition, hold: Hold) -> None:
    tx.stop_waiting()
    tx.run.holds.remove(hold)
    tx.record("key_left", skill=hold.skill)
    for frame in _keyed(tx.run):
        if frame.key == hold.key and not frame.has_begun:
            frame.key = None


def vouch(tx: Transition, effects: Sequence[int]) -> None:
    """Someone says that a write happened. Of several sendings, the others could still land."""
    if len(in_doubt := [effect for effect in effects if effect in tx.run.sendings]) == 1:
        for hold in tx.run.holds:
            hold.writes.pop(in_doubt[0], None)


def follow(tx: Transition, before: Run) -> None:
    """After an event: let go of each key that is not needed, once none of its writes can land."""
    run = tx.run
    if run.sendings and any(skill.concurrency for skill in tx.root.with_called):
        run.has_written = True
    if not run.holds:
        return
    wanted = set() if run.ended else {frame.key for frame in _keyed(run)}
    for hold in [*run.holds]:
        hold.is_over = hold.key not in wanted
        if not hold.is_over:
            hold.writes |= dict.fromkeys(run.sendings.keys() - before.sendings.keys())
        _follow_writes(tx, hold)
        if hold.is_over and not hold.writes:
            run.holds.remove(hold)
            tx.record("key_left", skill=hold.skill)


def _follow_writes(tx: Transition, hold: Hold) -> None:
    for effect, until in [*hold.writes.items()]:
        sending = tx.run.sendings.get(effect)
        if sending is None or (until and until <= tx.now):
            del hold.writes[effect]
        elif sending.lost and until is None:
            hold.writes[effect] = tx.now + limits.KEY_IN_DOUBT
