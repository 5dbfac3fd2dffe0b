"""The chat commands, from `list` to `retry`."""

import shutil

from engine import limits
from tests.fakes import model as replies
from tests.fakes.slack import CHANNEL
from tests.harness.chats.slack import run_cards
from tests.harness.waiting import eventually


async def test_the_list_is_private_and_its_buttons_start_runs(bot, deployment, ana, slack):
    shutil.copytree(deployment.folder / "skills/gate", deployment.folder / "skills/a-first")
    skills = await ana.ask("")

    assert all(id in skills.words for id in ("gate", "greeter", "mind-reader"))
    assert (await ana.ask("list")).words == skills.words
    assert slack.visible(CHANNEL) == []
    thread = await ana.run_from(ana.person.press(skills, "Run"))
    await thread.question("Open the gate?")
    assert (thread.channel, thread.run_card.thread_ts) == (CHANNEL, None)


async def test_a_broken_skill_hides_no_other_and_says_where_it_is_broken(bot, deployment, ana):
    deployment.skill("broken", "name: Broken\nsteps:\n  - {id: a, type: lmm, message: Hi}\n")

    listed = (await ana.ask("list")).words

    assert "gate" in listed
    assert "broken" in listed
    for command in ("broken", "info broken"):
        assert "skill.yaml:3" in (await ana.ask(command)).words


async def test_help_and_info_are_private_however_they_are_asked_for(bot, ana, slack):
    for action in (ana.person.command, ana.person.mention, ana.person.dm):
        told = await ana.reply_to(action("help"))
        assert all(word in told.words for word in ("list", "info", "runs", "cancel", "retry"))
    info = await ana.ask("info mind-reader")

    assert all(word in info.words for word in ("category", "an animal", "verdict"))
    assert [message.user for message in slack.visible(CHANNEL)] == [ana.person.id]


async def test_a_near_miss_gets_a_suggestion_and_starts_nothing(bot, ana):
    for typed, meant in [
        ("mind-raeder", "mind-reader"),
        ("run gaet", "gate"),
        ("staus", "status"),
        ("note topci=tides", "topic"),
        ("mind-reader category=mineral", "an animal"),
    ]:
        assert meant in (await ana.ask(typed)).words

    assert "Nothing has run" in (await ana.ask("runs")).words


async def test_run_reaches_a_skill_named_like_a_command(bot, deployment, ana):
    step = {"id": "ask", "type": "confirmation", "message": "All well?"}
    deployment.skill("status", {"name": "Status", "steps": [step]})
    await (await ana.start("run status")).question("All well?")


async def test_runs_and_status_say_where_each_run_stands(bot, ana, bo):
    done = await ana.start("gate")
    await done.choose("Open")
    await done.ends("completed")
    waiting = await ana.start("loop")
    await waiting.question()

    lines = (await bo.ask("runs")).words.splitlines()

    assert any(done.run_id in line and "completed" in line for line in lines)
    assert any(waiting.run_id in line and "waiting" in line for line in lines)
    assert "Completed" in (await bo.ask(f"status {done.run_id}")).words
    assert waiting.run_id in (await bo.ask("status")).words
    assert done.run_id in (await ana.reply_to(done.mention("status"))).words
    await ana.until(lambda: "Waiting" in waiting.run_card.words)


async def test_cancel_asks_which_run_unless_the_thread_says(bot, ana):
    first, second = await ana.start("gate"), await ana.start("gate")

    asked = (await ana.ask("cancel")).words
    assert first.run_id in asked
    assert second.run_id in asked

    await first.mention("cancel")
    await first.ends("cancelled")
    await second.choose("Open")
    await second.ends("completed")


async def test_a_cancelled_run_stays_cancelled(bot, ana, model):
    model.script("A draft.")
    thread = await ana.start("note tides")
    card = await thread.question()

    await ana.person.press(thread.run_card, "Cancel")

    await thread.ends("cancelled")
    await thread.settled(card)
    assert "has ended" in (await ana.reply_to(ana.person.press(card, "Keep"))).words
    assert "Only a failed run" in (await ana.ask(f"retry {thread.run_id}")).words
    assert len(model.requests) == 1


async def test_a_model_reply_that_arrives_after_a_cancel_is_dropped(bot, ana, model, redis):
    thinking = model.hold("Too late.")
    thread = await ana.start("note tides")
    await ana.until(thinking.arrived.is_set)

    await ana.ask(f"cancel {thread.run_id}")
    await thread.ends("cancelled")
    thinking.release()

    async def nothing_is_due():
        return not await redis.zcard("sr:due")

    await ana.until(nothing_is_due)
    assert "Too late." not in thread.text
    assert "Cancelled" in (await ana.ask("status")).words


async def test_a_failure_names_the_step_and_retry_goes_on_from_there(bot, ana, bo, model):
    model.script("A draft.", replies.cut_off(), "Polished.")
    thread = await ana.start("note tides")
    await thread.choose("Keep")
    await thread.ends("failed")

    failure = thread.messages[-1]
    assert all(words in failure.words for words in ('"polish"', "cut off"))
    assert failure.labels == ["Retry"]
    assert failure.pings == {"@U0ANA"}
    assert ana.person.name in (await bo.ask(f"retry {thread.run_id}")).words
    await thread.mention("retry")

    await thread.ends("completed")
    assert model.prompts[1:] == ["Polish A draft. on tides"] * 2
    assert thread.text.count("Keep this?") == 1
    await thread.settled(failure)


async def test_a_slow_model_can_be_cancelled_from_the_newest_message(bot, ana, model, monkeypatch):
    monkeypatch.setattr(limits, "MODEL_SILENCE", 0.01)
    held = model.hold("A draft.")
    thread = await ana.start("note tides")
    await eventually(lambda: "A model is at work" in thread.text)

    line = thread.messages[-1]
    await ana.person.press(line, "Cancel")

    await thread.ends("cancelled")
    await thread.settled(line)
    assert "A model was at work." in thread.text and "is at work" not in thread.text
    held.release()


async def test_a_stray_mention_in_a_runs_thread_points_to_the_open_question(bot, ana, slack):
    thread = await ana.start("gate")
    await thread.question()

    told = await ana.reply_to(thread.mention("yes please"))

    assert "Open the gate?" in told.words
    assert told.thread_ts == thread.ts
    assert run_cards(slack) == [thread.run_card]
    await thread.choose("Keep shut")
    await thread.ends("aborted")


async def test_words_typed_at_an_approval_point_to_it_and_quote_nothing(bot, ana):
    thread = await ana.start("#createFile filePath=a.md content=Words")
    await thread.question()

    told = await ana.reply_to(thread.mention("yes"))

    assert "is waiting for a decision. Use the buttons" in told.words
