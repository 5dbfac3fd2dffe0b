"""The commands that run no skill."""

import json
import re
import socket
import subprocess
import sys
from importlib.metadata import version

import jsonschema
import pytest
import yaml
from dotenv import dotenv_values

from bots.terminal.drawing import console
from skillrelay.commands.setup.env_file import EnvFile
from skillrelay.commands.setup.init import _Guide
from tests.fakes.model import KEY
from tests.fakes.providers import Ollama
from tests.fakes.slack import CHANNEL
from tests.harness import terminal
from tests.harness.machine import free_port

cli, tty = terminal.cli, terminal.tty

BROKEN = """\
name: Broken
steps:
  - {id: one, type: llm, mesage: Hello}
"""


@pytest.mark.parametrize("words", [["--help"], ["check", "skills"], ["list"]])
async def test_quick_commands_import_nothing_heavy(cli, deployment, words):
    await cli("new", "note")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "skillrelay", *words],
        cwd=deployment.folder,
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"litellm", "openai", "aiohttp", "redis", "docket", "slack_bolt"}


async def test_a_terminal_without_unicode_still_gets_the_report(tty, deployment):
    deployment.env["PYTHONIOENCODING"] = "ascii"
    screen = tty("check", "absent")
    assert await screen.exit_code() == 1
    assert "does not exist" in screen.text


@pytest.mark.parametrize("words", [[], ["run"], ["serve"], ["audit"], ["memory", "add"]])
async def test_help_shows_no_python_types(cli, words):
    shown = (await cli(*words, "--help")).stdout
    assert "Usage" in shown and not re.search(r"<[a-z]", shown)


async def test_check_and_test_take_an_id_as_run_does(cli):
    await cli("new", "memo")
    assert (await cli("check", "memo")).stdout == "✓ memo\n"
    assert "1 passed, 0 failed" in (await cli("test", "memo")).stdout


async def test_check_and_doctor_warn_of_slips_in_the_configuration(cli, deployment):
    file = deployment.folder / "slips.yaml"
    file.write_text(
        "http_tools:\n  pay:\n    method: POST\n    url: https://pay.example.com/\n"
        "    description: Ask in #finance\n    schema: {additionalproperties: false}\n"
    )
    for command in (("check", "greeter"), ("doctor",)):
        said = " ".join((await cli(*command, "--config", str(file))).stdout.split())
        assert '"http_tools.pay.description" ends at the #' in said
        assert 'Did you mean "additionalProperties"?' in said


async def test_the_terminal_mentions_nobody(cli):
    shown = (await cli("run", "decision-log", "A", "B")).stdout
    assert "-a.md?\nAsked by " in shown and "@" not in shown
    asked = (await cli("run", "decision-log")).stdout
    assert "\n\nTo start, this needs: title, decision.\n" in asked


async def test_the_version_is_the_package_s(cli):
    assert (await cli("--version")).stdout == f"skillrelay {version('skillrelay')}\n"


@pytest.mark.parametrize("name", ["release-notes", "null"])
async def test_a_new_skill_passes_check_fits_the_schema_and_runs(cli, deployment, model, name):
    assert (await cli("new", name)).exit_code == 0
    assert (await cli("check", f"skills/{name}")).exit_code == 0
    written = yaml.safe_load((deployment.folder / "skills" / name / "skill.yaml").read_text())
    jsonschema.validate(written, json.loads((await cli("schema")).stdout))
    model.script("First draft.", "Second draft.")
    done = await cli("run", name, "tea", "--choose", "Try again", "--choose", "Accept", "--json")
    assert json.loads(done.stdout)["summary"] == "Second draft."
    assert "First draft." in model.prompts[1]


@pytest.mark.parametrize("name", ["broken", "../outside", "two words", ""])
async def test_new_neither_overwrites_nor_strays(cli, deployment, name):
    deployment.skill("broken", BROKEN)

    def files():
        return {file: file.read_text() for file in deployment.folder.rglob("skill.yaml")}

    before = files()
    assert (await cli("new", name)).exit_code == 2
    assert files() == before


async def test_check_names_the_skill_file_and_line(cli, deployment):
    deployment.skill("broken", BROKEN)
    done = await cli("check", "skills/broken", "absent", "--json")
    assert done.exit_code == 1
    misspelt, absent = json.loads(done.stdout)
    assert '"message"' in misspelt.pop("message")
    file = "skills/broken/skill.yaml"
    assert misspelt == {"skill": "broken", "file": file, "line": 3, "level": "error"}
    assert "does not exist" in absent["message"]
    assert f"{file}:3: error: " in (await cli("check", file)).stdout


