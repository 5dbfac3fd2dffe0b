"""Lengths of time as people write them: 30s, 10m, 4h, 7d. And moments: that long ago, or a date."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

_UNITS = {"d": ("day", 86400), "h": ("hour", 3600), "m": ("minute", 60), "s": ("second", 1)}
_PATTERN = r"^([0-9]+(?:\.[0-9]+)?) ?([smhd])$"
_SPELLING = "Write a number and one of the units s, m, h or d, as in 30s, 10m, 4h or 7d."
# Deadlines become dates and Redis expiry times, and both overflow.
_MAX_DAYS = 36500


def parse_duration(text: str) -> float:
    """The seconds in `text`, or a ValueError that shows the spelling."""
    match = re.match(_PATTERN, text.strip())
    if match is None:
        raise ValueError(f'"{text}" is not a duration. {_SPELLING}')
    seconds = float(Decimal(match[1]) * _UNITS[match[2]][1])
    if not 0 < seconds <= _MAX_DAYS * 86400:
        raise ValueError(f'"{text}" is out of range. Use more than 0s and at most {_MAX_DAYS}d.')
    return seconds


def parse_moment(text: str, now: float, *, end_of_day: bool = False) -> float:
    """Seconds since 1970, for a duration before `now` or an ISO date or time. UTC is assumed."""
    text = text.strip()
    if re.match(_PATTERN, text):
        return now - parse_duration(text)
    try:
        moment = datetime.fromisoformat(text.upper().removesuffix("UTC").rstrip())
    except ValueError:
        raise ValueError(
            f'"{text}" is neither a duration nor a date. Write how long ago, as in 30m, 4h or 7d, '
            "or a date, as in 2026-03-31 or 2026-03-31T14:00+02:00."
        ) from None
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    with suppress(ValueError):
        date.fromisoformat(text)
        return seconds + 86400 * end_of_day
    return seconds


def describe(seconds: float) -> str:
    """Words for a message, in the two largest units: "7 days", "1 hour 30 minutes"."""
    if seconds < 1:
        return f"{round(max(seconds, 0), 3):g} seconds"
    left = round(seconds)
    parts = []
    for name, size in _UNITS.values():
        count, left = divmod(left, size)
        if count:
            parts.append(f"{count} {name}{'' if count == 1 else 's'}")
    return " ".join(parts[:2])


def _read(value: object) -> float:
    if isinstance(value, int | float) and not isinstance(value, bool):
        raise ValueError(f"{value} has no unit. {_SPELLING}")
    if not isinstance(value, str):
        raise ValueError(f"Expected a duration. {_SPELLING}")
    return parse_duration(value)


def _write(seconds: float) -> str:
    return f"{Decimal(repr(seconds)).normalize():f}s"


Duration = Annotated[
    float,
    BeforeValidator(_read),
    PlainSerializer(_write, return_type=str),
    WithJsonSchema({"type": "string", "pattern": _PATTERN, "examples": ["30s", "10m", "4h", "7d"]}),
]
"""Seconds in Python; text with a unit in YAML and JSON."""
