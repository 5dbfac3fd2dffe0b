import os
import re
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from engine.durations import Duration, describe, parse_duration
from skillrelay.settings import BUNDLED, SettingsError, load_settings

MANUAL = Path(__file__).parents[2] / "docs/configuration.md"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty current folder and an empty environment, which loading may add to."""
    before = dict(os.environ)
    os.environ.clear()
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    os.environ.clear()
    os.environ.update(before)


def load(config="", env=""):
    Path("skillrelay.yaml").write_bytes(config.encode())
    Path(".env").write_bytes(env.encode())
    return load_settings(None)


def test_nothing_needs_configuring(folder):
    settings = load_settings(None)
    assert settings.skill_folders == [folder / "skills", BUNDLED]
    assert settings.data == folder / ".skillrelay"
    assert (settings.question_timeout, settings.retention) == (7 * 86400, 30 * 86400)
    assert (settings.models.default, settings.env.redis_url) == (None, None)


@pytest.mark.parametrize(
    "line",
    [
        "policies: [{tools: [“db_*”], approval: {}}]",
        "policies: [{tools: [‘db_*’], approval: {}}]",
        'workspace: “out"',
        "skills: [„a, b“]",
        "groups: {“sre”: [slack:U1]}",
    ],
)
def test_curly_quotes_are_refused_with_their_line(line):
    with pytest.raises(SettingsError, match=r"skillrelay.yaml:2: .* is in curly quotes"):
        load(f"data: d\n{line}\n")


@pytest.mark.parametrize("text", ["“Old” and “new”", "Ana’s", '"“kept”"'])
def test_curly_quotes_in_prose_or_inside_straight_ones_are_text(text):
    assert load(f"workspace: {text}").workspace.name == text.strip('"')


def test_a_message_may_be_a_quotation():
    (policy,) = load("policies: [{approval: {message: «Vérifiez le montant»}}]").policies
    assert "«Vérifiez le montant»" in str(policy.approval)


@pytest.mark.parametrize("pasted", ["\u200b", "\xa0"])
def test_an_invisible_character_cannot_switch_a_policy_off(pasted):
    with pytest.raises(SettingsError, match=r"skillrelay.yaml:2: .* invisible character"):
        load(f"policies:\n- tools: [db_*{pasted}]\n  approval: {{}}\n")


def test_the_example_in_the_manual_loads():
    example = re.search(r"```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    settings = load(example, "AZURE_URL=https://azure.example.com\nAZURE_KEY=0123456789")
    route = settings.models.available["gpt-6-sol"]
    assert (route.api_base, route.api_key) == ("https://azure.example.com", "0123456789")
    assert route.api_version == "2024-10-21"
    assert (settings.question_timeout, settings.models.timeout) == (2 * 86400, 90)


def test_paths_are_relative_to_the_file(folder):
    (folder / "etc").mkdir()
    (folder / "etc/bot.yaml").write_text("skills: [../ours, /srv/theirs, ~/mine]")
    os.environ["HOME"] = str(folder / "home")
    settings = load_settings(Path("etc/bot.yaml"))
    assert settings.skills == [folder / "ours", Path("/srv/theirs"), folder / "home/mine"]
    assert settings.data == folder / "etc/.skillrelay"


def test_the_environment_wins_over_the_env_file_which_wins_over_the_configuration():
    os.environ["SLACK_BOT_TOKEN"] = "real\n"
    settings = load(
        "models: {default: openai/yaml}",
        "SLACK_BOT_TOKEN=file\nSKILLRELAY_MODEL=openai/file\nOPENAI_API_KEY=key",
    )
    assert (settings.env.slack_bot_token, settings.models.default) == ("real", "openai/file")
    assert os.environ["OPENAI_API_KEY"] == "key"


def test_empty_means_unset():
    os.environ["REDIS_URL"] = " "
    settings = load("models: {default: openai/yaml}", "SKILLRELAY_MODEL=\nOPENAI_BASE_URL=")
    assert (settings.env.redis_url, settings.models.default) == (None, "openai/yaml")
    assert "OPENAI_BASE_URL" not in os.environ


def test_files_saved_on_windows_read_the_same():
    settings = load("\ufeffretention: 1d\r\n", '\ufeffexport SLACK_APP_TOKEN = "a" # ours\r\n')
    assert (settings.retention, settings.env.slack_app_token) == (86400, "a")


def test_credentials_are_secret_and_other_variables_are_not():
    settings = load(
        "models:\n  available:\n    m:\n      model: ${WHICH}\n      api_key: ${PLAIN}",
        "WHICH=openai/harmless\nPLAIN=secret-1\nSLACK_SIGNING_SECRET=secret-2\n"
        "REDIS_URL=redis://:secret-3@cache\nANTHROPIC_API_KEY=secret-4",
    )
    text = "openai/harmless secret-1 secret-2 secret-3 secret-4"
    assert settings.secrets.scrub(text) == "openai/harmless" + " [redacted]" * 4
    assert "secret-" not in repr(settings)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("data: d\nretension: 1d", 'yaml:2: Unknown key "retension".*"retention"'),
        ("models:\n  defualt: m", 'yaml:2: Unknown key "defualt".*"default"'),
        ("retention: 30", "yaml:1: .*30 has no unit.*30s, 10m, 4h or 7d"),
        ("retention: 1 week", "yaml:1: .*not a duration"),
        ("retention: 0s", "yaml:1: .*out of range"),
        ("starts_per_minute: 0", "yaml:1: .*greater than 0"),
        ("\ndata: ${NOWHERE}/runs", "yaml:2: .*NOWHERE is not set"),
        ("data: ${DATA:-here}", "yaml:1: .*only its name"),
        ("skills: [a\n", r"yaml:\d"),
    ],
)
def test_a_fault_in_the_configuration_names_its_line_and_remedy(config, message):
    with pytest.raises(SettingsError, match=message):
        load(config)


@pytest.mark.parametrize(
    "line", ["TOKEN: xoxb-1", "xoxb-1", 'TOKEN="xoxb-1', "TOKEN=“xoxb-1”", "TO\u200bKEN=xoxb-1"]
)
def test_a_line_of_the_env_file_that_cannot_be_read_is_named_but_not_shown(line):
    with pytest.raises(SettingsError, match=r"^\.env:3: ") as caught:
        load(env=f"A=1\n\n{line}\n")
    assert "xoxb" not in str(caught.value)


def test_a_named_configuration_must_exist():
    with pytest.raises(SettingsError, match=r"gone\.yaml: No such file"):
        load_settings(Path("gone.yaml"))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_a_file_in_another_encoding_is_named(encoding):
    Path(".env").write_text("A=1", encoding=encoding)
    with pytest.raises(SettingsError, match=r"\.env: This is not UTF-8"):
        load_settings(None)


@pytest.mark.parametrize(
    ("text", "seconds", "words"),
    [
        ("0.25s", 0.25, "0.25 seconds"),
        ("1s", 1, "1 second"),
        ("10m", 600, "10 minutes"),
        ("1.5h", 5400, "1 hour 30 minutes"),
        ("7d", 604800, "7 days"),
    ],
)
def test_a_duration_is_read_described_and_stored(text, seconds, words):
    adapter = TypeAdapter(Duration)
    assert parse_duration(text) == seconds
    assert describe(seconds) == words
    assert adapter.validate_json(adapter.dump_json(adapter.validate_python(text))) == seconds