async def test_a_folder_is_checked_and_run_with_the_child_beside_it(cli, deployment):
    for name, step in (("top", "type: skill, ref: low"), ("low", "type: tool, tool: createFile")):
        folder = deployment.folder / "drafts" / name
        folder.mkdir(parents=True)
        params = ", params: {filePath: a.md, content: A}" if name == "low" else ""
        (folder / "skill.yaml").write_text(f"name: N\nsteps:\n- {{id: a, {step}{params}}}")
    done = await cli("check", "drafts/top", "--json")
    [write] = json.loads(done.stdout)
    assert (done.exit_code, write["skill"], write["line"], write["level"]) == (0, "top", 3, "info")
    assert "skiller_createFile, which needs the approval of the requester" in write["message"]
    assert (await cli("run", "drafts/top", "--choose", "Approve")).exit_code == 0


async def test_a_broken_skill_is_listed_beside_the_others(cli, deployment):
    deployment.skill("broken", BROKEN)
    lines = (await cli("list")).stdout.splitlines()
    listed = dict(line.split(maxsplit=1) for line in lines)
    assert "skillrelay check" in listed["broken"]
    assert listed["mind-reader"].startswith("Think of something")


async def test_the_slack_manifest_is_for_socket_mode_or_for_a_url(cli):
    plain = json.loads((await cli("manifest", "slack")).stdout)
    assert plain["settings"]["socket_mode_enabled"]
    http = json.loads((await cli("manifest", "slack", "--url", "https://bot.test")).stdout)
    assert http["settings"]["interactivity"]["request_url"] == "https://bot.test/slack/events"
    assert (await cli("manifest", "slack", "--url", "bot.test")).exit_code == 2


async def test_serve_with_no_platform_and_a_role_says_what_to_do(cli, deployment):
    deployment.env = {}
    done = await cli("serve", "--role", "web")
    assert done.exit_code == 2 and "skillrelay init" in done.stderr


async def test_serve_says_why_it_cannot_start(cli, deployment):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = await cli("serve", "--role", "web", "--port", str(taken.getsockname()[1]))
    assert done.exit_code == 2 and "--port" in done.stderr
    deployment.env["SLACK_BOT_TOKEN"] = "xoxb-wrong"
    done = await cli("serve")
    assert done.exit_code == 2 and "SLACK_BOT_TOKEN" in done.stderr


async def test_doctor_reports_every_fault_and_no_secret(cli, deployment):
    deployment.skill("broken", BROKEN)
    deployment.env |= {
        "REDIS_URL": f"redis://:wrong-secret@127.0.0.1:{free_port()}",
        "OPENAI_API_KEY": "sk-wrong-secret",
        "SLACK_BOT_TOKEN": "xoxb-wrong-secret",
        "TEAMS_APP_SECRET": "wrong-secret",
    }
    done = await cli("doctor")
    assert done.exit_code == 1
    faults = [line.split()[1] for line in done.stdout.splitlines() if line.startswith("✗")]
    assert faults == ["Skills:", "Redis:", "Model:", "Slack:", "Teams:"]
    assert "wrong-secret" not in done.output


async def test_doctor_warns_of_a_retiring_model_and_a_short_context(cli, deployment, model):
    model.script("ready", "ready")
    async with Ollama() as ollama:
        ollama.script("ready")
        retired = "openai/gpt-4-0613"
        deployment.configure(models={"modes": {"best": retired}, "available": {"m": ollama.route}})
        done = await cli("doctor")
    said = " ".join(done.output.split())
    assert [body["model"] for body in model.requests] == ["fake-model", "gpt-4-0613"]
    assert f"{retired} was due to be retired on 20" in said
    assert said.count("retired") == said.count("num_ctx") == 1


async def test_doctor_finds_what_would_stop_a_tool(cli, deployment, model):
    model.script("ready")
    deployment.skill("needy", "{name: Needy, steps: [{id: a, type: tool, tool: wiki_absent}]}")
    (deployment.folder / "a-file").touch()
    deployment.configure(
        workspace="a-file",
        mcp_servers={"tracker": {"command": str(deployment.folder / "not-installed")}},
        policies=[{"tools": ["misspelt_*"], "approval": "none"}],
    )
    done = await cli("doctor")
    assert done.exit_code == 1
    faults = [line for line in done.stdout.splitlines() if line.startswith("✗")]
    for fault, named in zip(faults, ["a-file", "tracker", "needy", "misspelt_*"], strict=True):
        assert named in fault


