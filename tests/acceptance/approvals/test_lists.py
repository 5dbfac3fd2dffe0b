"""What waits for me, what has run here, and who and where I am."""

import pytest

from tests.fakes.slack import CHANNEL
from tests.harness import team as teamwork

team = teamwork.team


@pytest.mark.platforms("slack", "teams")
@pytest.mark.parametrize("surface", ["slack", "teams"])
async def test_the_inbox_holds_a_run_until_one_has_voted_from_it(team, surface):
    team.needs(approvers=["sre"], quorum=2, allow_self=False)
    await team.serve()
    thread = await team.ana.slack.start("grant")
    await thread.question()
    ana, bo, cy, di = (getattr(m, surface) for m in (team.ana, team.bo, team.cy, team.di))
    for chat in (ana, di):
        assert "Nothing waits" in (await chat.ask("inbox")).words

    inbox = await bo.ask("inbox")
    assert thread.run_id in inbox.words
    await bo.person.press(inbox, "Open")
    [card] = await bo.until(lambda: [m for m in bo.person.private if "Approve" in m.labels])
    assert "Granted." in card.words
    await team.bo.press(card)
    await thread.shows("Approve: Bo")
    assert "Nothing waits" in (await bo.ask("inbox")).words
    assert thread.run_id in (await cy.ask("inbox")).words


async def test_runs_lists_this_conversation_s_with_the_waiting_first(team, slack):
    await team.serve()
    waiting, ended = await team.ana.slack.start("gate"), await team.bo.slack.start("gate")
    await ended.choose("Open")
    await ended.ends("completed")
    team.cy.slack.channel = slack.add_channel()
    await team.cy.slack.start("gate")
    _, first, second = (await team.di.slack.ask("runs")).words.splitlines()
    assert waiting.run_id in first and "waiting, by Ana" in first
    assert ended.run_id in second and "completed, by Bo" in second


@pytest.mark.platforms("slack", "teams")
async def test_whoami_and_where_print_what_the_configuration_needs(team):
    await team.serve()
    bo = team.bo
    for chat, me, here in (
        (bo.slack, "slack: U0BO", f'slack: "{CHANNEL}"'),
        (bo.teams, f"teams: {bo.teams.person.object_id}", f'teams: "{bo.teams.conversation}"'),
    ):
        words = (await chat.ask("whoami")).words
        assert f"{{{me}, email: bo@example.com}}" in words
        assert "Linked as bo." in words and "In the groups sre." in words
        assert f"{{{here}}}" in (await chat.ask("where")).words


async def test_the_home_tab_shows_what_waits_my_runs_and_skills_to_start(team):
    team.needs(approvers=["bo"])
    await team.serve()
    bo = team.bo.slack
    theirs, mine = await team.ana.slack.start("grant"), await bo.start("gate")
    await theirs.question()
    await mine.choose("Open")
    await mine.ends("completed")
    await bo.person.open_home()
    home = await bo.until(lambda: bo.person.home)
    waits, runs, skills = home.words.replace("Your runs", "|").replace("Skills", "|").split("|")
    assert theirs.run_id in waits and mine.run_id not in waits
    assert mine.run_id in runs and theirs.run_id not in runs
    assert "Gate" in skills and "Run" in home.labels

    await team.bo.press(await bo.reply_to(bo.person.press(home, "Open")))
    await theirs.ends("completed")


async def test_an_admin_sees_a_run_from_another_conversation(team, deployment, slack):
    deployment.configure(admins=["di"])
    await team.serve()
    thread = await team.ana.slack.start("gate")
    await thread.question()
    team.cy.slack.channel = team.di.slack.channel = slack.add_channel()
    assert "There is no run" in (await team.cy.slack.ask(f"status {thread.run_id}")).words
    assert "Started by Ana" in (await team.di.slack.ask(f"status {thread.run_id}")).words
