"""The bot's login with a secret, a certificate or a federated token, against the fake Teams."""

import asyncio
import textwrap

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, pkcs12

from bots.teams.credentials import Credentials, TeamsSetupError
from bots.teams.http import open_http
from bots.teams.login import Login
from tests.fakes.teams import APP, TENANT
from tests.fakes.teams.registration import SECRET, certificate, cluster_token
from tests.fakes.teams.tokens import private_key
from tests.harness.waiting import eventually

LOCKED = serialization.BestAvailableEncryption(b"open sesame")


def key(name="bot", form=PrivateFormat.PKCS8, lock=None):
    lock = lock or serialization.NoEncryption()
    return private_key(name).private_bytes(Encoding.PEM, form, lock).decode()


def public(of):
    return of.public_bytes(Encoding.PEM).decode()


@pytest.fixture
async def login(teams):
    async with open_http() as http:
        yield lambda app_secret=None, **proof: Login(
            http, Credentials.of(APP, app_secret, TENANT, login_url=teams.url, **proof)
        )


@pytest.fixture
def ours(teams):
    teams.registration.certificates.append(uploaded := certificate("bot"))
    return uploaded


async def test_a_certificate_logs_in_however_it_was_saved_or_pasted(teams, login, ours, tmp_path):
    pem, pfx = key() + public(ours), tmp_path / "Bot.PFX"
    pfx.write_bytes(
        pkcs12.serialize_key_and_certificates(b"", private_key("bot"), ours, [], LOCKED)
    )
    (saved := tmp_path / "bot.pem").write_text(pem, "utf-8-sig", newline="\r\n")
    old_key = key(form=PrivateFormat.TraditionalOpenSSL)
    for proof in [
        {"certificate_file": str(saved)},
        {"certificate_file": str(pfx), "certificate_password": "open sesame"},
        {"certificate": key(lock=LOCKED) + public(ours), "certificate_password": "open sesame"},
        {"certificate": f"Bag Attributes\n{public(certificate('cluster'))}{public(ours)}{old_key}"},
        {"certificate": pem.replace("\n", "\\n")},
        {"certificate": pem.replace("\n", " ")},
        {"certificate": textwrap.indent(pem, "    ")},
    ]:
        assert await login(**proof).token() in teams.issued
    assert {call.route for call in teams.calls} == {"login"}


async def test_a_credential_that_cannot_work_says_why_and_shows_no_key(login, ours, tmp_path):
    pem = key() + public(ours)
    (empty := tmp_path / "token").touch()
    for proof, said in [
        ({}, "needs one of TEAMS_APP_SECRET"),
        ({"app_secret": SECRET, "certificate": pem}, "Keep only one"),
        ({"certificate": public(ours)}, "both a certificate and its private key"),
        ({"certificate": key("cluster") + public(ours)}, "not hold the private key"),
        ({"certificate": key(lock=LOCKED) + public(ours)}, "Set TEAMS_CERTIFICATE_PASSWORD"),
        ({"certificate": pem, "certificate_password": "x"}, "Unset TEAMS_CERTIFICATE_PASSWORD"),
        ({"certificate": pem[:-40]}, "damaged"),
        ({"certificate": key("cluster") + public(certificate("cluster"))}, "AADSTS700027.*Upload"),
        ({"certificate_file": pem}, "not the path of a readable file"),
        ({"federated_token_file": str(empty)}, "empty file"),
    ]:
        with pytest.raises(TeamsSetupError, match=said) as failure:
            await login(**proof).token()
        assert pem.splitlines()[1] not in str(failure.value)


async def test_the_token_file_is_read_again_as_it_rotates(teams, login, tmp_path):
    file = tmp_path / "token"
    bot = login(federated_token_file=str(file))
    for subject in ("first", "second"):
        file.write_text(f"{(assertion := cluster_token(jti=subject))}\n")
        token = await bot.token()
        assert token in teams.issued
        assert teams.called("login")[-1].body["client_assertion"] == assertion
        bot.discard(token)

    for claims, code in [({"exp": 1}, "700024"), ({"sub": "another"}, "700213")]:
        file.write_text(cluster_token(**claims))
        with pytest.raises(TeamsSetupError, match=f"{code}.*federated credential"):
            await login(federated_token_file=str(file)).token()


async def test_callers_share_a_login_which_outlasts_one_who_gives_up(teams, login):
    bot, slow = login(SECRET), teams.fail("login", "hold")
    first, second = asyncio.create_task(bot.token()), asyncio.create_task(bot.token())
    await eventually(lambda: teams.called("login"))
    first.cancel()
    slow.release()
    assert await second in teams.issued
    assert len(teams.called("login")) == 1


async def test_a_failed_login_is_not_repeated_for_every_caller(teams, login):
    bot = login(SECRET)
    teams.fail("login", 503)
    for _ in range(3):
        with pytest.raises(TeamsSetupError, match="did not answer"):
            await bot.token()
    assert len(teams.called("login")) == 1
