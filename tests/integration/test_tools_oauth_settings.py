import pytest

from skillrelay.settings import SettingsError, load_settings

KEY = "k" * 32
PUBLIC = "public_url: https://bot.example.com"
URL = "url: 'https://wiki.example.com/mcp'"


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(server, key=KEY, public=PUBLIC):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("SKILLRELAY_SECRET_KEY", key)
        (tmp_path / "skillrelay.yaml").write_text(f"mcp_servers:\n  wiki: {{{server}}}\n{public}\n")
        return load_settings()

    return load


@pytest.mark.parametrize(
    ("server", "more", "said"),
    [
        (f"{URL}, oauth: {{as: person}}", {"key": ""}, ":2: .*SKILLRELAY_SECRET_KEY"),
        (f"{URL}, oauth: {{as: person}}", {"key": KEY[1:] + "\n"}, "32 characters"),
        (f"{URL}, oauth: {{as: person}}", {"public": ""}, ':2: .*needs "public_url"'),
        (f"{URL}, oauth: {{as: person}}", {"public": "public_url: http://bot"}, ":3: .*https://"),
        (f"{URL}, oauth: {{as: user}}", {}, "person"),
        (f"{URL}, oauth: {{}}", {}, r"\bas\b"),
        (f"{URL}, oauth: ", {}, "has no value"),
        (f"{URL}, oauth: {{as: bot, client_id: x}}", {}, '"client_secret"'),
        (f"{URL}, oauth: {{as: person, client_secret: x}}", {}, '"client_id"'),
        (f"{URL}, oauth: {{as: person}}, headers: {{authorization: x}}", {}, "either"),
        ("url: 'http://localhost.example.com/mcp', oauth: {as: person}", {}, "https://"),
        ("command: wiki, oauth: {as: person}", {}, 'goes with "url"'),
    ],
)
def test_oauth_that_cannot_work_is_refused_with_the_remedy(load, server, more, said):
    with pytest.raises(SettingsError, match=said):
        load(server, **more)


def test_the_key_and_the_client_secret_are_secrets_and_the_bot_needs_no_key(load):
    bot = f"{URL}, oauth: {{as: bot, client_id: 1234, client_secret: hush-hush-hush}}"
    assert load(bot).secrets.scrub(f"{KEY} hush-hush-hush") == "[redacted] [redacted]"
    assert load(bot, key="", public="").mcp_servers["wiki"].oauth.client_id == "1234"
