"""Filters on lists and numbers, and the table of all filters."""

import math
import operator
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

from engine.templates.context import Context
from engine.templates.dates import date
from engine.templates.grammar import Parser
from engine.templates.limits import SCANNED_PER_UNIT, check_characters
from engine.templates.tables import csv_text, table
from engine.templates.text_filters import TEXT_FILTERS
from engine.templates.values import (
    MISSING,
    equal,
    member,
    to_integer,
    to_json,
    to_number,
    to_text,
    truthy,
)

Number = int | float
Filter = Callable[..., Any]


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _fields(context: Context, value: Any, field: Any) -> list[Any]:
    """A field of each item, such as "author.name"; with no field, the items."""
    found = _items(value)
    context.budget.spend(len(found))
    for key in [] if field is None else to_text(field, context.budget).split("."):
        context.budget.spend(2 * len(found))
        found = [member(item, key) for item in found]
    return [None if item is MISSING else item for item in found]


def _results(context: Context, value: Any, name: Any, expression: Any) -> list[Any]:
    """An expression's value for each item."""
    source, variable = to_text(expression, context.budget), to_text(name, context.budget)
    context.budget.spend(20 + len(source) * (1 + len(_items(value)) // 4))
    term = Parser(source, FILTERS).expression()
    outer, results = context.items, []
    for item in _items(value):
        context.items = {**outer, variable: item}
        results.append(term.value(context, lenient=True))
    context.items = outer
    return results


def _searches(name: str, pick: Callable[[list[Any], list[bool]], Any]) -> dict[str, Filter]:
    """A filter that tests a field of each item, and its twin that tests an expression."""

    def by_field(context: Context, value: Any, field: Any, wanted: Any = MISSING) -> Any:
        hits = [
            truthy(found) if wanted is MISSING else equal(found, wanted, context.budget)
            for found in _fields(context, value, field)
        ]
        return pick(_items(value), hits)

    def by_expression(context: Context, value: Any, name: Any, expression: Any) -> Any:
        return pick(_items(value), list(map(truthy, _results(context, value, name, expression))))

    return {name: by_field, f"{name}_exp": by_expression}


def _groups(context: Context, value: Any, names: list[Any]) -> list[dict[str, Any]]:
    groups: dict[str, dict[str, Any]] = {}
    for item, name in zip(_items(value), names, strict=True):
        group = groups.setdefault(to_json(name, context.budget), {"name": name, "items": []})
        group["items"].append(item)
    return list(groups.values())


def _uniq(context: Context, value: Any, field: Any = None) -> list[Any]:
    return [group["items"][0] for group in _groups(context, value, _fields(context, value, field))]


def _sort(fold: Callable[[str], str], context: Context, value: Any, field: Any = None) -> list[Any]:
    def rank(key: Any) -> tuple[int, Any]:
        if isinstance(key, int | float):
            return 0, key
        text = to_text(key, context.budget)
        context.budget.spend(2 + len(text) // SCANNED_PER_UNIT)
        return 2 if key is None else 1, fold(text)

    ranked = zip(map(rank, _fields(context, value, field)), _items(value), strict=True)
    return [item for _, item in sorted(ranked, key=operator.itemgetter(0))]


def _join(context: Context, value: Any, separator: Any = " ") -> str:
    glue = to_text(separator, context.budget)
    parts = [to_text(item, context.budget) for item in _fields(context, value, None)]
    check_characters(sum(map(len, parts)) + len(glue) * (len(parts) - 1))
    return glue.join(parts)


def _sentence(context: Context, value: Any, connector: Any = "and") -> str:
    items, word = _items(value), to_text(connector, context.budget)
    if len(items) < 3:
        return _join(context, items, f" {word} ")
    return f"{_join(context, items[:-1], ', ')}, {word} {to_text(items[-1], context.budget)}"


def _slice(context: Context, value: Any, start: Any, length: Any = 1) -> Any:
    whole = value if isinstance(value, list) else to_text(value, context.budget)
    first = to_integer(start)
    first = max(first + len(whole), 0) if first < 0 else first
    return whole[first : first + max(to_integer(length), 0)]


def _end(key: str, context: Context, value: Any) -> Any:
    return member(value, key) if value and isinstance(value, str | list) else None


def _default(context: Context, value: Any, fallback: Any = "", allow_false: Any = False) -> Any:
    if value is False and truthy(allow_false):
        return value
    return value if truthy(value) and value != [] else fallback


def _number(context: Context, value: Any) -> Number:
    context.budget.spend(len(value) // SCANNED_PER_UNIT if isinstance(value, str) else 0)
    number = to_number(value)
    return 0 if math.isnan(number) else number


def _tidy(number: Number) -> Number:
    """Whole numbers as integers, so that they can index a list; huge ones never grow on."""
    if abs(number) > 1e308:
        raise ValueError("the number is too large")
    return int(number) if number == int(number) and abs(number) < 2**53 else number


def _unary(function: Callable[[Any], Any]) -> Filter:
    return lambda context, value: _tidy(function(_number(context, value)))


def _binary(function: Callable[[Any, Any], Any]) -> Filter:
    return lambda context, value, number: _tidy(
        function(_number(context, value), _number(context, number))
    )


def _modulo(left: Number, right: Number) -> Number:
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _divided_by(context: Context, value: Any, number: Any, whole: Any = False) -> Number:
    quotient = _tidy(_number(context, value) / _number(context, number))
    return math.floor(quotient) if truthy(whole) else quotient


def _round(context: Context, value: Any, digits: Any = 0) -> Number:
    places = min(max(to_integer(digits), -20), 20)
    scaled = Decimal(repr(_number(context, value))).scaleb(places)
    return _tidy(float(scaled.to_integral_value("ROUND_HALF_UP").scaleb(-places)))


def _sum(context: Context, value: Any, field: Any = None) -> Number:
    return _tidy(sum(_number(context, item) for item in _fields(context, value, field)))


FILTERS: dict[str, Filter] = {
    **TEXT_FILTERS,
    **_searches("where", lambda items, hits: [x for i, x in enumerate(items) if hits[i]]),
    **_searches("reject", lambda items, hits: [x for i, x in enumerate(items) if not hits[i]]),
    **_searches("find", lambda items, hits: items[hits.index(True)] if any(hits) else None),
    **_searches("find_index", lambda items, hits: hits.index(True) if any(hits) else None),
    **_searches("has", lambda items, hits: any(hits)),
    "array_to_sentence_string": _sentence,
    "compact": lambda context, value: [item for item in _items(value) if item is not None],
    "concat": lambda context, value, more: _items(value) + _items(more),
    "csv": csv_text,
    "first": partial(_end, "first"),
    "group_by": lambda context, value, field: _groups(
        context, value, _fields(context, value, field)
    ),
    "group_by_exp": lambda context, value, name, expression: _groups(
        context, value, _results(context, value, name, expression)
    ),
    "join": _join,
    "last": partial(_end, "last"),
    "map": _fields,
    "pop": lambda context, value: _items(value)[:-1],
    "push": lambda context, value, item: [*_items(value), item],
    "reverse": lambda context, value: _items(value)[::-1],
    "shift": lambda context, value: _items(value)[1:],
    "size": lambda context, value: len(value) if isinstance(value, str | list | Mapping) else 0,
    "slice": _slice,
    "sort": partial(_sort, str),
    "sort_natural": partial(_sort, str.casefold),
    "sum": _sum,
    "table": table,
    "uniq": _uniq,
    "unshift": lambda context, value, item: [item, *_items(value)],
    "abs": _unary(abs),
    "at_least": _binary(max),
    "at_most": _binary(min),
    "ceil": _unary(math.ceil),
    "divided_by": _divided_by,
    "floor": _unary(math.floor),
    "minus": _binary(operator.sub),
    "modulo": _binary(_modulo),
    "plus": _binary(operator.add),
    "round": _round,
    "times": _binary(operator.mul),
    "to_integer": _unary(int),
    "date": date,
    "date_to_xmlschema": lambda context, value: date(context, value, "%Y-%m-%dT%H:%M:%S%:z"),
    "date_to_rfc822": lambda context, value: date(context, value, "%a, %d %b %Y %H:%M:%S %z"),
    "date_to_string": lambda context, value: date(context, value, "%d %b %Y"),
    "date_to_long_string": lambda context, value: date(context, value, "%d %B %Y"),
    "default": _default,
    "raw": lambda context, value: value,
}
