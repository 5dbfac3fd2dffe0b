"""The app package and `doctor`."""

import json
import os
import struct
import zlib
from pathlib import Path
from zipfile import ZipFile

import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12
from jsonschema import Draft4Validator

from tests.fakes.teams import APP, CHANNEL, TENANT
from tests.fakes.teams.registration import certificate
from tests.fakes.teams.tokens import private_key
from tests.harness import terminal

pytestmark = pytest.mark.platforms("teams")
cli, tty = terminal.cli, terminal.tty

SCHEMAS = Path(__file__).parents[2] / "schemas" / "teams"


@pytest.fixture
async def package(cli, deployment):
    result = await cli("manifest", "teams")
    assert result.exit_code == 0, result.output
    (path,) = deployment.folder.glob("*.zip")
    assert path.name in result.output
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def chunks(png):
    assert png[:8] == b"\x89PNG\r\n\x1a\n"
    found, at = {}, 8
    while at < len(png):
        length, kind = struct.unpack_from(">I4s", png, at)
        data = png[at + 8 : at + 8 + length]
        assert struct.unpack_from(">I", png, at + 8 + length) == (zlib.crc32(kind + data),)
        found[kind] = found.get(kind, b"") + data
        at += 12 + length
    return found


async def test_the_manifest_passes_microsofts_schema(package):
    if not SCHEMAS.exists():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Microsoft's schemas are missing. Install npm and run: make tests/schemas/teams")
    manifest = json.loads(package["manifest.json"])
    path = SCHEMAS / f"v{manifest['manifestVersion']}" / "MicrosoftTeams.schema.json"

    Draft4Validator(json.loads(path.read_text(encoding="utf-8-sig"))).validate(manifest)


async def test_the_package_names_this_bot_and_holds_both_icons(package):
    manifest = json.loads(package["manifest.json"])
    (bot,) = manifest["bots"]

    assert bot["botId"] == manifest["webApplicationInfo"]["id"] == APP
    assert bot["supportsFiles"]
    (permission,) = manifest["authorization"]["permissions"]["resourceSpecific"]
    assert permission == {"name": "ChannelMessage.Read.Group", "type": "Application"}
    assert set(bot["scopes"]) == {"personal", "team", "groupChat"}
    assert package.keys() == {"manifest.json", *manifest["icons"].values()}
    for icon, side in [("color", 192), ("outline", 32)]:
        png = chunks(package[manifest["icons"][icon]])
        assert struct.unpack_from(">II", png[b"IHDR"]) == (side, side)
        assert len(set(zlib.decompress(png[b"IDAT"]))) > 1
    has_alpha = png[b"IHDR"][9] & 4
    assert has_alpha or b"tRNS" in png


async def test_doctor_passes_a_working_set_up(cli, teams, model):
    model.respond = lambda request: "OK"

    result = await cli("doctor")

    assert result.exit_code == 0, result.output
    assert "Teams" in result.output
    assert teams.issued


async def test_doctor_says_what_a_conversation_lacks(cli, bot, deployment, ana, teams, model):
    async def doctor():
        result = await cli("doctor")
        assert result.exit_code == 0, result.output
        return " ".join(result.output.split())

    model.respond = lambda request: "OK"
    await ana.person.install()
    assert f"may read the channel {CHANNEL}" in await doctor()

    teams.may_read = False
    assert "update the app with that package, which asks for ChannelMessage" in await doctor()

    deployment.env["TEAMS_GRAPH_URL"] = ""
    deployment.configure(assistant={})
    assert "Set TEAMS_GRAPH_URL" in await doctor()
    assert len(teams.called("posts")) == 2


@pytest.mark.parametrize("setting", ["TEAMS_APP_ID", "TEAMS_APP_SECRET", "TEAMS_TENANT_ID"])
async def test_doctor_names_a_wrong_setting(cli, deployment, model, setting):
    model.respond = lambda request: "OK"
    deployment.env[setting] = "0bad0000-0000-4000-8000-000000000000"

    result = await cli("doctor")

    assert result.exit_code == 1
    assert setting in result.output
    assert deployment.env["TEAMS_APP_SECRET"] not in result.output


async def test_init_replaces_a_secret_with_a_certificate(tty, deployment, teams):
    teams.registration.certificates.append(ours := certificate("bot"))
    lock = BestAvailableEncryption(b"open sesame")
    pfx = pkcs12.serialize_key_and_certificates(b"", private_key("bot"), ours, [], lock)
    (deployment.folder / "My bot.pfx").write_bytes(pfx)
    (deployment.folder / ".env").write_text("TEAMS_APP_SECRET=the-old-secret\n")
    deployment.env = {name: url for name, url in teams.env().items() if name.endswith("_URL")}

    screen = tty("init", "--teams")
    await screen.answer("Microsoft App ID", f"{APP}\n")
    await screen.answer("App Tenant ID", f"{TENANT}\n")
    await screen.answer("Secret's Value", "\n")
    await screen.answer("Certificate file", '"My bot.pfx"\n')
    await screen.answer("Its password", "open sesame\n")
    await screen.answer("Model", "\n")

    await screen.exit_code()
    assert "accepts the bot's id and TEAMS_CERTIFICATE_FILE" in screen.text, screen.text
    assert "Its certificate ends on" in screen.text and "sesame" not in screen.text
