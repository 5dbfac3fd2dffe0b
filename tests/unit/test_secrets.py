import subprocess
import sys

from engine.models.settings import ModelRoute
from engine.secrets import Secrets, secrets_in_environment

LOGGING = """
import logging, structlog
from engine.secrets import Secrets
from skillrelay.logs import configure_logs

secret = "xoxb-" + "0123456789"
configure_logs(Secrets([secret]), "info")
structlog.get_logger().info("ours", nested={"token": secret}, error=ValueError(secret))
structlog.get_logger().debug("too fine")
logging.getLogger("docket.worker").info("chatter")
try:
    raise RuntimeError(secret)
except RuntimeError:
    structlog.get_logger().exception("our failure")
    logging.getLogger("docket.worker").exception("their failure with %s", secret)
"""


def test_secrets_are_hidden_at_any_depth_and_the_rest_is_unchanged():
    value = {"a": ["use xoxb-12345678 now", 1, None], "xoxb-12345678": {"b": True}}
    assert Secrets(["xoxb-12345678"]).scrub(value) == {
        "a": ["use [redacted] now", 1, None],
        "[redacted]": {"b": True},
    }


def test_placeholder_keys_are_not_secrets():
    assert Secrets(["x", "", None, "ollama"]).scrub("ollama runs x") == "ollama runs x"


def test_a_secret_that_contains_another_is_hidden_whole():
    assert Secrets(["abcdefgh", "abcdefgh-ijkl"]).scrub("abcdefgh-ijkl") == "[redacted]"


def test_a_secret_is_hidden_inside_urls_and_json_text():
    text = 'pass%2F%22word pass/\\"word'
    assert Secrets(['pass/"word']).scrub(text) == "[redacted] [redacted]"


def test_credentials_are_told_from_other_variables():
    environment = {
        "OPENAI_API_KEY": "one",
        "AWS_SECRET_ACCESS_KEY": "two",
        "REDIS_URL": "redis://bot:th%40ree@cache:6379/0",
        "AZURE_API_BASE": "https://example.com/?api-version=2024&api-key=four",
        "MAX_TOKENS": "4096",
        "KEYBOARD": "qwerty",
    }
    assert set(secrets_in_environment(environment)) == {"one", "two", "th%40ree", "th@ree", "four"}


def test_logs_and_their_tracebacks_go_to_standard_error_without_secrets():
    result = subprocess.run([sys.executable, "-c", LOGGING], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")
    assert "0123456789" not in result.stderr
    assert "their failure with [redacted]" in result.stderr
    assert "{'token': '[redacted]'}" in result.stderr
    assert result.stderr.count("RuntimeError: [redacted]") == 2
    assert "chatter" not in result.stderr
    assert "too fine" not in result.stderr


def test_credentials_at_any_depth_of_a_models_options_are_secrets():
    options = {
        "headers": {"Authorization": "one", "X-Title": "relay"},
        "extra_body": {"search": {"api_key": "two", "index": "handbook"}},
        "vertex_credentials": {"private_key": "three", "project_id": "harbour"},
    }
    assert set(ModelRoute(model="m", options=options).secrets()) - {""} == {"one", "two", "three"}


def test_a_private_key_is_hidden_whatever_its_variable_and_its_line_breaks():
    first, second = "MIIEvQIBADANBgkq+/" * 3, "hkiG9w0BAQEFAASCBKcw=="
    pem = f"-----BEGIN PRIVATE KEY-----\n{first}\n{second}\n-----END PRIVATE KEY-----"
    for written in (pem, pem.replace("\n", "\\n")):
        secrets = Secrets(secrets_in_environment({"TEAMS_CERTIFICATE": written}))
        assert secrets.scrub(f"{first} {second}") == "[redacted] [redacted]"
