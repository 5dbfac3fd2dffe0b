"""Who is in a conversation, and what Teams says of each member."""

import secrets
from dataclasses import dataclass

from pydantic import BaseModel

from bots.teams.activities import Incoming
from bots.teams.connector import PAGE_SIZE, Connector
from bots.teams.http import Json
from bots.teams.render import SURFACE
from bots.ttl_cache import TtlCache
from engine.directory import CACHE_SECONDS, LONG_CACHE_SECONDS
from engine.people import Person
from state.shared_values import SharedValues

#: Stands for a tenant that Teams does not name.
_UNNAMED = "unknown"


class Address(BaseModel, frozen=True):
    service_url: str
    tenant: str
    #: For a conversation: channel, groupChat or personal.
    kind: str = ""
    #: For a channel: its team, in which Teams announces who joins.
    team: str = ""
    #: For a person: the id, starting 29:, that only this bot knows them by.
    user: str = ""
    #: For a person: where they were last seen. Teams describes people only as members of one.
    conversation: str = ""


@dataclass(frozen=True)
class Member:
    entry: Json

    @property
    def object_id(self) -> str:
        return self._lower("aadObjectId") or self._lower("objectId")

    @property
    def tenant(self) -> str:
        if self._lower("userRole") == "anonymous":  # They are listed under the meeting's tenant.
            return _UNNAMED
        return self._lower("tenantId") or _UNNAMED

    @property
    def is_guest(self) -> bool:
        return self._lower("userRole") == "guest" or "#ext#" in self._lower("userPrincipalName")

    def addresses(self, our_tenant: str) -> tuple[str | None, str | None]:
        """Their e-mail address, and their sign-in name if that is another."""
        # Another tenant could give its people any address, one of ours included.
        if self.tenant != our_tenant:
            return None, None
        email, name = self._lower("email"), self._lower("userPrincipalName")
        return email or None, name if name and name != email and not self.is_guest else None

    def person(self, id: str, our_tenant: str) -> Person:
        email, sign_in = self.addresses(our_tenant)
        return Person(
            surface=SURFACE,
            id=id,
            name=self.entry.get("name") or id,
            outside=None if self.tenant == our_tenant else self.tenant,
            guest=self.is_guest,
            email=email,
            sign_in=sign_in,
        )

    def _lower(self, key: str) -> str:
        return str(self.entry.get(key) or "").lower()


class Rosters:
    def __init__(self, connector: Connector, shared_values: SharedValues) -> None:
        self._connector = connector
        self._shared_values = shared_values
        self._cache = TtlCache[list[Member]]()
        self._large: set[str] = set()

    async def get(
        self, conversation: str, address: Address, max_age: float | None = None
    ) -> list[Member]:
        """Without `max_age`, a roster of many pages is kept until someone joins, or for an hour."""

        async def fetch() -> list[Member]:
            entries = await self._connector.members(address.service_url, conversation)
            (self._large.add if len(entries) > PAGE_SIZE else self._large.discard)(conversation)
            return list(map(Member, entries))

        if max_age is None:
            is_lasting = (
                address.team
                and conversation in self._large
                and not await self._shared_values.get(_shared(conversation))
            )
            max_age = LONG_CACHE_SECONDS if is_lasting else CACHE_SECONDS
        version = await self._shared_values.get(_mark(address.team or conversation))
        return await self._cache.get(conversation, fetch, version, max_age)

    async def note_shared(self, channel: str) -> None:
        """Nobody who joins it is announced to our app. Not every activity says that it is one."""
        await self._shared_values.put(_shared(channel), "yes")

    async def changed(self, activity: Incoming) -> None:
        """Every replica forgets the conversation's roster, and those of its team's channels."""
        for id in filter(None, {activity.place.conversation, activity.channel_data.team.id}):
            await self._shared_values.put(_mark(id), secrets.token_hex(8))


def _shared(channel: str) -> str:
    return f"teams:shared_channel:{channel}"


def _mark(id: str) -> str:
    return f"teams:roster:{id}"
