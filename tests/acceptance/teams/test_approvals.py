"""Approving writes from Teams."""

import asyncio
import re
from dataclasses import replace

import pytest

from tests.fakes.mcp_server import FakeMcp
from tests.fakes.teams import OTHER_TENANT, reading
from tests.harness.chats.teams import run_cards

pytestmark = pytest.mark.platforms("teams")

DECIDED = r"(?i)Ana.*approve|approved.*Ana"
SAVE = """
    name: Save
    inputs:
      - {name: topic, default: tides}
    steps:
      - {id: draft, type: llm, message: "Write about {{ inputs.topic }}", output: draft}
      - id: save
        type: tool
        tool: skiller_createFile
        params: {filePath: note.md, content: "{{ outputs.draft }}"}
        approval: {editable: [content]}
    output:
      summary: Saved it.
"""


@pytest.fixture(autouse=True)
def note(deployment, model):
    """Where the skill `save` writes what the model says."""
    deployment.skill("save", SAVE)
    model.respond = lambda request: "The tide is high."
    return deployment.folder / "workspace" / "note.md"


async def approval(thread):
    await thread.chat.until(lambda: any("Approve" in m.labels for m in thread.messages))
    return await thread.question()


async def test_a_mention_drafts_a_file_that_is_written_only_after_approve(bot, ana, note):
    thread = await ana.start("save")
    card = await approval(thread)

    assert card.labels[0] == "Approve"
    assert all(words in card.words for words in ("createFile", "note.md", "The tide is high."))
    assert not note.exists()
    await thread.choose("Approve")
    await thread.ends("completed")
    assert note.read_text() == "The tide is high."


async def test_a_click_is_answered_long_before_its_slow_tool_ends(deployment, ana):
    step = {"id": "file", "type": "tool", "tool": "create_issue", "params": {"title": "Fix it"}}
    manifest = {"steps": [step | {"output": "issue"}], "output": {"summary": "{{ outputs.issue }}"}}
    deployment.skill("report", {"name": "Report"} | manifest)
    tracker = await deployment.enter_async_context(FakeMcp(deployment.folder / "tracker"))
    deployment.configure(mcp_servers={"tracker": tracker.config})
    await deployment.serve()
    tracker.hold()
    thread = await ana.start("report")

    ack = await ana.person.press(await approval(thread), "Approve")

    assert (ack.status, ack.body["statusCode"]) == (200, 200)
    await tracker.called("create_issue")
    assert "Created issue" not in thread.text
    tracker.release()
    await thread.ends("completed")
    assert thread.text.count("Created issue 1: Fix it") == 1
    assert tracker.calls("create_issue") == [{"title": "Fix it"}]


async def test_an_approved_card_is_updated_for_everyone_and_a_late_reject_is_told(bot, ana, note):
    thread = await ana.start("save")
    old = await approval(thread)

    await thread.choose("Approve")

    stored = await thread.settled(old)
    assert stored.edits > 0
    assert re.search(DECIDED, stored.words)
    late = await ana.person.press(old, "Reject")
    assert re.search(DECIDED, late.shown.words)
    await thread.ends("completed")
    assert note.exists()


@pytest.mark.parametrize("new_id", [False, True], ids=["same id", "new id"])
async def test_what_two_replicas_get_at_once_happens_once(deployment, ana, teams, note, new_id):
    step = {"filePath": "note.md", "search": "x", "replace": "xx"}
    steps = [{"id": "grow", "type": "tool", "tool": "skiller_replaceInFile", "params": step}]
    deployment.skill("grow", {"name": "Grow", "steps": steps, "output": {"summary": "It grew."}})
    note.parent.mkdir(exist_ok=True)
    note.write_text("x")
    one, two = (await deployment.serve()).teams_url, (await deployment.serve()).teams_url

    async def to_both(first, second):
        acks = await asyncio.gather(teams.deliver(first, via=one), teams.deliver(second, via=two))
        assert [ack.status for ack in acks] == [200, 200]
        acks_seen.extend(acks)
        return acks[0]

    acks_seen, mention = [], ana.person.message("grow")
    thread = await ana.run_from(to_both(mention, mention))
    card = await approval(thread)
    click = ana.person.click(card, "Approve")
    await to_both(click, ana.person.click(card, "Approve") if new_id else click)

    await thread.ends("completed")
    assert [ack.body["statusCode"] for ack in acks_seen[2:]] == [200, 200]
    assert any(re.search(DECIDED, ack.shown.words) for ack in acks_seen[2:])
    assert re.search(DECIDED, (await teams.deliver(click)).shown.words)
    assert note.read_text() == "xx"
    assert run_cards(teams) == [thread.run_card]
    assert thread.text.count("It grew.") == 1


async def test_a_bystander_is_told_why_not_and_the_card_stays(bot, ana, bo, note):
    thread = await ana.start("save")
    card = await approval(thread)

    for label in card.labels:
        assert "Ana" in (await bo.reply_to(bo.person.press(card, label))).words

    assert (await thread.question()).card == card.card
    await thread.choose("Reject")
    await thread.shows("Save · Rejected")
    assert not note.exists()


async def test_an_empty_list_of_approvers_is_refused_at_start_up(deployment):
    deployment.configure(policies=[{"tools": ["skiller_*"], "approval": {"approvers": []}}])

    with pytest.raises(Exception, match="approvers"):
        await deployment.serve()


async def test_an_edit_on_the_card_is_what_is_written(bot, ana, note):
    thread = await ana.start("save")
    form = await thread.open_form("Edit")
    assert form.input("content")["value"] == "The tide is high."
    assert not note.exists()

    await thread.submit(form, {"content": "The tide is low.\n  <b> &amp; *so* on"})

    await thread.ends("completed")
    assert note.read_text() == "The tide is low.\n  <b> &amp; *so* on"


