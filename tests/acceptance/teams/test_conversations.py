"""Runs in channels, threads, group chats and personal chats, and the welcome."""

import asyncio

import pytest

from tests.acceptance.test_game import play
from tests.fakes.teams import CHANNEL, GROUP
from tests.harness.chats.slack import SlackChat
from tests.harness.chats.teams import TeamsChat, run_cards

pytestmark = pytest.mark.platforms("teams")


async def test_mind_reader_plays_with_each_click_sent_to_another_replica(deployment, ana, model):
    ana.alternate(await deployment.serve(), await deployment.serve())

    thread = await play(ana, model)

    await ana.until(lambda: not any(message.labels for message in thread.messages))
    *questions, _summary = thread.messages
    assert len(questions) == 9
    assert all("Ana chose" in card.words for card in questions)
    assert [message.pings for message in thread.messages] == [{f"@{ana.person.id}"}] + [set()] * 9
    assert ana.teams.posted() == [thread.run_card, *thread.messages]


async def test_a_run_stays_in_the_chat_where_it_was_started(bot, ana, teams):
    for conversation in (GROUP, ana.person.chat):
        thread = await TeamsChat(ana.person, conversation).start("gate")
        await thread.choose("Open")
        await thread.ends("completed")
        assert thread.conversation == conversation

    assert teams.posted(CHANNEL) == []


async def test_runs_keep_to_their_own_threads_across_a_restart(deployment, ana, bo, teams):
    replica = await deployment.serve()
    roots = [teams.store(CHANNEL, text=text, sender=bo.person.id) for text in "AB"]
    threads = [await TeamsChat(ana.person, root.thread).start("gate") for root in roots]
    for thread in threads:
        await thread.question()

    await replica.stop()
    await deployment.serve()

    for root, thread in zip(roots, threads, strict=True):
        await thread.choose("Open")
        await thread.ends("completed")
        assert thread.conversation == root.thread
        assert thread.text.count("The gate is open.") == 1
    calls = teams.called("send") + teams.called("update")
    assert {call.conversation for call in calls} == {root.thread for root in roots}


async def test_a_waiting_run_follows_the_newest_service_url(bot, ana, teams):
    thread = await ana.start("gate")
    await thread.question()
    await ana.until(lambda: "Waiting" in thread.run_card.words)

    teams.region = "emea"

    await thread.choose("Open")
    await thread.ends("completed")


@pytest.mark.parametrize("name", ["Relay [test]", "relay", "R&D relay"])
async def test_only_the_mention_is_taken_out_of_a_command(bot, deployment, ana, teams, name):
    step = {"id": "ask", "type": "confirmation", "message": "Ship `{{ inputs.repo }}`?"}
    deployment.skill("ship", {"name": "Ship", "inputs": [{"name": "repo"}], "steps": [step]})
    teams.bot_name = name

    for gap, repo in [("\u00a0", "relay-api"), ("&nbsp;", "<data>?a=1&copy=2")]:
        message = ana.person.message(f"ship repo={repo}", gap=gap)
        if "&" in name:
            del message["entities"][0]["text"]
        await (await ana.run_from(teams.deliver(message))).question(f"Ship {repo}?")


async def test_a_mention_counts_whatever_the_case_of_the_bots_id(bot, ana, teams):
    message = ana.person.message("gate")
    message["recipient"]["id"] = message["recipient"]["id"].upper()

    await (await ana.run_from(teams.deliver(message))).question()


async def test_a_message_that_does_not_mention_the_bot_is_left_alone(bot, ana, teams):
    overheard = ana.person.message("") | {"text": "gate", "entities": []}
    unknown = [ana.person.activity(type, CHANNEL) for type in ("typing", "messageReaction", "new")]

    for activity in (overheard, *unknown):
        assert (await teams.deliver(activity)).status == 200

    thread = await ana.start("loop")
    await thread.question()
    assert teams.posted() == [thread.run_card, *thread.messages]


async def test_each_install_gets_one_welcome_and_an_upgrade_none(bot, ana, teams):
    places = (CHANNEL, GROUP, ana.person.chat)
    for conversation in places:
        assert (await ana.person.install(conversation)).status == 200
        assert (await ana.person.install(conversation, action="add-upgrade")).status == 200

    await ana.until(lambda: all(map(teams.posted, places)))
    await bot.stop()
    for conversation in places:
        (welcome,) = teams.posted(conversation)
        assert "help" in welcome.words


async def test_an_install_delivered_many_times_at_once_gets_one_welcome(bot, ana, teams):
    install = ana.person.activity("installationUpdate", CHANNEL, action="add")

    await asyncio.gather(*(teams.deliver(install) for _ in range(8)))

    assert len(teams.posted()) == 1


async def test_an_app_that_is_removed_and_added_again_says_hello_again(bot, ana, teams):
    for action in ("add", "remove", "add"):
        await ana.person.install(action=action)

    assert len(teams.posted()) == 2


@pytest.mark.platforms("teams", "slack")
async def test_one_replica_serves_both_platforms_and_keeps_them_apart(bot, ana, slack, teams):
    in_slack = SlackChat(slack.person("U0BO"))
    ours, theirs = await ana.start("gate"), await in_slack.start("gate")

    assert "Waiting" not in (await in_slack.ask(f"status {ours.run_id}")).words
    await ours.choose("Open")
    await theirs.choose("Keep shut")
    await ours.ends("completed")
    await theirs.ends("aborted")
    assert run_cards(teams) == [ours.run_card]
