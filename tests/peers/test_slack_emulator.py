"""The bot against `emulate`, a Slack that we did not write, held to the manifest's scopes.

It has the Web API only. So events, commands and clicks are made here, from the messages it holds.
"""

import asyncio
import json
import os
import re
from contextlib import asynccontextmanager, suppress

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from yarl import URL

from bots.slack.manifest import manifest
from skillrelay.playground.program import LOOPBACK
from tests.acceptance.test_game import play
from tests.fakes.slack import BOT_USER, Delivery, Message
from tests.fakes.slack.delivery import Ack, over_http
from tests.harness.chats.slack import SlackChat
from tests.harness.machine import free_port
from tests.harness.waiting import eventually
from tests.peers.installed import node_peer

SECRET, BOT_TOKEN, ANA_TOKEN = "emulated-secret", "xoxb-emulated", "xoxp-emulated"
APP = {"app_id": "A0RELAY", "bot_id": "B0RELAY", "bot_user_id": BOT_USER}
SCOPES = manifest(None)["oauth_config"]["scopes"]["bot"]
SEED = {
    "strict_scopes": True,
    "users": [{"name": "ana", "email": "ana@example.com"}],
    "channels": [{"name": "games"}],
    "oauth_apps": [APP | {"client_id": "1.2", "client_secret": "-", "name": "skillrelay"}],
    "tokens": [
        APP | {"token": BOT_TOKEN, "type": "bot", "user": BOT_USER, "scopes": SCOPES},
        {"token": ANA_TOKEN, "type": "user", "user": "ana"},
    ],
}


class Emulator:
    """Ana's side of it, shaped as `SlackChat` needs a fake Slack and a person to be."""

    def __init__(self, session):
        self.slack, self.session = self, session
        self.messages, self.refused = [], []

    async def call(self, method, **arguments):
        headers = {"Authorization": f"Bearer {ANA_TOKEN}"}
        async with self.session.post(method, data=arguments, headers=headers) as response:
            answer = await response.json()
        assert answer["ok"], answer
        return answer

    async def forward(self, request):
        """Slack reads arguments from a query too, as its SDK expects. The emulator does not."""
        method, given = request.match_info["method"], dict(request.query)
        is_json = request.content_type == "application/json" and request.can_read_body
        given |= await request.json() if is_json else await request.post()
        headers = {"Authorization": request.headers["Authorization"]}
        body = {"json" if is_json else "data": given}
        async with self.session.post(method, headers=headers, **body) as response:
            answer = await response.json()
        if not answer.get("ok"):
            self.refused.append((method, answer))
        return web.json_response(self._rehosted(answer), status=response.status)

    async def download(self, request):
        headers = {"Authorization": request.headers["Authorization"]}
        async with self.session.get(request.rel_url, headers=headers) as response:
            body, type = await response.read(), response.content_type
        return web.Response(body=body, status=response.status, content_type=type)

    def _rehosted(self, answer):
        """The bot fetches files only from the host of its API."""
        return json.loads(re.sub(r'http://[^/"]+(?=/files-pri/)', self.url, json.dumps(answer)))

    async def attach(self, name, content, thread_ts):
        slot = await self.call("files.getUploadURLExternal", filename=name, length=len(content))
        async with self.session.post(URL(slot["upload_url"]).relative(), data=content) as response:
            assert response.status == 200
        files = json.dumps([{"id": slot["file_id"], "title": name}])
        where = {"channel_id": self.channel, "thread_ts": thread_ts}
        await self.call("files.completeUploadExternal", files=files, **where)

    async def say(self, text, thread_ts, via):
        where = {"channel": self.channel, "thread_ts": thread_ts}
        message = (await self.call("chat.postMessage", text=text, **where))["message"]
        event = message | where | {"type": "app_mention" if BOT_USER in text else "message"}
        ack = await self._send("events_api", {"type": "event_callback", "event": event}, via)
        assert ack.status == 200

    async def join(self):
        me = await self.call("auth.test")
        self.id, self.team = me["user_id"], me["team_id"]
        listed = (await self.call("conversations.list"))["channels"]
        self.channel = next(each["id"] for each in listed if each["name"] == "games")
        await self.call("conversations.invite", channel=self.channel, users=BOT_USER)

    async def read(self):
        """Each message stays one object as it is edited, as in the fake."""
        known, where = {message.ts: message for message in self.messages}, self.channel
        for root in (await self.call("conversations.history", channel=where))["messages"]:
            thread = await self.call("conversations.replies", channel=where, ts=root["ts"])
            for stored in thread["messages"]:
                message = known.setdefault(stored["ts"], Message(where, stored["ts"], ""))
                message.text, message.blocks = stored["text"], stored.get("blocks", [])
                message.user = stored["user"]
                message.thread_ts = None if stored["ts"] == root["ts"] else root["ts"]
        self.messages = sorted(known.values(), key=lambda message: message.ts)

    def replies(self, channel, ts):
        return [message for message in self.messages if message.thread_ts == ts]

    async def command(self, text, channel, via):
        fields = {"command": "/skill", "text": text, "channel_id": channel}
        return await self._send("slash_commands", fields | {"user_id": self.id}, via)

    async def press(self, message, label, via):
        container = {"type": "message", "channel_id": message.channel, "message_ts": message.ts}
        payload = {
            "type": "block_actions",
            "team": {"id": self.team},
            "user": {"id": self.id, "username": "ana", "team_id": self.team},
            "channel": {"id": message.channel},
            "container": container | {"thread_ts": message.thread_ts},
            "message": message.as_json(),
            "actions": [dict(message.choices)[label] | {"action_ts": message.ts}],
        }
        return await self._send("interactive", payload, via)

    async def _send(self, kind, payload, url):
        trigger = (await self.call("views.generateTriggerId"))["trigger_id"]
        delivery = Delivery(kind, payload | {"team_id": self.team, "trigger_id": trigger})
        async with aiohttp.ClientSession() as session:
            return Ack(delivery, *await over_http(session, url, delivery, secret=SECRET), 0)


