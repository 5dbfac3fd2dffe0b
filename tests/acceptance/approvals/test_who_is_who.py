"""Guests on both platforms, and the two addresses that a person can have on Teams."""

import math

import pytest

from tests.fakes.slack import CHANNEL
from tests.harness import team as teamwork

pytestmark = pytest.mark.platforms("slack", "teams")
team = teamwork.team
on_each = pytest.mark.parametrize("platform", ["slack", "teams"])


@pytest.fixture(autouse=True)
def no_model(deployment):
    del deployment.env["SKILLRELAY_MODEL"]


def make_guest(team, member):
    team.slack.guests[member.slack.person.id] = [CHANNEL]
    member.teams.person.guest = True


@on_each
async def test_a_guest_is_one_of_us_until_the_setting_says_otherwise(team, platform):
    ana, bo, di = (getattr(member, platform) for member in (team.ana, team.bo, team.di))
    make_guest(team, team.bo)
    team.needs(approvers=["sre"], quorum=2)
    before = await team.serve()
    await (await bo.start("gate")).question()
    thread = await di.start("grant")
    await team.bo.press(first := await thread.question())
    await before.stop()

    team.deployment.configure(guests_are_outsiders=True)
    await team.deployment.serve()

    await thread.shows("The vote of Bo no longer counts")
    await thread.settled(first)
    card = await thread.question()
    assert "Guests cannot" in await team.bo.refusal(card)
    assert "Guests cannot" in (await bo.ask("gate")).words
    await team.ana.press(card)
    assert not team.granted
    await team.cy.press(await thread.question())
    await thread.ends("completed")
    moved = await ana.start("gate")
    assert moved.run_card in ana.person.private


@on_each
async def test_the_gate_drops_the_vote_of_someone_who_has_become_a_guest(team, platform):
    team.needs(approvers=["sre"], quorum=2)
    team.deployment.configure(guests_are_outsiders=True)
    await team.serve()
    thread = await getattr(team.di, platform).start("grant")
    card = await thread.question()
    await team.bo.press(card)

    make_guest(team, team.bo)
    await team.ana.press(card)

    await thread.shows("The vote of Bo no longer counts")
    assert not team.granted


async def test_an_approver_is_called_and_counted_by_their_sign_in_name(team):
    team.deployment.configure(people={}, groups={})
    bo = team.bo.teams.person
    team.needs(approvers=[bo.upn.upper()])
    await team.serve()
    # A conversation whose members can never be listed stops no search.
    team.teams.fail("roster", "BadArgument", times=math.inf, when=lambda c: team.board in c.path)
    thread = await team.di.teams.start("grant")
    card = await thread.question()
    assert f"@{bo.id}" in card.pings
    assert "Grant" in (await team.bo.teams.ask("inbox")).words

    await team.bo.press(card)

    await thread.ends("completed")


async def test_an_inbox_lists_no_members_for_a_sign_in_name_that_nothing_waits_for(team):
    await team.serve()

    await team.ana.teams.ask("inbox")

    assert not team.teams.called("roster")


async def test_someone_is_not_sought_as_a_colleague_who_signs_in_with_their_address(team):
    bo, cy = team.bo.teams.person, team.cy.slack.person
    people = {"bo": {"teams": bo.object_id}, "cy": {"slack": cy.id, "email": bo.upn}}
    team.deployment.configure(people=people, groups={})
    team.needs(approvers=["cy"], to="dm")
    await team.serve()

    await (await team.di.teams.start("grant")).question()

    await team.cy.slack.until(lambda: any("Approve" in card.labels for card in cy.private))


@pytest.mark.parametrize("rival", ["has it as e-mail", "is given it in people", "none, a guest"])
async def test_a_sign_in_name_never_takes_someone_elses_place(team, rival):
    bo, cy = team.bo.teams.person, team.cy.teams.person
    people = {"cy": {"teams": cy.object_id, "email": bo.upn}} if "people" in rival else {}
    cy.email = bo.upn if "e-mail" in rival else cy.email
    bo.guest = "guest" in rival
    team.deployment.configure(people=people, groups={})
    team.needs(approvers=[bo.upn])
    await team.serve()
    card = await (await team.di.teams.start("grant")).question()

    assert "Only" in await team.bo.refusal(card)
    assert (f"@{bo.id}" in card.pings, f"@{cy.id}" in card.pings) == (False, not bo.guest)
