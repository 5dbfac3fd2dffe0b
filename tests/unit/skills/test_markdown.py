"""A folder with a SKILL.md: how it loads, what it holds, and what it never overrides."""

import pytest

from engine.skills.catalog import Catalog
from engine.skills.loader import load_skill
from engine.templates import render

HEAD = "---\ndescription: Sorts bugs.\n---\n"
YAML = "name: Old\nsteps: [{id: ask, type: confirmation, message: Go on}]\n"


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def said(loaded):
    return "\n".join(f"{p.line} {p.level}: {p.message}" for p in loaded.problems)


def test_it_is_a_conversation_whose_instructions_are_text(tmp_path):
    body = "Sort {{ these }} {% bugs: $ARGUMENTS\n\n---\nMore."
    loaded = load_skill(write(tmp_path / "triage", {"SKILL.md": HEAD + body, "a/b.md": "B"}))
    skill, [step] = loaded.skill, loaded.skill.steps
    assert loaded.problems == []
    assert (skill.id, skill.conversational, skill.files) == ("triage", True, {"a/b.md": "B"})
    assert (step.instructions, step.history, step.tools) == (body, True, ())
    assert render(step.message, {"inputs": {"words": "{{ hi }}"}}) == "{{ hi }}"
    for inputs in ({}, {"words": None}, {"words": ""}):
        assert render(step.message, {"inputs": inputs}) == "Please begin."


@pytest.mark.parametrize(
    ("head", "description"),
    [
        ("\ufeff---\r\ndescription: Sorts bugs.\r\n---\r\nGo", "Sorts bugs."),
        ("\n--- \ndescription:\tSorts bugs.\n---\t\nGo", "Sorts bugs."),
        ("---\ndescription: Use when: bugs pile up\n---\nGo", "Use when: bugs pile up"),
        ("---\ndescription: Posts to #bugs\n# a remark\n---\nGo", "Posts to #bugs"),
        ("---\ndescription: >-\n  Sorts\n  bugs.\nargument-hint: [a] [b]\n---\nGo", "Sorts bugs."),
        (
            "---\ndescription:\n  Sorts bugs.\n  Use when: late\n---\nGo",
            "Sorts bugs. Use when: late",
        ),
        ('---\ndescription: "Sorts \\"bugs\\""\nx: *.py\nx: 1\n---\nGo', 'Sorts "bugs"'),
        ('---\ndescription: "Bugs" get sorted\n---\nGo', '"Bugs" get sorted'),
        ("---\ndescription: [beta] Sorts\nmetadata:\n  a: [b]\n---\nGo", "[beta] Sorts"),
        ("---\n  name: triage\n  description:Sorts\n---\nGo", "Sorts"),
    ],
)
def test_frontmatter_loads_as_people_write_it(tmp_path, head, description):
    loaded = load_skill(write(tmp_path / "triage", {"skill.md": head}))
    assert loaded.problems == []
    assert (loaded.skill.description, loaded.skill.steps[0].instructions) == (description, "Go")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# Triage", "1 error: The file has no frontmatter"),
        ("---\ndescription: Sorts\nGo", "1 error: The frontmatter never ends"),
        ("---\n---\nGo", '"description" is needed'),
        ("---\nname: a\ndescription:\n---", '3 error: "description" is needed'),
        ("---\nDescription: Sorts\n---", 'Rename "Description"'),
        (HEAD.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_what_cannot_load_names_the_cause(tmp_path, text, cause):
    loaded = load_skill(write(tmp_path / "triage", {"SKILL.md": text}))
    assert loaded.skill is None and cause in said(loaded)


def test_a_file_that_comes_or_goes_is_a_change(tmp_path):
    folder = write(tmp_path / "triage", {"SKILL.md": HEAD + "Go", "deep/a.md": "A"})
    catalog = Catalog([tmp_path])
    assert catalog.get("triage").files == {"deep/a.md": "A"}
    write(folder, {"deep/b.md": "B"})
    assert catalog.get("triage").files == {"deep/a.md": "A", "deep/b.md": "B"}
    (folder / "deep/a.md").unlink()
    assert catalog.get("triage").files == {"deep/b.md": "B"}
    write(folder, {"skill.yaml": YAML})
    assert catalog.get("triage").name == "Old"
