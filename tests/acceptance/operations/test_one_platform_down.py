"""One platform's refused credential, or its login's outage, stops nothing on the other."""

import math
from dataclasses import replace

import aiohttp
import pytest

from bots.surface import SetupError
from tests.fakes.teams.registration import SECRET
from tests.harness import team as teamwork
from tests.harness.deployment import QUICK
from tests.harness.waiting import eventually

pytestmark = pytest.mark.platforms("slack", "teams")
team = teamwork.team


@pytest.fixture(autouse=True)
def quickly(deployment, monkeypatch):
    del deployment.env["SKILLRELAY_MODEL"]
    monkeypatch.setattr("bots.teams.login.RETRY_SECONDS", 0.05)


async def text_of(replica, path):
    async with aiohttp.ClientSession() as http, http.get(replica.url + path) as reply:
        assert reply.status == 200
        return await reply.text()


async def is_well(replica):
    return await text_of(replica, "/readyz") == "ok"


@pytest.mark.parametrize("down", ["teams", "slack"])
async def test_the_other_goes_on_and_what_waited_is_posted_at_the_recovery(team, down):
    deployment, slack, teams = team.deployment, team.slack, team.teams
    both = team.ana.slack, team.ana.teams
    broken, working = both if down == "slack" else both[::-1]
    # Teams' people do not need Slack just because a policy names one of its groups.
    group = f"slack:{slack.add_group(team.bo.slack.person)}"
    deployment.configure(policies=[{"tools": ["skiller_*"], "approval": {"approvers": [group]}}])
    first = await deployment.serve()
    stranded, waiting = await broken.start("gate"), await working.start("gate")
    await stranded.question(), await waiting.question()
    await first.stop()
    taker = await deployment.serve(role="web")
    await stranded.choose("Open")
    await taker.stop()

    if down == "teams":
        teams.registration.secret = "another"
    else:
        slack.fail("auth.test", "invalid_auth", times=math.inf)
    # No patience, as if the outage had lasted for days.
    replica = await deployment.serve(timings=replace(QUICK, patience=0, grace=0.1))

    said = await text_of(replica, "/readyz")
    assert said.startswith(f"{down.title()} is not connected.") and f"{down.upper()}_" in said
    assert f'skillrelay_platform_up{{surface="{down}"}} 0' in await text_of(replica, "/metrics")
    await waiting.choose("Open")
    await waiting.ends("completed")
    await (await working.start("gate")).question()
    assert (await (team.bo.slack if down == "slack" else team.bo.teams)._type("gate")).status == 503
    assert "The gate is open" not in stranded.text

    teams.registration.secret = SECRET
    slack.release()
    await stranded.ends("completed")
    assert stranded.text.count("The gate is open") == 1
    await eventually(lambda: is_well(replica))
    await (await broken.start("gate")).question()


async def test_a_copy_for_the_refused_platform_does_not_hold_up_an_answered_run(team):
    team.needs(approvers=["sre"], to="board")
    await (await team.serve()).stop()
    team.teams.registration.secret = "another"
    await team.deployment.serve()
    thread = await team.di.slack.start("grant")

    await team.bo.press(await thread.question())

    await thread.ends("completed")
    assert team.granted


async def test_a_login_that_hangs_is_not_waited_for_and_socket_mode_joins_later(team, monkeypatch):
    monkeypatch.setattr("skillrelay.platforms._STRAGGLER_SECONDS", 0.05)
    team.deployment.env |= team.slack.env(socket_mode=True)
    team.slack.fail("auth.test", "hold")
    replica = await team.deployment.serve()
    assert "Slack is not connected" in await text_of(replica, "/readyz")
    await (await team.ana.teams.start("gate")).question()

    team.slack.release()

    await eventually(lambda: team.slack.sockets.open)
    await eventually(lambda: is_well(replica))


@pytest.mark.parametrize(
    ("token", "said"), [("xoxb-wrong", "SLACK_BOT_TOKEN"), ("xoxb-two\nlines", "line break")]
)
async def test_with_neither_platform_the_start_fails_and_gives_both_causes(deployment, token, said):
    deployment.env |= {"SLACK_BOT_TOKEN": token, "TEAMS_APP_SECRET": "wrong"}
    with pytest.raises(SetupError, match=f"(?s){said}.*TEAMS_APP_SECRET"):
        await deployment.serve()
