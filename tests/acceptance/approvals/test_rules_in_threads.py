"""Denied calls and approvals for a while, with a real MCP server behind them."""

import pytest

from tests.fakes.mcp_server import FakeMcp
from tests.fakes.model import offered, text_of, tool_calls
from tests.harness import team as teamwork
from tests.harness import terminal
from tests.harness.audit_log import entries
from tests.harness.programs import Caller, token
from tests.harness.talks.slack import SlackTalk
from tests.harness.talks.teams import TeamsTalk

team, cli = teamwork.team, terminal.cli
pytestmark = pytest.mark.platforms("slack", "teams")
CREATE, HOUR = "tracker_create_issue", "Approve for 1 hour"


@pytest.fixture
async def tracker(tmp_path, deployment, slack):
    slack.rate_limits = False
    async with FakeMcp(tmp_path / "tracker", "http") as tracker:
        deployment.configure(
            mcp_servers={"tracker": tracker.config},
            assistant={"tools": ["tracker_*"]},
            starts_per_minute=1000,
        )
        yield tracker


def titles(tracker):
    return [call["title"] for call in tracker.calls("create_issue")]


async def test_a_denied_call_reaches_no_server_from_a_step_a_model_or_a_turn(
    team, deployment, tracker, model, cli
):
    deployment.configure(
        policies=[
            {"tools": ["tracker_*"], "approval": "none"},
            {"tools": ["tracker_delete_issue"], "deny": "Issues are closed, not deleted."},
            {"tools": [CREATE], "if": "params.priority == 0", "deny": "Page the on-call."},
            {"tools": ["tracker_get_issue"], "if": "params.id == 13", "deny": "It is sealed."},
        ]
    )
    step = {"id": "drop", "type": "tool", "tool": "tracker_delete_issue", "params": {"id": 7}}
    deployment.skill("drop", {"name": "Drop", "steps": [step]})
    step = {"id": "think", "type": "llm", "message": "File it.", "tools": ["tracker_*"]}
    deployment.skill("think", {"name": "Think", "steps": [step]})
    bot = await team.serve()

    def told():
        messages = model.requests[-1]["messages"]
        return [text_of(message) for message in messages if message["role"] == "tool"]

    thread = await team.ana.teams.start("drop")
    await thread.ends("failed")
    assert "Issues are closed, not deleted." in thread.text

    calls = [(CREATE, {"title": "Urgent", "priority": 0}), (CREATE, {"title": "Unranked"})]
    model.script(tool_calls(*calls, (CREATE, {"title": "Calm", "priority": 3})), "Filed one.")
    await (await team.ana.slack.start("think")).ends("completed")
    true, unjudged, _ = told()
    assert "Page the on-call." in true and "could not be judged" not in true
    assert "Page the on-call." in unjudged and "could not be judged" in unjudged

    model.script(tool_calls(("tracker_get_issue", {"id": 13})), "I may not read it.")
    talk = TeamsTalk(team.teams, team.ana.teams.person, team.bo.teams.person)
    await talk.say("ana", "What is in issue 13?")
    await talk.shows("I may not read it.")
    assert "It is sealed." in told()[0]

    assert tracker.calls() == [("create_issue", {"title": "Calm", "priority": 3})]
    for request in model.requests:
        assert CREATE in offered(request) and "tracker_delete_issue" not in offered(request)
    await bot.stop()
    assert [entry["detail"]["arguments"] for entry in await entries(cli, "denied")] == [
        {"id": 7},
        *(arguments for _, arguments in calls),
        {"id": 13},
    ]


