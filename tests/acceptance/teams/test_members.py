"""Slow look-ups, large teams, and private and shared channels."""

import asyncio

import pytest

from tests.fakes.teams import BOT, CHANNEL, OTHER_TENANT
from tests.harness.waiting import eventually

pytestmark = pytest.mark.platforms("teams")


@pytest.fixture(autouse=True)
def no_model(deployment):
    del deployment.env["SKILLRELAY_MODEL"]


async def test_a_slow_look_up_is_waited_for_and_a_failed_one_is_remembered(
    deployment, ana, bo, teams
):
    first = await deployment.serve()
    thread = await ana.start("loop")
    slow = teams.fail("member", "hold")
    asyncio.get_running_loop().call_later(1.7, slow.release)
    await bo.person.press(card := await thread.question(), "Again")
    await thread.settled(card)
    await first.stop()

    await deployment.serve()
    teams.directory_outage()
    await bo.person.press(await thread.question(), "Enough")

    await thread.ends("completed")


async def test_a_large_team_gets_a_sign_of_life_and_is_listed_again_only_when_someone_joins(
    bot, ana, teams, monkeypatch
):
    monkeypatch.setattr("bots.delivery.audience._SILENCE_SECONDS", 0.05)
    monkeypatch.setattr("bots.teams.rosters.CACHE_SECONDS", 0)
    for number in range(600):
        teams.person(f"Member {number}")
    slow = teams.fail("roster", "hold")
    teams.fail("roster", "Throttled", when=lambda call: "continuationToken" in call.body)

    assert "who can read" in (await ana.ask("gate")).words
    slow.release()
    await eventually(lambda: any("Open" in message.labels for message in teams.posted(CHANNEL)))
    assert (await ana.start("gate")).conversation.startswith(CHANNEL)
    assert [call.error for call in teams.called("roster")] == [None, "Throttled", None]

    await ana.person.add_member(teams.person("Eve", tenant=OTHER_TENANT).id)
    assert (await ana.start("gate")).conversation == ana.person.chat

    # Nobody is announced in a shared channel, and later activities need not call it one.
    teams.people.remove(teams.person("Eve"))
    shared = ana.person.message("gate")
    shared["channelData"]["channel"]["type"] = "shared"
    assert (await ana.run_from(teams.deliver(shared))).conversation.startswith(CHANNEL)
    assert (await ana.start("gate")).conversation.startswith(CHANNEL)
    teams.person("Zed", tenant=OTHER_TENANT)
    assert (await ana.start("gate")).conversation == ana.person.chat


async def test_a_private_or_shared_channel_is_welcomed_when_the_bot_joins(bot, ana, bo, teams):
    private, add = teams.channel("private"), ana.person.add_member
    await add(bo.person.id, private, event="channelMemberAdded")
    assert not teams.posted(private)

    for event in ("Added", "Added", "Removed", "Added"):
        assert (await add(BOT, private, event=f"channelMember{event}")).status == 200

    assert ["Welcome" in message.words for message in teams.posted(private)] == [True, True]
