"""The local chat as a surface: one conversation, whose messages a page reads from Redis."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any, cast

from redis.asyncio import Redis

from bots.surface import PlainSurface, Posted
from bots.views.blocks import (
    Block,
    Button,
    Fold,
    Form,
    Inline,
    Markdown,
    Mention,
    Moment,
    Paragraph,
    Row,
    View,
)
from bots.views.markdown import nodes_of
from engine.approvals.rules import LOCAL
from engine.directory import CACHE_SECONDS
from engine.people import Person, Place
from state import keys

PLACE = Place(surface=LOCAL, conversation="chat")
MESSAGES_KEPT = 1000

Json = dict[str, Any]


class LocalSurface(PlainSurface):
    """Everyone here is the one human at the keyboard."""

    name = LOCAL
    prefix = ""

    def __init__(self, redis: Redis, people: Mapping[str, Person]) -> None:
        self._redis = redis
        self.people = people
        self._changed = asyncio.Event()

    async def post(self, place: Place, view: View, key: str) -> Posted:
        number = await self._redis.incr(keys.LOCAL_REVISION)
        message = {"id": number, "key": key, "thread": int(place.thread or number)}
        await self._keep(message | {"run": key.partition(":")[0]}, view)
        await self._redis.hdel(keys.LOCAL_MESSAGES, *await self._surplus())
        return _posted(message)

    async def find(self, place: Place, key: str, since: float) -> Posted | None:
        return next((_posted(m) for m in await self._messages() if m["key"] == key), None)

    async def edit(self, posted: Posted, view: View) -> None:
        if stored := await self._redis.hget(keys.LOCAL_MESSAGES, posted.id or ""):
            await self._keep(json.loads(stored), view)

    async def direct(self, person: Person) -> Place:
        return PLACE

    async def by_id(self, id: str, max_age: float = CACHE_SECONDS) -> Person | None:
        return self.people.get(id)

    async def by_email(self, email: str) -> Person | None:
        return next((p for p in self.people.values() if p.email == email), None)

    async def members(self, group: str, max_age: float = CACHE_SECONDS) -> frozenset[str]:
        return frozenset()

    async def changes(self, after: int, seconds: float) -> list[Json]:
        """The messages posted or edited since a revision, waiting a while for some."""
        changed = self._changed
        if not (found := await self._messages(after)):
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), seconds)
                found = await self._messages(after)
        return found

    async def shows(self, run_id: str) -> bool:
        return any(message["run"] == run_id for message in await self._messages())

    async def _messages(self, after: int = 0) -> list[Json]:
        if int(await self._redis.get(keys.LOCAL_REVISION) or 0) <= after:
            return []
        stored = map(json.loads, await self._redis.hvals(keys.LOCAL_MESSAGES))
        found = [m for m in stored if m["format"] <= keys.FORMAT and m["revision"] > after]
        return sorted(found, key=lambda message: message["id"])

    async def _keep(self, message: Json, view: View) -> None:
        message |= {"format": keys.FORMAT, "view": described(view)}
        # In one step, or a page could read a later revision first and never ask for this one.
        await self._redis.eval(
            _KEEP, 2, keys.LOCAL_MESSAGES, keys.LOCAL_REVISION, message["id"], _open(message)
        )
        self._changed.set()
        self._changed = asyncio.Event()

    async def _surplus(self) -> list[str]:
        ids = sorted(cast(list[str], await self._redis.hkeys(keys.LOCAL_MESSAGES)), key=int)
        return ids[:-MESSAGES_KEPT] or [""]


_KEEP = """
local revision = redis.call('INCR', KEYS[2])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2] .. ',"revision":' .. revision .. '}')
"""


def _open(message: Json) -> str:
    """Its JSON without the closing brace, for the revision to be added."""
    return json.dumps({k: v for k, v in message.items() if k != "revision"})[:-1]


def _posted(message: Json) -> Posted:
    thread = PLACE.model_copy(update={"thread": str(message["thread"])})
    is_root = message["id"] == message["thread"]
    return Posted(place=PLACE if is_root else thread, id=str(message["id"]), thread=thread)


def described(view: View | Form) -> Json:
    """As data for the page, which makes each string a text node."""
    if isinstance(view, Form):
        return {
            "form": view.action.encode(),
            "title": view.title,
            "submit": view.submit,
            "fields": [field.model_dump() for field in view.fields],
            "values": dict(view.values),
            "errors": dict(view.errors),
        }
    return {
        "title": view.title,
        "tone": view.tone,
        "blocks": [_block(block) for block in (*view.body, *view.footer)],
        "buttons": [_button(button) for button in view.buttons],
        "file": view.file and view.file.model_dump(),
    }


def _block(block: Block) -> Json:
    match block:
        case Paragraph():
            return {"is": "Paragraph", "quiet": block.quiet, "parts": [*map(_inline, block.parts)]}
        case Row():
            return {"is": "Row", "text": _block(block.text), "button": _button(block.button)}
        case Fold(summary, blocks):
            return {"is": "Fold", "summary": summary, "blocks": [*map(_block, blocks)]}
        case Markdown():
            return {"is": "Markdown", "nodes": [_tagged(node) for node in nodes_of(block)]}
        case _:
            return _tagged(block)


def _inline(part: Inline) -> Json:
    if isinstance(part, Mention):
        return {"is": "Mention", "text": f"@{part.person.name}"}
    if isinstance(part, Moment):
        return {"is": "Moment", "at": part.at, "text": part.text}
    return {"text": part} if isinstance(part, str) else _tagged(part)


def _button(button: Button) -> Json:
    return {"label": button.label, "tone": button.tone, "action": button.action.encode()}


def _tagged(part: Any) -> Json:
    return {"is": type(part).__name__, **asdict(part)}
