"""When a schedule fires."""

from datetime import datetime
from itertools import islice

import pytest

from engine.schedules import Schedule


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("0 9 * * mon", "2027-03-22T08:00Z", ["2027-03-29T07:00Z", "2027-04-05T07:00Z"]),
        # Oslo has no 02:00 to 03:00 on 28 March, and has it twice on 31 October.
        ("30 2 * * *", "2027-03-27T12:00Z", ["2027-03-28T01:00Z", "2027-03-29T00:30Z"]),
        ("0,30 2,3 * * *", "2027-03-27T12:00Z", ["2027-03-28T01:00Z", "2027-03-28T01:30Z"]),
        ("30 2 * * *", "2027-10-30T12:00Z", ["2027-10-31T00:30Z", "2027-11-01T01:30Z"]),
        ("30 2 * * *", "2027-10-31T01:10Z", ["2027-11-01T01:30Z"]),
        ("30 * * * *", "2027-10-31T00:00Z", ["2027-10-31T00:30Z", "2027-10-31T01:30Z"]),
        ("0 0 L 2 *", "2028-01-01T00:00Z", ["2028-02-28T23:00Z"]),
    ],
)
def test_firings_follow_the_local_clock(cron, after, expected):
    schedule = Schedule(skill="report", cron=cron, timezone="Europe/Oslo", to="ops", owner="ana")
    start, *wanted = (datetime.fromisoformat(text).timestamp() for text in (after, *expected))
    assert list(islice(schedule.firings(start), len(wanted))) == wanted
