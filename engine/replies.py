"""Turns a model's reply into a step's output, losing nothing and guessing nothing."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from engine.templates.values import COMPUTED, MISSING, member, number_text, path_text

# JSON nested deeper than this stays text, so that whatever stores or shows it can recurse.
MAX_DEPTH = 64
# Each bracket of prose that never closes costs one pass over the rest of the reply.
MAX_STRAY_BRACKETS = 10

_SURROGATE = re.compile("[\ud800-\udfff]")
_FENCE = re.compile(r"(`{3,}+|~{3,}+)[ \t]*+(?:json)?", re.IGNORECASE)
_OPENER = re.compile(r"[{\[]")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.DOTALL)
_MEANT_AS_JSON = re.compile(r"""\{\s*+(?:["'/]|\w++\s*+:)|\[\s*+["'{\[]""")


@dataclass(frozen=True)
class Read:
    """A field that the skill reads from an output."""

    path: tuple[str | int, ...]
    optional: bool


class ReplyProblem(Exception):
    """The reply cannot be used. The message is for the person and for the model's second try."""


def parse_reply(text: str, *, reads_fields: bool) -> Any:
    """The reply's value if it is JSON, else its text. JSON in prose needs `reads_fields`."""
    text = encodable(text)
    value = _whole(text)
    if value is not MISSING:
        return value
    readings = _readings(text) if reads_fields else []
    return readings[0] if len(readings) == 1 and readings[0] is not MISSING else text


def read_reply(text: str, reads: Sequence[Read]) -> Any:
    """The output for a reply from which the skill takes `reads`."""
    fields = [read for read in reads if not COMPUTED.issuperset(read.path)]
    value = parse_reply(text, reads_fields=bool(fields))
    if reads and not fields and isinstance(value, int | float):
        return encodable(text)  # A number has no size, but its text has.
    if fields:
        wants_list = any(isinstance(r.path[0], int) or r.path[0] in COMPUTED for r in fields)
        if not isinstance(value, dict) and not (wants_list and isinstance(value, list)):
            shape = "list" if wants_list else "object"
            fault = f"is not a valid JSON {shape}"
            if isinstance(value, str) and len(_readings(text)) > 1:
                fault = "holds more than one JSON value, so it could be read in two ways"
            raise ReplyProblem(
                f"The reply {fault}. It must be exactly one JSON {shape}, with {_names(fields)}."
            )
    missing = [read for read in reads if not read.optional and _lacks(value, read.path)]
    if missing:
        required = [read for read in reads if not read.optional]
        raise ReplyProblem(
            f"The reply lacks {_names(missing)}. It must be JSON with {_names(required)}."
        )
    return value


def _names(reads: Sequence[Read]) -> str:
    return ", ".join(dict.fromkeys(f'"{path_text(read.path)}"' for read in reads))


def _lacks(value: Any, path: tuple[str | int, ...]) -> bool:
    for index, key in enumerate(path):
        if isinstance(value, str | list) and COMPUTED.issuperset(path[index:]):
            return False
        value = member(value, key)
    return value is MISSING


def _whole(text: str) -> Any:
    """The value of a reply that is all JSON or all one JSON fence."""
    body = text.strip()
    if (fence := _FENCE.match(body)) and body.endswith(fence[1]):
        body = body[fence.end() : -len(fence[1])].strip()
    value = _decode(body)
    # `null` would show as nothing, and `1.10` as 1.1.
    if value is None or (type(value) in (int, float) and number_text(value) != body):
        return MISSING
    return value


def _readings(text: str) -> list[Any]:
    """The different outermost JSON values in prose. A broken one counts, as MISSING."""
    found: dict[str, Any] = {}
    for span in dict.fromkeys(_bracketed(text)):
        value = _decode(span)
        if value is not MISSING:
            found.setdefault(json.dumps(value, sort_keys=True), value)
        elif _MEANT_AS_JSON.match(span):
            found[""] = MISSING
    values = list(found.values())
    # Beside real data, a citation such as [1] or a checkbox is no second reading.
    data = [v for v in values if not (isinstance(v, list) and all(type(n) is int for n in v))]
    return data or values


def _bracketed(text: str) -> Iterator[str]:
    """Each outermost bracketed span, whole, so that no piece of a broken value is taken."""
    position = strays = 0
    while opener := _OPENER.search(text, position):
        start = opener.start()
        end = _closing(text, start)
        if end is not None:
            yield text[start:end]
            position = end
        elif _MEANT_AS_JSON.match(text, start) or strays == MAX_STRAY_BRACKETS:
            yield text[start:]
            return
        else:
            strays += 1
            position = start + 1


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] in ("{", "["):
            depth += 1
        elif token[0] in ("}", "]"):
            depth -= 1
            if depth == 0:
                return token.end()
    return None


def _decode(text: str) -> Any:
    try:
        return _storable(json.loads(text), MAX_DEPTH)
    except (ValueError, RecursionError):
        return MISSING


def _storable(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("JSON has no such number")
    if isinstance(value, list | dict) and depth == 0:
        raise ValueError("nested too deeply")
    if isinstance(value, list):
        return [_storable(item, depth - 1) for item in value]
    if isinstance(value, dict):
        return {encodable(key): _storable(item, depth - 1) for key, item in value.items()}
    return value


def encodable(text: str) -> str:
    """Half of a surrogate pair has no UTF-8 form, so it could be neither stored nor posted."""
    return _SURROGATE.sub("\ufffd", text)
