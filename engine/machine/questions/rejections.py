"""Rejecting some of a `for_each`'s calls, where its approval has `each`, and going on."""

import json
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from engine import limits
from engine.approvals import gate
from engine.machine.effects import Remark
from engine.machine.questions import outcomes, verdicts
from engine.machine.questions.model import Settlement
from engine.machine.transition import Transition
from engine.machine.visit import Ballot, PendingCall
from engine.people import Person
from engine.tools.types import Call, ToolResult

_VALUE_CHARACTERS = 40
_LEAD_CHARACTERS = 12
_LABEL_CHARACTERS = 120


def labels(calls: Sequence[Call]) -> list[str]:
    """For each call, the arguments that tell it from the others."""
    names = list(dict.fromkeys(name for call in calls for name in call.arguments))
    first = calls[0].arguments
    telling = [n for n in names if any(call.arguments.get(n) != first.get(n) for call in calls)]
    shown = {
        name: _briefs([call.arguments.get(name) for call in calls]) for name in telling or names
    }
    # The longest go last, so that a long text does not crowd out an amount.
    order = sorted(shown, key=lambda name: max(map(len, shown[name])) >= _VALUE_CHARACTERS)
    found = []
    for position, call in enumerate(calls):
        parts = [
            f"{n.replace('_', ' ')} {shown[n][position]}" for n in order if n in call.arguments
        ]
        found.append(limits.shortened(", ".join(parts), _LABEL_CHARACTERS) or call.tool.name)
    return found


def _briefs(values: Sequence[Any]) -> list[str]:
    """Long values that start alike, such as links, are shown from near where they part."""
    texts = [v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values]
    texts = [" ".join(text.split()) for text in texts]
    briefs = [limits.shortened(text, _VALUE_CHARACTERS) for text in texts]
    for brief in set(briefs):
        alike = {text for text, its in zip(texts, briefs, strict=True) if its == brief}
        if len(alike) > 1:
            shared = sum(
                1 for _ in takewhile(lambda cs: len(set(cs)) == 1, zip(*alike, strict=False))
            )
            for position in (n for n, text in enumerate(texts) if text in alike):
                rest = texts[position][max(shared - _LEAD_CHARACTERS, 0) :]
                briefs[position] = limits.shortened(f"…{rest}", _VALUE_CHARACTERS)
    # In quotes, a text cannot pass for further arguments.
    return [
        "“" + brief.replace("”", '"') + "”" if " " in brief or not brief else brief
        for brief in briefs
    ]


def is_policy_routed(tx: Transition) -> bool:
    """Whether the operator has said what follows any rejection of this call."""
    call = tx.visit.calls[0].call
    assert call
    theirs = gate.for_call(call.tool, tx.steps, tx.chain, (), verdicts.on(tx, call).rules)
    return any(stage.on_reject for stages in theirs for stage in stages)


def note(tx: Transition, position: int, decision: str, by: Sequence[Person]) -> None:
    """For `approvals.<step id>.items`."""
    voters = [person.brief() for person in by]
    by_last = voters[-1] if voters else None
    tx.visit.decisions[position] = {"decision": decision, "by": by_last, "voters": voters}


def publish(tx: Transition) -> None:
    visit = tx.visit
    if visit.decisions and (entry := tx.frame.approvals.get(tx.step.id)):
        entry["items"] = [visit.decisions.get(n) for n in range(len(visit.items or ()))]


def are_all(tx: Transition) -> bool:
    return len(outcomes.refused(tx.visit)) == len(tx.visit.items or ())


def drop(
    tx: Transition, card: Mapping[int, PendingCall], positions: Sequence[int], how: Settlement
) -> None:
    """These of the card's calls are never sent, and their results are null."""
    named = dict(zip(card, labels([p.call for p in card.values() if p.call]), strict=True))
    lines = [how.describe() if how.how == "expired" else f"Rejected by {how.by[0].name}:"]
    for position in positions:
        pending = card[position]
        assert pending.call
        tx.record("item_rejected", by=how.by, item=position + 1, **pending.call.exactly())
        pending.unsent, pending.result = "rejected", ToolResult(text="", is_error=True)
        pending.ballot = Ballot()
        again = " again" * bool(pending.sent)
        lines.append(f"✗ Item {position + 1} is not sent{again}: {named[position]}")
    outcomes.tell_rejected(tx, [card[position] for position in positions])
    tx.post(Remark(text="\n".join(lines)))
    publish(tx)
