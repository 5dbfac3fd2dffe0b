"""The local chat of a deployment, through the requests that its page sends."""

import aiohttp
import pytest

from state.connection import connect
from state.shared_values import SharedValues
from tests.harness.deployment import Deployment
from tests.harness.waiting import eventually


@pytest.fixture
async def bare(tmp_path):
    """No variables at all."""
    async with Deployment(tmp_path, {}) as deployment:
        yield deployment


@pytest.fixture
async def modelled(tmp_path, model):
    """With a model, and nothing else."""
    async with Deployment(tmp_path, model.env) as deployment:
        yield deployment
        model.reset()


class LocalChat:
    @classmethod
    async def of(cls, deployment, replica=None):
        """Without a replica, one is started in this process."""
        chat = cls()
        chat.replica = replica or await deployment.serve()
        async with connect(None, deployment.folder / "data") as connection:
            chat.token = await SharedValues(connection.redis).get("local:token")
        chat.url = f"{chat.replica.url}/?token={chat.token}"
        return chat

    async def call(self, path, body=None, data=None, **query):
        """What is answered, or else the status."""
        url, headers = f"{self.replica.url}/chat/{path}", {"Authorization": f"Bearer {self.token}"}
        method = "GET" if body is None and data is None else "POST"
        sent = {"params": query, "json": body, "data": data, "headers": headers}
        async with aiohttp.request(method, url, **sent) as reply:
            return await reply.json() if reply.ok else reply.status

    async def act(self, person="you", **request):
        return await self.call("act", {"person": person, **request})

    async def state(self, run="", person="you", thread=""):
        return await self.call("state", person=person, run=run, thread=thread, seen=-1)

    async def start(self, command, person="you"):
        answer = await self.act(person, text=command)
        assert answer["open"], answer
        return answer["open"]

    async def action(self, run, label, person="you"):
        """Of the newest such button in the run's thread, once there is one."""

        async def found():
            messages = (await self.state(run, person))["thread"]["messages"]
            buttons = [b for m in messages if "view" in m for b in m["view"]["buttons"]]
            return [button["action"] for button in buttons if button["label"] == label]

        return (await eventually(found))[-1]