@pytest.mark.parametrize(("command", "code"), [("doctor", 1), ("list", 2), ("serve", 2)])
async def test_a_misspelt_configuration_key_is_named(cli, deployment, command, code):
    deployment.configure(retension="1d")
    done = await cli(command)
    assert done.exit_code == code and '"retention"' in done.output


async def test_init_takes_a_newcomer_to_a_healthy_bot(tty, deployment, slack, model):
    tokens = slack.env(socket_mode=True)
    deployment.env = {"SLACK_API_URL": tokens["SLACK_API_URL"], "OPENAI_BASE_URL": model.url}
    file = deployment.folder / ".env"
    file.write_text("# mine\nOTHER='a b'\n\nSLACK_BOT_TOKEN=xoxb-old\nLAST=1")
    model.script("ready")
    screen = tty("init")
    await screen.shows("https://api.slack.com/apps?new_app=1&manifest_json=")
    await screen.answer("Bot token", f"{tokens['SLACK_APP_TOKEN']}\n")
    await screen.answer("starts with xoxb-", f" {tokens['SLACK_BOT_TOKEN']} \n")
    await screen.answer("App-level token", f'SLACK_APP_TOKEN="{tokens["SLACK_APP_TOKEN"]}"\n')
    await screen.answer("Model", "openai/fake-model\n")
    await screen.answer("OPENAI_API_KEY", f"{KEY}\n")
    assert await screen.exit_code() == 0, screen.text
    assert "/invite" in screen.text and len(model.requests) == 1

    saved = dotenv_values(file)
    for name in ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "OPENAI_API_KEY"):
        assert saved[name] == (tokens | model.env)[name]
        assert saved[name] not in screen.text
    kept = f"# mine\nOTHER='a b'\n\nSLACK_BOT_TOKEN={tokens['SLACK_BOT_TOKEN']}\nLAST=1\n"
    assert file.read_text().startswith(kept)
    assert file.stat().st_mode & 0o777 == 0o600
    key = saved["SKILLRELAY_SECRET_KEY"]
    assert len(key) >= 32 and key not in screen.text


@pytest.mark.parametrize("where", ["file", "shell"])
def test_init_never_replaces_the_secret_key(tmp_path, monkeypatch, where):
    file, key = tmp_path / ".env", "the-first-key-" * 3
    file.write_text(before := f"SKILLRELAY_SECRET_KEY={key if where == 'file' else ''}\n")
    monkeypatch.setenv("SKILLRELAY_SECRET_KEY", key if where == "shell" else "")
    _Guide(console(), EnvFile(file)).secret_key()
    assert file.read_text() == before


async def test_leaving_init_half_way_keeps_the_answers(tty, deployment):
    deployment.env = {}
    screen = tty("init")
    await screen.answer("Bot token", "xoxb-typed\n")
    await screen.answer("App-level token", "\x04")
    assert await screen.exit_code() == 2
    assert (deployment.folder / ".env").read_text() == "SLACK_BOT_TOKEN=xoxb-typed\n"


@pytest.mark.parametrize("before", [{}, {"skillrelay.yaml": "{}"}, {".env": "TEAMS_APP_ID=a"}])
async def test_init_turns_the_assistant_on_only_for_a_first_set_up(tty, deployment, before):
    deployment.env, file = {}, deployment.folder / "skillrelay.yaml"
    file.unlink(missing_ok=True)
    for name, text in before.items():
        (deployment.folder / name).write_text(text)
    await tty("init").shows("Bot token")
    assert (file.exists() and "\nassistant: {}\n" in file.read_text()) == (not before)


async def test_check_warns_of_approvals_that_the_configuration_cannot_meet(cli, deployment):
    deployment.configure(policies=[{"approval": {"approvers": ["a@x.org"], "quorum": 2}}])
    deployment.skill("far", "name: F\nsteps:\n- {id: a, type: tool, tool: t, approval: {to: hq}}")
    done = await cli("check", "skills/far")
    assert done.exit_code == 0
    assert 'skill.yaml:3: warning: There is no destination "hq"' in done.stdout
    assert "skillrelay.yaml:3: warning: Its quorum cannot be reached" in done.stdout


@pytest.mark.platforms("slack", "teams")
async def test_doctor_says_which_destinations_can_be_reached(cli, deployment, model):
    model.script("ready")
    deployment.configure(
        destinations={
            "here": {"slack": CHANNEL},
            "gone": {"slack": "C0ABSENT"},
            "there": {"teams": "19:absent@thread.tacv2"},
        }
    )
    done = await cli("doctor")
    assert done.exit_code == 1
    assert "✓ Destination: here: " in done.stdout
    assert "✗ Destination: gone: The bot is not in the Slack channel" in done.stdout
    assert "✗ Destination: there: " in done.stdout
