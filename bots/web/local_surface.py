"""The local chat as a surface: one channel and each person's direct messages, kept in Redis."""

import asyncio
import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import cast

from redis.asyncio import Redis

from bots.surface import Messages, PlainSurface, Posted, Said, Transcript
from bots.transcripts import transcript
from bots.views.blocks import View
from bots.web.local_files import LocalFiles
from bots.web.local_views import Json, described, words_of
from engine.approvals.rules import LOCAL
from engine.conversation import Activity, Attachment
from engine.directory import CACHE_SECONDS
from engine.people import Person, Place
from state import keys
from state.relay import run_id_for
from state.runs import indexes

PLACE = Place(surface=LOCAL, conversation="chat")
MESSAGES_KEPT = 1000
#: For how long a message that is sent again is known for the same one.
_RESEND_SECONDS = 86400
_PRUNED = "I did not read this thread's first messages: the local chat no longer keeps them."


def direct_to(person: Person) -> Place:
    return Place(surface=LOCAL, conversation=f"direct:{person.id}")


class LocalSurface(PlainSurface):
    """Everyone here is played by the one human at the keyboard."""

    name = LOCAL
    prefix = ""
    reads_threads = True

    def __init__(self, redis: Redis, people: Mapping[str, Person]) -> None:
        self._redis = redis
        self.people = dict(people)
        self.files = LocalFiles(redis)
        self._changed = asyncio.Event()

    async def post(self, place: Place, view: View, key: str) -> Posted:
        number = await self._redis.incr(keys.LOCAL_REVISION)
        message = _message(number, place, key, run=key.partition(":")[0])
        await self._keep(message, view)
        await self._prune()
        return _posted(message)

    async def add(
        self, place: Place, person: Person, text: str, files: Sequence[Attachment], key: str
    ) -> Json:
        """A person's message, or the first with this key. It wakes no page."""
        sent, number = keys.local_sent(key), await self._redis.incr(keys.LOCAL_REVISION)
        await self._redis.set(sent, number, nx=True, ex=_RESEND_SECONDS)
        number = int(await self._redis.get(sent) or number)
        if stored := await self._redis.hget(keys.LOCAL_MESSAGES, str(number)):
            return cast(Json, json.loads(stored))
        message = _message(number, place, key, run=run_id_for(key))
        message |= {"author": person.brief(), "text": text}
        message |= {"files": [file.model_dump() for file in files]}
        await self._redis.hset(keys.LOCAL_MESSAGES, str(number), json.dumps(message))
        await self._prune()
        return message

    async def withdraw(self, message: Json) -> None:
        await self._redis.hdel(keys.LOCAL_MESSAGES, message["id"])
        await self.changed()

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

    async def thread_messages(self, thread: Place, since: float | None) -> Messages:
        said = [_said(m) for m in await self.messages() if thread_holding(m) == thread]
        is_whole = since is not None or any(each.id == thread.thread for each in said)
        return Messages(said, None if is_whole else _PRUNED)

    async def read(self, place: Place, message: str | None) -> Transcript | None:
        found = await self.thread_messages(place, None)
        said = [each for each in found.said if message in (None, each.id)]
        return transcript(said, None if message else found.left_out) if said else None

    async def fetch(self, attachment: Attachment, most: int) -> bytes:
        return await self.files.content(attachment.source)

    async def show_activity(self, thread: Place, activity: Activity, person: Person) -> None:
        """A page reads it from the turn itself, so that it is true after a restart too."""
        await self.changed()

    async def by_id(self, id: str, max_age: float = CACHE_SECONDS) -> Person | None:
        return self.people.get(id) or _known_by(id)

    def welcome(self, address: str) -> None:
        """Someone whom a lookup gave, so that the person at the keyboard can act as them."""
        if person := _known_by(address):
            self.people.setdefault(person.id, person)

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

    async def turns_in(self, places: Sequence[Place]) -> set[str]:
        return set(cast(list[str], await self._redis.zunion([*map(indexes.turns_in, places)])))

    async def changed(self) -> None:
        await self._redis.incr(keys.LOCAL_REVISION)
        self._changed.set()
        self._changed = asyncio.Event()

    async def _revision(self) -> int:
        return int(await self._redis.get(keys.LOCAL_REVISION) or 0)

    async def _keep(self, message: Json, view: View) -> None:
        message |= {"format": keys.FORMAT, "view": described(view)}
        # In this order, or a page could see the revision and never ask for the message.
        await self._redis.hset(keys.LOCAL_MESSAGES, message["id"], json.dumps(message))
        await self.changed()

    async def _prune(self) -> None:
        ids = sorted(cast(list[str], await self._redis.hkeys(keys.LOCAL_MESSAGES)), key=int)
        if surplus := ids[:-MESSAGES_KEPT]:
            await self._redis.hdel(keys.LOCAL_MESSAGES, *surplus)


def _known_by(address: str) -> Person | None:
    email = address.lower()
    return Person(surface=LOCAL, id=email, name=email, email=email) if "@" in email else None


def conversation_of(message: Json) -> str:
    """Format 1 had only the channel."""
    return str(message.get("conversation", PLACE.conversation))


def thread_holding(message: Json) -> Place:
    conversation, thread = conversation_of(message), str(message["thread"])
    return Place(surface=LOCAL, conversation=conversation, thread=thread)


def _message(number: int, place: Place, key: str, run: str) -> Json:
    return {
        "format": keys.FORMAT,
        "id": number,
        "key": key,
        "run": run,
        "conversation": place.conversation,
        "thread": int(place.thread or number),
        "at": time.time(),
    }


def _said(message: Json) -> Said:
    # Format 1 has no times. Any that is after the epoch and before all others will do.
    at, id = datetime.fromtimestamp(message.get("at", 1), UTC), str(message["id"])
    if "author" not in message:
        return Said(at, "skillrelay", words_of(message["view"]), id, is_ours=True)
    sender = Person(surface=LOCAL, **message["author"])
    files = tuple(Attachment(**file) for file in message["files"])
    return Said(at, sender.name, message["text"], id, sender, attachments=files)


def _posted(message: Json) -> Posted:
    thread = thread_holding(message)
    place = thread.model_copy(update={"thread": None})
    is_root = message["id"] == message["thread"]
    return Posted(place=place if is_root else thread, id=str(message["id"]), thread=thread)
