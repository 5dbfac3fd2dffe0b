"""Where conversations and people can be reached, and which tenant each person belongs to."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import quote, urlencode, urlsplit

from pydantic import BaseModel

from bots.surface import Rejected, SendError, Unreachable, is_transient, lookup_failed
from bots.teams.activities import Account, Incoming
from bots.teams.connector import Connector, Forbidden, Missing
from bots.teams.credentials import Credentials
from bots.teams.http import Json
from bots.teams.render import SURFACE
from bots.ttl_cache import TtlCache
from engine.directory import CACHE_SECONDS
from engine.people import Person, Place
from state.shared_values import SharedValues

_LOOKUP_SECONDS = 1.5
_MENTIONS_SECONDS = 3
#: How many channels and group chats are searched for someone who has never written to the bot.
_SEARCHED = 100
#: The host of links, by the Connector's, in the clouds that have their own.
_LINK_HOSTS = {
    "smba.infra.gov.teams.microsoft.us": "gov.teams.microsoft.us",
    "smba.infra.dod.teams.microsoft.us": "dod.teams.microsoft.us",
}
_CHANNEL_ENDINGS = ("@thread.tacv2", "@thread.skype")
#: Stands for a tenant that Teams does not name.
_UNNAMED = "unknown"


class Unidentified(Exception):
    """Teams did not say whose the person is, so they may do nothing."""


class Address(BaseModel, frozen=True):
    service_url: str
    tenant: str
    #: For a conversation: channel, groupChat or personal.
    kind: str = ""
    #: For a person: the id, starting 29:, that only this bot knows them by.
    user: str = ""
    #: For a person: where they were last seen. Teams describes people only as members of one.
    conversation: str = ""


class Directory:
    def __init__(
        self, connector: Connector, shared_values: SharedValues, credentials: Credentials
    ) -> None:
        self._connector = connector
        self._shared_values = shared_values
        self._us = credentials
        self._stored = TtlCache[None]()
        self._members = TtlCache[Json]()
        self._rosters = TtlCache[list[Json]]()
        self._people = TtlCache[Person | None]()
        self._listing = asyncio.Lock()

    async def learn(self, activity: Incoming) -> None:
        """Only for a verified activity of an admitted tenant: our token will go to its URL."""
        url, tenant, sender = activity.service_url.rstrip("/"), activity.tenant, activity.sender
        conversation = activity.place.conversation
        address = Address(service_url=url, tenant=tenant, kind=activity.kind)
        await self._remember(conversation, address)
        if tenant == self._us.tenant:
            await self._store("service_url", url)
        if person := (sender.aad_object_id or "").lower():
            address = Address(
                service_url=url, tenant=tenant, user=sender.id, conversation=conversation
            )
            await self._store(f"person:{person}", address.model_dump_json())
            if activity.kind == "personal":
                await self._store(f"direct:{person}", conversation)

    async def conversation(self, conversation: str) -> Address:
        if address := await self._address(f"conversation:{conversation}"):
            return address
        # An app added to a team can post in all its channels, but is told of only one.
        if url := await self._shared_values.get("teams:service_url"):
            kind = "channel" if conversation.endswith(_CHANNEL_ENDINGS) else "groupChat"
            address = Address(service_url=url, tenant=self._us.tenant, kind=kind)
            with suppress(Missing, Forbidden, Rejected):
                await self._roster(url, conversation)
                await self._remember(conversation, address)
                return address
        raise Forbidden("I have not been added to that Teams conversation. Add my app to it.")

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
        listed = await self._listed(sender.aad_object_id.lower(), member)
        name = sender.name or member.get("name") or sender.aad_object_id
        return listed.model_copy(update={"name": name, "email": None})

    async def mentioned(self, activity: Incoming) -> dict[str, Person]:
        """The people whom a message mentions, by the ids that it has for them.

        Raises `TimeoutError` if Teams should deliver the message again.
        """
        url, conversation = activity.service_url.rstrip("/"), activity.place.conversation
        people = {}

        async def add(account: Account) -> None:
            member: Json = {}
            try:
                member = await self._members.get(
                    f"{activity.tenant}:{account.id}",
                    lambda: self._connector.member(url, conversation, account.id),
                )
            except SendError as error:  # A channel or a tag is mentioned like a member.
                if is_transient(error):
                    raise TimeoutError from error
            if id := _object_id(member) or (account.aad_object_id or "").lower():
                name = member.get("name") or account.name or id
                people[account.id] = Person(surface=SURFACE, id=id, name=name)

        accounts = {one.id: one for one in activity.mentioned if one.id.startswith("29:")}
        async with asyncio.timeout(_MENTIONS_SECONDS):
            await asyncio.gather(*map(add, accounts.values()))
        return people

    async def by_id(self, id: str, max_age: float = CACHE_SECONDS) -> Person | None:
        return await self._look_up("id", id.lower(), self._find_by_id, max_age)

    async def by_email(self, email: str) -> Person | None:
        return await self._look_up("email", email.lower(), self._find_by_email, CACHE_SECONDS)

    async def members(self, group: str, max_age: float = CACHE_SECONDS) -> frozenset[str]:
        return frozenset()  # A bot cannot read Teams' groups.

    async def _look_up(
        self,
        kind: str,
        key: str,
        find: Callable[[str, float], Awaitable[Person | None]],
        max_age: float,
    ) -> Person | None:
        """A search that outlasts its caller goes on, and answers the next one."""
        # Someone not found a moment ago is looked for again once there is somewhere new to look.
        places = (
            await self._shared_values.get("teams:shared"),
            await self._shared_values.get(f"teams:person:{key}"),
        )
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                return await self._people.get(
                    f"{kind}:{key}", lambda: find(key, max_age), places, max_age
                )
        except (SendError, TimeoutError) as error:
            raise lookup_failed("Teams' directory did not answer.", error) from error

    async def _find_by_id(self, id: str, max_age: float) -> Person | None:
        seen = await self._address(f"person:{id}")
        if seen and seen.conversation:
            with suppress(Missing, Forbidden):
                member = await self._members.get(
                    f"{seen.tenant}:{seen.user}",
                    lambda: self._connector.member(seen.service_url, seen.conversation, seen.user),
                    max_age=max_age,
                )
                return await self._listed(id, member)
        return await self._search(lambda member: _object_id(member) == id, max_age)

    async def _find_by_email(self, email: str, max_age: float) -> Person | None:
        if id := await self._shared_values.get(f"teams:email:{email}"):
            person = await self._find_by_id(id, max_age)
            if person and person.email == email:
                return person
        return await self._search(lambda member: self._email(member) == email, max_age)

    async def _search(
        self, wanted: Callable[[Json], bool], max_age: float = CACHE_SECONDS
    ) -> Person | None:
        """Whoever is found can be sent direct messages from then on."""
        failure = None
        for conversation in await self._shared():
            try:
                where = await self.conversation(conversation)
                roster = await self._roster(where.service_url, conversation, max_age)
            except (Missing, Forbidden):
                continue
            except SendError as error:
                failure = error
                continue
            for member in roster:
                if (id := _object_id(member)) and wanted(member):
                    seen = {"kind": "", "user": member["id"], "conversation": conversation}
                    await self._store(
                        f"person:{id}", where.model_copy(update=seen).model_dump_json()
                    )
                    return await self._listed(id, member)
        if failure:
            raise failure
        return None

    async def _listed(self, id: str, member: Json) -> Person:
        if email := self._email(member):
            await self._store(f"email:{email}", id)
        tenant = _tenant(member)
        return Person(
            surface=SURFACE,
            id=id,
            name=member.get("name") or id,
            outside=None if tenant == self._us.tenant else tenant,
            email=email,
        )

    def _email(self, member: Json) -> str | None:
        """Another tenant could give its people any address, one of ours included."""
        ours = _tenant(member) == self._us.tenant
        return str(member["email"]).lower() if ours and member.get("email") else None

    async def direct(self, person: Person) -> str:
        if known := await self._shared_values.get(f"teams:direct:{person.id}"):
            return known
        if not await self.user(person):
            await self._search(lambda member: _object_id(member) == person.id)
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
        roster = await self._roster(address.service_url, conversation)
        return frozenset(map(_tenant, roster)) - {self._us.tenant}

    def link(self, thread: Place, address: Address, message: str | None) -> str | None:
        """Opens the thread, or in a chat, which has none, the message."""
        host = _LINK_HOSTS.get(urlsplit(address.service_url).netloc, "teams.microsoft.com")
        if address.kind == "personal":
            return f"https://{host}/l/chat/0/0?users=28:{self._us.app_id}"
        if not (root := thread.thread or message):
            return None
        query = {"context": '{"contextType":"chat"}'}
        if address.kind == "channel":
            query = {"tenantId": address.tenant, "parentMessageId": root}
        path = f"{quote(thread.conversation, safe=':@')}/{quote(root, safe='')}"
        return f"https://{host}/l/message/{path}?{urlencode(query)}"

    async def _roster(
        self, url: str, conversation: str, max_age: float = CACHE_SECONDS
    ) -> list[Json]:
        return await self._rosters.get(
            conversation, lambda: self._connector.members(url, conversation), max_age=max_age
        )

    async def _remember(self, conversation: str, address: Address) -> None:
        async def list_it() -> None:
            async with self._listing:
                if conversation not in (shared := await self._shared()):
                    latest = [conversation, *shared][:_SEARCHED]
                    await self._shared_values.put("teams:shared", json.dumps(latest))

        await self._store(f"conversation:{conversation}", address.model_dump_json())
        if address.kind != "personal":
            await self._stored.get(f"listed:{conversation}", list_it)

    async def _shared(self) -> list[str]:
        """The channels and group chats that the bot knows, newest first."""
        return list(json.loads(await self._shared_values.get("teams:shared") or "[]"))

    async def _store(self, name: str, value: str) -> None:
        await self._stored.get(name, lambda: self._shared_values.put(f"teams:{name}", value), value)

    async def _address(self, name: str) -> Address | None:
        stored = await self._shared_values.get(f"teams:{name}")
        return Address.model_validate_json(stored) if stored else None


def _tenant(member: Json) -> str:
    if member.get("userRole") == "anonymous":  # Teams lists them under the meeting's own tenant.
        return _UNNAMED
    return str(member.get("tenantId") or _UNNAMED).lower()


def _object_id(member: Json) -> str:
    return str(member.get("aadObjectId") or member.get("objectId") or "").lower()
