"""What a run costs: its price, its limit and each model call.

Balances and budgets are shared between runs, so `state/ledger.py` checks those.
"""

from engine.credits import show
from engine.machine import ending, events
from engine.machine.effects import Purchase
from engine.machine.questions import asking
from engine.machine.run import Choice, Ending, Settlement
from engine.machine.transition import RunFailure, Turn
from engine.models.types import Spend
from engine.people import Person

_BUY = [Choice(label="Buy", tone="primary"), Choice(label="Cancel", verb="reject", tone="danger")]


def collect(turn: Turn) -> None:
    """Ask the requester to pay what they owe, then have it debited."""
    if turn.run.buying:
        turn.work(Purchase(id=turn.next_id(), prices=turn.run.owed))
    else:
        prices = "\n".join(f"- {price.describe()}" for price in turn.run.owed)
        asking.ask(turn, "price", f"This is paid from your balance:\n\n{prices}", _BUY)


def take_price(turn: Turn, choice: Choice, person: Person) -> None:
    turn.close_question(Settlement(how="answered", label=choice.label, by=[person]))
    if choice.verb == "reject":
        ending.end_run(turn, Ending(reason="abort_option", by=person))
    else:
        turn.run.buying = True


def purchased(turn: Turn, event: events.Purchased) -> None:
    """Recorded even if the run was cancelled meanwhile, since the credits are gone."""
    turn.accept(event.effect)
    if turn.run.owed:
        prices = [price.model_dump() for price in event.paid]
        turn.record("purchased", by=[turn.run.requester], prices=prices)
        turn.run.owed = []


def check_limit(turn: Turn) -> None:
    """A caller's limit covers its children. No `on_error` moves past it."""
    for frame in turn.run.frames:
        skill = turn.skill_of(frame)
        spent = turn.run.usage.credits - (frame.usage_before.credits if frame.usage_before else 0)
        if skill.limits.credits is not None and spent >= skill.limits.credits:
            raise RunFailure(
                f"{skill.id} has used {show(spent)}, and its limits.credits is "
                f"{skill.limits.credits:g}. Raise that, and start it again."
            )


def charge(turn: Turn, effect: int, spend: Spend | None) -> None:
    """Once for each call, also if it failed or the run no longer waits for it."""
    skill = turn.run.model_calls.pop(effect, None)
    if skill and spend:
        usage = turn.run.usage
        usage.model_calls += 1
        usage.tokens += spend.tokens
        usage.credits = round(usage.credits + spend.credits, 6)
        turn.record("charged", skill=skill, **spend.model_dump())
