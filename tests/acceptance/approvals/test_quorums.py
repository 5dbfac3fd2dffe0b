"""Several people deciding one write, across Slack and Teams."""

import asyncio
import copy
import json
import math
import re

import pytest

from tests.harness import team as teamwork
from tests.harness import terminal
from tests.harness.waiting import eventually

team, cli = teamwork.team, terminal.cli
on_both = pytest.mark.platforms("slack", "teams")
TWO_OTHERS = {"approvers": ["sre"], "quorum": 2, "allow_self": False}


async def logged(cli, thread, what):
    """The names in each of the run's audit entries of one kind."""
    done = await cli("audit", "--json", "--run", thread.run_id)
    entries = [entry for entry in json.loads(done.stdout) if entry["what"] == what]
    return [sorted(person["name"] for person in entry["by"]) for entry in entries]


@on_both
async def test_a_slack_run_takes_two_other_approvers_in_teams(team, cli):
    team.needs(**TWO_OTHERS, to="board")
    bot = await team.serve()
    thread = await team.ana.slack.start("grant")
    here, there = await thread.shows("needs 2"), await team.on_board()
    assert "Granted." in there.words
    assert there.pings == {f"@{m.teams.person.id}" for m in (team.bo, team.cy)}

    assert "your own request" in await team.ana.refusal(there)
    assert "Only sre" in await team.di.refusal(there)
    await team.bo.press(there)
    assert "already counted" in await team.bo.refusal(there)
    assert "already counted" in await team.bo.refusal(here)
    await team.shown("Approve: Bo", here, there)
    await team.shown("1 so far", here, there)
    assert not team.granted

    await team.cy.press(there)
    await thread.ends("completed")
    await team.shown("Approved by Bo and Cy", here, there)
    assert team.granted and here.labels == there.labels == []
    await bot.stop()
    assert await logged(cli, thread, "approved") == [["Bo", "Cy"]]
    assert await logged(cli, thread, "write_started") == [["Bo", "Cy"]]


@on_both
async def test_a_long_call_is_posted_whole_wherever_its_card_goes(team, deployment):
    lines = [f"line-{number:04} " + "x" * 70 for number in range(500)]
    team.needs(approvers=["bo"], to="board")
    params = {"filePath": "long.log", "content": "\n".join(lines)}
    step = {"id": "grant", "type": "tool", "tool": "skiller_createFile", "params": params}
    deployment.skill("grant", {"name": "Grant", "steps": [step]})
    team.slack.rate_limits = False
    await team.serve()
    thread = await team.ana.slack.start("grant")
    await thread.question()
    await team.on_board()
    for messages in (thread.messages, team.teams.posted(team.board)):
        assert len(messages) > 1 and "Approve" in messages[-1].labels
        assert re.findall(r"line-\d+ x+", "\n".join(m.words for m in messages)) == lines


@on_both
async def test_equal_addresses_are_one_person_without_being_linked(team, deployment):
    deployment.configure(people={}, groups={"sre": [f"{n}@example.com" for n in ("Bo", "cy")]})
    team.needs(**TWO_OTHERS, to="board")
    await team.serve()
    thread = await team.ana.slack.start("grant")
    here, there = await thread.question(), await team.on_board()
    await team.bo.press(here)
    assert "already counted" in await team.bo.refusal(there)
    assert "Only sre" in await team.di.refusal(there)
    await team.cy.press(there)
    await thread.ends("completed")
    assert team.granted


@on_both
async def test_a_slack_group_s_members_may_vote_on_either_platform(team, slack):
    group = slack.add_group(team.bo.slack.person, team.cy.slack.person)
    team.needs(approvers=[f"slack:{group}"], quorum=2, to="board")
    await team.serve()
    thread = await team.ana.slack.start("grant")
    here, there = await thread.question(), await team.on_board()
    assert thread.run_id in (await team.cy.teams.ask("inbox")).words
    assert "may vote" in await team.di.refusal(here)
    await team.bo.press(here)
    await team.cy.press(there)
    await thread.ends("completed")
    await thread.shows("Approved by Bo and Cy")


async def test_a_vote_is_refused_while_the_directory_is_down(team, slack):
    team.needs(approvers=["bo"])
    await team.serve()
    # From the start, since an answer about him would be remembered for a minute.
    about_bo = lambda params: params["user"] == "U0BO"  # noqa: E731
    slack.fail("users.info", "service_unavailable", when=about_bo, times=math.inf)
    thread = await team.ana.slack.start("grant")
    card = await thread.question()
    assert (await team.bo.slack.person.press(card, "Approve")).status == 503
    (told,) = await eventually(lambda: team.bo.slack.person.private)
    assert "directory" in told.words
    assert not team.granted

    slack.release()
    await team.bo.press(card)
    await thread.ends("completed")


