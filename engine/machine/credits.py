"""What a run costs: its price, its limit and each model call.

Balances and budgets are shared between runs, so `state/ledger.py` checks those.
"""

from engine.credits import show
from engine.machine import events
from engine.machine.effects import Purchase
from engine.machine.questions import asking
from engine.machine.questions.model import Choice, Question
from engine.machine.transition import RunFailure, Transition
from engine.models.types import Spend

_BUY = [Choice(label="Buy", tone="primary"), Choice(label="Cancel", verb="reject", tone="danger")]


def collect(tx: Transition) -> None:
    """Ask the requester to pay what they owe, then have it debited."""
    if tx.run.buying:
        tx.work(Purchase(id=tx.next_id(), prices=tx.run.owed))
    else:
        prices = "\n".join(f"- {price.describe()}" for price in tx.run.owed)
        asking.ask(tx, "price", f"This is paid from your balance:\n\n{prices}", _BUY)


def take(tx: Transition, question: Question, answer: events.Answered) -> None:
    if asking.is_agreed(tx, question, answer):
        tx.run.buying = True


def purchased(tx: Transition, event: events.Purchased) -> None:
    """Recorded even if the run was cancelled meanwhile, since the credits are gone."""
    tx.accept(event.effect)
    if tx.run.owed:
        prices = [price.model_dump() for price in event.paid]
        tx.record("purchased", by=[tx.run.requester], prices=prices)
        tx.run.owed = []


def check_limit(tx: Transition) -> None:
    """A caller's limit covers its children. No `on_error` moves past it."""
    for frame in tx.run.frames:
        skill = tx.skill_of(frame)
        spent = tx.run.usage.credits - (frame.usage_before.credits if frame.usage_before else 0)
        if skill.limits.credits is not None and spent >= skill.limits.credits:
            raise RunFailure(
                f"{skill.id} has used {show(spent)}, and its limits.credits is "
                f"{skill.limits.credits:g}. Raise that, and start it again."
            )


def charge(tx: Transition, effect: int, spend: Spend | None) -> None:
    """Once for each call, also if it failed or the run no longer waits for it."""
    skill = tx.run.model_calls.pop(effect, None)
    if skill and spend:
        usage = tx.run.usage
        usage.model_calls += 1
        usage.tokens += spend.tokens
        usage.credits = round(usage.credits + spend.credits, 6)
        tx.record("charged", skill=skill, **spend.model_dump())
