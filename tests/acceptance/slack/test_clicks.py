"""A question is settled once, and a click is acknowledged without waiting for anything slow."""

import asyncio
import math

import pytest

from tests.harness.chats.slack import SlackThread, run_cards
from tests.harness.waiting import eventually


async def test_twenty_simultaneous_clicks_advance_the_run_once(deployment, ana, slack, model):
    replicas = [await deployment.serve(), await deployment.serve()]
    model.respond = lambda body: "Some words."
    thread = await ana.start("note tides")
    card = await thread.question()
    people = [slack.person() for _ in range(20)]

    acks = await asyncio.gather(
        *(p.press(card, "Keep", via=replicas[n % 2].slack_url) for n, p in enumerate(people))
    )

    assert {ack.status for ack in acks} == {200}
    await thread.ends("completed")
    await ana.until(lambda: sum(len(person.private) for person in people) == 19)
    (winner,) = (person for person in people if not person.private)
    verdict = f"{winner.name} chose “Keep”"
    assert verdict in (await thread.settled(card)).words
    assert all(verdict in told.words for person in people for told in person.private)
    assert len(model.requests) == 2
    assert len(thread.messages) == 2


async def test_of_two_opposite_clicks_through_two_replicas_one_stands(deployment, ana, bo):
    one, other = await deployment.serve(), await deployment.serve()
    thread = await ana.start("gate")
    card = await thread.question()

    await asyncio.gather(
        ana.person.press(card, "Open", via=one.slack_url),
        bo.person.press(card, "Keep shut", via=other.slack_url),
    )

    (told,) = await ana.until(lambda: ana.person.private + bo.person.private)
    opened = told.only_for == bo.person.id
    verdict = "u0ana chose “Open”" if opened else "u0bo chose “Keep shut”"
    await thread.ends("completed" if opened else "aborted")
    assert ("The gate is open." in thread.text) == opened
    assert verdict in told.words
    assert verdict in (await thread.settled(card)).words
    assert verdict in (await bo.reply_to(bo.person.press(card, "Open"))).words


async def test_an_old_card_cannot_answer_a_later_visit_to_its_step(bot, ana, bo):
    thread = await ana.start("loop")
    old = await thread.question()
    await thread.choose("Again")
    new = await thread.question()

    told = await bo.reply_to(bo.person.press(old, "Enough"))

    assert "u0ana chose “Again”" in told.words
    await thread.choose("Again")
    assert "u0ana chose “Again”" in (await thread.settled(new)).words
    assert "u0ana chose “Again”" in (await thread.settled(old)).words


async def test_a_click_delivered_twice_does_not_answer_an_identical_next_question(
    bot, deployment, ana, slack
):
    step = {"type": "confirmation", "message": "Sure?"}
    deployment.skill("twice", {"name": "Twice", "steps": [step | {"id": "a"}, step | {"id": "b"}]})
    thread = await ana.start("twice")
    click = ana.person.click(await thread.question(), "Continue")
    await slack.deliver(click)

    assert "already" in (await ana.reply_to(slack.deliver(click))).words

    await ana.until(lambda: len(thread.messages) == 2)
    await ana.person.press(thread.messages[1], "Cancel")
    await thread.ends("aborted")


async def test_a_click_that_beats_the_reply_to_its_own_post_counts(deployment, ana, slack):
    slack.rate_limits = False
    deployment.configure(starts_per_minute=50)
    await deployment.serve()
    posts = slack.fail(
        "chat.postMessage", "hold", stored=True, times=math.inf, when=lambda p: p.get("thread_ts")
    )
    for _ in range(50):
        await ana.person.command("gate")
    await ana.until(lambda: posts.hits >= 5)
    early = [message for message in slack.messages if "Open" in message.labels]
    for card in early:
        await ana.person.press(card, "Open")
    posts.release()

    await ana.until(lambda: len(run_cards(slack)) == 50)
    for thread in (SlackThread(ana, card) for card in run_cards(slack)):
        card = await thread.shows("Open the gate?")
        if card not in early:
            await thread.choose("Open")
    await ana.until(lambda: not any(message.labels for message in slack.messages))
    await ana.until(lambda: len(slack.messages) == 150)
    assert sum("u0ana chose “Open”" in message.words for message in slack.messages) == 50
    assert ana.person.private == []


async def test_a_last_step_reached_by_goto_still_waits_for_its_answer(bot, deployment, ana):
    deployment.skill(
        "jump",
        """
        name: Jump
        steps:
          - id: first
            type: confirmation
            message: Skip ahead?
            options: [{label: Jump, action: goto, goto_step: last}]
          - {id: middle, type: confirmation, message: Never asked}
          - {id: last, type: confirmation, message: Finish?}
        output: {summary: All done.}
        """,
    )
    thread = await ana.start("jump")
    await thread.choose("Jump")
    await thread.question("Finish?")

    assert "Waiting" in (await ana.ask("status")).words
    assert "All done." not in thread.text
    await thread.choose("Continue")
    await thread.shows("All done.")
    assert "Never asked" not in thread.text


@pytest.mark.parametrize("position", ["2", "-1"])
async def test_a_button_value_naming_no_option_changes_nothing(bot, ana, slack, position):
    thread = await ana.start("gate")
    click = ana.person.click(await thread.question(), "Open")
    action = click.payload["actions"][0]
    action["value"] = action["value"].replace(":0:", f":{position}:")

    assert "not one of" in (await ana.reply_to(slack.deliver(click))).words

    await thread.choose("Open")
    await thread.ends("completed")


async def test_every_request_is_acknowledged_while_the_model_and_slack_hang(bot, ana, slack, model):
    model.script("A draft.")
    thread = await ana.start("note tides")
    card = await thread.question()
    thinking = model.hold("Polished.")
    for method in ("chat.postMessage", "chat.update", "chat.postEphemeral", "response_url"):
        slack.fail(method, "hold", times=math.inf)

    acks = [await ana.person.press(card, "Keep")]
    await eventually(thinking.arrived.is_set)
    acks += [
        await ana.person.press(card, "Keep"),
        await ana.person.command("gate"),
        await ana.person.mention("gate"),
        await ana.person.mention("help"),
        await ana.person.dm("gate"),
    ]

    assert [ack.status for ack in acks] == [200] * 6
    assert len(run_cards(slack)) == 1
    slack.release()
    await thread.settled(card)  # while the model is still at work
    await ana.until(lambda: len(run_cards(slack)) == 4)
    thinking.release()
    await thread.ends("completed")