async def test_a_draft_outlives_a_vote_and_is_handed_back_if_it_comes_too_late(
    deployment, ana, bo, note
):
    quorum = "editable: [content], approvers: [anyone], quorum: 2, allow_self: true"
    deployment.skill("save", SAVE.replace("editable: [content]", quorum))
    await deployment.serve()
    thread = await ana.start("save")
    card, anas = await approval(thread), await thread.open_form("Edit")
    bos = (await bo.person.press(card, "Edit")).shown
    assert anas.is_dialog

    await bo.person.press(card, "Approve")
    await thread.shows("Bo")
    assert await thread.submit(anas, {"content": "Low."}) is None

    late = (await bo.person.press(bos, bos.labels[0], {"content": "Slack water."})).shown
    assert "Ana" in late.words
    assert late.input("content")["value"] == "Slack water."
    await bo.person.press(late, "Send again")
    edited = await thread.question("Low.")
    assert not note.exists()
    await bo.person.press(edited, "Approve")
    await thread.ends("completed")
    assert note.read_text() == "Low."


async def test_a_dialog_that_two_replicas_get_at_once_writes_once(deployment, ana, teams):
    params = {"title": "Fix it", "body": " "}  # What is not touched stays, even a lone space.
    step = {"id": "file", "type": "tool", "tool": "create_issue", "params": params}
    steps = [step | {"approval": {"editable": list(params)}}]
    deployment.skill("report", {"name": "Report", "steps": steps})
    tracker = await deployment.enter_async_context(FakeMcp(deployment.folder / "tracker"))
    deployment.configure(mcp_servers={"tracker": tracker.config})
    urls = [(await deployment.serve()).teams_url for _ in range(2)]
    thread = await ana.start("report")
    form = await thread.open_form("Edit")
    submission = ana.person.click(form, form.labels[0], {"title": "Mend it"})

    acks = await asyncio.gather(*(teams.deliver(submission, via=url) for url in urls))

    assert [ack.shown for ack in acks].count(None) == 1
    await thread.ends("completed")
    assert (await teams.deliver(submission)).shown
    assert tracker.calls("create_issue") == [{"title": "Mend it", "body": " "}]


async def test_a_dialog_is_taken_only_from_an_approver_whom_teams_vouches_for(
    bot, ana, bo, teams, note
):
    thread = await ana.start("save")
    form = await thread.open_form("Edit")
    send = {"message": form, "label": form.labels[0], "values": {"content": "Mine."}}

    assert (await ana.person.press(**send, authorization="")).status == 403
    assert "Ana" in (await bo.person.press(**send)).shown.words
    await teams.person("Zed", tenant=OTHER_TENANT).press(**send)
    teams.directory_outage()
    unknown = (await teams.person("Cy").press(**send)).shown
    assert "I did nothing" in unknown.words
    assert unknown.input("content")["value"] == "Mine."

    teams.release()
    await thread.choose("Reject")
    await thread.ends("rejected")
    assert not note.exists()


async def test_an_older_cards_form_takes_its_place_and_gives_it_back(bot, ana, note):
    thread = await ana.start("save")
    card = await approval(thread)
    # As format 1 drew the button.
    button = {"type": "Action.Execute", "title": "Edit", "verb": "answer"}
    button["data"] = {"action": card.action("Edit")["data"]["action"]}
    older = replace(card, card={"body": [{"type": "ActionSet", "actions": [button]}]})
    form = (await ana.person.press(older, "Edit")).shown
    assert not form.is_dialog

    shown = (await ana.person.press(form, "Cancel")).shown
    assert (shown.words, shown.actions) == (card.words, card.actions)

    await thread.submit(form, {"content": "Low."})
    await thread.ends("completed")
    assert note.read_text() == "Low."
    shown = (await ana.person.press(form, "Cancel")).shown
    assert (shown.words, shown.labels) == ("That question is no longer open.", [])


async def test_arguments_that_look_like_markup_are_shown_exactly(bot, ana, model):
    lines = [
        "rm *_old_*",
        "[docs](https://example.com)",
        "<at>Ana</at>",
        "{{DATE(2030-01-01T00:00:00Z)}}",
    ]
    model.script("\n".join(lines))

    card = await approval(await ana.start("save"))

    runs = reading.words(list(reading.nodes(card.card, "RichTextBlock")))
    assert [line for line in lines if line not in runs.splitlines()] == []
    assert card.links == []
    assert sum(text.count("<at>") for text in reading.formatted(card.card)) == len(card.pings) <= 1


async def test_a_huge_call_is_posted_whole_before_its_card(bot, ana, model, note, teams):
    lines = [f"line-{number:04} " + "🌊" * 70 for number in range(1050)]
    model.script(content := "\n".join(lines))
    assert len(content.encode()) > 300_000

    thread = await ana.start("save")
    await approval(thread)

    assert thread.messages[-1].labels[0] == "Approve"
    assert re.findall(r"(?m)^(line-.*)", thread.text) == lines
    await thread.choose("Approve")
    await thread.ends("completed")
    assert note.read_text(encoding="utf-8") == content
    assert not any(call.error for call in teams.calls)


async def test_a_tool_command_goes_through_the_same_approval(bot, ana, note):
    thread = await ana.start('#createFile filePath=note.md content="Low tide"')

    assert "Low tide" in (await approval(thread)).words
    assert not note.exists()
    await thread.choose("Approve")
    await thread.ends("completed")
    assert note.read_text() == "Low tide"
