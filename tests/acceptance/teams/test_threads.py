"""Inputs that are read from a Teams thread."""

import json
import re

import pytest

from tests.acceptance.approvals.test_threads import prompt, skills  # noqa: F401
from tests.fakes.teams import GROUP
from tests.harness.chats.teams import TeamsChat

pytestmark = pytest.mark.platforms("teams")


def discussion(person, replies):
    root = person.write("#0")
    for number in range(1, replies + 1):
        person.write(f"#{number}", root.thread)
    return root


async def test_a_thread_is_read_in_order_over_pages_and_a_gap_is_named(bot, ana, bo, teams, model):
    root = discussion(bo.person, 120)
    alert = {"type": "AdaptiveCard", "body": [{"type": "TextBlock", "text": "Disk at 99%"}]}
    teams.store(root.thread, card=alert, sender="Monitor")
    original = {
        "originalMessageContent": "\n<p>It&nbsp;broke</p>\n",
        "originalMessageSender": {"application": None, "user": {"id": "x", "displayName": None}},
    }
    forward = {"contentType": "forwardedMessageReference", "content": json.dumps(original)}
    bo.person.write("See this", root.thread).body = {"attachments": [forward]}
    here = TeamsChat(ana.person, root.thread)

    thread = await here.start("sum-thread")

    await thread.ends("completed")
    assert re.findall(r"Bo: #(\d+)", prompt(model)) == [str(n) for n in range(121)]
    assert "Monitor: > Disk at 99%" in prompt(model)
    assert re.search(r"See this\s+\(forwarded\)\s+> It broke", prompt(model))
    assert "could not" not in thread.text

    model.requests.clear()
    teams.fail("replies", 503, when=lambda call: "$skiptoken" in call.query)
    thread = await here.start("sum-thread")
    await thread.ends("completed")
    assert "50 of the replies were read" in thread.text
    assert "Bo: #120" in prompt(model) and "Summed up" not in prompt(model)


async def test_a_quoted_message_is_read_alone(bot, ana, bo, teams, model):
    root = discussion(bo.person, 1)
    quoted = bo.person.write("The disk is full", root.thread)
    command = ana.person.message("sum-message", root.thread)
    command["entities"].append({"type": "quotedReply", "quotedReply": {"messageId": quoted.id}})

    await (await ana.run_from(teams.deliver(command))).ends("completed")

    assert re.fullmatch(r"Sum up: \[.*UTC\] Bo: The disk is full", prompt(model))


async def test_what_cannot_be_read_is_asked_for_with_the_reason(bot, ana, bo, teams):
    # A list that was asked for in a new post leaves only that command to read.
    thread = await ana.run_from(ana.person.press(await ana.ask("info sum-thread"), "Run"))
    await thread.question("text")
    assert teams.called("root")

    teams.may_read = False
    for chat in (ana, TeamsChat(ana.person, GROUP)):  # neither has a thread yet
        thread = await chat.start("sum-thread")
        await thread.question("text")
        assert "could not" not in thread.text

    thread = await TeamsChat(ana.person, discussion(bo.person, 1).thread).start("sum-thread")
    await thread.question("text")
    assert "ChannelMessage.Read.Group" in thread.text


async def test_graph_is_not_called_until_the_operator_names_it(deployment, ana, bo, teams, model):
    del deployment.env["TEAMS_GRAPH_URL"]
    await deployment.serve()
    here = TeamsChat(ana.person, discussion(bo.person, 1).thread)

    thread = await here.start("sum-thread")
    await thread.question("text")
    assert "TEAMS_GRAPH_URL" in thread.text

    await here.start("sum-thread these words")
    await ana.until(lambda: model.requests)
    assert prompt(model) == "Sum up: these words"
    assert not teams.graph_tokens and not teams.called("root")
