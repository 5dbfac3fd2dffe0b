"""What the Playground sends to the bot, signed and in the name of the chosen person."""

import json
from collections.abc import Awaitable, Callable

import aiohttp
from aiohttp import web

from skillrelay.playground.dialogs import Dialogs, playable
from skillrelay.playground.signing import Signer
from skillrelay.playground.tenant import Member


class Activities:
    #: Both are known once the bot listens, which is before the Playground starts.
    endpoint: str
    prepare: Callable[[], Awaitable[object]]
    #: Tokens name this, whatever an activity says, so the bot sends to no other address.
    service_url: str

    def __init__(self, bot: aiohttp.ClientSession, dialogs: Dialogs, members: list[Member]) -> None:
        self._bot = bot
        self._dialogs = dialogs
        self.signer = Signer()
        self.members = members
        self.acting = members[0]

    async def act_as(self, request: web.Request) -> web.Response:
        chosen = await request.text()
        if not (member := next((one for one in self.members if one.id == chosen), None)):
            raise web.HTTPBadRequest(text="Nobody in the Playground has that id.")
        self.acting = member
        return web.Response()

    async def receive(self, request: web.Request) -> web.Response:
        match activity := await request.json():
            case {"conversation": {"conversationType": "channel" | "groupChat"}}:
                activity["from"] = self.acting.account
        await self.prepare()
        invoke, headers = self._dialogs.invoke(activity), self.signer.header(self.service_url)
        async with self._bot.post(
            self.endpoint, json=invoke or activity, headers=headers
        ) as answer:
            status, body, kind = answer.status, await answer.read(), answer.content_type
        if invoke and status == 200:
            task = json.loads(body or "{}", object_hook=playable).get("task")
            await self._dialogs.show(activity, invoke, task)
        return web.Response(status=status, body=body, content_type=kind)
