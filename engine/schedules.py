"""One entry of the configuration's `schedules`, and when it fires."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import BaseModel, ConfigDict, Field, field_validator

from engine.zones import zone_named

_SPELLING = 'Write minute, hour, day of the month, month and day of the week, as in "0 9 * * MON".'
#: Seconds after its time from which a firing is marked late.
_LATE = 60


class Schedule(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    skill: str = Field(min_length=1)
    cron: str
    timezone: str = "UTC"
    inputs: dict[str, Any] = {}
    to: str
    owner: str

    @field_validator("cron")
    @classmethod
    def _fires(cls, cron: str) -> str:
        fields = cron.upper().split()
        # Libraries disagree on whether a sixth field is the second or the year.
        if len(fields) != 5:
            raise ValueError(f'"{cron}" does not have five fields. {_SPELLING}')
        try:
            first = next(CronSim(cron, datetime.now(UTC)), None)
        except CronSimError as error:
            raise ValueError(f'{error} in "{cron}". {_SPELLING}') from None
        if first is None:
            raise ValueError(f'No date matches "{cron}". {_SPELLING}')
        return " ".join(fields)

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, name: str) -> str:
        return zone_named(name).key

    def firings(self, after: float) -> Iterator[float]:
        for moment in CronSim(self.cron, datetime.fromtimestamp(after, ZoneInfo(self.timezone))):
            # From within an hour that repeats, cronsim offers that hour's first pass again.
            if moment.timestamp() > after:
                after = moment.timestamp()
                yield after

    def local(self, firing: float) -> str:
        moment = datetime.fromtimestamp(firing, ZoneInfo(self.timezone))
        return f"{moment:%a %Y-%m-%d %H:%M} {self.timezone}"

    def occasion(self, firing: float, now: float) -> str:
        late = ", started late" if now - firing >= _LATE else ""
        return f"Scheduled for {self.local(firing)}{late}"
