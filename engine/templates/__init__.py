"""The Liquid dialect of skills: templates, and the conditions of `when`.

Rendering is pure and bounded: it does no I/O, reads no clock, and stops at `limits`.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from liquid.exceptions import LiquidInterrupt, LocalNamespaceLimitError

from engine.templates.analysis import Analysis, Variable
from engine.templates.context import Context
from engine.templates.errors import TemplateError
from engine.templates.limits import SCANNED_PER_UNIT, Budget
from engine.templates.nodes import Output
from engine.templates.tags import ENVIRONMENT, parse, parse_condition
from engine.templates.values import to_json, truthy

__all__ = [
    "TemplateError",
    "Variable",
    "condition_variables",
    "evaluate",
    "fill",
    "holds",
    "judge",
    "render",
    "variables",
]

# python-liquid's context wants a template, but takes only the environment from it.
_NO_TEMPLATE = ENVIRONMENT.from_string("")


def render(
    source: str, scope: Mapping[str, Any], *, strict: bool = True, budget: Budget | None = None
) -> str:
    """Unless `strict`, something undefined is empty and not an error."""
    with _rendering(scope, budget, strict=strict) as context:
        buffer = context.get_buffer()
        for node in parse(source):
            node.render(context, buffer)
        return buffer.getvalue()


def evaluate(source: str, scope: Mapping[str, Any], budget: Budget | None = None) -> Any:
    """Like `render`, but a template that is exactly one `{{ expression }}` keeps its type."""
    match parse(source):
        case [Output(term=term)]:
            with _rendering(scope, budget, strict=True) as context:
                return json.loads(to_json(term.value(context, False), context.budget))
    return render(source, scope, budget=budget)


def fill(value: Any, scope: Mapping[str, Any], budget: Budget | None = None) -> Any:
    """Evaluates each text in a value, at any depth. Without a `budget`, each has its own."""
    if isinstance(value, dict):
        return {key: fill(child, scope, budget) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [fill(child, scope, budget) for child in value]
    if not isinstance(value, str):
        return value
    result = evaluate(value, scope, budget)
    if budget and isinstance(result, str):
        budget.spend(len(result) // SCANNED_PER_UNIT)
    return result


def holds(condition: str, scope: Mapping[str, Any], budget: Budget | None = None) -> bool:
    """Whether a `when` is true. One that cannot be evaluated is false."""
    try:
        with _rendering(scope, budget, strict=False) as context:
            return truthy(parse_condition(condition).value(context, lenient=True))
    except TemplateError:
        return False


def judge(condition: str, scope: Mapping[str, Any], budget: Budget | None = None) -> bool:
    """Like `holds`, but raises TemplateError if it errs or reads something undefined."""
    with _rendering(scope, budget, strict=True) as context:
        context.is_exacting = True
        return truthy(parse_condition(condition).value(context, lenient=False))


def variables(source: str) -> list[Variable]:
    """What a template reads. Raises TemplateError for one that must be refused at load."""
    analysis = Analysis()
    analysis.walk(parse(source))
    return list(dict.fromkeys(analysis.variables))


def condition_variables(condition: str, *, strict: bool = False) -> list[Variable]:
    """What a `when` reads, `strict` as for `judge`. Raises TemplateError for one to refuse."""
    analysis = Analysis()
    analysis.read(parse_condition(condition), 1, lenient=not strict)
    return list(dict.fromkeys(analysis.variables))


@contextmanager
def _rendering(
    scope: Mapping[str, Any], budget: Budget | None, *, strict: bool
) -> Iterator[Context]:
    try:
        yield Context(_NO_TEMPLATE, scope, budget or Budget(), strict=strict)
    except LiquidInterrupt as error:
        raise TemplateError(f'"{error}" is outside any "for" loop. Remove it.') from error
    except LocalNamespaceLimitError as error:
        raise TemplateError("The template assigns too much text. Keep fewer values.") from error
    except RecursionError as error:
        raise TemplateError("A value is nested too deeply. Flatten it.") from error
    except OverflowError as error:
        raise TemplateError("A number is too large. Use it as text.") from error
