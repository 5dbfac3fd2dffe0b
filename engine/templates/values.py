"""How JSON values are read, compared and shown. The rules are JavaScript's, as in Skiller."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from enum import Enum
from typing import Any

from engine.templates.limits import COPIED_PER_UNIT, SCANNED_PER_UNIT, Budget, check_characters

MISSING: Any = object()

# Fields that texts and lists have without holding them.
COMPUTED = frozenset({"size", "length", "first", "last"})

_DECIMAL = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")


class Emptiness(Enum):
    """The words `empty` and `blank`, which only mean something in a comparison."""

    EMPTY = "empty"
    BLANK = "blank"


def member(value: Any, key: Any) -> Any:
    """A field or an item, or MISSING. Never a Python attribute."""
    if value is None:
        return None
    if isinstance(key, bool) or not isinstance(key, str | int):
        return MISSING
    if isinstance(value, Mapping):
        return value.get(str(key), len(value) if key == "size" else MISSING)
    if not isinstance(value, list | str):
        return MISSING
    if key in ("size", "length"):
        return len(value)
    if key in ("first", "last"):
        return value[0 if key == "first" else -1] if value else MISSING
    if isinstance(key, str) and len(key) < 10 and key.isdecimal():
        key = int(key)
    if isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value):
        return value[key]
    return MISSING


def path_text(path: Iterable[Any]) -> str:
    parts = (f".{key[:80]}" if isinstance(key, str) else f"[{_index_text(key)}]" for key in path)
    return "".join(parts).removeprefix(".")


def _index_text(key: Any) -> str:
    return "…" if isinstance(key, list | Mapping) else "nil" if key is None else str(key)


def truthy(value: Any) -> bool:
    return isinstance(value, list | Mapping) or (bool(value) and not isinstance(value, Emptiness))


def to_number(value: Any) -> int | float:
    """The number that a value stands for, or NaN."""
    if value is None or isinstance(value, bool):
        return int(bool(value))
    if isinstance(value, int | float):
        return value
    if isinstance(value, str):
        text = value.strip() or "0"
        if _DECIMAL.fullmatch(text):
            return int(text) if len(text) < 40 and text.lstrip("+-").isdigit() else float(text)
    return math.nan


def to_integer(value: Any) -> int:
    number = to_number(value)
    return int(number) if math.isfinite(number) else 0


def number_text(number: int | float) -> str:
    if isinstance(number, float) and (number == 0 or 1e-6 <= abs(number) < 1e21):
        return f"{Decimal(repr(number or 0.0)):f}".removesuffix(".0")
    return repr(number)


def to_text(value: Any, budget: Budget) -> str:
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, Emptiness):
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return number_text(value)
    return to_json(value, budget)


def to_json(value: Any, budget: Budget, indent: int = 0) -> str:
    size = 0

    # A list can hold another many times over, so its size is only known by walking it.
    def plain(item: Any, depth: int) -> Any:
        nonlocal size
        length = 1 + depth * indent + (len(item) if isinstance(item, str) else 0)
        size += length
        check_characters(size)
        budget.spend(2 + length // SCANNED_PER_UNIT)
        if isinstance(item, list):
            return [plain(each, depth + 1) for each in item]
        if isinstance(item, Mapping):
            return {plain(key, 0): plain(each, depth + 1) for key, each in item.items()}
        if isinstance(item, float) and item.is_integer() and abs(item) < 1e21:
            return int(item)
        return None if isinstance(item, Emptiness) else item

    separators = (",", ": " if indent else ":")
    return json.dumps(
        plain(value, 0), ensure_ascii=False, indent=indent or None, separators=separators
    )


def equal(left: Any, right: Any, budget: Budget) -> bool:
    budget.spend(1 + (len(left) // COPIED_PER_UNIT if isinstance(left, str) else 0))
    if isinstance(left, Emptiness):
        left, right = right, left
    if right is Emptiness.BLANK and isinstance(left, str):
        return not left.strip()
    if isinstance(right, Emptiness):
        if isinstance(left, str | list | Mapping):
            return not left
        return right is Emptiness.BLANK and (left is None or left is False)
    if isinstance(left, list) and isinstance(right, list):
        pairs = zip(left, right, strict=True)
        return len(left) == len(right) and all(equal(a, b, budget) for a, b in pairs)
    if isinstance(left, Mapping) and isinstance(right, Mapping):
        return len(left) == len(right) and all(
            key in right and equal(item, right[key], budget) for key, item in left.items()
        )
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def contains(whole: Any, part: Any, budget: Budget) -> bool:
    if isinstance(whole, list):
        return any(equal(item, part, budget) for item in whole)
    return isinstance(whole, str) and part is not None and to_text(part, budget) in whole
