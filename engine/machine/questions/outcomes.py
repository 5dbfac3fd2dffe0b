"""Telling those who approved a call outside the run's thread how it went."""

from collections.abc import Sequence

from engine.machine.effects import Outcome
from engine.machine.questions.model import Question
from engine.machine.transition import Transition
from engine.machine.visit import PendingCall, Visit
from engine.people import listing
from engine.tools.types import ToolResult

_REASON_CHARACTERS = 300


def follow(tx: Transition, question: Question, shown: Sequence[PendingCall] = ()) -> None:
    """Have a card that has just been settled learn how its calls go, but for rejected ones."""
    if question.awaits_outcome:
        shown = shown or list(tx.visit.on_card(question).values())
        for position, pending in enumerate(shown, 1):
            if pending.unsent != "rejected":
                pending.cards[question.number] = position, len(shown)


def tell_result(tx: Transition, pending: PendingCall, result: ToolResult) -> None:
    """A card with several calls hears of a success only if it is to hear nothing later."""
    if result.is_error:
        # What a turn's model is told is for the sender alone.
        why = "" if tx.turn and pending.by_model else _reason(tx, result.text)
        _tell(tx, pending, "✗", f"failed. {why}")
    else:
        others = [call for call in tx.run.calls_in_hand if call is not pending]
        later = {n for call in (*others, *tx.visit.ahead) for n in call.cards}
        pending.cards = {n: place for n, place in pending.cards.items() if n not in later}
        _tell(tx, pending, "✓", "is done.")
    pending.cards = {}


def tell_unknown(tx: Transition, pending: PendingCall) -> None:
    _tell(tx, pending, "?", "may or may not have been carried out: no result came.")


def refused(visit: Visit) -> list[int]:
    """The positions of the items whose calls were not approved."""
    return [n for n, each in visit.decisions.items() if each["decision"] in ("rejected", "expired")]


def tell_rejected(tx: Transition, rejected: Sequence[PendingCall]) -> None:
    """For the cards on which they had been approved so far."""
    for number in sorted({n for pending in rejected for n in pending.cards}):
        which = [str(each.cards[number][0]) for each in rejected if number in each.cards]
        text = f"✗ Rejected later, and not sent: call{'s' * (len(which) > 1)} {listing(which)}."
        tx.post(Outcome(questions=[number], text=text))
    for pending in rejected:
        pending.cards = {}


def tell_unsent(tx: Transition, reason: str) -> None:
    """The visit gives up its calls. Each card hears of the first of its own that was not sent."""
    told: set[int] = set()
    for position, pending in enumerate(tx.frame.visit.open_calls() if tx.frame.visit else ()):
        if pending.unknown or any(effect in tx.run.sendings for effect in pending.effects):
            continue
        pending.cards = {n: place for n, place in pending.cards.items() if n not in told}
        told |= pending.cards.keys()
        words = f"was not sent. {_reason(tx, reason)}"
        _tell(tx, pending, "✗", words, and_later=True, is_next=not position)
        pending.cards = {}


def _tell(
    tx: Transition,
    pending: PendingCall,
    mark: str,
    words: str,
    *,
    and_later: bool = False,
    is_next: bool = True,
) -> None:
    """`is_next` says that no call before this one has failed or is under way."""
    tool = pending.call.tool.name if pending.call else pending.name
    in_order = tx.step.parallel == 1 and not refused(tx.visit)
    for at, of in dict.fromkeys(pending.cards.values()):
        # An earlier card shows the arguments as they were before the edit.
        notes = [f"call {at} of {of}"] * (of > 1) + ["as edited"] * bool(pending.editors)
        which = f", {', '.join(notes)}," if notes else ""
        text = f"{mark} {tool}{which} {words}".strip()
        if in_order:
            text += " Nor were the calls after it." if and_later and at < of else ""
            text += " The calls before it are done." if at > 1 and is_next else ""
        elif of > 1 and and_later:
            text += " Nor was any other that had not started."
        elif of > 1 and mark == "✓":
            text += " It was the last of those approved."
        questions = [n for n, place in pending.cards.items() if place == (at, of)]
        tx.post(Outcome(questions=questions, text=text))


def _reason(tx: Transition, text: str) -> str:
    if tx.run.private:
        return ""
    is_short = len(text) <= _REASON_CHARACTERS
    return text if is_short else f"{text[:_REASON_CHARACTERS]}… (the run's thread has the rest)"
