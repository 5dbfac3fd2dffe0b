"""The fail step. It is a gate, so whatever is in doubt fails the run."""

from typing import NoReturn

from engine.limits import shortened
from engine.machine.transition import RunFailure, StepFailure, Transition
from engine.machine.visit import Visit
from engine.templates import TemplateError, judge
from engine.templates.limits import Budget

_LONGEST = 10_000


def is_due(tx: Transition) -> bool:
    try:
        return _holds(tx)
    except TemplateError:
        return True


def move(tx: Transition, visit: Visit) -> NoReturn:
    try:
        message = shortened(tx.render(tx.step.message or "", "message", strict=False), _LONGEST)
    except StepFailure as failure:
        message = str(failure)
    try:
        _holds(tx)
    except TemplateError as error:
        message += f"\nIts condition could not be worked out, which counts as true: {error}"
    raise RunFailure(message.strip() or "The skill gives no reason.")


def _holds(tx: Transition) -> bool:
    budget = Budget()
    try:
        return not tx.step.when or judge(tx.step.when, tx.scope(), budget)
    finally:
        tx.spent += budget.work
