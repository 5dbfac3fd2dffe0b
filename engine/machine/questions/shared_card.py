"""How much one approval card shows: one call, or a `for_each`'s further calls with it.

Sharing a card only copies its votes to those calls. Each still passes the gate in its turn.
"""

from typing import Any

from engine import limits
from engine.machine.questions import polls, requirements, verdicts
from engine.machine.questions.model import Question, Settlement
from engine.machine.transition import RunFailure, Transition
from engine.machine.visit import Visit
from engine.people import Person
from engine.skills.terms import Requirement
from engine.tools.types import Call


def too_long_to_show(call: Call) -> str | None:
    size = _size(call)
    if size <= limits.CALL_SHOWN:
        return None
    return (
        f"The call has {size:,} characters, and a card can show {limits.CALL_SHOWN:,}. "
        "Nobody can approve what they cannot read, so it was not sent. Have it write less."
    )


def _size(call: Call) -> int:
    change = call.change
    shown = [v for name, v in call.arguments.items() if not (change and name in change.covers)]
    return sum(len(str(value)) for value in shown) + len(change.diff if change else "")


def is_possible(tx: Transition) -> bool:
    """Whether the approval about to be asked can cover the next call too."""
    visit, first = tx.visit, tx.visit.calls[0]
    is_last = visit.following >= len(visit.items or ())
    if not (tx.step.facts.is_call and first.call) or is_last or visit.one_by_one:
        return False
    if first.unknown or first.effects or first.editors:
        return False
    return (
        not verdicts.denial(tx, first) and bool(polls.needs(tx)) and _same_terms(tx, 1) is not None
    )


def has_room(visit: Visit) -> bool:
    """Whether the card could show another item's call, after those that are prepared."""
    calls = [pending.call for pending in (*visit.calls, *visit.ahead) if pending.call]
    most = min(limits.CALLS_PER_CARD, len(visit.items or ()) - visit.following + 1)
    return len(calls) < most and sum(map(_size, calls)) < limits.CALL_SHOWN


def _same_terms(tx: Transition, ahead: int) -> Requirement | None:
    """A later item's own approval, unless it differs from this one's in more than its message."""
    visit, own = tx.visit, requirements.own(tx)
    assert visit.items
    try:
        later = requirements.rendered(tx, item=visit.items[visit.following + ahead - 1])
    except RunFailure:
        # It fails the run in its turn.
        return None
    is_same = [stage.without_message for stage in later] == [s.without_message for s in own]
    return later if is_same else None


def further(tx: Transition) -> dict[str, Any]:
    """The calls that the card shows after its own, and their messages."""
    first, more = tx.visit.calls[0], tx.visit.ahead
    if not (first.call and is_possible(tx)):
        return {}
    calls: list[Call] = []
    messages: list[str] = []
    own, asked = requirements.own(tx), [need.terms.message for need in polls.needs(tx)]
    room = limits.CALL_SHOWN - _size(first.call)
    for ahead, later in enumerate(more[: limits.CALLS_PER_CARD - 1], 1):
        if later.result:
            continue  # It has been rejected.
        if (
            later.call is None
            or not verdicts.are_alike(tx, first.call, later.call)
            or (calls and tx.is_spent)
            or (stages := _same_terms(tx, ahead)) is None
        ):
            break
        seen_by = {(vote.person.key, vote.at) for vote in later.ballot.votes}
        if any((vote.person.key, vote.at) not in seen_by for vote in first.ballot.votes):
            # Someone has voted on a card that did not show it.
            break
        words = [
            stage.message
            for shown, stage in zip(own, stages, strict=True)
            if shown.message in asked and stage.message and stage.message not in asked + messages
        ]
        if (room := room - _size(later.call) - sum(map(len, words))) < 0:
            break
        calls.append(later.call)
        messages += words
    return {"more_calls": calls, "more_messages": messages}


def copy_votes(tx: Transition, question: Question) -> None:
    for later in list(tx.visit.on_card(question).values())[1:]:
        later.ballot = tx.run.ballot.model_copy(deep=True)
        # If it comes to a card of its own, that card's time starts when it is posted.
        later.ballot.deadlines = []
        for vote in later.ballot.votes:
            vote.meets = []


def split(tx: Transition, person: Person) -> None:
    """A form edits one call, so whoever wants to edit gets a card for each. The votes stand."""
    tx.visit.one_by_one = True
    reason = f"{person.name} asked for a card for each call."
    tx.close_question(Settlement(how="withdrawn", reason=reason))
