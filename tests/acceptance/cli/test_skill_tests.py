"""Skills' own tests, and real runs exported as such tests."""

import shutil
from pathlib import Path

import pytest
import yaml

from tests.acceptance.tools import test_mcp_loop
from tests.fakes.model import tool_calls
from tests.harness import team as teamwork
from tests.harness import terminal

cli, team = terminal.cli, teamwork.team
shared_tracker, tracker = test_mcp_loop.shared_tracker, test_mcp_loop.tracker
BUNDLED = Path(__file__).parents[3] / "skills"
GREETED = "inputs: {name: Ada}\nreplies: {greet: [Hi]}\n"
DECLINED = GREETED + "answers: [{choose: 'No, thanks'}]\n"


async def run_as_test(cli, folder, text):
    shutil.rmtree(folder / "tests", ignore_errors=True)
    (folder / "tests").mkdir()
    (folder / "tests" / "one.yaml").write_text(text, encoding="utf-8")
    return await cli("test", str(folder))


async def replays_until_changed(cli, folder, run_id, old, new):
    exported = await cli("export", run_id)
    assert exported.exit_code == 0, exported.output
    assert "1 passed, 0 failed" in (await run_as_test(cli, folder, exported.stdout)).stdout
    manifest = folder / "skill.yaml"
    manifest.write_text(manifest.read_text().replace(old, new))
    changed = await cli("test", str(folder))
    assert changed.exit_code == 1 and "one.yaml:" in changed.stdout, changed.output
    return changed.stdout


async def test_the_bundled_skills_tests_pass_and_reach_everything(cli):
    done = await cli("test", str(BUNDLED))
    assert done.exit_code == 0, done.output
    assert "No test reaches" not in done.stdout and "no tests" not in done.stdout


async def test_a_new_skill_has_a_test_that_passes_and_names_what_it_misses(cli):
    assert (await cli("new", "memo")).exit_code == 0
    done = await cli("test", "skills/memo")
    assert "1 passed, 0 failed" in done.stdout
    assert "No test reaches option “Discard”" in done.stdout


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("inputs: {name: Ada}\nexpect: {}", 'A reply is missing: step "greet"'),
        (GREETED + "expect: {}", "An answer is missing"),
        (GREETED + "answers: [{choose: Maybe}]\nexpect: {}", "one.yaml:3: There is no option"),
        (GREETED + "expect: {stauts: waiting}", 'one.yaml:3: Unknown key "stauts"'),
        ("replies: {gret: [Hi]}\nexpect: {}", 'one.yaml:1: The skill has no step "gret"'),
        (DECLINED + "expect: {}", "The status is aborted, not completed"),
        (DECLINED.replace("[Hi]", "[Hi, Ho]") + "expect: {status: aborted}", "went unused"),
        (DECLINED + "expect: {status: aborted, path: [greet]}", "+- confirm"),
        (DECLINED + "expect: {status: aborted, writes: [put]}", '"writes" differs'),
        (DECLINED + "expect: {status: aborted, that: [outputs.greeting == 1]}", 'is "Hi"'),
    ],
)
async def test_a_failure_says_what_differs_and_where(cli, tmp_path, text, said):
    done = await run_as_test(cli, shutil.copytree(BUNDLED / "greeter", tmp_path / "copy"), text)
    assert done.exit_code == 1 and said in done.stdout, done.output


async def test_an_exported_run_replays_its_child_retry_and_edit(bot, cli, ana, model, tmp_path):
    model.script("Not JSON.", '{"kind": "fix", "text": "1e3"}')
    thread = await ana.start("release-notes version=1.0")
    await thread.fill({"changes": "Fix the door"})
    await thread.fill({"content": "Edited."}, "Edit")
    await thread.ends("completed")
    await bot.stop()
    folder = shutil.copytree(BUNDLED / "release-notes", tmp_path / "copy")
    assert "+    filePath: notes/" in await replays_until_changed(
        cli, folder, thread.run_id, "releases/", "notes/"
    )


