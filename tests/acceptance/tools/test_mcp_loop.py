"""A model's own calls to a real MCP server."""

import json

import pytest

from tests.acceptance.tools import test_mcp_steps
from tests.fakes.mcp_server import FakeMcp
from tests.fakes.model import tool_calls

shared_tracker, tracker = test_mcp_steps.shared_tracker, test_mcp_steps.tracker

TRIAGE = """
    name: Triage
    steps:
      - id: triage
        type: llm
        message: Triage the door
        tools: [tracker_search_issues, tracker_create_issue, tracker_delete_issue, tracker_fail,
                skiller_createFile]
        output: said
    output: {summary: "{{ outputs.said }}"}
"""
SEARCH = ("tracker_search_issues", {"query": "doors"})


def create(title):
    return ("tracker_create_issue", {"title": title})


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


@pytest.fixture(autouse=True)
def triage(deployment):
    deployment.skill("triage", TRIAGE)


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_a_write_waits_for_approval_and_a_declared_read_does_not(
    deployment, ana, model, tracker, transport
):
    if transport == "stdio":
        tracker = FakeMcp(deployment.folder / "tracker")
        deployment.configure(mcp_servers={"tracker": tracker.config})
    await deployment.serve()
    model.script(tool_calls(SEARCH), tool_calls(create("Oil it")), "It is filed.")
    thread = await ana.start("triage")

    card = await thread.question()
    assert "tracker_create_issue" in card.words and "Oil it" in card.words
    assert tracker.calls() == [("search_issues", {"query": "doors"})]
    await thread.choose("Approve")

    await thread.ends("completed")
    assert tracker.calls("create_issue") == [{"title": "Oil it"}]
    assert results(model.requests[-1]) == ["Found 2 issues about doors", "Created issue 1: Oil it"]
    assert "It is filed." in thread.text


async def test_the_loop_goes_on_from_the_same_messages_on_another_replica(
    deployment, bot, ana, model, tracker
):
    model.script(tool_calls(SEARCH), tool_calls(create("Oil it")), "It is filed.")
    thread = await ana.start("triage")
    await thread.question("Oil it")
    await bot.stop()
    await deployment.serve()

    await thread.choose("Approve")

    await thread.ends("completed")
    _, before, after = (request["messages"] for request in model.requests)
    assert after[:-2] == before
    assert after[-1]["tool_call_id"] == after[-2]["tool_calls"][0]["id"]
    assert [name for name, _ in tracker.calls()] == ["search_issues", "create_issue"]


async def test_each_call_of_one_reply_is_decided_on_its_own(bot, ana, model, tracker):
    # The server hints that delete_issue only reads, which counts for nothing.
    delete = ("tracker_delete_issue", {"id": 7})
    model.script(tool_calls(delete, SEARCH, create("Oil it"), create("Burn it")), "One is filed.")
    thread = await ana.start("triage")

    await thread.question("tracker_delete_issue")
    await thread.choose("Reject")
    await thread.question("Oil it")
    await thread.choose("Approve")
    await thread.question("Burn it")
    await thread.fill({"reason": "Too drastic"}, "Revise")

    await thread.ends("completed")
    assert tracker.calls() == [("search_issues", SEARCH[1]), ("create_issue", {"title": "Oil it"})]
    _, last = model.requests
    rejected, found, created, revised = results(last)
    assert "Rejected" in rejected and "Found 2" in found and "Created issue 1" in created
    assert "Sent back" in revised and "Too drastic" in revised


async def test_the_model_is_told_of_an_edit_and_its_repeat_is_asked_about(
    bot, deployment, ana, model
):
    write = tool_calls(("skiller_createFile", {"filePath": "a.md", "content": "Words"}))
    model.script(write, write, "Done.")
    thread = await ana.start("triage")

    await thread.fill({"filePath": "b.md"}, "Edit")

    await thread.question("Create a.md?")
    asked, told = model.requests[1]["messages"][-2:]
    assert json.loads(asked["tool_calls"][0]["function"]["arguments"])["filePath"] == "a.md"
    assert "b.md" in results(model.requests[1])[0].partition("\n")[0]
    assert "u0ana changed" in told["content"]
    await thread.choose("Reject")
    await thread.ends("completed")
    assert [file.name for file in (deployment.folder / "workspace").iterdir()] == ["b.md"]


async def test_a_tools_error_reaches_the_model_and_fails_the_step_at_its_end(bot, ana, model):
    model.script(tool_calls(("tracker_fail", {})), tool_calls(SEARCH), "I could only search.")
    thread = await ana.start("triage")

    await thread.choose("Approve")

    await thread.ends("failed")
    assert "I could only search." in thread.text
    assert results(model.requests[1]) == ["Error: The tracker is read-only today"]
    assert "The tracker is read-only today" in thread.text and "is done" not in thread.text
