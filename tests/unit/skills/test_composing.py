import json
import re
from pathlib import Path

import pytest

from engine.approvals.policies import Policy
from engine.approvals.roster import Roster
from engine.approvals.rules import Rules
from engine.refusal import InvalidValues, Refused
from engine.review.writes import writes_of
from engine.skills.arguments import parse_arguments
from engine.skills.catalog import Catalog
from engine.skills.inputs import prepare, read_form
from engine.skills.model import Input, Skill
from engine.skills.reads import reads_of
from engine.skills.schema import json_schema
from engine.tools.settings import McpServer

ASK = "id: a, type: llm, message: Hi"
CALL = "id: c, type: skill, ref: child"


@pytest.fixture
def write(tmp_path):
    def write(name, *steps, more=""):
        """The first step is on line 3."""
        folder = tmp_path / name
        folder.mkdir(parents=True, exist_ok=True)
        listed = "".join(f"- {{{step}}}\n" for step in steps)
        (folder / "skill.yaml").write_text(f"name: N\nsteps:\n{listed}{more}")
        return folder

    return write


@pytest.fixture
def catalog(tmp_path):
    return Catalog([tmp_path])


def test_called_is_flat_and_follows_an_edit_at_any_depth(write, catalog):
    write("parent", CALL)
    write("child", "id: c, type: skill, ref: leaf@1.0.0")
    write("leaf", ASK)
    first = catalog.get("parent")
    assert {ref: s.called for ref, s in first.called.items()} == {"child": {}, "leaf@1.0.0": {}}
    assert catalog.get("parent") is first
    assert Skill.model_validate_json(first.model_dump_json()).digest == first.digest
    write("leaf", f"{ASK} again")
    assert catalog.get("parent").digest != first.digest
    write("leaf", ASK, more="version: 2.0.0")
    with pytest.raises(Refused, match=r"parent/skill.yaml:3: In child/skill.yaml:3: .* 2.0.0, not"):
        catalog.get("parent")


def test_an_edit_to_an_equal_value_of_another_type_is_noticed(write, catalog):
    for written in ("1", "true"):
        write("p", f"id: a, type: tool, tool: t, params: {{x: {written}}}")
        assert json.dumps(catalog.get("p").steps[0].params["x"]) == written


def test_a_folder_s_children_are_its_siblings_first(write, tmp_path):
    parent = write("work/parent", CALL, "id: d, type: skill, ref: other")
    write("work/child", ASK, more="version: 2.0.0")
    write("offered/child", ASK)
    write("offered/other", ASK)
    [loaded] = Catalog([tmp_path / "offered"]).at(parent)
    versions = {ref: skill.version for ref, skill in loaded.skill.called.items()}
    assert versions == {"child": "2.0.0", "other": "1.0.0"}


def test_a_child_s_input_from_the_chat_need_not_be_given(write, catalog):
    write("child", ASK, more="inputs: [{name: log, from: thread}]")
    write("parent", CALL)
    assert list(catalog.get("parent").called) == ["child"]


