"""The sign that the bot is typing, which spends the same rate limit as its messages."""

import asyncio
import secrets

import structlog
from redis.exceptions import RedisError

from bots.surface import SendError
from bots.teams.connector import Connector, conversation_id
from bots.teams.directory import Directory
from engine.people import Place
from state.commit.jobs import spawn
from state.shared_values import SharedValues

log = structlog.get_logger()

#: Between two in one conversation, from all replicas. A sign lasts a few seconds.
_CHAT_SECONDS = 4
#: All of a channel's threads share one limit, and not every client shows the sign there.
_CHANNEL_SECONDS = 20


class Typing:
    def __init__(
        self, connector: Connector, directory: Directory, shared_values: SharedValues
    ) -> None:
        self._connector = connector
        self._directory = directory
        self._shared_values = shared_values
        self._sending: set[asyncio.Task[None]] = set()

    def show(self, thread: Place) -> None:
        """In the background, so that no reply waits for it."""
        spawn(self._sending, self._send(thread))

    async def aclose(self) -> None:
        for task in self._sending:
            task.cancel()
        await asyncio.gather(*self._sending, return_exceptions=True)

    async def _send(self, thread: Place) -> None:
        seconds = _CHANNEL_SECONDS if thread.thread else _CHAT_SECONDS
        mark, claim = f"teams:typing:{thread.conversation}", secrets.token_hex(8)
        try:
            if await self._shared_values.settle(mark, claim, seconds) == claim:
                address = await self._directory.conversation(thread.conversation)
                await self._connector.send_typing(address.service_url, conversation_id(thread))
        except (SendError, RedisError) as error:
            log.debug("typing not shown", reason=repr(error))