class EmulatedChat(SlackChat):
    async def until(self, check):
        async def fresh():
            await self.slack.read()
            return check()

        return await eventually(fresh, explain=lambda: (self.slack.refused, self.slack.messages))


@asynccontextmanager
async def emulating(folder):
    (folder / "seed.json").write_text(json.dumps({"slack": SEED}))
    port = free_port()
    process = await asyncio.create_subprocess_exec(
        *("node", "--require", LOOPBACK, node_peer("emulate", "slack"), "start"),
        *("--service", "slack", "--port", str(port), "--seed", "seed.json"),
        cwd=folder,
        env={"PATH": os.environ["PATH"], "HOME": str(folder)},
    )
    try:
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}/api/") as session:
            emulator = Emulator(session)

            async def is_up():
                assert process.returncode is None, "the emulator exited"
                with suppress(aiohttp.ClientConnectionError):
                    return await emulator.call("auth.test")

            await eventually(is_up)
            await emulator.join()
            yield emulator
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


@pytest.fixture
async def emulator(tmp_path_factory):
    async with emulating(tmp_path_factory.mktemp("emulate")) as emulator:
        app = web.Application()
        app.router.add_route("*", "/api/{method}", emulator.forward)
        app.router.add_get("/files-pri/{path:.*}", emulator.download)
        async with Server(app) as server:
            emulator.url = str(server.make_url(""))
            emulator.env = {
                "SLACK_API_URL": str(server.make_url("/api/")),
                "SLACK_BOT_TOKEN": BOT_TOKEN,
                "SLACK_SIGNING_SECRET": SECRET,
            }
            yield emulator


async def test_a_whole_game_plays_against_the_emulator(emulator, deployment, model):
    deployment.env |= emulator.env
    chat = EmulatedChat(emulator, emulator.channel)
    chat.alternate(await deployment.serve())
    thread = await play(chat, model)

    await chat.until(lambda: not any(message.labels for message in emulator.messages))
    assert [message for message in emulator.messages if not message.thread_ts] == [thread.run_card]
    assert emulator.refused == []


async def test_a_conversation_reads_the_emulators_thread_and_file(emulator, deployment, model):
    deployment.env |= emulator.env
    deployment.configure(assistant={})
    chat, url = EmulatedChat(emulator, emulator.channel), (await deployment.serve()).slack_url
    model.script("The disk is full.", "Delete old logs.")
    root = (await emulator.call("chat.postMessage", channel=chat.channel, text="db-1 is down"))[
        "ts"
    ]
    await emulator.attach("log.txt", b"no space left on device", root)

    def replies():
        return [m.words for m in emulator.replies(chat.channel, root) if m.user == BOT_USER]

    await emulator.say(f"<@{BOT_USER}> why is that?", root, url)
    await chat.until(replies)
    await emulator.say("what should we do?", root, url)
    await chat.until(lambda: replies()[1:])

    assert replies() == ["The disk is full.", "Delete old logs."]
    assert "db-1 is down" in model.prompts[0] and "no space left on device" in model.prompts[0]
    # It has neither kind of status.
    assert all(method.endswith(".setStatus") for method, _ in emulator.refused)
