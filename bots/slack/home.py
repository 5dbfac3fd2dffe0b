"""The Home tab, which is drawn after the ack."""

import asyncio
import time
from dataclasses import replace

import structlog

from bots.chat.handlers import Chat
from bots.chat.request import NotConfirmed, Request
from bots.slack import render
from bots.slack.api import Api
from bots.surface import SendError, patiently
from bots.views.blocks import Paragraph, View, say

log = structlog.get_logger()

_ATTEMPTS = 3
_UNAVAILABLE = View("", (say("I can't show this just now. Open the tab again in a moment."),))


class HomeTab:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._drawing: dict[str, asyncio.Task[None]] = {}

    def refresh(self, chat: Chat, request: Request, note: Paragraph | None = None) -> None:
        """`note` goes at the top, until the next refresh."""
        user = request.person.id
        task = asyncio.create_task(self._draw(chat, request, note, self._drawing.get(user)))
        self._drawing[user] = task

        def forget(done: asyncio.Task[None]) -> None:
            if self._drawing.get(user) is done:
                del self._drawing[user]
            if not done.cancelled() and (error := done.exception()):
                log.error("Home tab failed", exc_info=error)

        task.add_done_callback(forget)

    async def aclose(self) -> None:
        for task in self._drawing.values():
            task.cancel()
        await asyncio.gather(*self._drawing.values(), return_exceptions=True)

    async def _draw(
        self,
        chat: Chat,
        request: Request,
        note: Paragraph | None,
        earlier: asyncio.Task[None] | None,
    ) -> None:
        if earlier:  # Or the older view could land last.
            await asyncio.gather(earlier, return_exceptions=True)

        async def publish() -> None:
            try:
                view = await chat.home(replace(request, arrived=time.monotonic()))
            except NotConfirmed:
                view = _UNAVAILABLE
            drawn = render.home(replace(view, body=(note, *view.body)) if note else view)
            await self._api.call("views.publish", user_id=request.person.id, view=drawn)

        try:
            await patiently(publish, _ATTEMPTS)
        except SendError as error:
            log.warning("Home tab not published", reason=str(error))
