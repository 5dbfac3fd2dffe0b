"""The local chat as a surface: one channel and each person's direct messages, kept in Redis."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import cast

from redis.asyncio import Redis

from bots.surface import PlainSurface, Posted
from bots.views.blocks import View
from bots.web.local_views import Json, described
from engine.approvals.rules import LOCAL
from engine.directory import CACHE_SECONDS
from engine.people import Person, Place
from state import keys

PLACE = Place(surface=LOCAL, conversation="chat")
MESSAGES_KEPT = 1000


def direct_to(person: Person) -> Place:
    return Place(surface=LOCAL, conversation=f"direct:{person.id}")


class LocalSurface(PlainSurface):
    """Everyone here is played by the one human at the keyboard."""

    name = LOCAL
    prefix = ""

    def __init__(self, redis: Redis, people: Mapping[str, Person]) -> None:
        self._redis = redis
        self.people = people
        self._changed = asyncio.Event()

    async def post(self, place: Place, view: View, key: str) -> Posted:
        number = await self._redis.incr(keys.LOCAL_REVISION)
        message = {
            "id": number,
            "key": key,
            "run": key.partition(":")[0],
            "conversation": place.conversation,
            "thread": int(place.thread or number),
        }
        await self._keep(message, view)
        await self._redis.hdel(keys.LOCAL_MESSAGES, *await self._surplus())
        return _posted(message)

    async def find(self, place: Place, key: str, since: float) -> Posted | None:
        here = (_posted(message) for message in await self.messages() if message["key"] == key)
        return next((p for p in here if p.place.conversation == place.conversation), None)

    async def edit(self, posted: Posted, view: View) -> None:
        if stored := await self._redis.hget(keys.LOCAL_MESSAGES, posted.id or ""):
            await self._keep(json.loads(stored), view)

    async def send_private(
        self, place: Place, person: Person, view: View, handle: str | None
    ) -> None:
        await self.post(direct_to(person), view, "")

    async def direct(self, person: Person) -> Place:
        return direct_to(person)

    async def by_id(self, id: str, max_age: float = CACHE_SECONDS) -> Person | None:
        return self.people.get(id)

    async def by_email(self, email: str) -> Person | None:
        return next((p for p in self.people.values() if p.email == email), None)

    async def members(self, group: str, max_age: float = CACHE_SECONDS) -> frozenset[str]:
        return frozenset()

    async def revision(self, seen: int, seconds: float) -> int:
        """The number of the latest post or edit, after waiting a while for one that is not seen."""
        changed = self._changed
        if await self._revision() == seen:
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), seconds)
        return await self._revision()

    async def messages(self) -> list[Json]:
        """Everyone's, oldest first."""
        stored = map(json.loads, await self._redis.hvals(keys.LOCAL_MESSAGES))
        found = [message for message in stored if message["format"] <= keys.FORMAT]
        return sorted(found, key=lambda message: message["id"])

    async def _revision(self) -> int:
        return int(await self._redis.get(keys.LOCAL_REVISION) or 0)

    async def _keep(self, message: Json, view: View) -> None:
        message |= {"format": keys.FORMAT, "view": described(view)}
        # In this order, or a page could see the revision and never ask for the message.
        await self._redis.hset(keys.LOCAL_MESSAGES, message["id"], json.dumps(message))
        await self._redis.incr(keys.LOCAL_REVISION)
        self._changed.set()
        self._changed = asyncio.Event()

    async def _surplus(self) -> list[str]:
        ids = sorted(cast(list[str], await self._redis.hkeys(keys.LOCAL_MESSAGES)), key=int)
        return ids[:-MESSAGES_KEPT] or [""]


def conversation_of(message: Json) -> str:
    """Format 1 had only the channel."""
    return str(message.get("conversation", PLACE.conversation))


def _posted(message: Json) -> Posted:
    place = Place(surface=LOCAL, conversation=conversation_of(message))
    thread = place.model_copy(update={"thread": str(message["thread"])})
    is_root = message["id"] == message["thread"]
    return Posted(place=place if is_root else thread, id=str(message["id"]), thread=thread)
