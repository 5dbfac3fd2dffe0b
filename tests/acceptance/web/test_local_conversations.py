"""Conversations in the local chat, through the requests that its page sends."""

import json

import pytest

from bots.web import local_files, local_surface
from engine import limits
from skillrelay.settings import load_settings
from skillrelay.wiring import wired
from state import keys
from state.connection import connect
from tests.fakes.model import text_of, tool_calls
from tests.harness.local_chat import LocalChat
from tests.harness.talks.local import PEOPLE, LocalTalk
from tests.machine.drawing import Drawing

WRITE = "skiller_createFile", {"filePath": "plan.md", "content": "Ship on Monday."}
ASK = {"id": "ask", "type": "confirmation", "message": "Ship?"}


@pytest.fixture
def local(modelled):
    modelled.configure(people=PEOPLE)
    modelled.skill("ship", {"name": "Ship", "description": "Ships.", "steps": [ASK]})
    return modelled


def sent(model):
    return "\n".join(map(text_of, model.requests[-1]["messages"]))


async def test_two_people_talk_in_a_thread_that_outlasts_a_restart(local, model):
    quorum = {"approvers": ["ana", "bo"], "quorum": 2}
    local.configure(
        assistant={"tools": ["skiller_*"]}, policies=[{"tools": ["*"], "approval": quorum}]
    )
    talk = await LocalTalk.of(local)
    model.script("It says Monday.", tool_calls(WRITE), "Written.")
    await talk.say("ana", "what does this say?", {"notes.txt": b"We ship on Monday."})
    await talk.redeliver()
    await talk.shows("It says Monday.")
    assert "We ship on Monday." in sent(model)

    await talk.say("bo", "write that down")
    card = await talk.shows("plan.md")
    await talk.replica.stop()
    talk.replica = await local.serve()
    await talk.press("ana", card, "Approve")
    await talk.press("bo", card, "Approve")
    await talk.shows("Written.")
    assert (local.folder / "workspace" / "plan.md").read_text() == "Ship on Monday."
    assert len(model.requests) == 3

    await talk.say("ana", "whoami")
    await talk.tells("ana", "ana@example.com")
    (row,) = (await talk.chat.state())["conversations"]
    assert (row["title"], row["people"]) == ("what does this say?", ["ana", "bo"])
    thread = (await talk.chat.state(person="bo", thread=row["id"]))["thread"]
    first, second = (message for message in thread["messages"] if "author" in message)
    assert (first["files"], first["graph"], second["graph"]) == (
        ["notes.txt"],
        None,
        thread["graph"],
    )
    assert "/runs/" in await talk.chat.call(f"graph/run/{thread['graph']}", person="bo")
    assert await talk.chat.call(f"graph/run/{thread['graph']}", person="ana") == 404


async def test_a_turn_knows_a_runs_thread_of_format_1_and_words_answer_its_question(local, model):
    talk = await LocalTalk.of(local)
    model.script("It asks whether to ship.")
    await talk.say("ana", "ship")
    await talk.shows("Ship?")
    async with connect(None, local.folder / "data") as connection:
        for id, text in (await connection.redis.hgetall(keys.LOCAL_MESSAGES)).items():
            message = json.loads(text) | {"format": 1}
            del message["conversation"], message["at"]
            await connection.redis.hset(keys.LOCAL_MESSAGES, id, json.dumps(message))
    await talk.say("bo", "what is this about?")
    await talk.shows("It asks whether to ship.")
    assert "Ship?" in sent(model)
    await talk.say("ana", "continue")
    await talk.redeliver()
    await talk.shows("Completed")
    state = await talk.chat.state()
    assert (state["conversations"], len(state["runs"]), len(model.requests)) == ([], 1, 1)


async def test_a_private_conversation_is_in_no_list_or_thread_of_anyone_else(local, model):
    reply = {"id": "reply", "type": "llm", "message": "{{ inputs.words }}", "history": True}
    diary = {"name": "Diary", "conversational": True, "visibility": "private", "steps": [reply]}
    local.skill("diary", diary | {"inputs": [{"name": "words"}]})
    talk = await LocalTalk.of(local)
    model.script("Noted.", "Noted again.")
    await talk.say("ana", "diary a secret")
    await talk.shows("Noted.")
    await talk.say("ana", "and a second secret")
    await talk.shows("Noted again.")
    (row,) = (await talk.chat.state(person="ana"))["conversations"]
    assert row["private"]
    other = await talk.chat.state(person="bo", thread=row["id"])
    assert (other["conversations"], other["runs"], other["thread"]) == ([], [], None)
    assert (await talk.chat.act("bo", thread=row["id"], text="hi"))["reply"]["tone"] == "bad"


async def test_what_is_no_longer_kept_is_said(local, model, monkeypatch):
    monkeypatch.setattr(local_files, "BYTES_KEPT", 300_000)
    monkeypatch.setattr(limits, "ATTACHMENT_BYTES", 250_000)
    talk = await LocalTalk.of(local)
    model.script("Read.", "Still here.")
    files = {"old.txt": b"a" * 250_000, "kept.txt": b"Monday", "huge.txt": b"c" * 250_001}
    await talk.say("ana", "read these", files)
    await talk.shows("Read.")
    said = " ".join(post.words for post in talk.posts)
    assert "Attach it again." in said
    assert "It is over" in said
    assert "Monday" in sent(model)

    monkeypatch.setattr(local_surface, "MESSAGES_KEPT", 2)
    await talk.say("ana", "are you there?")
    await talk.shows("Still here.")
    assert "Earlier messages are gone" in talk.posts[0].words
    assert len((await talk.chat.state())["conversations"]) == 1


async def test_a_skill_of_ones_own_called_assistant_gets_no_words(local, model):
    local.skill("assistant", {"name": "Mine", "steps": [ASK]})
    chat = await LocalChat.of(local)
    answer = await chat.act(text="can you help?")
    assert 'There is no skill "can"' in answer["reply"]["title"]
    assert ((await chat.state())["conversations"], model.requests) == ([], [])
    await chat.action(await chat.start("assistant"), "Continue")


async def test_a_hand_over_that_waits_for_run_is_drawn_as_it_happens(local, model):
    local.configure(policies=[{"tools": ["skiller_*"], "skills": ["plan"], "approval": "none"}])
    write = {"id": "write", "type": "tool", "tool": WRITE[0], "params": WRITE[1]}
    local.skill("plan", {"name": "Plan", "description": "Plans.", "steps": [write]})
    talk = await LocalTalk.of(local)
    model.script(tool_calls(("skill_plan", {})), "Over to Plan.")
    await talk.say("ana", "make a plan")
    await talk.shows("Over to Plan.")
    card = await talk.until(lambda: next((p for p in talk.posts if "Run" in p.labels), None))
    state = await talk.chat.state(person="ana")
    state = await talk.chat.state(person="ana", thread=state["conversations"][0]["id"])
    turn, plan = filter(None, (message["graph"] for message in state["thread"]["messages"]))

    async with wired(load_settings(local.config)) as app:

        async def drawn(id):
            skill = await app.relay.skill_of(await app.relay.read(id))
            return Drawing(skill, await app.relay.history(id))

        assert (await drawn(plan)).states[0] == {"start": "awaiting-input"}
        await talk.press("ana", card, "Run")
        await talk.shows("Completed")
        for id, step in (turn, "reply"), (plan, "write"):
            drawing = await drawn(id)
            assert drawing.states[0] == dict.fromkeys(["start", step, "end"], "completed")
            assert drawing.edges[0] == {("start", step, None): 1, (step, "end", None): 1}
