"""Fetching attached files from their platforms. None of their content is stored."""

import asyncio
from collections import OrderedDict
from typing import Protocol

from engine import limits
from engine.conversation import Attachment, Unfetchable

_CACHED_BYTES = 32 * 2**20
_SECONDS = 30
_TOO_LARGE = f"It is over {limits.ATTACHMENT_BYTES // 2**20} MB."


class HasFiles(Protocol):
    async def fetch(self, attachment: Attachment, most: int) -> bytes:
        """Its content, or any `most` + 1 bytes if there are more. Raises only `Unfetchable`."""


class Attachments:
    def __init__(self) -> None:
        self._surfaces: dict[str, HasFiles] = {}
        #: By run too: each request of a turn needs them, but a deleted file must not live on.
        self._cache: OrderedDict[tuple[str, Attachment], bytes] = OrderedDict()

    def add(self, name: str, surface: HasFiles) -> None:
        self._surfaces[name] = surface

    async def content(self, run_id: str, attachment: Attachment) -> bytes:
        if (content := self._cache.get((run_id, attachment))) is None:
            content = self._cache[run_id, attachment] = await self._fetch(attachment)
            while sum(len(each) + 1000 for each in self._cache.values()) > _CACHED_BYTES:
                self._cache.popitem(last=False)
        return content

    async def _fetch(self, attachment: Attachment) -> bytes:
        most = limits.ATTACHMENT_BYTES
        if (attachment.size or 0) > most:
            raise Unfetchable(_TOO_LARGE)
        if (surface := self._surfaces.get(attachment.surface)) is None:
            raise Unfetchable(f"The bot is not connected to {attachment.surface.capitalize()}.")
        try:
            content = await asyncio.wait_for(surface.fetch(attachment, most), _SECONDS)
        except TimeoutError:
            raise Unfetchable(f"It did not arrive within {_SECONDS} seconds.") from None
        if len(content) > most:
            raise Unfetchable(_TOO_LARGE)
        return content
