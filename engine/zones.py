"""Time zones by name."""

from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from engine.suggest import suggest


def zone_named(name: str) -> ZoneInfo:
    """Takes an IANA name in any case. Raises ValueError with the remedy for anything else."""
    if known := _names().get(name.lower()):
        return ZoneInfo(known)
    hint = suggest(name, _names().values()) or " Write an IANA name, such as Europe/Oslo or UTC."
    raise ValueError(f'There is no time zone "{name}".{hint}')


@cache
def _names() -> dict[str, str]:
    # "localtime" would differ from one replica to the next.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