async def test_a_quorum_approves_one_thread_for_a_while_until_someone_ends_it(
    team, deployment, tracker, model, cli
):
    terms = {"approvers": ["bo", "cy"], "quorum": 2, "to": "board", "standing": "1h"}
    rule = {"tools": [CREATE], "if": "params.priority > 1", "approval": terms}
    deployment.configure(policies=[rule])
    first = await team.serve()
    people = team.ana.slack.person, team.bo.slack.person
    talk, elsewhere = SlackTalk(team.slack, *people), SlackTalk(team.slack, *people)

    async def asks(title, where=talk, who="ana", **more):
        """The first message that shows the call."""
        model.script(tool_calls((CREATE, {"title": title, **more})), f"Dealt with {title}.")
        await where.say(who, "File an issue.")
        return await where.shows(f"title: {title}")

    async def is_asked_about(title, where=talk, who="ana", **more):
        card = await asks(title, where, who, **more)
        assert "Approve" in card.labels and title not in titles(tracker)
        shown = card.words, card.labels
        await where.press(who, card, "Reject")
        await where.shows(f"Dealt with {title}.")
        return shown

    here = await asks("One", priority=2)
    there = await team.on_board()
    scope = f"further {CREATE} calls where params.priority > 1, from Ana through assistant"
    assert f"also covers {scope} in the same thread" in here.words
    await team.bo.press(here, HOUR)
    await team.shown(f"✓ {HOUR}: Bo", here, there)
    await team.cy.press(there, HOUR)
    await talk.shows("Dealt with One.")
    await team.shown("Also approved by Bo and Cy until", here, there)
    assert here.labels == there.labels == ["End it"] and scope in here.words

    covered = await asks("Two", priority=3)
    await talk.shows("Dealt with Two.")
    assert "Approved by Bo and Cy until" in covered.words and covered.labels == ["End it"]

    await is_asked_about("Other thread", elsewhere, priority=3)
    await is_asked_about("Other person", who="bo", priority=3)
    await is_asked_about("Other rule", priority=1)
    words, labels = await is_asked_about("Unranked")
    assert "could not be judged" in words and HOUR not in labels

    second = await deployment.serve()
    await first.stop()
    assert "can end that" in await team.di.refusal(there, "End it")
    await team.cy.press(there, "End it")
    await team.shown("Ended by Cy", here, there)
    assert here.labels == there.labels == []
    assert "already ended" in await team.ana.refusal(covered, "End it")
    await is_asked_about("Three", priority=3)
    assert titles(tracker) == ["One", "Two"]

    await second.stop()
    began, ended = await entries(cli, "standing_*")
    assert [[p["name"] for p in entry["by"]] for entry in (began, ended)] == [["Bo", "Cy"], ["Cy"]]
    one, two = await entries(cli, "write_started")
    assert "standing" not in one["detail"]
    assert [each["run"] for each in two["detail"]["standing"]] == [began["run_id"]]


@pytest.mark.parametrize("surface", ["slack", "teams"])
async def test_it_covers_a_later_run_in_the_thread_whose_notice_can_end_it(team, surface):
    team.needs(approvers=["bo"], standing="1h")
    bot = await team.serve()
    ana = getattr(team.ana, surface)
    thread = await ana.start("grant")
    card = await thread.shows("with any arguments")
    await team.bo.press(card, HOUR)
    await thread.ends("completed")

    later = await ana.run_from(thread.mention("grant"))
    notice = await later.shows("Approved in advance")
    await later.ends("completed")
    assert thread.run_id in notice.words and "grants.log" in notice.words
    await team.ana.press(notice, "End it")
    await team.shown("Ended by Ana", card)
    again = await ana.run_from(thread.mention("grant"))
    card = await again.shows("with any arguments")
    await team.bo.press(card, HOUR)
    await team.shown("Also approved by Bo until", card)

    await again.ends("completed")
    await bot.stop()
    team.needs(approvers=["cy"], standing="1h")
    await team.deployment.serve()
    last = await ana.run_from(thread.mention("grant"))
    await team.shown("has ended: its rule or its voters changed", card)
    assert card.labels == [] and HOUR in (await last.question()).labels


async def test_a_call_under_two_approvals_names_both_and_each_ends_alone(team, deployment):
    team.needs()
    by = {"bo": "1h", "cy": "1d"}
    approvals = [{"approvers": [name], "standing": time} for name, time in by.items()]
    deployment.configure(policies=[{"tools": ["skiller_*"], "approval": a} for a in approvals])
    await team.serve()
    thread = await team.ana.slack.start("grant")
    first = await thread.shows(HOUR)
    await team.bo.press(first, HOUR)
    await team.cy.press(first, "Approve")
    await thread.ends("completed")

    later = await team.ana.slack.run_from(thread.mention("grant"))
    second = await later.shows("needs @U0CY")
    assert HOUR not in second.labels
    await team.cy.press(second, "Approve for 1 day")
    await later.ends("completed")

    last = await team.ana.slack.run_from(thread.mention("grant"))
    notice = await last.shows("Approved in advance")
    assert "by Bo until" in notice.words and "by Cy until" in notice.words
    assert notice.labels == ["End it", "End it"]
    await team.bo.press(first, "End it")
    await team.shown("Ended by Bo", first)
    assert second.labels == ["End it"]


async def test_a_tokens_card_names_its_owner_and_its_covered_calls_are_posted(team, deployment):
    team.needs(approvers=["sre"], allow_self=False, to="board", standing="1h")
    deployment.configure(api_tokens=token("ci", owner="ana", approvers=["sre"]))
    ci = Caller(await team.serve())
    await ci.start("grant", on_behalf_of="bo")
    card = await team.on_board()
    assert "ci (Ana’s token) for Bo" in card.words and "(not Ana or Bo)" in card.words
    assert "from the token ci for Bo through grant" in card.words
    await team.cy.press(card, HOUR)
    await team.shown("Also approved by Cy", card)

    run = await ci.start("grant", on_behalf_of="bo")
    assert (await ci.read(run, until="end", wait=30))["status"] == "completed"
    [notice] = await team.ana.teams.until(
        lambda: [m for m in team.teams.posted() if "Approved in advance" in m.words]
    )
    await team.ana.press(notice, "End it")
    await team.shown("Ended by Ana", card)
