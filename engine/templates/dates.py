"""The `date` filter. It reads no clock and no local time zone: UTC is the default."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from email.utils import parsedate_to_datetime
from typing import Any

from engine.templates.context import Context
from engine.templates.values import to_text
from engine.zones import zone_named

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# As seconds this would be the year 5138, so larger numbers are milliseconds.
_MILLISECONDS_FROM = 1e11
_WRITTEN = ("%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y", "%Y/%m/%d", "%m/%d/%Y")
_DIRECTIVE = re.compile(r"%[-_0^:]?[A-Za-z%]")
_NAMED_ZONE = re.compile(r"""\|\s*date\s*:\s*(?:'[^']*'|"[^"]*")\s*,\s*['"](?P<zone>[^'"]*)""")


def date(
    context: Context, value: Any, pattern: Any = "%A, %B %-d, %Y at %-I:%M %P %z", zone: Any = 0
) -> Any:
    context.budget.spend(50)
    is_now = value in ("now", "today")
    moment = _EPOCH + timedelta(milliseconds=context.now) if is_now else _moment(value)
    if moment is None:
        return value
    local = moment.astimezone(_zone(zone))
    pattern = to_text(pattern, context.budget)
    context.budget.spend(4 * pattern.count("%"))
    return _DIRECTIVE.sub(lambda match: _field(local, match[0]), pattern)


def zone_faults(template: str) -> Iterator[str]:
    """What is wrong with each time zone that the template gives `date` by name."""
    for match in _NAMED_ZONE.finditer(template):
        try:
            _zone(match["zone"])
        except ValueError as error:
            yield str(error)


def _zone(zone: Any) -> tzinfo:
    if isinstance(zone, str):
        return UTC if zone == "UTC" else zone_named(zone)
    if type(zone) not in (int, float):
        raise ValueError("give the time zone by name, or in minutes behind UTC, such as 300")
    return timezone(timedelta(minutes=-zone))


def _moment(value: Any) -> datetime | None:
    if isinstance(value, str) and len(value) < 100:
        if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
            moment = _parse(value.strip())
            return moment and moment.replace(tzinfo=moment.tzinfo or UTC)
        value = float(value)
    if type(value) in (int, float):
        with suppress(OverflowError, ValueError):
            scale = 1 if abs(value) >= _MILLISECONDS_FROM else 1000
            return _EPOCH + timedelta(milliseconds=value * scale)
    return None


def _parse(text: str) -> datetime | None:
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError):
            return parse(text)
    for pattern in _WRITTEN:
        with suppress(ValueError):
            return datetime.strptime(text, pattern)
    return None


def _field(moment: datetime, directive: str) -> str:
    match directive:
        case "%s":  # The C library's would apply the local time zone.
            return str(int(moment.timestamp()))
        case "%L":
            return f"{moment.microsecond // 1000:03}"
        case "%P":
            return "am" if moment.hour < 12 else "pm"
        case "%q":
            suffixes = {} if moment.day in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}
            return suffixes.get(moment.day % 10, "th")
        case "%:z":
            return moment.isoformat()[-6:]
    return directive if directive.endswith("s") else moment.strftime(directive)
