import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from engine.replies import Read
from engine.skills.loader import load_skill
from engine.skills.model import Skill
from engine.skills.reads import reads_of, shows_whole
from engine.skills.schema import json_schema

ROOT = Path(__file__).parents[3]
CASES = json.loads((ROOT / "tests/cases/manifests.json").read_text("utf-8"))


@pytest.fixture
def load(tmp_path):
    def load(manifest, files=None):
        folder = tmp_path / "demo"
        for name, content in {"skill.yaml": manifest, **(files or {})}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_skill(folder)

    return load


def steps(*lines):
    return "name: Demo\nsteps:\n" + "".join(f"- {line}\n" for line in lines)


def reported(loaded, level="error"):
    return [
        str(problem).removeprefix(f"{loaded.folder}/")
        for problem in loaded.problems
        if problem.level == level
    ]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_manifest_case(load, case):
    loaded = load(case["files"]["skill.yaml"], case["files"])
    assert (loaded.skill is not None) == case["valid"], loaded.problems
    assert bool(reported(loaded)) != case["valid"]
    assert all(problem.line for problem in loaded.problems)
    if loaded.skill:
        stored = Skill.model_validate_json(loaded.skill.model_dump_json())
        assert (stored, stored.digest) == (loaded.skill, loaded.skill.digest)


def test_a_loaded_skill_needs_no_files_and_no_defaults(load):
    manifest = steps(
        "{id: a, type: llm, tool_mode: auto, model: quick, params: {x: 1}}",
        "{id: b, type: confirmation, file: 'steps\\q.md'}",
    )
    files = {
        "steps/01-a.md": "\ufeff---\r\ntools: [find]\r\ntool_mode: required\r\n---\r\nA\r\nB\r\n",
        "steps/q.md": "Go?",
    }
    skill = load(manifest + "models: {default: big, aliases: {quick: small}}", files).skill
    a, b = skill.steps
    assert (skill.id, skill.model_for(a), skill.model_for(b)) == ("demo", "small", "big")
    assert (a.message, a.tools, a.tool_mode, a.params) == ("A\nB", ("find",), "auto", {})
    assert (b.message, b.file) == ("Go?", None)
    assert [(o.label, o.action) for o in b.options] == [
        ("Continue", "continue"),
        ("Cancel", "abort"),
    ]


def test_a_default_is_read_as_its_input_s_type(load):
    inputs = "inputs: [{name: a, default: 1.10}, {name: b, type: boolean, default: no}]"
    skill = load(steps("{id: a, type: llm, message: Hi}") + inputs).skill
    assert [item.default for item in skill.inputs] == ["1.10", False]


def test_problems_name_the_file_the_line_and_what_was_meant(load):
    manifest = """\
name: Demo
inputs: [{name: topic}]
steps:
- id: draft
  type: llm
  file: p.md
  output: text
- id: review
  type: confirmation
  message: |
    Here it is:
    {{ outputs.txet }}
    {{ outputs.draft }}
  options:
  - {label: Again, action: goto, goto_step: drfat}
"""
    prompt = "---\ntools: []\n---\n\nWrite about\n{{ inputs.topik }}\n"
    assert reported(load(manifest, {"p.md": prompt})) == [
        'skill.yaml:12: There is no output "txet". Did you mean "text"?',
        'skill.yaml:13: "draft" is a step, not an output. Read its output "text".',
        'skill.yaml:15: "goto_step" names an unknown step "drfat". Did you mean "draft"?',
        'p.md:6: There is no input "topik". Did you mean "topic"?',
    ]


def test_a_later_output_is_in_scope_only_inside_its_loop(load):
    again = "options: [{label: Again, action: goto, goto_step: b}]"
    loaded = load(
        steps(
            "{id: a, type: llm, message: '{{ said }}'}",
            "{id: b, type: llm, message: '{{ said }}'}",
            "{id: c, type: confirmation, message: '{{ last }}', output: said, " + again + "}",
            "{id: d, type: llm, message: Hi, output: last}",
        )
    )
    assert [error.split(":")[1] for error in reported(loaded)] == ["3", "5"]


