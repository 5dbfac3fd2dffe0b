"""The thread tells the truth, whatever Slack does to a post."""

import json
import math
import re
from dataclasses import replace

import pytest

from tests.fakes.slack import BOT_USER, CHANNEL
from tests.harness.chats.slack import SlackThread, run_cards
from tests.harness.deployment import QUICK
from tests.harness.waiting import eventually


def holding(words):
    return lambda params: words in json.dumps(params.get("blocks"))


@pytest.mark.parametrize("target", ["Started by", "Open the gate?"])
@pytest.mark.parametrize(
    ("how", "stored"), [("drop", True), ("drop", False), ("internal_error", True)]
)
async def test_a_post_whose_reply_is_lost_appears_once(bot, ana, bo, slack, target, how, stored):
    fault = slack.fail("chat.postMessage", how, stored=stored, when=holding(target))

    thread = await ana.start("gate")
    card = await thread.question()
    await thread.choose("Open")

    await thread.ends("completed")
    assert "chose “Open”" in (await thread.settled(card)).words
    assert fault.hits == 1
    assert len(slack.visible(CHANNEL)) == 3


async def test_a_lost_post_is_found_beyond_the_first_page_of_a_busy_thread(bot, ana, bo, slack):
    root = bo.person.write("A long talk")
    for number in range(40):
        bo.person.write(f"Remark {number}", thread_ts=root.ts)
    slack.fail("chat.postMessage", "drop", stored=True, when=holding("Open the gate?"))

    thread = await ana.run_from(ana.person.mention("gate", thread_ts=root.ts))
    await thread.choose("Open")

    await thread.ends("completed")
    assert thread.text.count("Open the gate?") == 1


async def test_a_rate_limit_is_waited_out_in_order_and_holds_up_no_model(
    deployment, ana, slack, model
):
    await deployment.serve()
    await deployment.serve()
    steps = [{"id": f"s{n}", "type": "llm", "message": "Go on"} for n in range(3)]
    deployment.skill("story", {"name": "Story", "steps": steps})
    model.script("Part 1", "Part 2", "Part 3")
    limited = slack.fail("chat.postMessage", "ratelimited", when=holding("Part 1"))
    slow = slack.fail("chat.postMessage", "hold", when=holding("Part 1"))

    thread = await ana.start("story")
    await ana.until(lambda: len(model.requests) == 3 and slow.hits)
    assert thread.messages == []
    slow.release()

    await thread.ends("completed")
    assert re.findall(r"Part \d", thread.text) == ["Part 1", "Part 2", "Part 3"]
    _, refused, next_post, *_ = slack.called("chat.postMessage")
    assert next_post.at - refused.at >= limited.retry_after


async def test_an_edit_that_hangs_delays_no_later_post(bot, ana, slack):
    for way in ("response_url", "chat.update"):
        slack.fail(way, "hold", times=math.inf)
    thread = await ana.start("loop")
    for label in ("Again", "Again", "Enough"):
        await thread.choose(label)
    await thread.shows("Completed")

    slack.release()
    await thread.ends("completed")
    await ana.until(lambda: not any(message.labels for message in thread.messages))


@pytest.mark.parametrize("how", ["ratelimited", "drop", "internal_error"])
async def test_an_answered_card_loses_its_buttons_though_the_first_edit_fails(bot, ana, slack, how):
    thread = await ana.start("gate")
    card = await thread.question()
    slack.fail("response_url", "expired_url")
    fault = slack.fail("chat.update", how, when=lambda edit: edit["ts"] == card.ts)

    await thread.choose("Open")

    assert "u0ana chose “Open”" in (await thread.settled(card)).words
    assert fault.hits == 1


async def test_deleting_an_answered_card_does_not_stop_the_run(bot, ana, slack):
    thread = await ana.start("loop")
    card = await thread.question()
    slack.delete(thread.messages[0])

    await ana.person.press(card, "Again")
    await thread.choose("Enough")

    await thread.ends("completed")
    assert [call.error for call in slack.calls if call.error] == ["message_not_found"] * 2


async def test_each_of_thirty_options_can_be_chosen_however_long(bot, deployment, ana):
    labels = [f"Option {number}" for number in range(29)] + ["Long " * 19 + "label"]
    step = {"id": "pick", "type": "confirmation", "message": "Which?", "output": "pick"}
    step["options"] = [{"label": label, "action": "continue"} for label in labels]
    summary = {"summary": "Picked {{ outputs.pick.selectedOption }}."}
    deployment.skill("many", {"name": "Many", "steps": [step], "output": summary})

    thread = await ana.start("many")
    card = await thread.question()

    assert card.labels[:29] == labels[:29]
    assert labels[29] in thread.text
    await thread.choose(card.labels[29])
    await thread.shows(f"Picked {labels[29]}.")


