"""A pressed card is edited through its click's response_url, and else by chat.update."""

import asyncio
import json
import math
import time
from dataclasses import replace

import aiohttp
import pytest

from bots.delivery import pacing
from bots.slack import api, surface
from state.commit.scripts import VOUCHERS
from tests.harness import team as teamwork
from tests.harness.deployment import QUICK
from tests.harness.waiting import eventually

team = teamwork.team
#: An edit that got no answer is then in doubt for 1.2 s.
BRISK = replace(QUICK, sweep=0.02, drain=0.05)


def of(card):
    return lambda params: params["ts"] == card.ts


def ways(slack, card):
    """How each edit of the card that Slack took came."""
    edits = (call for call in slack.calls if call.method in ("response_url", "chat.update"))
    return [call.method for call in edits if call.params["ts"] == card.ts and not call.error]


async def approval(team, timings=QUICK, **terms):
    team.needs(approvers=["sre"], **terms)
    replica = await team.deployment.serve(timings=timings)
    thread = await team.ana.slack.start("grant")
    return replica, thread, await thread.shows("Create")


async def stored_text(redis):
    readers = {"hash": ["HGETALL"], "string": ["GET"], "list": ["LRANGE", 0, -1]}
    readers |= {"stream": ["XRANGE", "-", "+"]}
    found = []
    for key in await redis.keys("sr:*"):
        if reader := readers.get(await redis.type(key)):
            found.append(await redis.execute_command(reader[0], key, *reader[1:]))
    return repr(found)


async def test_votes_go_by_url_while_chat_update_is_paused_and_leave_no_url(team, slack, redis):
    limited = slack.fail("chat.update", "ratelimited", times=math.inf, retry_after=600)
    _, thread, card = await approval(team, quorum=3, to="dm")
    (copy,) = await eventually(lambda: team.bo.slack.person.private)
    metadata = card.metadata
    await eventually(lambda: limited.hits)

    await team.bo.press(copy)
    await team.shown("Approve: Bo", copy)
    assert "Approve: Bo" not in card.words
    assert 0 < await redis.ttl(VOUCHERS + thread.run_id) < 30 * 60
    # The job that edits them now waits ten minutes for the other copies.
    await team.cy.press(card)
    await team.shown("Approve: Bo and Cy", card, copy)
    await team.ana.press(card)
    await team.shown("Approved", card, copy)

    assert ways(slack, copy) == ["response_url"] * 3
    assert (card.metadata, card.thread_ts, card.labels) == (metadata, thread.ts, [])
    await thread.shows("Completed")
    await redis.delete(VOUCHERS + thread.run_id)
    assert "/respond/" not in await stored_text(redis)


async def test_cancel_redraws_the_run_card_by_url_which_is_then_forgotten(bot, ana, slack, redis):
    slack.fail("chat.update", "ratelimited", times=math.inf, retry_after=600)
    thread = await ana.start("loop")
    card = await thread.question()
    await thread.choose("Again")
    await thread.settled(card)

    await ana.person.press(thread.run_card, "Cancel")

    await thread.ends("cancelled")

    async def is_forgotten():
        return "/respond/" not in await stored_text(redis)

    await eventually(is_forgotten)


@pytest.mark.parametrize("how", ["expired_url", "ratelimited", "internal_error", "drop"])
async def test_an_edit_that_the_url_does_not_take_goes_by_chat_update(bot, ana, slack, how, capfd):
    thread = await ana.start("gate")
    card = await thread.question()
    slack.fail("response_url", how)

    await thread.choose("Open")

    assert "u0ana chose “Open”" in (await thread.settled(card)).words
    assert ways(slack, card) == ["chat.update"]
    assert "/respond/" not in repr(capfd.readouterr())


@pytest.mark.parametrize(("limit", "value"), [("_HANDLE_USES", 2), ("_HANDLE_SECONDS", 0)])
async def test_a_url_is_not_used_too_often_or_too_late(team, slack, monkeypatch, limit, value):
    monkeypatch.setattr(surface, limit, value)
    _, _, card = await approval(team, quorum=2, to="dm")
    (copy,) = await eventually(lambda: team.cy.slack.person.private)

    await team.bo.press(card)
    await team.shown("Approve: Bo", card)
    await team.cy.press(copy)
    await team.shown("Approved", card)

    assert ways(slack, card) == ["response_url" if value else "chat.update", "chat.update"]


async def test_a_form_s_card_goes_by_the_url_of_the_press_that_opened_it(bot, ana, slack, model):
    model.script("A draft.")
    thread = await ana.start("note")
    card = await thread.question()

    await thread.fill({"topic": "tides"})

    assert "tides" in (await thread.settled(card)).words
    assert ways(slack, card) == ["response_url"]
    assert "/respond/" not in json.dumps(slack.modals[0].view)
    await thread.question("A draft.")


async def test_a_press_on_a_private_copy_or_a_refused_one_replaces_nothing(team, slack):
    _, _, card = await approval(team)
    assert "Di" not in await team.di.refusal(card)
    bo = team.bo.slack
    inbox = await bo.ask("inbox")
    own = await bo.reply_to(bo.person.press(inbox, inbox.labels[0]))

    await team.bo.press(own)

    await team.shown("Approved", card)
    assert ways(slack, card) == ["chat.update"]
    assert not any(call.params["ts"] for call in slack.called("response_url"))