def test_calls_nest_five_deep_even_where_a_shorter_way_leads_to_the_same_skill(write, catalog):
    write("s6", ASK)
    for level in range(6):
        write(f"s{level}", "id: b, type: skill, ref: s6", f"id: c, type: skill, ref: s{level + 1}")
    assert len(catalog.get("s1").called) == 5
    with pytest.raises(Refused, match="may nest 5 deep"):
        catalog.get("s0")


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ("type: skill", 'needs "ref"'),
        ("type: skill, ref: '{{ n }}'", "no template"),
        ("type: skill, ref: chlid", 'Did you mean "child"'),
        ("type: skill, ref: parent", "cycle: parent → parent"),
        ("type: skill, ref: child", 'needs the input "n"'),
        ("type: skill, ref: child, inputs: {n: 1, m: 2}", 'has no input "m"'),
        ("type: skill, ref: child, inputs: {n: many}", '"n" must be a number'),
        ("type: skill, ref: child, inputs: {n: '{{ prior_outputs.x }}'}", 'no output "x"'),
        (
            "type: skill, ref: child, inputs: {n: 1}, response_format: conversational_output",
            "output.summary",
        ),
        ("type: llm, message: '{{ item }}'", '"item" exists only'),
        ("type: llm, message: Hi, for_each: '{{ item }}'", '"item" exists only'),
        ("type: llm, message: Hi, for_each: [1], approval: {message: '{{ item }}'}", "exists only"),
        ("type: llm, message: Hi, for_each: inputs.names", "must be a list"),
        ("type: llm, message: '{{ runtime_vars }}'", "only in a step of type skill"),
        ("type: llm, message: '{{ errors.b.message }}'", "does not exist yet"),
        ("type: llm, message: '{{ errors.a.text }}'", "errors.a.message"),
        ("type: llm, message: Hi, depends_on: b", "not an earlier step"),
        ("type: llm, message: Hi, depends_on: [a, {step: z}]", '"depends_on" names "z"'),
        ("type: llm, message: Hi, error_handler: {action: goto, goto_step: z}", "unknown step"),
        ("type: llm, message: Hi, output_schema: {type: text}", 'no type "text"'),
        ("type: llm, message: Hi, output_schema: {type: [string, null]}", "needs quotes"),
        ("type: llm, message: Hi, output_schema: {items: {$ref: '#/x'}}", "not part of it"),
        ("type: llm, message: Hi, output_schema: {pattern: '('}", "cannot be used"),
        ("type: llm, message: Hi, examples: [{file: no.md}]", "does not exist"),
        ("type: llm, message: Hi, examples: [{file: ../child/skill.yaml}]", "outside the skill"),
        ("type: confirmation, message: Hi, for_each: []", "cannot work"),
        ("type: confirmation, message: Hi, run_mode: propose", "cannot work"),
        ("type: confirmation, message: Hi, retry_policy: {}", "cannot work"),
    ],
)
def test_what_cannot_work_is_refused_with_its_line(write, catalog, step, reason):
    write("child", ASK, more="inputs: [{name: n, type: number}, {name: why, prompt: Why}]")
    write("parent", ASK, f"id: b, {step}")
    with pytest.raises(Refused, match=f"parent/skill.yaml:4: .*{re.escape(reason)}"):
        catalog.get("parent")


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ("output: {data: {x: ['{{ outputs.x }}']}}", 'no output "x"'),
        ("output: {schema: {required: x}}", "not a valid JSON Schema"),
        ("inputs: [{name: x, schema: {type: 3}, default: a}]", "not a valid JSON Schema"),
        ("inputs: [{name: x, type: object, schema: {required: [k]}, default: {}}]", "required"),
    ],
)
def test_contracts_are_checked_at_load(write, catalog, more, reason):
    write("parent", ASK, more=more)
    with pytest.raises(Refused, match=f"skill.yaml:4: .*{reason}"):
        catalog.get("parent")


def test_a_handler_that_goes_back_lets_the_loop_read_its_errors_and_outputs(write, catalog):
    again = "error_handler: {action: goto, goto_step: a}"
    write(
        "loop",
        "id: a, type: llm, message: '{% if errors.b %}{{ errors.b.message }}{{ x }}{% endif %}'",
        f"id: b, type: llm, message: Hi, output: x, {again}",
    )
    assert [loaded.problems for loaded in catalog.all()] == [[]]


@pytest.mark.parametrize("name", ["item", "errors", "prior_outputs"])
def test_a_skill_s_own_names_come_before_the_added_ones(write, catalog, name):
    read = f"id: b, type: llm, message: '{{{{ {name}.title }}}}'"
    write("by-input", read, more=f"inputs: [{{name: {name}}}]")
    write("by-output", f"{ASK}, output: {name}", read)
    assert [loaded.problems for loaded in catalog.all()] == [[], []]
    assert [r.path for r in reads_of(catalog.get("by-output"), name)] == [("title",)]


def test_fields_read_by_the_new_keys_are_asked_of_the_model(write, catalog):
    write("child", ASK, more="inputs: [{name: n}]")
    each = "for_each: '{{ item.all }}', inputs: {n: '{{ prior_outputs.item.n }}{{ item.own }}'}"
    write("p", f"{ASK}, output: item", f"{CALL}, {each}", more="output: {data: ['{{ item.d }}']}")
    assert {r.path for r in reads_of(catalog.get("p"), "item")} == {("all",), ("n",), ("d",)}


def test_examples_are_inlined_as_they_are_and_follow_their_files(write, catalog):
    file = write("p", f"{ASK}, examples: [{{file: e.md}}]") / "e.md"
    for text in ("{{ not a template", "Changed"):
        file.write_text(f"{text}\n")
        assert catalog.get("p").steps[0].examples[0].text == text


