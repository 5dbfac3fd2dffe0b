"""Skills' own tests, and real runs exported as such tests."""

import shutil
from pathlib import Path

import pytest

from tests.acceptance import test_mcp_loop
from tests.fakes.model import tool_calls
from tests.harness import team as teamwork
from tests.harness import terminal

cli, team = terminal.cli, teamwork.team
shared_tracker, tracker = test_mcp_loop.shared_tracker, test_mcp_loop.tracker
BUNDLED = Path(__file__).parents[2] / "skills"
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
