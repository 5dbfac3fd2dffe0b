"""Telling those who approved a call outside the run's thread how it went."""

from engine.machine.effects import Outcome
from engine.machine.questions.model import Question
from engine.machine.run import PendingCall
from engine.machine.transition import Transition
from engine.tools.types import ToolResult

_REASON_CHARACTERS = 300


def follow(tx: Transition, question: Question) -> None:
    """Have a card that has just been settled learn how its calls go."""
    if question.awaits_outcome:
        shown = tx.visit.open_calls()[: 1 + len(question.more_calls)]
        for position, pending in enumerate(shown, 1):
            pending.cards[question.number] = position, len(shown)


def tell_result(tx: Transition, pending: PendingCall, result: ToolResult) -> None:
    """A card with several calls hears of a success only if it is to hear nothing later."""
    if result.is_error:
        # What a turn's model is told is for the sender alone.
        why = "" if tx.turn and pending.by_model else _reason(tx, result.text)
        _tell(tx, pending, "✗", f"failed. {why}")
    else:
        later = {n for call in tx.visit.ahead[:1] for n in call.cards}
        pending.cards = {n: place for n, place in pending.cards.items() if n not in later}
        _tell(tx, pending, "✓", "is done.")
    pending.cards = {}


def tell_unknown(tx: Transition, pending: PendingCall) -> None:
    _tell(tx, pending, "?", "may or may not have been carried out: no result came.")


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
    for at, of in dict.fromkeys(pending.cards.values()):
        # An earlier card shows the arguments as they were before the edit.
        notes = [f"call {at} of {of}"] * (of > 1) + ["as edited"] * bool(pending.editors)
        which = f", {', '.join(notes)}," if notes else ""
        text = f"{mark} {tool}{which} {words}".strip()
        text += " Nor were the calls after it." if and_later and at < of else ""
        text += " The calls before it are done." if at > 1 and is_next else ""
        questions = [n for n, place in pending.cards.items() if place == (at, of)]
        tx.post(Outcome(questions=questions, text=text))


def _reason(tx: Transition, text: str) -> str:
    if tx.run.private:
        return ""
    is_short = len(text) <= _REASON_CHARACTERS
    return text if is_short else f"{text[:_REASON_CHARACTERS]}… (the run's thread has the rest)"
