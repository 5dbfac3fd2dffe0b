"""A skill in the Agent Skills format, talked with in Slack."""

import shutil

import pytest

from tests.fakes.model import offered, text_of, tool_calls
from tests.harness.talks.slack import SlackTalk

SKILL = """---
description: Sorts bugs.
allowed-tools: skiller_createFile
---
Sort {{ these }} by guide.md: $ARGUMENTS
"""
WRITE = ("skiller_createFile", {"filePath": "sorted.md", "content": "One bug."})


@pytest.fixture
def talk(slack, ana, bo):
    return SlackTalk(slack, ana.person, bo.person)


def triage(folder):
    (folder := folder / "triage").mkdir(parents=True)
    (folder / "SKILL.md").write_text(SKILL)
    (folder / "guide.md").write_text("Crashes come first.")
    return folder


def read(*paths):
    return tool_calls(*(("read_skill_file", {"path": path}) for path in paths))


def results(request):
    return [text_of(message) for message in request["messages"] if message["role"] == "tool"]


async def test_without_the_key_it_converses_and_reads_only_its_own_files(
    deployment, talk, ana, model
):
    deployment.configure(skills=["skills", "plugins/*/skills"])
    await deployment.serve()
    assert "triage" not in (await ana.ask("list")).words
    folder = triage(deployment.folder / "plugins" / "bugs" / "skills")
    (folder / ".env").write_text("SECRET=1")
    (folder / "linked.md").symlink_to(deployment.config)
    assert "Sorts bugs." in (await ana.ask("list")).words
    info = (await ana.ask("info triage")).words
    assert "guide.md" in info and "tools: none" in info

    outside = ("../../../../skillrelay.yaml", str(deployment.config), "linked.md", ".env")
    model.script(read("./guide.md", *outside), "The crash is first.", "Then the typo.")
    await talk.say("ana", "triage a crash and a {{ typo }}")
    await talk.shows("The crash is first.")
    await talk.write("ana", "and then?")
    await talk.shows("Then the typo.")

    first, second, third = model.requests
    own, *refused = results(second)
    assert own == "Crashes come first."
    assert ["has no text file" in text for text in refused] == [True] * len(outside)
    assert offered(first) == ["read_skill_file"]
    instructions = "Sort {{ these }} by guide.md: a crash and a {{ typo }}"
    assert instructions in text_of(third["messages"][0])
    assert "The crash is first." in model.prompts[2]

    shutil.rmtree(deployment.folder / "plugins" / "bugs")
    assert "triage" not in (await ana.ask("list")).words


async def test_its_write_waits_for_approval_with_the_content_that_it_began_with(
    deployment, talk, ana, bo, model
):
    only_ana = {"skills": ["assistant"], "run_by": [f"slack:{ana.person.id}"]}
    deployment.configure(assistant={"tools": ["skiller_create*"]}, policies=[only_ana])
    folder = triage(deployment.folder / "skills")
    await deployment.serve()
    assert "skiller_create*" in (await ana.ask("info triage")).words
    assert "may run" in (await bo.ask("triage my bugs")).words
    assert model.requests == []

    model.script(tool_calls(WRITE), read("guide.md"), "Saved.", read("guide.md"), "Changed.")
    await talk.say("ana", "triage")
    card = await talk.shows("sorted.md")
    file = deployment.folder / "workspace" / "sorted.md"
    assert text_of(model.requests[0]["messages"][-1]).endswith("Please begin.")
    assert not file.exists()
    (folder / "guide.md").write_text("Typos come first.")
    (folder / "SKILL.md").write_text(SKILL.replace("Sort {{", "Rank {{"))
    await talk.press("ana", card, "Approve")
    await talk.shows("Saved.")
    assert file.read_text().strip() == "One bug."
    assert results(model.requests[-1])[-1] == "Crashes come first."
    assert "Sort {{" in model.prompts[-1]

    await talk.write("ana", "once more")
    await talk.shows("Changed.")
    assert results(model.requests[-1])[-1] == "Typos come first."
    assert "Rank {{" in model.prompts[-1]


async def test_the_assistant_hands_over_to_it(deployment, talk, model):
    deployment.configure(assistant={"skills": ["triage"]})
    triage(deployment.folder / "skills")
    await deployment.serve()

    def respond(body):
        if "Sort {{ these }}" in text_of(body["messages"][0]):
            return f"Sorted: {text_of(body['messages'][-1])}"
        if results(body):
            return "Over to triage."
        [name] = [name for name in offered(body) if "triage" in name]
        return tool_calls((name, {"words": "the crash"}))

    model.respond = respond
    await talk.say("ana", "can you sort my bugs?")
    await talk.shows("Sorted: can you sort my bugs?")
    await talk.write("ana", "and the typo")
    assert "Sorted:" in (await talk.shows("and the typo")).words