@pytest.mark.parametrize(
    ("fault", "status"), [("service_unavailable", 503), ("missing_scope", 200)]
)
async def test_a_start_is_left_for_redelivery_only_if_the_directory_may_recover(
    team, slack, fault, status
):
    team.needs(approvers=["bo"])
    await team.serve()
    slack.fail("users.info", fault, times=math.inf)

    ack = await team.ana.slack.person.mention("grant")

    assert ack.status == status
    if status == 200:
        await eventually(lambda: any(fault in message.words for message in slack.messages))


async def test_the_requester_cannot_approve_by_any_route(team):
    team.needs(approvers=["ana", "bo"], allow_self=False)
    await team.serve()
    ana = team.ana.slack
    thread = await ana.start("grant")
    card = await thread.question()
    assert "your own request" in await team.ana.refusal(card)
    assert "Use the buttons" in (await ana.reply_to(thread.mention("approve"))).words
    assert "no skill" in (await ana.ask(f"approve {thread.run_id}")).words
    assert "Only ana, bo" in await team.di.refusal(card)
    assert not team.granted and "Approve" in (await thread.question()).labels

    await team.bo.press(card)
    await thread.ends("completed")
    await thread.shows("Approved by Bo.")


async def test_two_votes_at_once_through_two_replicas_write_once(team, cli):
    team.needs(approvers=["sre"], quorum=2)
    one, two = await team.serve(), await team.serve()
    first, second = await team.di.slack.start("grant"), await team.di.slack.start("grant")
    card = await second.question()
    await asyncio.gather(*(team.bo.press(card, via=r.slack_url) for r in (one, two)))
    await second.shows("1 so far")

    card = await first.question()
    await asyncio.gather(
        team.bo.press(card, via=one.slack_url), team.cy.press(card, via=two.slack_url)
    )
    await first.ends("completed")
    assert "Approve" in (await second.question("1 so far")).labels
    await asyncio.gather(one.stop(), two.stop())
    assert await logged(cli, first, "write_started") == [["Bo", "Cy"]]
    assert await logged(cli, second, "write_started") == []


async def test_a_card_sent_to_direct_messages_reaches_each_approver(team):
    team.needs(**TWO_OTHERS, to="dm")
    await team.serve()
    thread = await team.ana.slack.start("grant")
    bo, cy = team.bo.slack.person, team.cy.slack.person
    [for_bo], [for_cy] = await team.ana.slack.until(
        lambda: bo.private and cy.private and (bo.private, cy.private)
    )
    assert "Granted." in for_bo.words
    await team.bo.press(for_bo)
    await team.shown("Approve: Bo", for_bo, for_cy, await thread.shows("needs 2"))
    await team.cy.press(copy.copy(for_cy))
    await thread.ends("completed")
    await team.shown("Approved by Bo and Cy", for_bo, for_cy)
    assert not any(m.labels for m in team.ana.slack.person.private + team.di.slack.person.private)


@on_both
async def test_a_destination_that_cannot_be_posted_to_is_reported_and_lifts_nothing(team, teams):
    team.needs(**TWO_OTHERS, to="board")
    await team.serve()
    teams.removed_from.add(team.board)
    thread = await team.ana.slack.start("grant")
    assert "Add my app" in (await thread.shows("For board")).words
    card = await thread.question()
    await team.bo.press(card)
    await thread.shows("1 so far")
    assert not team.granted
    assert thread.run_id in (await team.cy.teams.ask("inbox")).words
    await team.cy.press(card)
    await thread.ends("completed")
    assert team.granted


async def test_run_by_keeps_a_tool_from_everyone_else(team, deployment):
    deployment.configure(policies=[{"tools": ["skiller_createFile"], "run_by": ["sre"]}])
    await team.serve()
    call = "#createFile filePath=grants.log content=Granted."
    assert "Only sre may call" in (await team.di.slack.ask(call)).words
    thread = await team.bo.slack.start(call)
    await thread.question()
    assert not team.granted  # run_by lifts no approval
    await thread.choose("Approve")
    await thread.ends("completed")
    assert team.granted


async def test_serve_warns_of_a_pattern_that_matches_nothing(team, deployment):
    deployment.configure(policies=[{"tools": ["misspelt_*"], "approval": {}}])
    replica = await deployment.spawn(model=False)
    await eventually(lambda: "misspelt_*" in replica.log)
