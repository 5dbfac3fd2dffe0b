"""Writing a file, the same in Slack, Teams and the terminal: only once approved, and as shown."""

import re

import pytest

from tests.harness import terminal
from tests.harness.chats import surfaces

arrive, cli = surfaces.arrive, terminal.cli

DRAFT = "# Tides\n\nThey *rise* & <fall> twice a day.\n  {{ indented }} `code`\n"
MEMO = """
    name: Memo
    inputs: [{name: topic}]
    steps:
      - {id: draft, type: llm, message: "Write about {{ inputs.topic }}", output: draft}
      - id: save
        type: tool
        tool: skiller_createFile
        params: {filePath: "memos/{{ inputs.topic }}.md", content: "{{ outputs.draft }}"}
        approval: {editable: [content]}
    output: {summary: The memo is saved.}
"""
SAVE = """
    name: Save
    inputs: [{name: content}, {name: path, default: a.md}]
    steps:
      - id: save
        type: tool
        tool: skiller_createFile
        params: {filePath: "{{ inputs.path }}", content: "{{ inputs.content }}"}
"""


@pytest.fixture(autouse=True)
def skills(deployment):
    deployment.skill("memo", MEMO)
    deployment.skill("save", SAVE)


def written(deployment):
    workspace = deployment.folder / "workspace"
    files = filter(lambda path: path.is_file(), workspace.rglob("*"))
    return {str(file.relative_to(workspace)): file.read_bytes().decode() for file in files}


def added(card):
    """The lines of the new file that a card shows. In the terminal, its options follow."""
    content = re.split(r"\ncontent.*\n", card.words, maxsplit=1)[1]
    return [line.rstrip() for line in content.partition("\n  1. Approve")[0].splitlines()]


async def test_a_draft_is_written_only_after_approve_and_as_shown(arrive, deployment, model):
    model.script(DRAFT)
    thread = await (await arrive()).start("memo tides")

    card = await thread.question("memos/tides.md")
    assert card.labels == ["Approve", "Reject", "Edit"]
    assert "skiller_createFile" in card.words
    assert written(deployment) == {}
    await thread.choose("Approve")

    await thread.ends("completed")
    assert written(deployment) == {"memos/tides.md": DRAFT}
    assert added(card) == DRAFT.splitlines()
    assert len(model.requests) == 1


async def test_reject_writes_nothing_and_ends_the_run(arrive, deployment, model):
    model.script(DRAFT)
    thread = await (await arrive()).start("memo tides")

    await thread.choose("Reject")

    await thread.ends("rejected")
    assert written(deployment) == {}
    assert "The memo is saved." not in thread.text


async def test_decision_log_asks_and_writes_what_was_edited_on_the_card(arrive, deployment, model):
    thread = await (await arrive()).start("decision-log")
    await thread.fill({"title": "Use Redis", "decision": "It is durable."})
    shown = added(await thread.question("skiller_createFile"))
    assert (shown[0], shown[-1]) == ("# Use Redis", "It is durable.")
    assert written(deployment) == {}

    await thread.fill({"content": '# Use Redis\n\nIt is "quick" too.'}, "Edit")

    await thread.ends("completed")
    [(name, content)] = written(deployment).items()
    assert name.endswith("use-redis.md")
    assert content == '# Use Redis\n\nIt is "quick" too.'
    assert '\nIt is "quick" too.' in thread.text
    assert model.requests == []


@pytest.mark.parametrize("approved", [True, False])
async def test_the_file_sink_is_a_write_like_any_other(arrive, deployment, approved):
    step = {"id": "never", "type": "llm", "message": "Unused", "when": "false"}
    output = {"summary": "All is well.", "to": "file:report.md"}
    deployment.skill("report", {"name": "Report", "steps": [step], "output": output})
    thread = await (await arrive()).start("report")
    assert added(await thread.question("report.md")) == ["All is well."]
    assert written(deployment) == {}

    await thread.choose("Approve" if approved else "Reject")

    await thread.ends("completed" if approved else "rejected")
    assert written(deployment) == ({"report.md": "All is well."} if approved else {})


async def test_a_file_that_changed_after_its_diff_is_asked_about_again(arrive, deployment):
    file = deployment.folder / "workspace" / "a.md"
    file.parent.mkdir(exist_ok=True)
    file.write_text("first\n")
    thread = await (await arrive()).start("save ours")
    await thread.question("-first")

    file.write_text("theirs\n")
    await thread.choose("Approve")

    await thread.question("-theirs")
    assert "has changed" in thread.text
    assert written(deployment) == {"a.md": "theirs\n"}
    await thread.choose("Approve")
    await thread.ends("completed")
    assert written(deployment) == {"a.md": "ours"}


async def test_invisible_characters_are_spelt_out_and_written_as_they_are(arrive, deployment):
    sly = "pay\u200b \u202e001\u202c\U000e0041."
    thread = await (await arrive()).start(f'save "{sly}"')

    card = await thread.question("Create a.md?")
    assert added(card) == ["pay⟨U+200B⟩ ⟨U+202E⟩001⟨U+202C⟩⟨U+E0041⟩."]
    await thread.choose("Approve")

    await thread.ends("completed")
    assert written(deployment) == {"a.md": sly}


async def test_approval_none_lifts_the_approval_of_the_named_skill_only(arrive, deployment):
    deployment.skill("scratch", SAVE)
    rule = {"tools": ["skiller_createFile"], "skills": ["scratch"], "approval": "none"}
    deployment.configure(policies=[rule])
    chat = await arrive()

    await (await chat.start("save one asked.md")).question("asked.md")
    await (await chat.start("scratch two free.md")).ends("completed")

    assert written(deployment) == {"free.md": "two"}


async def test_a_path_out_of_the_workspace_fails_the_step_unasked(arrive, deployment):
    thread = await (await arrive()).start("save words ../out.md")

    await thread.ends("failed")
    assert "workspace" in thread.text and "Asked by" not in thread.text
    assert not (deployment.folder / "out.md").exists()


@pytest.mark.parametrize("surface", surfaces.IN_CHAT)
async def test_a_tool_command_passes_the_same_gate(deployment, ana, surface):
    deployment.configure(admins=[f"{surface}:{getattr(ana.person, 'object_id', ana.person.id)}"])
    await deployment.serve()
    created = await ana.start('#createFile filePath=a.md content="one {{ two }}"')
    assert added(await created.question()) == ["one {{ two }}"]
    assert written(deployment) == {}
    await created.choose("Approve")
    await created.ends("completed")

    replaced = await ana.start("#replaceInFile filePath=a.md search=one replace=three")
    await replaced.question("-one {{ two }}")
    assert written(deployment) == {"a.md": "one {{ two }}"}
    await replaced.choose("Approve")
    await replaced.ends("completed")
    assert written(deployment) == {"a.md": "three {{ two }}"}


async def test_a_slack_thread_gets_the_written_file_as_an_upload(bot, ana, slack):
    thread = await ana.start('save "Grüße <b>" notes/a.md')
    await thread.question()
    assert slack.uploads == {}

    await thread.choose("Approve")

    await thread.ends("completed")
    uploads = [(f.name, f.content) for message in thread.messages for f in message.files]
    assert uploads == [("a.md", "Grüße <b>".encode())]
