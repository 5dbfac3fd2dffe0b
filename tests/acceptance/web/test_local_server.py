"""What the local chat's server keeps to, whatever a page asks of it."""

import json

import aiohttp
import pytest

from bots.web import local_surface
from engine.refusal import Refused
from state import keys
from state.connection import connect
from tests.harness.deployment import Deployment
from tests.harness.local_chat import LocalChat

ASK = {"id": "ask", "type": "confirmation", "message": "Ship?"}


async def test_it_needs_its_token_and_refuses_other_origins_and_hosts(bare):
    chat = await LocalChat.of(bare)
    url, bearer = chat.url, {"Authorization": f"Bearer {chat.token}"}
    async with aiohttp.ClientSession() as session:

        async def status(url, **headers):
            async with session.get(url, headers=headers) as response:
                return response.status

        skills = f"{chat.replica.url}/chat/skills"
        assert [await status(url), await status(skills, **bearer)] == [200, 200]
        assert {
            await status(chat.replica.url),
            await status(url + "x"),
            await status(skills),
            await status(skills, **bearer, Origin="http://other.example"),
            await status(url, Host="other.example"),
        } == {403}
    assert await chat.call("graph/run/started-elsewhere", person="you") == 404


async def test_it_is_off_with_a_platform_or_a_redis_url(deployment, redis_url, tmp_path_factory):
    async with Deployment(tmp_path_factory.mktemp("bare"), {"REDIS_URL": redis_url}) as bare:
        with pytest.raises(Refused, match="REDIS_URL"):
            await bare.serve()
    assert await (await deployment.serve()).get("/chat/skills") == 404


async def test_a_private_run_is_for_its_requester_and_its_approvers_see_only_their_card(bare):
    first = ASK | {"message": "The secret?", "approval": {"approvers": ["anyone"]}}
    second = ASK | {"id": "check", "approval": {"approvers": ["approver-1"]}}
    bare.skill("diary", {"name": "Diary", "visibility": "private", "steps": [first, second]})
    chat = await LocalChat.of(bare)
    run = await chat.start("diary")
    action = await chat.action(run, "Continue")

    other = await chat.state(run, "approver-2")
    assert (other["runs"], other["thread"]) == ([], None)
    assert await chat.call(f"graph/run/{run}", person="approver-2") == 404
    tries = {"action": action}, {"action": f"show:0:0:{run}"}, {"text": "cancel", "run": run}
    for request in tries:
        answer = await chat.act("approver-2", **request)
        assert (answer["reply"]["tone"], answer["open"]) == ("bad", None)
    assert "Diary" not in str(await chat.act("approver-2", text="runs"))

    assert (await chat.act(action=action))["reply"] is None
    approve = await chat.action(run, "Continue", "approver-1")
    seen = str((await chat.state(run, "approver-1"))["thread"])
    assert "Ship?" in seen
    assert "The secret?" not in seen
    assert (await chat.act("approver-1", action=approve))["reply"] is None


async def test_a_private_run_that_format_1_put_in_the_channel_is_its_requesters(bare, monkeypatch):
    async def in_the_channel(self, person):
        return local_surface.PLACE

    monkeypatch.setattr(local_surface.LocalSurface, "direct", in_the_channel)
    bare.skill("diary", {"name": "Diary", "visibility": "private", "steps": [ASK]})
    chat = await LocalChat.of(bare)
    action = await chat.action(await chat.start("diary"), "Continue")
    assert (await chat.state(person="approver-1"))["runs"] == []
    assert (await chat.act("approver-1", action=action))["reply"]["tone"] == "bad"
    assert (await chat.act(action=action))["reply"] is None


async def test_a_command_that_names_no_run_is_about_the_one_on_show(bare):
    bare.skill("ship", {"name": "Ship", "steps": [ASK | {"approval": {"approvers": ["you"]}}]})
    chat = await LocalChat.of(bare)
    own, shown = await chat.start("ship"), await chat.start("ship", "approver-1")
    await chat.action(shown, "Continue")
    await chat.act(text="/skill cancel", run=shown)
    statuses = {run["id"]: run["status"] for run in (await chat.state())["runs"]}
    assert statuses[shown] == "cancelled"
    assert statuses[own] in ("running", "waiting")


async def test_a_waiting_run_outlasts_its_messages_and_those_of_format_1_open(bare, monkeypatch):
    monkeypatch.setattr(local_surface, "MESSAGES_KEPT", 2)
    bare.skill("ship", {"name": "Ship", "steps": [ASK]})
    chat = await LocalChat.of(bare)
    old = await chat.start("ship")
    await chat.action(old, "Continue")
    new = await chat.start("ship")
    await chat.action(new, "Continue")
    async with connect(None, bare.folder / "data") as connection:
        for id, text in (await connection.redis.hgetall(keys.LOCAL_MESSAGES)).items():
            message = json.loads(text)
            assert message["run"] == new
            del message["conversation"], message["at"], message["view"]["tone"]
            as_released = message | {"format": 1, "revision": int(id)}
            await connection.redis.hset(keys.LOCAL_MESSAGES, id, json.dumps(as_released))

    runs = (await chat.state())["runs"]
    assert [(run["id"], run["awaited"][0]["id"]) for run in runs] == [(new, "you"), (old, "you")]
    for run, is_pruned in (new, False), (old, True):
        assert ("Earlier messages are gone" in str(await chat.state(run))) == is_pruned
        assert (await chat.act(action=await chat.action(run, "Continue")))["reply"] is None
