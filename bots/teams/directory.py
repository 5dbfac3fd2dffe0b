"""Where conversations and people can be reached, and which tenant each person belongs to."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import quote, urlencode, urlsplit

import structlog

from bots.surface import Rejected, SendError, Unreachable, is_transient, lookup_failed
from bots.teams.activities import Account, Incoming
from bots.teams.connector import Connector, Forbidden, Missing
from bots.teams.credentials import Credentials
from bots.teams.http import Json
from bots.teams.render import SURFACE
from bots.teams.rosters import Address, Member, Rosters
from bots.ttl_cache import TtlCache
from engine.directory import CACHE_SECONDS
from engine.people import Person, Place
from state.shared_values import SharedValues

log = structlog.get_logger()

#: Of the five seconds that Teams waits for the answer to a click.
_LOOKUP_SECONDS = 3
#: How many channels and group chats are searched for someone who has never written to the bot.
_SEARCHED = 100
#: The host of links, by the Connector's, in the clouds that have their own.
_LINK_HOSTS = {
    "smba.infra.gov.teams.microsoft.us": "gov.teams.microsoft.us",
    "smba.infra.dod.teams.microsoft.us": "dod.teams.microsoft.us",
}
_CHANNEL_ENDINGS = ("@thread.tacv2", "@thread.skype")


class Unidentified(Exception):
    """Teams did not say whose the person is, so they may do nothing."""


class Directory:
    def __init__(
        self, connector: Connector, shared_values: SharedValues, credentials: Credentials
    ) -> None:
        self._connector = connector
        self._shared_values = shared_values
        self._us = credentials
        self._stored = TtlCache[None]()
        self._members = TtlCache[Json]()
        self.rosters = Rosters(connector, shared_values)
        self._people = TtlCache[Person | None]()
        self._listing = asyncio.Lock()

    async def learn(self, activity: Incoming) -> None:
        """Only for a verified activity of an admitted tenant: our token will go to its URL."""
        url, tenant, sender = activity.service_url.rstrip("/"), activity.tenant, activity.sender
        conversation = activity.place.conversation
        data = activity.channel_data
        if data.channel.type == "shared":
            await self.rosters.note_shared(conversation)
        address = Address(service_url=url, tenant=tenant, kind=activity.kind, team=data.team.id)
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
                await self.rosters.get(conversation, address)
                await self._remember(conversation, address)
                return address
        raise Forbidden("I have not been added to that Teams conversation. Add my app to it.")

    async def teams(self) -> list[tuple[str, Address]]:
        """One channel of each team that the bot knows, the newest first."""
        found: dict[str, tuple[str, Address]] = {}
        for channel in await self._shared():
            if (address := await self._address(f"conversation:{channel}")) and address.team:
                found.setdefault(address.team, (channel, address))
        return list(found.values())

    async def user(self, person: Person) -> Address | None:
        return await self._address(f"person:{person.id}")

    async def person(self, activity: Incoming) -> Person:
        """An activity names only its conversation's tenant, so the sender's is looked up."""
        sender, url = activity.sender, activity.service_url.rstrip("/")
        if not sender.aad_object_id:
            raise Unidentified
        conversation, key = activity.place.conversation, f"{activity.tenant}:{sender.id}"
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                entry = await self._members.get(
                    key, lambda: self._connector.member(url, conversation, sender.id)
                )
        except (SendError, TimeoutError) as error:
            log.warning("Teams did not say who someone is", reason=repr(error))
            # An account never moves to another tenant, so the last answer stands in.
            if is_transient(error) and (known := await self._shared_values.get(f"teams:is:{key}")):
                return Person.model_validate_json(known)
            raise Unidentified from error
        listed = await self._listed(sender.aad_object_id.lower(), Member(entry))
        facts = {"name": sender.name or listed.name, "email": None, "sign_in": None}
        person = listed.model_copy(update=facts)
        await self._store(f"is:{key}", person.model_dump_json())
        return person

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
                    log.warning("Teams did not say who was mentioned", reason=repr(error))
                    raise TimeoutError from error
            if id := Member(member).object_id or (account.aad_object_id or "").lower():
                name = member.get("name") or account.name or id
                people[account.id] = Person(surface=SURFACE, id=id, name=name)

        accounts = {one.id: one for one in activity.mentioned if one.id.startswith("29:")}
        async with asyncio.timeout(_LOOKUP_SECONDS):
            await asyncio.gather(*map(add, accounts.values()))
        return people

    async def member(self, activity: Incoming, id: str) -> Person:
        """Of this activity's conversation, by their id for the bot or their object id."""
        url, conversation = activity.service_url.rstrip("/"), activity.place.conversation
        entry = await self._members.get(
            f"{activity.tenant}:{id}", lambda: self._connector.member(url, conversation, id)
        )
        return Member(entry).person(Member(entry).object_id or id, self._us.tenant)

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
                return await self._listed(id, Member(member))
        return await self._search(lambda member: member.object_id == id, max_age=max_age)

    async def _find_by_email(self, email: str, max_age: float) -> Person | None:
        for kind in ("email", "sign_in"):
            if id := await self._shared_values.get(f"teams:{kind}:{email}"):
                person = await self._find_by_id(id, max_age)
                if person and email == getattr(person, kind):
                    return person
        tenant = self._us.tenant
        person = await self._search(
            lambda member: member.addresses(tenant)[0] == email,
            lambda member: member.addresses(tenant)[1] == email,
        )
        if person and person.sign_in == email:
            await self._store(f"sign_in:{email}", person.id)
        return person

    async def _search(
        self, *wanted: Callable[[Member], bool], max_age: float | None = None
    ) -> Person | None:
        """A later test counts only if nobody passes an earlier one, in any conversation."""
        for test in wanted:
            failure = None
            for conversation in await self._shared():
                try:
                    where = await self.conversation(conversation)
                    roster = await self.rosters.get(conversation, where, max_age)
                except (Missing, Forbidden, Rejected):  # Asking again would not help.
                    continue
                except SendError as error:
                    failure = error
                    continue
                if member := next((one for one in roster if one.object_id and test(one)), None):
                    return await self._found(member, conversation, where)
            if failure:
                raise failure
        return None

    async def _found(self, member: Member, conversation: str, where: Address) -> Person:
        """They can be sent direct messages from now on."""
        seen = Address(
            service_url=where.service_url,
            tenant=where.tenant,
            user=member.entry["id"],
            conversation=conversation,
        )
        await self._store(f"person:{member.object_id}", seen.model_dump_json())
        return await self._listed(member.object_id, member)

    async def _listed(self, id: str, member: Member) -> Person:
        person = member.person(id, self._us.tenant)
        if person.email:
            await self._store(f"email:{person.email}", id)
        return person

    async def direct(self, person: Person) -> str:
        if known := await self._shared_values.get(f"teams:direct:{person.id}"):
            return known
        if not await self.user(person):
            await self._search(lambda member: member.object_id == person.id)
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
        return frozenset(one.tenant for one in await self._readers(conversation)) - {
            self._us.tenant
        }

    async def has_guests(self, conversation: str) -> bool:
        return any(member.is_guest for member in await self._readers(conversation))

    async def _readers(self, conversation: str) -> list[Member]:
        address = await self.conversation(conversation)
        return [] if address.kind == "personal" else await self.rosters.get(conversation, address)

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