LLM = "{id: a, type: llm, message: Hi}"
GO = "{label: Go, action: continue}"


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (steps("{id: inputs, type: llm, message: Hi}"), "is a name in templates"),
        (steps("{id: a, type: llm, message: ' '}"), "is empty"),
        (steps("{id: a, type: llm}"), "or the file steps/01-a.md"),
        (steps("{id: a, type: llm, file: /p.md}"), "outside the skill"),
        (steps("{id: a, type: llm, file: 'https://example.com/p.md'}"), "outside the skill"),
        (steps("{id: a, type: tool, tool: t, tools: [u]}"), "is for llm steps"),
        (steps(LLM) + "id: 'x onload=y'", "may not hold"),
        (steps(LLM) + "inputs: [{name: a}, {name: a}]", "used twice"),
        (steps(LLM) + "inputs: [{name: a, source: selection}]", 'Unknown key "source"'),
        (steps(LLM) + "inputs: [{name: a, type: number, default: x}]", "must be a number"),
        (steps(LLM) + "tools: {aliases: {a: 'b?', b: a}}", "a → b → a"),
        (steps(LLM) + "output: {to: termnal}", 'Did you mean "terminal"'),
        (steps(LLM) + f"inputs: [{'{name: a},' * 41}]", "at most 40"),
        (steps(f"{{id: a, type: confirmation, options: [{(GO + ',') * 51}]}}"), "at most 50"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_is_an_error(load, manifest, expected):
    [error] = reported(load(manifest))
    assert expected in error


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (
            steps(f"{{id: a, type: confirmation, message: Hi, options: [{GO}, {GO}]}}"),
            "Two options",
        ),
        (steps("{id: a, type: llm, message: Hi, tools: [t, t]}"), "listed twice"),
        (steps("{id: a, type: llm, message: Hi, when: 'false'}"), "always false"),
        (steps("{id: a, type: llm, message: Hi, tool: t}"), "does nothing"),
        (steps("{id: a, type: tool, tool: t, params: {to: ../x}}"), "leave the workspace"),
        (steps("{id: a, type: llm, message: Hi, output: x}") + "inputs: [{name: x}]", "also an"),
        (steps(LLM) + "inputs: [{name: a, type: number, enum: [1]}]", "meant for text"),
        (steps(LLM) + "inputs: [{name: a, pattern: '(a+)+'}]", "repeats a repeat"),
        (steps(LLM) + "inputs: [{name: a, pattern: x, default: y}]", "is not used"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_doubtful_skill_loads_with_a_warning(load, manifest, expected):
    loaded = load(manifest)
    [warning] = reported(loaded, "warning")
    assert loaded.skill and expected in warning


def test_a_link_is_followed_only_inside_the_skill_s_folder(load, tmp_path):
    (tmp_path / "demo").mkdir()
    (tmp_path / "private.md").write_text("Private")
    (tmp_path / "demo/out.md").symlink_to(tmp_path / "private.md")
    (tmp_path / "demo/in.md").symlink_to("real.md")
    manifest = steps("{id: a, type: llm, file: in.md}", "{id: b, type: llm, file: out.md}")
    assert reported(load(manifest, {"real.md": "Hi"})) == [
        'skill.yaml:4: The file "out.md" is a link out of the skill\'s folder. Copy the file in.'
    ]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_a_file_in_another_encoding_is_refused_with_the_remedy(load, encoding):
    loaded = load(steps("{id: a, type: llm, file: p.md}"), {"p.md": "Café".encode(encoding)})
    assert "Save it as UTF-8" in reported(loaded)[0]


def test_the_fields_read_from_an_output_are_known(load):
    skill = load(
        steps(
            "{id: a, type: llm, message: Hi, output: x}",
            "{id: b, type: llm, message: '{{ x.title }} {% if x.note %}!{% endif %} {{ x }}'}",
            "{id: c, type: tool, tool: t, when: x.urgent, params: {p: '{{ x.who }}{{ x.title }}'}}",
        )
        + "output: {summary: '{{ outputs.x.body.text }}'}"
    ).skill
    assert set(reads_of(skill, "x")) == {
        Read(("title",), False),
        Read(("note",), True),
        Read(("urgent",), True),
        Read(("who",), True),
        Read(("body", "text"), False),
    }


@pytest.mark.parametrize(
    ("template", "shown"),
    [
        ("Draft: {{ outputs.x }}", True),
        ("{{- x | strip -}}", True),
        ("{{ x.title }}", False),
        ("{{ x | truncate: 20 }}", False),
        ("{% if x %}Done{% endif %}", False),
        ("{% if skill.name == 'Other' %}{{ x }}{% endif %}", False),
        ("{% raw %}{{ x }}{% endraw %}", False),
        (None, False),
    ],
)
def test_an_output_counts_as_shown_only_if_all_of_it_surely_is(load, template, shown):
    skill = load(steps("{id: a, type: llm, message: Hi, output: x}")).skill
    assert shows_whole(skill, template, "x") is shown


def test_the_schema_accepts_the_bundled_skills_and_refuses_mistakes():
    validator = jsonschema.Draft202012Validator(json_schema())
    validator.check_schema(validator.schema)
    manifests = [
        yaml.safe_load(file.read_text("utf-8")) for file in sorted(ROOT.glob("skills/*/skill.yaml"))
    ]
    assert manifests and all(validator.is_valid(manifest) for manifest in manifests)
    for mistake in ({"onError": "abort"}, {"models": {"default": None}}, {"steps": []}):
        assert not validator.is_valid(manifests[0] | mistake)


def test_the_manual_s_example_loads_and_the_manual_names_every_key(load):
    pages = ["skill-format.md", "approvals.md", "composing.md", "messages.md", "asking.md"]
    manual = "".join((ROOT / "docs" / page).read_text("utf-8") for page in pages)
    assert load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1]).skill
    schema = json_schema()
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part["properties"]}
    assert [key for key in keys if not re.search(rf"[`.]{key}[`.]", manual)] == []