async def test_a_long_question_and_a_long_summary_are_whole_in_their_files(bot, ana, model, slack):
    words = [f"w{number}&<é>" for number in range(3000)]
    model.script(" ".join(words), "```\n" + "\n".join(words) + "\n```")

    thread = await ana.start("note tides")
    await thread.choose("Keep")

    await thread.ends("completed")
    await ana.until(lambda: not any(message.labels for message in thread.messages))
    await ana.until(lambda: sum(bool(upload.content) for upload in slack.uploads.values()) == 2)
    assert re.findall(r"w\d+&<é>", thread.text)[:100] == words[:100]
    for upload in slack.uploads.values():  # the question's, then the summary's
        assert re.findall(r"w\d+&<é>", upload.content.decode()) == words


async def test_a_card_that_slack_refuses_is_sent_again_in_a_simpler_form(bot, ana, slack):
    slack.fail("chat.postMessage", "invalid_blocks", when=holding("Open the gate?"))
    thread = await ana.start("gate")
    card = await thread.question("Open the gate?")

    await thread.choose("Open")

    await thread.settled(card)
    await thread.ends("completed")


async def test_a_question_that_can_never_be_shown_fails_the_run(bot, deployment, ana, slack, model):
    steps = [
        {"id": "guard", "type": "confirmation", "message": "Unshowable"},
        {"id": "guarded", "type": "llm", "message": "Go"},
    ]
    deployment.skill("guard", {"name": "Guard", "on_error": "continue", "steps": steps})
    slack.fail("chat.postMessage", "invalid_blocks", times=math.inf, when=holding("Unshowable"))

    thread = await ana.start("guard")

    await thread.ends("failed")
    assert '"guard"' in thread.text
    assert "invalid_blocks" in thread.text
    assert model.requests == []


async def test_when_the_bot_is_removed_mid_run_the_requester_is_told(bot, ana, slack):
    thread = await ana.start("loop")
    card = await thread.question()
    slack.channels[CHANNEL].joined = False

    told = await ana.reply_to(ana.person.press(card, "Again"))

    assert "/invite" in told.words
    slack.channels[CHANNEL].joined = True
    await ana.ask(f"retry {thread.run_id}")
    await ana.until(lambda: thread.text.count("Once more?") == 2)


async def test_a_run_whose_thread_was_deleted_before_it_began_moves_and_says_so(
    bot, ana, bo, slack
):
    root = bo.person.write("Soon gone")
    event = ana.person.event(ana.person.write_mention("gate", thread_ts=root.ts))
    slack.delete(root)

    thread = await ana.run_from(slack.deliver(event))
    await thread.choose("Open")

    await thread.ends("completed")
    assert (await thread.shows("leave the thread")).pings == {"@U0ANA"}
    posts = slack.called("chat.postMessage")
    assert sum(post.params.get("thread_ts") == root.ts for post in posts) == 1


async def test_a_run_whose_mention_was_deleted_plays_under_its_run_card(bot, ana, slack):
    mention = ana.person.write_mention("gate")
    slack.delete(mention)

    thread = await ana.run_from(slack.deliver(ana.person.event(mention)))
    await thread.choose("Open")

    await thread.ends("completed")
    assert [m for m in slack.visible(CHANNEL) if not m.thread_ts] == run_cards(slack)


async def test_a_run_whose_card_is_deleted_midway_makes_one_stray_post_at_most(bot, ana, slack):
    thread = await ana.start("loop")
    card = await thread.question()
    slack.delete(thread.run_card)

    await ana.person.press(card, "Again")

    def strays():
        return [m for m in slack.visible(CHANNEL) if m.user == BOT_USER and not m.thread_ts]

    (stray,) = await ana.until(strays)
    moved = SlackThread(ana, stray)
    assert (await moved.shows("leave the thread")).pings == {"@U0ANA"}
    await ana.person.press(stray, "Again")
    await moved.choose("Enough")
    await moved.shows("Completed")
    assert strays() == [stray]


@pytest.mark.parametrize("target", ["Started by", "Open the gate?"])
async def test_a_post_whose_sender_stops_before_the_reply_appears_once(
    deployment, ana, slack, target
):
    first = await deployment.serve(timings=replace(QUICK, drain=0.05))
    held = slack.fail("chat.postMessage", "hold", stored=True, when=holding(target))
    await ana.person.command("gate")
    await ana.until(lambda: held.hits)
    await first.stop()
    await deployment.serve()

    (card,) = run_cards(slack)
    thread = SlackThread(ana, card)
    await thread.choose("Open")

    await thread.ends("completed")
    assert len(slack.visible(CHANNEL)) == 3


async def test_an_edit_that_keeps_failing_is_given_up_in_the_end(deployment, ana, slack, redis):
    await deployment.serve(timings=replace(QUICK, patience=0.3))
    thread = await ana.start("gate")
    card = await thread.question()
    slack.fail("response_url", "expired_url")
    fault = slack.fail(
        "chat.update", "internal_error", times=math.inf, when=lambda edit: edit["ts"] == card.ts
    )

    await thread.choose("Open")
    await thread.shows("Completed")

    async def no_job_is_left():
        return not await redis.exists("sr:due")

    await eventually(no_job_is_left)
    assert fault.hits > 1
