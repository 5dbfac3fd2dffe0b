"""Two people, a screenshot, a search, a write under a quorum and a hand-over, on each surface."""

import pytest

from tests.fakes.mcp_server import FakeMcp
from tests.fakes.slack import CHANNEL
from tests.harness.deployment import Deployment
from tests.harness.talks import story
from tests.harness.talks.local import LocalTalk
from tests.harness.talks.slack import SlackTalk
from tests.harness.talks.stage import replies
from tests.harness.talks.teams import TeamsTalk
from tests.harness.team import Team

CASE = "case-1"


@pytest.fixture
async def tracker(tmp_path):
    async with FakeMcp(tmp_path / "tracker", "http") as tracker:
        yield tracker


def prepare(deployment, tracker, **approval):
    deployment.skill("recap", story.RECAP)
    deployment.configure(
        assistant=story.ASSISTANT,
        mcp_servers={"tracker": tracker.config},
        policies=[{"tools": ["tracker_create*"], "approval": story.TWO_OTHERS | approval}],
    )


@pytest.fixture(params=["slack", "teams", "local"])
async def stage(request, deployment, tracker, slack, teams, model, tmp_path):
    """A thread, and how someone approves its write: on the other platform, if there is one."""
    if request.param == "local":
        async with Deployment(tmp_path / "local", model.env) as local:
            local.configure(people={n: {"email": f"{n}@example.com"} for n in ("ana", "bo", "cy")})
            prepare(local, tracker)
            talk = await LocalTalk.of(local)

            async def vote_here(who):
                await talk.press(who, await talk.shows("tracker_create_issue"), "Approve")

            yield talk, vote_here
        return
    slack.rate_limits, team = False, Team(deployment)
    if request.param == "slack":
        talk = SlackTalk(slack, team.ana.slack.person, team.bo.slack.person)
        elsewhere = lambda: teams.posted(team.board)  # noqa: E731
    else:
        talk = TeamsTalk(teams, team.ana.teams.person, team.bo.teams.person)
        deployment.configure(destinations={"board": {"slack": CHANNEL}})
        elsewhere = lambda: slack.visible(CHANNEL)  # noqa: E731
    prepare(deployment, tracker, to="board")
    await team.serve()

    async def vote_there(who):
        card = await talk.until(lambda: next((m for m in elsewhere() if CASE in m.words), None))
        await getattr(team, who).press(card)

    yield talk, vote_there


@pytest.mark.platforms("slack", "teams")
async def test_two_people_hold_a_whole_conversation(stage, tracker, model):
    talk, vote = stage
    model.respond = story.respond

    async def approve():
        for who in ("bo", "ana", "cy"):
            assert tracker.calls("create_issue") == []
            await vote(who)

    await story.play(talk, CASE, approve)

    assert replies(talk) == story.expected(CASE)
    assert tracker.calls() == [
        ("search_issues", {"query": CASE}),
        ("create_issue", {"title": CASE}),
    ]
    assert "approved by ana and cy" in (await talk.shows("tracker_create_issue")).words.lower()
