"""Only the right people: signatures, other organisations, and who sees which run."""

import pytest

from tests.fakes.slack import CHANNEL, OTHER_TEAM, Delivery
from tests.harness.chats.slack import SlackChat, run_cards


@pytest.fixture
def outsider(slack):
    return SlackChat(slack.person("U0OUTSIDER", team=OTHER_TEAM))


async def test_a_bad_missing_or_stale_signature_is_refused(bot, ana, slack):
    thread = await ana.start("gate")
    card = await thread.question()

    for how in [{"secret": "another-secret"}, {"secret": None}, {"age": 330}, {"age": -330}]:
        acks = [
            await ana.person.command("gate", **how),
            await ana.person.mention("gate", **how),
            await ana.person.press(card, "Keep shut", **how),
        ]
        assert [ack.status for ack in acks] == [401] * 3, how

    await ana.person.press(card, "Open", age=200)
    await thread.ends("completed")
    assert run_cards(slack) == [thread.run_card]
    assert ana.person.private == []


async def test_slacks_check_of_the_request_url_is_answered_only_when_signed(bot, slack):
    check = Delivery("events_api", {"type": "url_verification", "challenge": "c-123"})
    assert "c-123" in (await slack.deliver(check)).body.values()
    assert (await slack.deliver(check, secret=None)).status == 401


async def test_socket_mode_leaves_no_unsigned_way_in(deployment, ana, slack):
    del deployment.env["SLACK_SIGNING_SECRET"]
    deployment.env |= slack.env(socket_mode=True)
    replica = await deployment.serve()

    ack = await ana.person.command("gate", via=replica.slack_url, secret=None)

    assert ack.status in (401, 404)
    assert "Nothing has run" in (await ana.ask("runs")).words


async def test_an_outsider_can_start_answer_and_cancel_nothing(bot, ana, bo, outsider, slack):
    gate, note = await ana.start("gate"), await ana.start("note")
    card, form = await gate.question(), await note.open_form()
    slack.channels[CHANNEL].shared_with = (OTHER_TEAM,)
    them = outsider.person

    for action in (them.press(card, "Keep shut"), them.press(gate.run_card, "Cancel")):
        assert "workspace" in (await outsider.reply_to(action)).words
    assert "workspace" in (await outsider.reply_to(them.mention("gate"))).words
    assert "workspace" in str((await them.submit({"topic": "theirs"}, form)).body)

    assert len(run_cards(slack)) == 2
    assert "for inputs" in (await ana.ask(f"status {note.run_id}")).words
    await bo.person.press(card, "Open")
    await gate.ends("completed")


async def test_a_listed_workspace_takes_part_in_the_shared_channel(deployment, outsider, slack):
    deployment.configure(allow_external=[OTHER_TEAM])
    await deployment.serve()
    shared = slack.add_channel(shared_with=(OTHER_TEAM,))

    thread = await outsider.run_from(outsider.person.mention("gate", shared))
    await thread.choose("Open")

    await thread.ends("completed")
    assert thread.channel == shared


async def test_a_run_started_in_a_shared_channel_moves_to_direct_messages(bot, ana, slack):
    ana.channel = slack.add_channel(shared_with=(OTHER_TEAM,))

    for start in (ana.person.command, ana.person.mention):
        thread = await ana.run_from(start("gate", ana.channel))
        await thread.choose("Open")
        await thread.ends("completed")
        assert thread.channel == slack.dm(ana.person.id)

    assert [message.user for message in slack.visible(ana.channel)] == [ana.person.id]


async def test_a_run_is_invisible_outside_its_conversation(bot, ana, bo, slack):
    ana.channel = slack.add_channel("private")
    thread = await ana.start("gate")
    card = await thread.question()

    assert "Nothing has run" in (await bo.ask("runs")).words
    for command in ("status", "cancel", "retry"):
        told = (await bo.ask(f"{command} {thread.run_id}")).words
        unknown = (await bo.ask(f"{command} nosuchrun")).words
        assert told == unknown.replace("nosuchrun", thread.run_id)
    card.channel = CHANNEL
    assert "Gate" not in (await bo.reply_to(bo.person.press(card, "Keep shut"))).words

    await thread.choose("Open")
    await thread.ends("completed")


async def test_a_refused_click_is_private_and_leaves_the_card_for_the_right_person(bot, ana, bo):
    thread = await ana.start("note")
    card = await thread.question()

    for message, label in [(card, "Fill in"), (thread.run_card, "Cancel")]:
        told = await bo.reply_to(bo.person.press(message, label))
        assert told.only_for == bo.person.id
        assert ana.person.name in told.words

    assert bo.person.modal is None
    assert thread.messages[0].blocks == card.blocks
    await thread.open_form()


async def test_starts_beyond_the_limit_are_refused_for_that_person_alone(
    deployment, ana, bo, slack
):
    deployment.configure(starts_per_minute=2)
    ana.alternate(await deployment.serve(), await deployment.serve())
    first, _ = await ana.start("gate"), await ana.start("gate")

    assert "2 runs within a minute" in (await ana.ask("gate")).words

    await bo.start("gate")
    await first.choose("Open")
    await first.ends("completed")
    assert len(run_cards(slack)) == 3