async def test_an_exported_tool_loop_fails_on_a_changed_prompt(
    deployment, cli, ana, model, tracker
):
    deployment.skill("triage", test_mcp_loop.TRIAGE)
    bot = await deployment.serve()
    calls = [test_mcp_loop.SEARCH, test_mcp_loop.create("Oil it"), test_mcp_loop.create("Sand it")]
    model.script(*map(tool_calls, calls), "It is filed.")
    thread = await ana.start("triage")
    await thread.choose("Reject")
    await thread.choose("Approve")
    await thread.ends("completed")
    await bot.stop()
    folder = deployment.folder / "skills" / "triage"
    said = await replays_until_changed(cli, folder, thread.run_id, "the door", "the gate")
    assert "+Triage the gate" in said


@pytest.mark.platforms("slack", "teams")
async def test_an_exported_run_replays_a_quorum_across_platforms(team, cli):
    team.needs(approvers=["sre"], quorum=2, allow_self=False, to="board")
    bot = await team.serve()
    thread = await team.ana.slack.start("grant")
    card = await team.on_board()
    await team.bo.press(card)
    await team.cy.press(card)
    await thread.ends("completed")
    await bot.stop()
    exported = await cli("export", thread.run_id)
    assert exported.exit_code == 0, exported.output
    assert exported.stdout.count("choose: Approve") == 2


ADVISE = """
    name: Advise
    pricing: {plan: credit_premium, credits: 5}
    memory: [{collection: runbooks, query: disk, limit: 1}]
    steps:
      - id: advise
        type: llm
        message: "Use{% for p in memory.runbooks %} {{ p.text }} ({{ p.source }}){% endfor %}"
        output: said
"""


@pytest.mark.parametrize(
    ("memory", "prompt", "said"),
    [
        ("{}", "Use", "1 passed"),
        ("{runbooks: [Trim, Over the limit]}", "Use Trim (test)", "1 passed"),
        ("[{runbooks: [{text: Trim, source: a.md}]}]", "Use Trim (a.md)", "1 passed"),
        ("{runbook: [Trim]}", "Use", 'one.yaml:1: The skill reads no collection "runbook"'),
        ("[]", "Use", "An entry is missing"),
        ("[{}, {}]", "Use", "1 of memory went unused"),
    ],
)
async def test_memory_is_scripted_and_needs_no_grant_or_payment(
    deployment, cli, memory, prompt, said
):
    deployment.skill("advise", ADVISE)
    text = f"memory: {memory}\nreplies: {{advise: [{{text: Hi, prompt: {prompt}}}]}}\nexpect: {{}}"
    done = await run_as_test(cli, deployment.folder / "skills" / "advise", text)
    assert said in done.stdout, done.output


async def test_an_exported_run_has_its_passages_and_credits_but_no_price(
    deployment, cli, ana, model
):
    deployment.skill("advise", ADVISE)
    dear = {"fast": {"model": "openai/large", "credits_per_1k_tokens": 100}}
    deployment.env["SKILLRELAY_MODEL"] = "fast"
    deployment.configure(policies=[{"memory": ["runbooks"]}], models={"available": dear})
    (deployment.folder / "disk.md").write_text("# Full\n\nTrim the disk.")
    for command in ("memory add runbooks disk.md", "credits grant slack:U0ANA 5"):
        done = await cli(*command.split())
        assert done.exit_code == 0, done.output
    await deployment.serve()
    model.script("Trim it.")
    thread = await ana.start("advise")
    await thread.question("5 credits")
    unpaid = await cli("export", thread.run_id)
    assert unpaid.exit_code == 2 and "not been paid for" in unpaid.stderr
    await thread.choose("Buy")
    await thread.ends("completed")
    test = yaml.safe_load((await cli("export", thread.run_id)).stdout)
    reply = test["replies"]["advise"][0]
    assert "answers" not in test and reply["credits"] == reply["tokens"] / 10
    folder = deployment.folder / "skills" / "advise"
    said = await replays_until_changed(cli, folder, thread.run_id, "Use", "Read")
    assert "Trim the disk. (disk.md)" in said
