"""The ways to start a run, where each one lands, and that each starts it once."""

import shutil

import pytest

from tests.fakes.slack import BOT_USER, CHANNEL
from tests.harness.chats.slack import run_cards
from tests.harness.waiting import eventually


async def test_a_redelivered_mention_starts_one_run(deployment, ana, slack, model):
    one, other = await deployment.serve(), await deployment.serve()
    thinking = model.hold("A draft.")
    message = ana.person.write_mention("note tides")
    event = ana.person.event(message)
    thread = await ana.run_from(slack.deliver(event, via=one.slack_url))
    await eventually(thinking.arrived.is_set)

    retried = await slack.deliver(event, via=other.slack_url, retry=1)
    renamed = await slack.deliver(ana.person.event(message), via=other.slack_url)

    assert (retried.status, renamed.status) == (200, 200)
    thinking.release()
    await thread.choose("Drop")
    await thread.ends("aborted")
    assert run_cards(slack) == [thread.run_card]
    assert len(model.requests) == 1


async def test_a_mention_seen_only_as_a_retry_starts_its_run(bot, ana):
    thread = await ana.run_from(ana.person.mention("gate", retry=2))
    await thread.question("Open the gate?")


async def test_editing_a_mention_starts_nothing(bot, ana, slack, model):
    model.script("A draft.")
    message = ana.person.write_mention("note tides")
    thread = await ana.run_from(slack.deliver(ana.person.event(message)))
    await thread.choose("Drop")
    await thread.ends("aborted")

    message.text = message.text.replace("tides", "rivers")
    edit = ana.person.event(message, edited={"user": ana.person.id, "ts": slack.new_ts()})

    assert (await slack.deliver(edit)).status == 200
    assert (await ana.ask("runs")).words.count("Note") == 1
    assert model.prompts == ["Write about tides"]


async def test_a_command_gets_its_own_thread_and_a_mention_stays_in_its_thread(bot, ana, bo):
    theirs = bo.person.write("Shall we?")
    bo.person.write("Anyone?", thread_ts=theirs.ts)

    by_command = await ana.start("gate")
    by_mention = await ana.run_from(ana.person.mention("skill gate", thread_ts=theirs.ts))

    assert by_command.run_card.thread_ts is None
    assert by_mention.run_card.thread_ts == theirs.ts
    for thread in (by_command, by_mention):
        await thread.choose("Open")
        await thread.shows("The gate is open.")


async def test_the_shortcut_on_a_reply_runs_a_skill_in_that_thread(bot, deployment, ana, bo):
    shutil.copytree(deployment.folder / "skills/gate", deployment.folder / "skills/a-first")
    root = bo.person.write("Shall we?")
    reply = bo.person.write("Anyone?", thread_ts=root.ts)

    skills = await ana.reply_to(ana.person.shortcut(reply))
    thread = await ana.run_from(ana.person.press(skills, "Run"))

    assert thread.run_card.thread_ts == root.ts
    await thread.choose("Open")
    await thread.shows("The gate is open.")


async def test_bare_words_in_a_direct_message_start_a_run_there(bot, ana, slack):
    thread = await ana.run_from(ana.person.dm("gate"))
    await thread.choose("Open")

    await thread.ends("completed")
    assert thread.channel == slack.dm(ana.person.id)
    assert slack.visible(CHANNEL) == []


async def test_the_bots_own_and_other_bots_messages_start_nothing(bot, ana, slack):
    own = slack.store(slack.dm(ana.person.id), "gate", user=BOT_USER)
    await slack.deliver(ana.person.event(own))
    await slack.deliver(ana.person.event(ana.person.write_mention("gate"), bot_id="B0ANOTHER"))

    assert "Nothing has run" in (await ana.ask("runs")).words
    assert "Nothing has run" in (await ana.reply_to(ana.person.dm("runs"))).words


@pytest.mark.parametrize("kind", ["public", "private", "im"])
async def test_where_the_bot_cannot_post_the_person_privately_learns_what_to_do(
    bot, ana, slack, model, redis, kind
):
    ana.channel = slack.add_channel(kind, joined=False)

    told = await ana.ask("note tides")

    assert "/invite" in told.words
    assert "direct message" in told.words

    async def nothing_is_due():
        return not await redis.zcard("sr:due")

    await eventually(nothing_is_due)
    assert slack.visible(ana.channel) == []
    assert len(slack.called("chat.postMessage")) <= 1
    assert model.requests == []


async def test_arguments_arrive_as_they_were_typed(bot, ana, model):
    model.script("A draft.")
    sent = "note\u00a0topic=“salt &amp; &lt;pepper&gt; at <https://a.example/?x=1&amp;y=2>”"

    thread = await ana.run_from(ana.person.command(sent, markup=True))

    await thread.question()
    assert model.prompts == ["Write about salt & <pepper> at https://a.example/?x=1&y=2"]


async def test_a_skill_that_needs_a_model_says_what_to_set_before_it_starts(deployment, ana, slack):
    del deployment.env["SKILLRELAY_MODEL"]
    await deployment.serve()

    assert "SKILLRELAY_MODEL" in (await ana.ask("note tides")).words

    thread = await ana.start("gate")
    assert run_cards(slack) == [thread.run_card]
