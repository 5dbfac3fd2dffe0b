"""The chat commands in Teams."""

import math

import pytest

from tests.fakes import model as replies
from tests.fakes.teams import CHANNEL, GROUP
from tests.harness.chats.teams import TeamsChat, run_cards

pytestmark = pytest.mark.platforms("teams")


async def test_the_list_is_private_and_its_buttons_start_runs(bot, ana, teams):
    skills = await ana.ask("")

    assert all(id in skills.words for id in ("gate", "greeter", "mind-reader"))
    for typed in ("list", "skill list", "/skill list"):
        assert (await ana.ask(typed)).words == skills.words
    assert not any("greeter" in message.words for message in teams.posted(CHANNEL))
    thread = await ana.run_from(ana.person.press(await ana.ask("info gate"), "Run"))
    await thread.question("Open the gate?")
    thread = await ana.run_from(ana.person.press(skills, "Run"))
    assert thread.conversation == skills.thread
    assert skills.thread.startswith(f"{CHANNEL};")


@pytest.mark.parametrize("targeting", ["refused", "shown to all"])
async def test_without_targeting_a_reply_goes_to_the_chat_and_the_thread_says_so(
    bot, ana, teams, targeting
):
    teams.targeting = targeting
    teams.fail("open", "Throttled")  # The second attempt must not leave a second message.

    info = await ana.ask("info gate")

    (pointer,) = await ana.until(lambda: [m for m in teams.posted(CHANNEL) if m.links])
    assert teams.posted() in ([info, pointer], [pointer, info])
    assert info.conversation == ana.person.chat
    assert "your chat with me" in pointer.words
    assert pointer.pings == {f"@{ana.person.id}"}
    thread = await ana.run_from(ana.person.press(info, "Run"))
    assert thread.conversation == pointer.thread

    teams.fail("member", "MemberNotFoundInConversation", when=lambda c: c.conversation == CHANNEL)
    after_leaving = await ana.run_from(ana.person.press(info, "Run"))
    assert after_leaving.conversation == ana.person.chat


async def test_one_threads_refusal_does_not_prove_that_replies_are_private(bot, ana, teams):
    teams.targeting = "shown to all"
    broken = ana.person.write("Hello").thread
    teams.fail("send", "BadArgument", times=math.inf, when=lambda c: c.conversation == broken)
    await TeamsChat(ana.person, broken).ask("help")

    assert (await ana.ask("list")).conversation == ana.person.chat
    assert not any("greeter" in message.words for message in teams.posted(CHANNEL))


async def test_help_info_and_errors_are_private_wherever_they_are_asked_for(bot, ana, teams):
    for conversation in (CHANNEL, GROUP, ana.person.chat):
        chat = TeamsChat(ana.person, conversation)
        told = await chat.ask("help")
        assert all(word in told.words for word in ("list", "info", "runs", "cancel", "retry"))
        assert "an animal" in (await chat.ask("info mind-reader")).words
        assert "mind-reader" in (await chat.ask("mind-raeder")).words

    assert teams.posted() == teams.posted(ana.person.chat)
    where = {message.conversation.partition(";")[0] for message in ana.person.private}
    assert where == {CHANNEL, GROUP, ana.person.chat}


async def test_someone_who_cannot_be_messaged_still_gets_a_reply(bot, teams):
    person = teams.person("Cy", reachable=False)

    assert "mind-reader" in (await TeamsChat(person).ask("mind-raeder")).words

    teams.targeting = "refused"
    await person.mention("mind-raeder")

    (notice,) = await TeamsChat(person).until(lambda: teams.posted(CHANNEL))
    assert "Open a chat with me" in notice.words


async def test_a_skill_starts_by_each_spelling(bot, ana):
    for typed in ("gate", "run gate", "skill gate", "/skill run gate"):
        await (await ana.start(typed)).question("Open the gate?")


async def test_runs_and_status_cover_the_whole_channel_and_no_other(bot, ana, bo, teams):
    done = await ana.start("gate")
    await done.choose("Open")
    await done.ends("completed")
    waiting = await ana.start("loop")
    await waiting.question()

    lines = (await bo.ask("runs")).words.splitlines()

    assert any(done.run_id in line and "completed" in line for line in lines)
    assert any(waiting.run_id in line and "waiting" in line for line in lines)
    assert "Completed" in (await bo.ask(f"status {done.run_id}")).words
    assert done.run_id in (await ana.reply_to(done.mention("status"))).words
    outside = TeamsChat(bo.person, teams.channel("other"))
    assert "Nothing has run" in (await outside.ask("runs")).words
    assert "Completed" not in (await outside.ask(f"status {done.run_id}")).words


async def test_a_new_post_speaks_of_the_channels_runs_and_a_reply_of_its_threads(bot, ana):
    first, second = await ana.start("gate"), await ana.start("gate")

    asked = (await ana.ask("cancel")).words
    assert first.run_id in asked
    assert second.run_id in asked

    await first.mention("cancel")
    await first.ends("cancelled")
    assert second.run_id in (await ana.ask("status")).words


async def test_the_cancel_button_works_for_the_requester_only(bot, ana, bo):
    thread = await ana.start("gate")
    card = await thread.question()

    assert "Ana" in (await bo.reply_to(bo.person.press(thread.run_card, "Cancel"))).words
    await ana.person.press(thread.run_card, "Cancel")

    await thread.ends("cancelled")
    await thread.settled(card)
    assert "Cancelled by Ana" in thread.run_card.words


async def test_a_failure_mentions_the_requester_and_retry_goes_on(bot, ana, model):
    model.script("A draft.", replies.cut_off(), "Polished.")
    thread = await ana.start("note tides")
    await thread.choose("Keep")
    await thread.ends("failed")

    failure = thread.messages[-1]
    assert all(words in failure.words for words in ('"polish"', "cut off"))
    assert failure.labels == ["Retry"]
    assert failure.pings == {f"@{ana.person.id}"}
    await thread.mention("retry")

    await thread.ends("completed")
    await thread.shows("Polished.")


async def test_a_stray_mention_in_a_runs_thread_points_to_the_open_question(bot, ana, teams):
    thread = await ana.start("gate")
    await thread.question()

    assert "Open the gate?" in (await ana.reply_to(thread.mention("yes please"))).words
    assert run_cards(teams) == [thread.run_card]
