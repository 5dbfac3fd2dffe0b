"""What `make playground` puts around the Playground. `tests/peers/` has the real one."""

import json
import os
import socket
from pathlib import Path
from unittest.mock import patch

import aiohttp
import pytest
from yarl import URL

from engine.refusal import Refused
from skillrelay.playground import program, tenant
from skillrelay.playground.launch import playing
from skillrelay.settings import load_settings
from tests.harness import machine
from tests.harness.programs import token
from tests.harness.waiting import eventually


@pytest.fixture
def settings(deployment, monkeypatch):
    """Of someone who has real platforms, a real Redis and a token set up, but no model."""
    machine.program("node")
    monkeypatch.setattr(program, "SCRIPT", Path(__file__).with_name("stand_in.cjs"))
    monkeypatch.chdir(deployment.folder)
    deployment.configure(api_tokens=token("ci"))
    del deployment.env["SKILLRELAY_MODEL"]
    with patch.dict(os.environ, deployment.env):
        yield load_settings()


@pytest.mark.platforms("slack", "teams")
async def test_it_signs_for_its_own_page_alone_and_uses_nothing_real(settings, deployment, redis):
    jar = aiohttp.CookieJar(unsafe=True)
    async with playing(settings, 0) as playground, aiohttp.ClientSession(cookie_jar=jar) as browser:
        url, origin = URL(playground.url), URL(playground.url).origin()

        async def status(method, url, **how):
            async with browser.request(method, url, **how) as response:
                return response.status

        async def seen():
            async with browser.get(origin) as response:
                assert "default-src 'self'" in response.headers["Content-Security-Policy"]
                return await response.json()

        assert url.host == "127.0.0.1"
        assert await status("GET", origin) == 403
        assert await status("POST", origin / ("0" * 32) / "api/messages") == 403
        assert await status("GET", url) == 200
        assert await status("GET", origin, headers={"Sec-Fetch-Site": "same-site"}) == 403
        env, config = (started := await seen())["env"], started["config"]
        assert started["options"] == ["--require", str(program.LOOPBACK)]
        assert not env.keys() & deployment.env.keys()

        async def say(text, headers=None, **changed):
            activity = {
                "type": "message",
                "id": text,
                "channelId": "msteams",
                "serviceUrl": env["M365_AGENTS_PLAYGROUND_SERVICE_URL"],
                "channelData": {"tenant": {"id": config["tenantId"]}},
                "conversation": config["personalChat"] | {"conversationType": "personal"},
                "from": config["currentUser"],
                "recipient": config["bot"],
                "text": text,
            }
            endpoint = env["BOT_ENDPOINT"]
            return await status("POST", endpoint, json=activity | changed, headers=headers)

        assert await say("gate", {"Origin": "http://127.0.0.1:1"}) == 403
        assert await say("gate", {"Host": f"rebound.invalid:{url.port}"}) == 403
        # The bot's own checks still hold behind the proxy.
        assert await say("gate", channelId="webchat") == 403
        assert await say("gate", serviceUrl=str(origin)) == 403
        assert (await seen())["posted"] == []

        async def is_asked():
            return "Open the gate?" in json.dumps((await seen())["posted"])

        assert await say("gate") == 200
        await eventually(is_asked)
        assert '"Full"' not in json.dumps((await seen())["posted"])

    assert playground.process.returncode is not None
    assert not playground.program.folder.exists()
    assert await redis.keys() == []
    assert not (deployment.folder / "data").exists()
    assert not deployment.slack.calls and not deployment.teams.calls


async def test_a_taken_port_and_a_missing_node_are_explained(settings, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(Refused, match="in use"):
        await playing(settings, taken.getsockname()[1]).__aenter__()
    monkeypatch.setenv("PATH", "")
    with pytest.raises(Refused, match="Install Node"):
        await playing(settings, 0).__aenter__()


def test_stand_ins_join_a_group_whose_members_have_no_place(deployment, monkeypatch):
    people = {name: {"email": f"{name}@example.com"} for name in ("ana", "bo", "cy")}
    deployment.configure(people=people, groups={"near": ["ana", "bo"], "far": ["bo", "cy"]})
    monkeypatch.chdir(deployment.folder)
    settings, members = tenant.populated(load_settings())
    assert [member.name for member in members][-3:] == ["Approver 3", "ana", "bo"]
    stand_ins = ("approver-1", "approver-2", "approver-3")
    assert settings.groups == {"near": ("ana", "bo"), "far": ("bo", *stand_ins)}
