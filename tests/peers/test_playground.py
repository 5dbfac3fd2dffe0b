"""Whole runs in Microsoft's Agents Playground, as `make playground` starts it."""

import asyncio
import os
import re
import signal
import sys
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright

from tests.acceptance.test_game import play
from tests.fakes.model import tool_calls
from tests.fakes.rest import FakeRest
from tests.peers.playground import PlaygroundChat

pytestmark = pytest.mark.timeout(360)

NOTICE = """
    name: Notice
    steps: [{id: post, type: tool, tool: board_post, params: {text: The office closes at noon.}}]
"""
REMINDER = """
    name: Reminder
    inputs: [{name: text}]
    steps: [{id: post, type: tool, tool: board_remind, params: {text: "{{ inputs.text }}"}}]
"""
REACH_OUT = """(_, url) => Promise.allSettled([
    fetch(url, {mode: "no-cors"}),
    Object.assign(new Image(), {src: url}).decode(),
    new FontFace("any", `url(${url})`).load(),
    import(url),
])"""
QUORUM = {"approvers": ["leads"], "quorum": 2, "editable": ["text"]}


@pytest.fixture
async def board(deployment):
    """The skill `notice` writes to this server once two leads approve, and `reminder` at once."""
    async with FakeRest() as server:
        deployment.skill("notice", NOTICE)
        deployment.skill("reminder", REMINDER)
        deployment.configure(
            http_tools={
                "board_post": server.tool("POST", "/notices"),
                "board_remind": server.tool("POST", "/reminders"),
            },
            assistant={},
            groups={"leads": ["lead@example.com"]},
            policies=[
                {"tools": ["board_post"], "approval": QUORUM},
                {"tools": ["board_remind"], "skills": ["reminder"], "approval": "none"},
            ],
        )
        yield server


@asynccontextmanager
async def launched(deployment):
    """Its address. Ctrl-C must then end it."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "skillrelay.playground", "--port", "0"),
        cwd=deployment.folder,
        env=os.environ | deployment.env,
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,
    )
    try:
        async for line in process.stdout:
            if found := re.search(r"The Playground is at (\S+)", line.decode()):
                yield found[1]
                break
    finally:
        os.killpg(process.pid, signal.SIGINT)
        await process.communicate()
    assert process.returncode == 0


@pytest.fixture
async def chat(browser, deployment, board):
    """The page asks Microsoft's servers for files. None of those requests may leave the browser."""
    escaped = []

    async def stop(route):
        escaped.append(route.request.url)
        await route.abort()

    async with launched(deployment) as url, async_playwright() as playwright:
        chromium = await playwright.chromium.connect_over_cdp(browser)
        context = await chromium.new_context(viewport={"width": 1400, "height": 900})
        await context.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), stop)
        chat = PlaygroundChat(await context.new_page())
        await chat.open(url)
        yield chat
        await context.close()
    assert escaped == []


async def test_a_whole_game_plays_in_the_personal_chat(chat, model, board):
    await play(chat, model)
    await chat.until(lambda: not any(card.labels for card in chat.cards))

    # To the page, another port of this machine is as foreign as any host.
    await chat.frame.locator("body").evaluate(REACH_OUT, board.url)
    assert board.received == []


async def test_an_edit_outlives_a_vote_and_two_people_approve_the_edited_text(chat, board):
    edited = "The office closes at three."
    await chat.go_to_channel()
    thread = await chat.start("notice")
    first = await thread.question("at noon")

    await chat.act_as("Approver 1")
    await chat.press(first, "Edit")
    dialog = await thread.question("Dialog for Approver 1")
    await chat.element(dialog).get_by_role("textbox").fill(edited)
    await chat.act_as("Approver 2")
    await chat.press(first, "Approve")
    await chat.until(lambda: chat.cards[first.position].words != first.words)
    await chat.press(dialog, dialog.labels[0])

    # It has the editor's vote, but not the one for the old text.
    second = await thread.question("at three")
    assert board.received == []
    await chat.act_as("Approver 3")
    await chat.press(second, "Approve")
    await thread.ends("completed")
    assert [call.body for call in board.received] == [{"text": edited}]


async def test_a_conversation_remembers_and_hands_over_to_a_skill(chat, model, board):
    def shown(words):
        return chat.until(lambda: next((card for card in chat.cards if words in card.words), None))

    assert "in your own words" in chat.cards[0].words
    model.script(
        "It closes at **noon**.", tool_calls(("skill_reminder", {"text": "Noon."})), "Ready."
    )
    await chat.type("when does the office close?")
    await shown("It closes at noon.")
    await chat.type("can you remind everyone?")

    card = await shown("Run Reminder?")
    assert "closes at **noon**" in model.prompts[1] and board.received == []
    await chat.press(card, "Run")
    await shown("Completed")
    assert [call.body for call in board.received] == [{"text": "Noon."}]

    # The Playground can take a reply and not draw it, if it comes right after its post.
    held = model.hold("It opens at nine.")
    await chat.go_to_channel()
    await chat.type("when does it open?")
    await chat.frame.get_by_role("textbox").nth(2).wait_for()  # the reply box of a second post
    held.release()
    await shown("It opens at nine.")
    assert "noon" not in model.prompts[-1]
