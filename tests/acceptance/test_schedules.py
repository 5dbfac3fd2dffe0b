"""Runs that start at set times."""

import re

import pytest

from skillrelay.settings import SettingsError, load_settings
from state import keys
from tests.fakes.slack import CHANNEL
from tests.harness import terminal
from tests.harness.chats.slack import SlackThread, run_cards
from tests.harness.clock import Clock
from tests.harness.waiting import eventually

cli = terminal.cli
DAILY = {"skill": "gate", "cron": "0 9 * * *", "to": "ops", "owner": "ana"}


@pytest.fixture
def clock(deployment, ana):
    del deployment.env["SKILLRELAY_MODEL"]
    deployment.configure(
        people={"ana": {"slack": ana.person.id}},
        destinations={"ops": {"slack": CHANNEL}},
        schedules=[DAILY],
    )
    return Clock(deployment, "2027-01-04T08:00Z")


async def fired(chat, count):
    """What each run card says of its firing, once there are that many."""
    await chat.until(lambda: len(run_cards(chat.slack)) >= count)
    said = r"Scheduled for \w+ ([\d-]+ [\d:]+) [\w/]+(, started late)?"
    return ["".join(re.search(said, card.words).groups("")) for card in run_cards(chat.slack)]


async def test_three_replicas_start_one_run_for_each_firing_and_none_for_the_past(clock, ana):
    async with clock.replica(), clock.replica(), clock.replica("worker"):
        for count in (1, 2, 3):
            clock.set(f"2027-01-0{3 + count}T09:00Z")
            firings = await fired(ana, count)
    assert firings == ["2027-01-04 09:00", "2027-01-05 09:00", "2027-01-06 09:00"]


async def test_a_run_acts_as_its_owner_with_the_inputs_at_its_destination(clock, deployment, ana):
    summary = "{{ inputs.team }} by {{ run.requester.id }}"
    pause = {"id": "pause", "type": "wait", "for": "0.01s"}
    skill = {"name": "Who", "inputs": [{"name": "team"}], "steps": [pause]}
    deployment.skill("who", skill | {"output": {"summary": summary}})
    each = [DAILY | {"skill": "who", "inputs": {"team": team}} for team in ("red", "blue")]
    deployment.configure(schedules=each, policies=[{"skills": ["who"], "run_by": ["ana"]}])
    async with clock.replica():
        clock.set("2027-01-04T09:00Z")
        await fired(ana, 2)
        threads = [SlackThread(ana, card) for card in run_cards(ana.slack)]
        said = [(await thread.shows("by U0ANA")).words for thread in threads]
    assert sorted(re.search(r"(\w+) by U0ANA", words)[1] for words in said) == ["blue", "red"]
    assert {thread.channel for thread in threads} == {CHANNEL}


async def test_firings_missed_during_downtime_run_once_marked_late(clock, ana):
    async with clock.replica():
        pass
    clock.set("2027-01-07T12:00Z")
    async with clock.replica(), clock.replica():
        await fired(ana, 1)
        clock.set("2027-01-08T09:00Z")
        assert await fired(ana, 2) == ["2027-01-04 09:00, started late", "2027-01-08 09:00"]


@pytest.mark.parametrize(
    ("first", "between", "second", "expected"),
    [
        ("03-28T01:00", "03-28T01:30", "03-29T00:30", ["2027-03-28 03:00", "2027-03-29 02:30"]),
        ("10-31T00:30", "10-31T01:30", "11-01T01:30", ["2027-10-31 02:30", "2027-11-01 02:30"]),
    ],
)
async def test_a_daylight_saving_change_gives_one_run(
    clock, deployment, ana, first, between, second, expected
):
    deployment.configure(schedules=[DAILY | {"cron": "30 2 * * *", "timezone": "Europe/Oslo"}])
    clock.set(f"2027-{first[:5]}T00:00Z")
    async with clock.replica():
        clock.set(f"2027-{first}Z")
        await fired(ana, 1)
    clock.set(f"2027-{between}Z")
    async with clock.replica():
        await clock.noticed()
        clock.set(f"2027-{second}Z")
        assert await fired(ana, 2) == expected


async def test_a_stop_on_either_side_of_the_start_neither_loses_nor_repeats_it(
    clock, ana, slack, redis
):
    slack.directory_outage()
    async with clock.replica():
        clock.set("2027-01-04T09:00Z")
        await eventually(lambda: slack.called("users.info"))
    slack.release()
    unrecorded = await redis.hgetall(keys.SCHEDULES)
    assert not run_cards(slack)
    async with clock.replica():
        await fired(ana, 1)
    # What a replica leaves if it dies just after starting the run.
    await redis.hset(keys.SCHEDULES, mapping=unrecorded)
    clock.set("2027-01-05T09:00Z")
    async with clock.replica():
        assert await fired(ana, 2) == ["2027-01-04 09:00", "2027-01-05 09:00"]


async def test_a_refused_start_is_reported_once_and_the_schedule_goes_on(clock, deployment, ana):
    alerts = ana.slack.add_channel()
    deployment.configure(
        destinations={"ops": {"slack": CHANNEL}, "alerts": {"slack": alerts}},
        notify_failures="alerts",
        policies=[{"skills": ["gate"], "run_by": ["bo@example.com"]}],
    )
    async with clock.replica(), clock.replica():
        clock.set("2027-01-04T09:00Z")
        await ana.until(lambda: ana.slack.visible(alerts))
    deployment.configure(policies=[])
    clock.set("2027-01-05T09:00Z")
    async with clock.replica():
        assert await fired(ana, 1) == ["2027-01-05 09:00"]
    (told,) = ana.slack.visible(alerts)
    assert "2027-01-04 09:00 UTC did not start. Only bo@example.com may run gate" in told.words


async def test_doctor_shows_the_next_firings_and_what_cannot_start(clock, deployment, cli):
    weekly = DAILY | {"cron": "0 9 * * MON", "timezone": "Europe/Oslo"}
    deployment.configure(schedules=[weekly, DAILY | {"skill": "gat"}, DAILY | {"inputs": {"x": 1}}])
    said = " ".join((await cli("doctor")).stdout.split())
    assert len(set(re.findall(r"Mon [\d-]+ 09:00 Europe/Oslo", said))) == 3
    assert 'There is no skill "gat"' in said and 'has no input "x"' in said


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("cron", "0 9 * *", "five fields"),
        ("cron", "0 25 * * *", "Bad hour"),
        ("cron", "0 0 30 2 *", "Bad day-of-month"),
        ("timezone", "Europe/Olso", "Europe/Oslo"),
        ("to", "opps", 'no destination "opps"'),
        ("owner", "anna", "not in people"),
        ("owner", "sre", "is a group"),
        ("owner", "teams:1", "no account"),
    ],
)
def test_a_mistake_names_its_file_and_line(tmp_path, monkeypatch, key, value, said):
    monkeypatch.chdir(tmp_path)
    lines = ["people: {ana: {slack: U1}}", "groups: {sre: [ana]}"]
    lines += ["destinations: {ops: {slack: C1}}", "schedules:", "  -"]
    lines += [f'    {name}: "{text}"' for name, text in (DAILY | {key: value}).items()]
    (tmp_path / "skillrelay.yaml").write_text("\n".join(lines))
    line = 1 + lines.index(f'    {key}: "{value}"')
    with pytest.raises(SettingsError, match=f"skillrelay.yaml:{line}: .*{said}"):
        load_settings()
