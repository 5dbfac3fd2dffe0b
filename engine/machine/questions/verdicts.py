"""What the operator's conditions make of a call, and what follows if one denies it."""

from engine.approvals.judging import Judged, judge
from engine.machine.transition import Transition
from engine.machine.visit import PendingCall
from engine.tools.types import Call


def on(tx: Transition, call: Call) -> Judged:
    """Once for each call in an event, which may count its votes many times."""
    facts = call, call.tool.read_only, tx.rules, tx.run.acting, tx.frame
    for known, judged in tx.judged:
        if all(one is other for one, other in zip(known, facts, strict=True)):
            return judged
    judged = judge(call, tx.chain, tx.run.acting, tx.rules)
    tx.judged[:] = [(facts, judged), *tx.judged[:1]]
    return judged


def denial(tx: Transition, pending: PendingCall | None) -> str | None:
    return on(tx, pending.call).denial if pending and pending.call else None


def are_alike(tx: Transition, one: Call, other: Call) -> bool:
    """Whether the same rules cover both, so that one card can ask for them."""
    first, second = on(tx, one), on(tx, other)
    is_same = first.rules.true == second.rules.true
    return is_same and (first.doubts, first.denial) == (second.doubts, second.denial)
