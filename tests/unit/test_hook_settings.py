import pytest
import yaml

from skillrelay.settings import SettingsError, load_settings
from tests.harness.hooks import SECRET, WHSEC


def load(folder, name="ci", tokens=None, **more):
    hook = {"secret": SECRET, "skill": "echo", "to": "ops"} | more
    values = {"destinations": {"ops": {"slack": "C1"}}, "hooks": {name: hook}}
    file = folder / "skillrelay.yaml"
    file.write_text(yaml.safe_dump(values | {"api_tokens": tokens or {}}))
    return load_settings(file)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"name": "a/b"}, '"a/b" ends an address'),
        ({"secret": "short-secret"}, "16"),
        ({"verify": "standard"}, "whsec_"),
        ({"to": "dm"}, 'no destination "dm"'),
        ({"approvers": ["anyone"]}, "cannot be used here"),
        ({"skill": "*"}, "skill"),
        ({"when": 'status == "firing"'}, 'cannot read "status"'),
        ({"when": 'headers["X-GitHub-Event"] == "push"'}, '"x-github-event"'),
        ({"inputs": {"a": ["{{ headers.authorization }}"]}}, "credential"),
        ({"inputs": {"a": "{{ body.a | nope }}"}}, "nope"),
        ({"tokens": {"ci": {"token": SECRET, "skills": ["*"]}}}, "Give the hook its own"),
        ({"tokens": {"hook:ci": {"token": "x" * 16, "skills": ["*"]}}}, "Rename one"),
    ],
)
def test_a_mistake_in_a_hook_is_named_with_its_line(tmp_path, more, cause):
    with pytest.raises(SettingsError, match=r"skillrelay.yaml:\d+: ") as raised:
        load(tmp_path, **more)
    assert cause in str(raised.value)
    assert more.get("secret", SECRET) not in str(raised.value)


@pytest.mark.parametrize("secret", [WHSEC, WHSEC.rstrip("="), WHSEC.removeprefix("whsec_")])
def test_a_standard_secret_is_one_key_however_it_is_copied_and_is_scrubbed(tmp_path, secret):
    settings = load(tmp_path, verify="standard", secret=secret)
    assert settings.hooks["ci"].key == b"twenty-five bytes of key!"
    assert "dHdlbnR5" not in settings.secrets.scrub(f"{WHSEC} {WHSEC[6:-2]}") + repr(settings.rules)
