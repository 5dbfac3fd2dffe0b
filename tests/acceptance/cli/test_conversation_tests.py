"""skillrelay test, on conversational skills."""

import json

import pytest

from engine.conversation import Assistant
from engine.skills.conversational import equipped
from engine.skills.loader import load_skill
from engine.testing.suite import run_test
from skillrelay.settings import BUNDLED
from tests.harness import terminal

cli = terminal.cli

ASSISTANT = load_skill(BUNDLED / "assistant").skill


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        ("replies: [Hi], expect: {reply: Ho}", '"reply" differs'),
        ("replies: [Hi], expect: {shown: [Goodbye]}", "was not shown: Goodbye"),
        ("replies: [Hi], expect: {not_shown: [Morning]}", "was shown: Morning"),
        ("replies: [Hi], expect: {offered: [a_c]}", "not offered a_c. It had: a_b, refund."),
        ("replies: [Hi], expect: {not_offered: ['a_*']}", "was offered a_*"),
        ("replies: [Hi], expect: {not_offered: [a_c]}", "has no a_c, so this cannot fail"),
        (
            "replies: [{calls: [{tool: refund, arguments: {n: 4711}}]}, Hi], "
            "expect: {not_shown: ['4711']}",
            "was shown: 4711",
        ),
        ("replies: [Hi], expect: {started: [refund]}", '"started" differs'),
        (
            "replies: [{calls: [{tool: refund, arguments: {n: x}}]}, Hi], "
            "expect: {started: [refund]}",
            "differs",
        ),
        ("replies: [{calls: [{tool: a_c}]}, Hi], tools: [ok]", "not offered a_c, so this call"),
        ("replies: [{calls: [{tool: a_b}]}, Hi]", "An answer is missing"),
        ("replies: {rply: [Hi]}", 'no step "rply"'),
        ("attachments: [absent.png]", "absent.png cannot be read"),
        ("attachments: [../skill.yaml]", "outside the test's folder"),
    ],
)
async def test_a_message_that_goes_otherwise_fails_at_its_line(message, fault, tmp_path):
    text = (
        "toolbox: {a_b: {}}\nskills: {refund: {inputs: [{name: n, type: number}]}}\n"
        f"messages:\n- {{says: Morning, replies: [Hello]}}\n- {{says: Well, {message}}}\n"
    )
    problems = (await run_test(ASSISTANT, text, str(tmp_path / "test.yaml"))).problems
    assert fault in " ".join(p.message for p in problems)
    assert {p.line for p in problems} == {5}


async def test_past_forty_tools_the_model_searches_and_calls_what_it_finds(tmp_path):
    toolbox = {f"crm_list{n}": {"read_only": True} for n in range(41)}
    toolbox["crm_refund"] = {"read_only": True, "description": "Finds money paid back."}
    search = {"tool": "search_tools", "arguments": {"query": "money"}}
    call = {"tool": "call_tool", "arguments": {"name": "crm_refund", "arguments": "{}"}}
    message = {
        "says": "Any refunds?",
        "replies": [{"calls": [search]}, {"calls": [call]}, "Two."],
        "tools": ["Orders 7 and 9"],
        "expect": {"shown": ["money paid back", "Orders 7 and 9"], "not_shown": ["crm_list3"]},
    }
    text = json.dumps({"toolbox": toolbox, "messages": [message]})
    skill = equipped(ASSISTANT, Assistant(tools=("crm_*",)))
    assert (await run_test(skill, text, str(tmp_path / "test.yaml"))).problems == []


async def test_a_real_model_gets_a_skill_md_with_its_thread_and_picture(cli, deployment, model):
    folder = deployment.folder / "skills" / "tutor"
    (folder / "tests").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\ndescription: Teaches.\n---\nTeach $ARGUMENTS.")
    (folder / "tests" / "knot.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (folder / "tests" / "two.yaml").write_text(
        "messages:\n- {says: knots}\n"
        "- {from: bo, says: This one, attachments: [knot.png], expect: {reply: A hitch.}}\n"
    )
    model.script("Start with a bowline.", "A hitch.")
    result = await cli("test", "skills/tutor", "--live")
    assert result.exit_code == 0, result.output
    sent = str(model.requests[-1])
    assert "two.yaml" not in sent
    assert "Teach knots." in str(model.requests[0]) and "Teach knots." not in sent
    assert "> knots" in model.requests[-1]["messages"][0]["content"]
    assert "bowline" in sent and "data:image/png" in sent