@pytest.mark.parametrize("loss", ["the reply", "the replica"])
async def test_a_vote_s_edit_that_arrives_after_the_outcome_is_undone(
    team, slack, monkeypatch, loss
):
    if loss == "the reply":
        monkeypatch.setattr(api, "_RESPONSE_TIMEOUT", aiohttp.ClientTimeout(total=0.3))
    replica, _, card = await approval(team, BRISK, quorum=2)
    late = slack.fail("response_url", "hold", when=of(card))
    # The last edit waits here, however slow this machine is to let the late one in.
    is_repeat = lambda params: of(card)(params) and "Approved" in card.words  # noqa: E731
    held = [slack.fail(way, "hold", when=is_repeat) for way in ("response_url", "chat.update")]
    await team.bo.press(card)
    await eventually(lambda: late.hits)
    await team.cy.press(card)
    if loss == "the replica":
        await replica.stop()
        await team.deployment.serve(timings=BRISK)
    await team.shown("Approved", card)

    late.release()
    await eventually(lambda: "Approve" in card.labels)
    for fault in held:
        fault.release()

    await eventually(lambda: "Approved" in card.words and not card.labels)


async def test_votes_at_once_through_two_replicas_never_take_the_card_back(team, slack):
    one, thread, card = await approval(team, quorum=3)
    other = await team.serve()

    await asyncio.gather(
        team.ana.press(card, via=one.slack_url),
        team.bo.press(card, via=other.slack_url),
        team.cy.press(card, via=one.slack_url),
    )

    await thread.ends("completed")
    await thread.settled(card)
    shown = [json.dumps(call.params["blocks"]) for call in slack.called("response_url")]
    assert ["Approved" in each for each in shown] == [False] * (len(shown) - 1) + [True]
    assert "chat.update" not in ways(slack, card)


async def test_a_turn_of_a_loop_costs_no_chat_update(deployment, ana, slack, model):
    again = {"label": "Again", "action": "goto", "goto_step": "think"}
    steps = [
        {"id": "think", "type": "llm", "message": "Think", "output": "thought"},
        {"id": "one", "type": "confirmation", "message": "{{ outputs.thought }}"},
        {"id": "two", "type": "confirmation", "message": "Again?", "options": [again]},
    ]
    deployment.skill("muse", {"name": "Muse", "steps": steps})
    await deployment.serve()
    model.script("First.")
    thread = await ana.start("muse")
    await ana.until(lambda: "Waiting" in thread.run_card.words)
    before, thinking = len(slack.called("chat.update")), model.hold("Second.")

    for label in ("Continue", "Again"):
        await thread.choose(label)
        await asyncio.sleep(QUICK.sweep * 5)  # The run card is looked at after two.
    thinking.release()
    await thread.question("Second.")

    assert len(slack.called("chat.update")) == before


async def test_a_long_step_reaches_the_run_card_in_the_end(deployment, ana, model):
    await deployment.serve(timings=replace(QUICK, sweep=0.01))
    model.script("A draft.")
    thread = await ana.start("note tides")
    await ana.until(lambda: "Waiting" in thread.run_card.words)
    model.hold("Polished.")

    await thread.choose("Keep")

    await ana.until(lambda: "Running: polish" in thread.run_card.words)


async def test_after_a_rate_limit_answers_go_first_then_endings_then_progress(
    deployment, ana, slack
):
    await deployment.serve(timings=replace(QUICK, sweep=0.05))
    ending = await ana.start("gate")
    card = await ending.question()
    await ana.until(lambda: "Waiting" in ending.run_card.words)
    slack.fail("response_url", "expired_url")
    limited = slack.fail("chat.update", "ratelimited", times=2)
    waiting = await ana.start("loop")
    await eventually(lambda: limited.hits)
    since = time.monotonic()

    await ending.choose("Open")

    await ending.ends("completed")
    taken = [c.params["ts"] for c in slack.called("chat.update") if c.at > since and not c.error]
    assert taken == [card.ts, ending.ts]
    assert ways(slack, waiting.run_card) == []


async def test_another_kind_of_question_reaches_the_run_card_at_once(bot, ana, model, monkeypatch):
    for rest in ("_BEFORE_WORK", "_BEFORE_PROGRESS"):
        monkeypatch.setattr(pacing, rest, 10**6)
    model.script("A draft.")
    thread = await ana.start("note")
    await ana.until(lambda: "Waiting for inputs" in thread.run_card.words)

    await thread.fill({"topic": "tides"})

    await ana.until(lambda: "Waiting for an answer" in thread.run_card.words)


async def test_a_wait_that_is_over_soon_leaves_the_run_card(deployment, ana, model, monkeypatch):
    monkeypatch.setattr(pacing, "_BEFORE_PROGRESS", 10**6)
    await deployment.serve(timings=BRISK)
    model.hold("A draft.")
    thread = await ana.start("note")
    await ana.until(lambda: "Waiting for inputs" in thread.run_card.words)

    await thread.fill({"topic": "tides"})

    await ana.until(lambda: "Running: write" in thread.run_card.words)
