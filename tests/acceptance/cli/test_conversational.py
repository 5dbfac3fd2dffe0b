"""Conversational skills under run, export, check and doctor."""

import json

from bots.api.calls import ApiCaller
from engine.skills.loader import load_skill
from engine.skills.schema import json_schema
from skillrelay.settings import load_settings
from skillrelay.wiring import wired
from tests.fakes.model import offered, tool_calls
from tests.harness import terminal

cli = terminal.cli

HELPDESK = """\
name: Helpdesk
conversational: true
inputs: [{name: words}]
steps:
  - id: reply
    type: llm
    message: "{{ inputs.words }}"
    history: true
    tools: ["skiller_create*", "tracker_*", "trakcer_*"]
    skills: [jot, refnud]
"""
NOTE = """\
name: Note
inputs: [{name: text}]
steps:
  - {id: save, type: tool, tool: createFile, params: {filePath: n.md, content: "{{ text }}"}}
"""
TUTOR = "---\ndescription: Teaches.\n---\nTeach."


def write(deployment, **skills):
    for id, text in skills.items():
        (folder := deployment.folder / "skills" / id).mkdir(parents=True)
        (folder / ("SKILL.md" if text.startswith("---") else "skill.yaml")).write_text(text)


async def test_a_turn_writes_and_hands_over_and_both_runs_export(cli, deployment, model):
    write(deployment, helpdesk=HELPDESK, jot=NOTE)
    deployment.configure(policies=[{"skills": ["jot"], "approval": "none"}])
    model.script(
        tool_calls(("skiller_createFile", {"filePath": "a.md"})),
        tool_calls(("skiller_createFile", {"filePath": "a.md", "content": "A"})),
        tool_calls(("skill_jot", {"text": "B"})),
        "Over to Note.",
        "Hello.",
    )
    waiting = await cli("run", "helpdesk", "set", "x=1", "--choose", "Approve", "--json")
    turn = json.loads(waiting.stdout)
    [note] = turn["started"]
    assert (waiting.exit_code, turn["status"], note["status"]) == (3, "completed", "waiting")
    assert (turn["inputs"], turn["reply"]) == ({"words": "set x=1"}, "Over to Note.")
    assert f"resume {note['run_id']}" in waiting.stderr
    assert "Nobody has pressed Run" in (await cli("export", note["run_id"])).stderr

    assert (await cli("resume", note["run_id"], "--choose", "Run")).exit_code == 0
    assert [f.read_text() for f in sorted(deployment.folder.glob("workspace/*.md"))] == ["A", "B"]
    for run in (note, turn):
        exported = await cli("export", run["run_id"])
        assert exported.exit_code == 0, exported.output
    assert "text: B" in exported.stdout and "without earlier messages" in exported.stderr
    assert "via helpdesk" in (await cli("runs")).stdout

    again = await cli("run", "helpdesk", "hi")
    assert (again.exit_code, again.stdout.split()[-1]) == (0, "Hello.")
    assert "x=1" not in str(model.requests[-1])


async def test_a_skill_md_that_is_kept_for_people_is_offered_to_no_model(cli, deployment, model):
    kept = TUTOR.replace("\n---", "\ndisable-model-invocation: true\n---")
    write(deployment, tutor=TUTOR, kept=kept)
    deployment.configure(assistant={"skills": ["tutor", "kept"]})
    model.script("Hello.", "Let us begin.")
    await cli("run", "assistant", "hi")
    assert offered(model.requests[-1]) == ["skill_tutor"]
    assert "Let us begin." in (await cli("run", "kept")).stdout


async def test_check_tells_what_patterns_and_the_assistant_allow(cli, deployment):
    write(deployment, helpdesk=HELPDESK, jot=NOTE, tutor=TUTOR)
    deployment.configure(
        mcp_servers={"tracker": {"command": "absent"}},
        admins=["slack:U1"],
        assistant={"skill": "jot", "tools": ["tracker_*", "wiki_*"], "skills": ["nope-*"]},
        destinations={"ops": {"slack": "C1"}},
        schedules=[{"skill": "helpdesk", "cron": "0 9 * * *", "to": "ops", "owner": "slack:U1"}],
        policies=[
            {"tools": ["tracker_delete*"], "approval": {"approvers": ["slack:U1"]}},
            {"skills": ["assistant"], "approval": {"approvers": ["slack:U2"]}},
        ],
    )
    found = json.loads((await cli("check", "skills/helpdesk", "skills/tutor", "--json")).stdout)
    said = [f"{each['skill']}: {each['message']}" for each in found]
    writes = '"reply" lets the model write with'
    for expected in (
        f"helpdesk: {writes} skiller_createFile, which needs the approval of the requester.",
        f"helpdesk: {writes} tracker_*, which needs the approval of the requester.",
        f"helpdesk: {writes} tracker_delete*, which needs the approval of slack:U1.",
        f"tutor: {writes} tracker_*, which needs the approval of the requester; and of slack:U2.",
        'helpdesk: "trakcer_*" matches no tool.',
        'helpdesk: "refnud" matches no skill.',
        'None: The assistant cannot answer. The skill "jot" is not conversational.',
        'None: assistant.tools: "wiki_*" matches no tool.',
        'None: assistant.skills: "nope-*" matches no skill.',
        "None: helpdesk is conversational",
    ):
        assert any(line.startswith(expected) for line in said), (expected, said)
    assert sum(each["level"] == "warning" for each in found) == 6
    doctor = " ".join((await cli("doctor")).stdout.split())
    assert '"jot" is not conversational' in doctor and "helpdesk is conversational" in doctor


def test_internal_keys_and_a_pattern_on_a_tool_step_are_refused(tmp_path):
    for text, fault in (
        (NOTE + "is_from_markdown: true", 'Unknown key "is_from_markdown"'),
        (NOTE + "files: {a: b}", 'Unknown key "files"'),
        (NOTE.replace("createFile", '"create*"'), "takes no pattern"),
    ):
        (tmp_path / "skill.yaml").write_text(text)
        loaded = load_skill(tmp_path)
        assert loaded.skill is None and fault in loaded.problems[0].message
    schema = json.dumps(json_schema())
    assert '"history"' in schema and '"is_from_markdown"' not in schema and '"files"' not in schema


async def test_a_token_for_every_skill_is_offered_no_conversational_one(
    tmp_path, redis_url, monkeypatch
):
    monkeypatch.setenv("REDIS_URL", redis_url)
    config = tmp_path / "skillrelay.yaml"
    config.write_text(json.dumps({"api_tokens": {"ci": {"token": "t" * 20, "skills": ["*"]}}}))
    async with wired(load_settings(config)) as app:
        ids = [skill.id for skill in await ApiCaller(app.relay, app.watch, "ci").skills()]
    assert "greeter" in ids and not {"assistant", "shift-handover"} & set(ids)


async def test_the_assistant_key_with_no_value_says_what_to_write(cli, deployment):
    (deployment.folder / "bare.yaml").write_text("assistant:\n")
    assert 'write "assistant: {}"' in (await cli("list", "--config", "bare.yaml")).stderr


async def test_doctor_doubts_a_model_that_does_not_call_a_tool(cli, deployment, model):
    deployment.configure(assistant={"tools": ["skiller_*"]})
    model.script("ready", "I have pinged it.", "ready", tool_calls(("ping", {})))
    assert "may make up" in " ".join((await cli("doctor")).stdout.split())
    assert "may make up" not in " ".join((await cli("doctor")).stdout.split())
