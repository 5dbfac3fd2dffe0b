"""Posting to a Connector that is slow, busy or failing."""

import re

import pytest

pytestmark = pytest.mark.platforms("teams")


def holds(words):
    return lambda call: words in str(call.body)


async def test_a_throttled_post_waits_as_long_as_it_is_told(bot, ana, teams):
    teams.fail("send", "Throttled", when=holds("Open the gate?"), retry_after=1)

    await (await ana.start("gate")).question()

    refused, posted = filter(holds("Open the gate?"), teams.called("send"))
    assert posted.at - refused.at >= 1


async def test_runs_that_share_a_channels_rate_limit_each_arrive_whole(bot, ana, teams):
    teams.rate_limits = True

    threads = [await ana.start("gate") for _ in range(2)]
    for thread in threads:
        await thread.choose("Open")

    for thread in threads:
        await thread.ends("completed")
        question, summary = thread.messages
        assert "Ana chose" in (await thread.settled(question)).words
        assert "The gate is open." in summary.words


@pytest.mark.parametrize("how", ["PreconditionFailed", 502, 503, 504, "drop"])
async def test_a_passing_failure_loses_no_post_and_no_update(bot, ana, teams, how):
    posting = teams.fail("send", how, when=holds("Open the gate?"))
    updating = teams.fail("update", how, when=holds("chose"))
    thread = await ana.start("gate")
    card = await thread.question()

    await thread.choose("Open")

    await thread.settled(card)
    await thread.ends("completed")
    assert (posting.hits, updating.hits, len(thread.messages)) == (1, 1, 2)


async def test_an_answered_card_loses_its_buttons_after_many_500s(bot, ana, teams):
    teams.fail("update", "ServiceError", when=holds("chose"), times=3)
    thread = await ana.start("gate")
    card = await thread.question()

    await thread.choose("Open")

    assert "Ana chose" in (await thread.settled(card)).words


async def test_a_card_that_got_no_id_still_works_and_is_never_updated(bot, ana, teams):
    teams.fail("send", "no_id", when=holds("Open the gate?"))
    thread = await ana.start("gate")

    await thread.choose("Open")

    await thread.ends("completed")
    assert thread.text.count("Open the gate?") == 1
    assert {call.id for call in teams.called("update")} <= {m.id for m in teams.posted()}


async def test_a_run_goes_on_when_no_card_gets_an_id(bot, ana, teams):
    teams.fail("send", "no_id", times=100)
    thread = await ana.start("gate")

    await thread.choose("Open")

    await thread.shows("The gate is open.")
    assert not any(call.error for call in teams.calls)


async def test_a_click_is_answered_while_the_connector_hangs(bot, ana, teams):
    thread = await ana.start("gate")
    await thread.question()
    teams.fail("update", "hold", times=100)
    teams.fail("send", "hold", times=100)

    shown = await thread.choose("Open")

    assert shown.labels == []
    teams.release()
    await thread.ends("completed")


async def test_a_huge_result_is_split_and_nothing_is_lost(bot, deployment, ana, model, teams):
    step = {"id": "write", "type": "llm", "message": "Write."}
    deployment.skill("long", {"name": "Long", "steps": [step]})
    lines = [f"line-{number:04} " + "🌊" * 70 for number in range(1050)]
    model.script("\n\n".join(lines))

    thread = await ana.start("long")

    await thread.ends("completed")
    assert re.findall(r"line-\d+ 🌊+", thread.text) == lines
    assert not any(call.error for call in teams.calls)


@pytest.mark.parametrize("code", ["BotNotInConversationRoster", "ServiceError"])
async def test_a_run_whose_question_cannot_be_posted_fails_and_says_why(bot, ana, teams, code):
    teams.fail("send", code, when=holds("Open the gate?"), times=100)

    thread = await ana.start("gate")

    await thread.ends("failed")
    assert code in thread.text
