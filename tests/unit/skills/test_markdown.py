"""A folder with a SKILL.md: how it loads, what it holds, and what it never overrides."""

import json

import pytest

from engine.packages.package import Package
from engine.packages.sources import package_at
from engine.skills.catalog import Catalog
from engine.skills.loader import load_skill
from engine.templates import render
from engine.tools.types import ToolError
from engine.tools.workspace import Workspace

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
        ("---\n\x1b[1mdescription: Sorts\n---", "2 error: This line holds a terminal's colour"),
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


def test_only_the_folder_s_own_plain_text_is_pinned_and_the_rest_is_named(tmp_path):
    head = "---\nname: Triage\ndescription: " + "x" * 1025 + "\nallowed-tools: Bash(*)\n---\n"
    folder = write(
        tmp_path / "triage",
        {
            "SKILL.md": head + "Now: !`date`",
            "notes.md": "\ufeffA\r\nB",
            "scripts/sort.py": "print(1)",
            "film.mp4": bytes(6_000_000),
            "latin.txt": "café".encode("latin-1"),
            "huge.csv": "é" * 500_001,
            ".env": "TOKEN=secret",
            ".git/config": "secret",
            "node_modules/a/index.js": "a",
        }
        | {f"icons/{n}.png": b"\x89PNG" for n in range(501)},
    )
    write(tmp_path, {"outside/secret.md": "secret"})
    links = {"out.md": "../outside/secret.md", "out": "../outside", "env": ".env", "loop": "."}
    for name, target in (links | {"same.md": "notes.md"}).items():
        (folder / name).symlink_to(target)
    loaded = load_skill(folder)
    texts = {"notes.md": "A\nB", "same.md": "A\nB", "scripts/sort.py": "print(1)"}
    assert (loaded.id, loaded.skill.files, loaded.skill.steps[0].tools) == ("triage", texts, ())
    for words in (
        '2 warning: "name" is "Triage"',
        '3 warning: "description" is over',
        '4 warning: "allowed-tools" grants nothing',
        "Scripts are never run. The model can only read scripts/sort.py.",
        "!`…` is never run",
        '"latin.txt" is not UTF-8',
        '"huge.csv" is over 1,000,000 bytes',
        "Links are left out: env, loop, out, out.md.",
        "info: Binary files are left out: film.mp4, icons/0.png",
        "left out: .env, .git, node_modules.",
    ):
        assert words in said(loaded)
    write(folder, {f"more/{n}.md": "" for n in range(500)})
    assert "error: The folder holds over 500 text files" in said(load_skill(folder))


def test_it_never_hides_or_overrides_a_skill_yaml(tmp_path):
    ids = ("later", "bundled", "installed", "broken", "beside", "twice")
    write(tmp_path / "first", {f"{id}/SKILL.md": HEAD + "First" for id in ids})
    write(tmp_path / "first", {"SKILL.md": "A stray file", "beside/skill.yaml": YAML})
    write(tmp_path / "second", {"later/skill.yaml": YAML, "broken/skill.yaml": "name: ["})
    write(tmp_path / "second", {"twice/SKILL.md": HEAD + "Second"})
    write(tmp_path / "bundled", {"bundled/skill.yaml": YAML})
    catalog = Catalog([tmp_path / "first", tmp_path / "second"], tmp_path / "bundled")
    packages = [
        Package("installed", "1.0.0", {"skill.yaml": YAML}),
        Package("installed", "9.0.0", {"SKILL.md": "---\ndescription: A\nversion: 9\n---\nGo"}),
    ]
    catalog.set_installed({package.ref: package.loaded for package in packages})
    assert {each.id: each.skill and each.skill.name for each in catalog.all()} == {
        **dict.fromkeys(ids, "Old"),
        "broken": None,
        "twice": "twice",
    }
    assert catalog.get("twice").steps[0].instructions == "First"
    warned = [each.id for each in catalog.at(tmp_path / "first") if "This id means" in said(each)]
    assert warned == ["broken", "bundled", "installed", "later"]


def test_the_file_tools_keep_out_of_what_a_pattern_matches_or_would(tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "linked").symlink_to(tmp_path / "elsewhere", True)
    (tmp_path / "elsewhere").mkdir()
    workspace = Workspace(tmp_path, False, [tmp_path / "plugins/*/skills"])
    for folder in ("plugins/unborn/skills", "Plugins/a/SKILLS", "elsewhere/skills"):
        with pytest.raises(ToolError, match="own skills"):
            workspace.locate(f"{folder}/mine/SKILL.md")
    assert workspace.locate("plugins/a/notes.md").inside


def test_no_secret_file_is_pinned_or_packaged(tmp_path):
    key = "-----BEGIN PRIVATE KEY-----\n" + "A" * 64
    secrets = {"prod.env": "A=1", "skillrelay.yaml": "{}", "a/Credentials.json": "{}"}
    secrets |= {"id_rsa": key, "account.json": json.dumps({"private_key": key})}
    guide = {"guide.md": "A key begins with -----BEGIN PRIVATE KEY-----\n..."}
    folder = write(tmp_path / "triage", {"SKILL.md": HEAD, "node_modules/a.js": "a"} | guide)
    (write(folder, secrets) / "modules").symlink_to("node_modules")
    loaded, package = load_skill(folder), package_at(str(folder))
    assert loaded.skill.files == guide and package.texts == {"SKILL.md": HEAD} | guide
    assert package.loaded.skill.version == package.version == loaded.skill.version
    assert all(path in said(loaded) and path in str(package.left_out) for path in secrets)


@pytest.mark.parametrize(("value", "is_for_models"), [("true", False), ("false", True)])
def test_its_author_can_keep_it_for_people(tmp_path, value, is_for_models):
    text = f"---\ndescription: Deploys.\ndisable-model-invocation: {value}\n---\nGo"
    assert (
        load_skill(write(tmp_path / "a", {"SKILL.md": text})).skill.is_for_models == is_for_models
    )