def test_the_json_schema_offers_no_internal_key():
    schema = json_schema()
    assert "called" not in schema["properties"]
    assert "text" not in schema["$defs"]["Example"]["properties"]


def test_the_manual_s_example_links(write, catalog):
    manual = (Path(__file__).parents[3] / "docs/composing.md").read_text("utf-8")
    (write("report") / "skill.yaml").write_text(re.search(r"```yaml\n(.*?)```", manual, re.S)[1])
    write("derive-period", ASK, more="version: 1.2.0\ninputs: [{name: date}]")
    assert list(catalog.get("report").called) == ["derive-period@1.2.0"]


WHOLE = {"$defs": {"n": {"type": "integer"}}, "properties": {"n": {"$ref": "#/$defs/n"}}}
TYPED = [
    Input(name="o", type="object", schema=WHOLE),
    Input(name="ids", type="array", required=False, schema={"items": {"type": "integer"}}),
    Input(name="note", required=False),
]


@pytest.mark.parametrize(
    "text",
    [
        '{"n": 3, "s": "a b"} [1, 2] 7',
        "o={“n”: “3”, “s”: “a b”} 1,2 7",
        """note=7 '{"n": 3, "s": "a b"}' ids=1,2""",
    ],
)
def test_json_is_typed_as_an_argument(text):
    values, _ = prepare(TYPED, parse_arguments(TYPED, text))
    assert values == {"o": {"n": 3, "s": "a b"}, "ids": [1, 2], "note": "7"}


def test_given_inputs_are_fitted_without_loss():
    values, _ = prepare(TYPED, {"o": {"n": "3"}, "ids": ["1"], "note": 3})
    assert json.dumps(values) == '{"o": {"n": 3}, "ids": [1], "note": "3"}'


@pytest.mark.parametrize("text", ['{"n": 2.5}', '{"n": ', "[1]", '{"x": NaN}', "words"])
def test_a_bad_object_is_refused_by_name(text):
    with pytest.raises(Refused, match='The input "o"'):
        prepare(TYPED, {"o": text})
    with pytest.raises(InvalidValues, match='"o"'):
        read_form(TYPED, {"o": text})


def listed_writes(folder, *policies):
    rules = Rules(policies=tuple(map(Policy.model_validate, policies)), roster=Roster())
    servers = {name: McpServer(command="absent", read_only=["get*"]) for name in ("iam", "wiki")}
    [loaded] = Catalog([]).at(folder)
    return [(write.line, write.message) for write in writes_of(loaded, rules, servers)]


def test_every_kind_of_write_is_listed_and_no_read(write):
    child = write("child", "id: w, type: tool, tool: createFile")
    parent = write(
        "parent",
        f"{ASK}, tools: [iam_get, 'give?']",
        CALL,
        more="output: {summary: S, to: 'file:a.md'}\ntools: {aliases: {give: iam_grant}}",
    )
    policies = [
        {"tools": ["iam_g*t"], "approval": {"approvers": "sre", "quorum": 2, "allow_self": False}},
        {"skills": ["child"], "approval": "none"},
    ]
    needs, file = "which needs the approval of", "can write with skiller_createFile,"
    assert listed_writes(parent, *policies) == [
        (3, f'"a" lets the model write with iam_grant, {needs} 2 of sre (not the requester).'),
        (4, f'"c/w" (in child) {file} {needs} the requester.'),
        (5, f'"output.to" {file} {needs} the requester.'),
    ]
    assert listed_writes(child, *policies) == [(3, f'"w" {file} which needs NO approval.')]


def test_a_caller_s_impact_reaches_its_child_s_writes(write):
    write("child", "id: w, type: tool, tool: createFile")
    parent = write("parent", f"{CALL}, impact_level: medium")
    [(_, message)] = listed_writes(parent, {"impact": "medium", "approval": {"approvers": "sre"}})
    assert message.endswith("the approval of sre.")


def test_a_bare_name_is_listed_with_each_policy_that_it_may_meet(write):
    folder = write("p", "id: w, type: tool, tool: put")
    [(_, message)] = listed_writes(folder, {"tools": ["wiki_*"], "approval": "none"})
    assert message.endswith(
        "uncertain. As iam_put it needs the approval of the requester. "
        "As wiki_put it needs NO approval."
    )
