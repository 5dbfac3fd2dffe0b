"""Where conversations and people can be reached, and which tenant each person belongs to."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from pydantic import BaseModel

from bots.surface import SendError, Unreachable
from bots.teams.activities import Incoming
from bots.teams.connector import Connector
from bots.teams.http import Json
from bots.teams.render import SURFACE
from bots.teams.tokens import Credentials
from engine.people import Person
from state.memo import Memo

_CACHE_SECONDS = 60
_CACHE_ENTRIES = 2000
_LOOKUP_SECONDS = 1.5
#: Stands for a tenant that Teams does not name.
_UNNAMED = "unknown"

_Value = TypeVar("_Value")


class Unidentified(Exception):
    """Teams did not say whose the person is, so they may do nothing."""


class Address(BaseModel, frozen=True):
    service_url: str
    tenant: str
    #: For a conversation: channel, groupChat or personal.
    kind: str = ""
    #: For a person: the id, starting 29:, that only this bot knows them by.
    user: str = ""


class _Recent(Generic[_Value]):
    """Work done in the last minute. Simultaneous callers share it, and a failure is forgotten."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[float, object, asyncio.Future[_Value]]] = {}

    async def get(
        self, key: str, work: Callable[[], Awaitable[_Value]], version: object = None
    ) -> _Value:
        expires, known, task = self._entries.get(key, (0.0, None, None))
        if task is None or known != version or expires < time.monotonic():
            self._entries.pop(key, None)
            if len(self._entries) >= _CACHE_ENTRIES:
                del self._entries[next(iter(self._entries))]
            task = asyncio.ensure_future(work())
            task.add_done_callback(lambda done: self._forget_failure(key, done))
            self._entries[key] = (time.monotonic() + _CACHE_SECONDS, version, task)
        return await asyncio.shield(task)

    def _forget_failure(self, key: str, task: asyncio.Future[_Value]) -> None:
        if task.cancelled() or task.exception():
            self._entries.pop(key, None)


class Directory:
    def __init__(self, connector: Connector, memo: Memo, credentials: Credentials) -> None:
        self._connector = connector
        self._memo = memo
        self._us = credentials
        self._stored = _Recent[None]()
        self._members = _Recent[Json]()
        self._tenants = _Recent[frozenset[str]]()

    async def learn(self, activity: Incoming) -> None:
        """Only for a verified activity of an admitted tenant: our token will go to its URL."""
        url, tenant, sender = activity.service_url.rstrip("/"), activity.tenant, activity.sender
        conversation = activity.place.conversation
        address = Address(service_url=url, tenant=tenant, kind=activity.kind)
        await self._store(f"conversation:{conversation}", address.model_dump_json())
        if person := (sender.aad_object_id or "").lower():
            address = Address(service_url=url, tenant=tenant, user=sender.id)
            await self._store(f"person:{person}", address.model_dump_json())
            if activity.kind == "personal":
                await self._store(f"direct:{person}", conversation)

    async def conversation(self, conversation: str) -> Address:
        if address := await self._address(f"conversation:{conversation}"):
            return address
        raise Unreachable("I have not been added to that Teams conversation. Add my app to it.")

    async def user(self, person: Person) -> Address | None:
        return await self._address(f"person:{person.id}")

    async def person(self, activity: Incoming) -> Person:
        """An activity names only its conversation's tenant, so the sender's is looked up."""
        sender, url = activity.sender, activity.service_url.rstrip("/")
        if not sender.aad_object_id:
            raise Unidentified
        conversation = activity.place.conversation
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                member = await self._members.get(
                    f"{activity.tenant}:{sender.id}",
                    lambda: self._connector.member(url, conversation, sender.id),
                )
        except (SendError, TimeoutError) as error:
            raise Unidentified from error
        tenant = _tenant(member)
        return Person(
            surface=SURFACE,
            id=sender.aad_object_id.lower(),
            name=sender.name or member.get("name") or sender.aad_object_id,
            outside=None if tenant == self._us.tenant else tenant,
        )

    async def direct(self, person: Person) -> str:
        if known := await self._memo.get(f"teams:direct:{person.id}"):
            return known
        if not (user := await self.user(person)):
            raise Unreachable(f"I can't message {person.name} until they add my app in Teams.")
        chat = await self._connector.open_chat(
            user.service_url, user.tenant, f"28:{self._us.app_id}", user.user
        )
        address = Address(service_url=user.service_url, tenant=user.tenant, kind="personal")
        await self._store(f"conversation:{chat}", address.model_dump_json())
        await self._store(f"direct:{person.id}", chat)
        return chat

    async def outsiders(self, conversation: str) -> frozenset[str]:
        address = await self.conversation(conversation)
        if address.kind == "personal":
            return frozenset()

        async def tenants() -> frozenset[str]:
            members = await self._connector.members(address.service_url, conversation)
            return frozenset(map(_tenant, members))

        return await self._tenants.get(conversation, tenants) - {self._us.tenant}

    async def _store(self, name: str, value: str) -> None:
        await self._stored.get(name, lambda: self._memo.put(f"teams:{name}", value), value)

    async def _address(self, name: str) -> Address | None:
        stored = await self._memo.get(f"teams:{name}")
        return Address.model_validate_json(stored) if stored else None


def _tenant(member: Json) -> str:
    return str(member.get("tenantId") or _UNNAMED).lower()
