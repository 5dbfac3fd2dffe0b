"""A turn from outside: its order, its status, its ending, and whose it is."""

import math

import pytest

from tests.fakes.model import error, offered, tool_calls
from tests.harness import team as teamwork
from tests.harness.talks.stage import answered, heard, replies, told

team = teamwork.team
WRITE = tool_calls(("skiller_createFile", {"filePath": "a.txt", "content": "A"}))


@pytest.fixture
def written(deployment, open_talk):
    deployment.configure(assistant={"tools": ["skiller_createFile"]})
    return (deployment.folder / "workspace" / "a.txt").exists


async def test_messages_wait_for_a_working_turn_and_not_for_a_waiting_one(
    deployment, talk, model, written
):
    first, second = await deployment.serve(), await deployment.serve()
    held = model.hold(WRITE)
    await talk.say("ana", "write it")
    await talk.until(held.arrived.is_set)
    assert talk.statuses[-1] and talk.posts == []
    for number, replica in enumerate([first, second] * 2):
        talk.via = replica.slack_url
        await talk.say("bo" if number % 3 else "ana", f"Approve {number}")
        await talk.redeliver()
    assert len(model.requests) == 1
    held.release()
    card = await talk.shows("a.txt")
    await talk.shows("Re: Approve 3")
    await talk.until(lambda: not talk.statuses[-1])
    assert talk.posts[0] is card and "Approve" in card.labels and not written()

    shown, held = len(talk.statuses), model.hold("Re: written")
    await talk.press("ana", card, "Approve")
    await talk.until(held.arrived.is_set)
    await talk.until(lambda: any(talk.statuses[shown:]))
    await talk.say("bo", "and now?")
    assert "Running" in (await told(talk, "ana", "status")).words
    held.release()
    await talk.shows("Re: and now?")
    await talk.until(lambda: not talk.statuses[-1])
    assert replies(talk) == [*(f"Approve {n}" for n in range(4)), "written", "and now?"]
    assert written() and "skiller_createFile is done" in model.prompts[-1]


@pytest.mark.platforms("slack", "teams")
async def test_a_copy_of_its_card_that_cannot_be_posted_holds_up_nobody(
    team, talk, model, teams, written
):
    team.needs(approvers=["bo"], to="board")
    await team.serve()
    teams.fail("send", 503, times=math.inf)
    model.script(WRITE)
    await talk.say("ana", "write it")
    await talk.shows("a.txt")
    await answered(talk, "bo", "meanwhile")


async def test_cancel_and_stop_end_the_working_turn_and_nothing_else(
    deployment, talk, open_talk, model, slack, written
):
    slack.events.append("agent_session_stopped")
    await deployment.serve()
    ana, bo, elsewhere = talk.people["ana"], talk.people["bo"], open_talk()
    cancelled = lambda: sum("Cancelled by Ana" in post.words for post in talk.posts)  # noqa: E731
    other = model.hold("Re: elsewhere")
    await elsewhere.say("ana", "elsewhere")
    await talk.until(other.arrived.is_set)
    model.script(WRITE)
    await talk.say("ana", "write it")
    approval = await talk.shows("a.txt")
    await talk.say("ana", "gate")
    gate = await talk.shows("Open the gate?")

    async def cancel():
        await talk.say("ana", "cancel")
        await talk.shows("Re: after 1")
        await talk.redeliver()

    async def stop():
        await bo.stop(talk.channel, talk.ts)
        await talk.tells("bo", "Only Ana")
        ack = await ana.stop(talk.channel, talk.ts)
        await slack.deliver(ack.delivery, retry=1)

    for number, end in enumerate([cancel, stop], 1):
        held = model.hold(tool_calls(("skill_loop", {})))
        await talk.say("ana", "slowly")
        await talk.until(held.arrived.is_set)
        await talk.say("ana", f"after {number}")
        await end()
        await talk.shows(f"Re: after {number}")
        held.release()

    # Before it has read the thread, which is before it is placed there.
    reading = slack.fail("conversations.replies", "hold")
    await talk.say("ana", "never read")
    await talk.until(lambda: reading.hits)
    await ana.stop(talk.channel, talk.ts)
    reading.release()
    await talk.until(lambda: cancelled() == 3)
    await ana.stop(talk.channel, talk.ts)

    held = model.hold("Re: first")
    await talk.say("bo", "first")
    await talk.until(held.arrived.is_set)
    await talk.say("ana", "queued")
    await talk.say("bo", "last")
    await talk.say("ana", "cancel")
    await talk.until(lambda: cancelled() == 4)
    held.release()
    await talk.shows("Re: last")

    other.release()
    await elsewhere.shows("Re: elsewhere")
    assert replies(talk) == ["after 1", "after 2", "first", "last"]
    assert not {"never read", "queued"} & set(map(heard, model.requests))
    assert not [post for post in talk.posts if "Once more?" in post.words]
    assert "Approve" in approval.labels and "Open" in gate.labels
    await talk.until(lambda: not talk.statuses[-1])


async def test_a_failed_turn_is_listed_and_retried_and_its_graph_is_its_sender_s(
    deployment, talk, model
):
    deployment.configure(public_url="https://bot.example.com")
    await deployment.serve()
    await answered(talk, "ana", "fine")
    assert "Assistant" not in (await told(talk, "ana", "runs")).words
    status = await told(talk, "ana", "status")
    assert "Completed" in status.words
    await talk.press("bo", status, "Graph")
    await talk.tells("bo", "for Ana alone")
    await talk.press("ana", status, "Graph")
    assert (await talk.tells("ana", "Open the graph")).links[0][0].startswith("https://bot.")

    model.script(error(400, "Out of order."))
    await talk.say("ana", "doomed")
    failure = await talk.shows("Out of order.")
    await answered(talk, "bo", "next")
    assert "Assistant" in (await told(talk, "ana", "runs")).words
    await talk.press("bo", failure, "Retry")
    await talk.tells("bo", "Only Ana")
    await talk.press("ana", failure, "Retry")
    await talk.shows("Re: doomed")
    await answered(talk, "ana", "last")
    assert replies(talk) == ["fine", "next", "doomed", "last"] and not failure.labels


async def test_budgets_and_run_by_are_the_sender_s_own(deployment, talk, model, slack):
    slack.person("U0CY", name="Cy")
    talk.people["cy"] = slack.person("U0CY")
    deployment.configure(
        people={name: {"slack": f"U0{name.upper()}"} for name in talk.people},
        policies=[
            {"skills": ["assistant"], "run_by": ["ana", "bo"]},
            {"skills": ["gate"], "run_by": ["ana"]},
        ],
        budgets=[{"per": "person", "credits": 1}],
    )
    await deployment.serve()
    await answered(talk, "ana", "one " * 1000 + "end")
    assert "budget" in (await told(talk, "ana", "two", "write")).words
    assert "assistant" in (await told(talk, "cy", "three")).words
    await answered(talk, "bo", "four")
    assert ["skill_gate" in offered(body) for body in model.requests] == [True, False]
