"""Asking the platforms' directories who someone is, and whom a principal stands for."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from engine.approvals.roster import Roster, is_slack_group, normal
from engine.approvals.rules import KEPT_APART, LOCAL, TERMINAL
from engine.directory import CACHE_SECONDS, Directory, LookupFailed, NotSignedIn
from engine.people import Person
from engine.refusal import Delayed, Refused, Unanswered

#: The time for all the look-ups that an acknowledgement waits for.
_SECONDS = 1.2
#: The most people that one card notifies or is sent to.
MOST_CALLED = 30
#: How often work waits for a busy directory: about a minute in all.
_PAUSES = 6

T = TypeVar("T")


class Identities:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._directories: dict[str, Directory] = {}

    def add(self, surface: str, directory: Directory) -> None:
        self._directories[surface] = directory

    async def complete(self, person: Person, principals: Collection[str]) -> Person:
        """The person with their addresses, and those Slack groups among `principals`.

        Their sign-in name is left out unless these or the configuration name it.
        """
        return await in_time(self.current(person, principals)) or _unlisted(person)

    async def sign_in_name(self, person: Person) -> str | None:
        """As the directory lists it. Only `complete` says whether they may go by it."""
        directory = self._directories.get(person.surface)
        entry = await in_time(directory.by_id(person.id)) if directory else None
        return entry.sign_in if entry else None

    async def current(
        self, person: Person, principals: Collection[str], max_age: float = CACHE_SECONDS
    ) -> Person | None:
        """As `complete`, but None if the directory no longer has them. Raises `LookupFailed`."""
        directory = self._directories.get(person.surface)
        if directory is None:
            return person
        entry = await directory.by_id(person.id, max_age)
        # Our directory need not know another organisation's people.
        if entry is None and not person.outside:
            return None
        entry = entry or _unlisted(person)
        # A sign-in name can be another person's e-mail address, and ruling that out takes a search.
        name, holder = entry.sign_in, None
        if name and self._roster.names(name, principals):
            holder = await directory.by_email(name)
        sign_in = name if holder and holder.id == entry.id else None
        facts = {"email": entry.email, "sign_in": sign_in, "guest": entry.guest}
        person = person.model_copy(update=facts)
        groups = [p for p in self._roster.expand(principals) if is_slack_group(p)]
        try:
            return person.model_copy(update={"groups": await self._among(person, groups, max_age)})
        except NotSignedIn:
            # Slack's credential stops nobody elsewhere, unless its groups vouched for them.
            if person.surface == "slack" or person.groups:
                raise
            return person

    async def named(self, principal: str) -> Person:
        """The one person that a program names, by any principal that means one person."""
        entry = self._roster.people.get(principal)
        address = entry.addresses[0] if entry else normal(principal)
        if "@" in address and self._roster.is_known(address):
            return Person(surface="email", id=address, name=principal, email=address)
        surface, _, id = address.partition(":")
        if not (id and self._roster.is_known(address)) or is_slack_group(address):
            raise Refused(
                f'on_behalf_of must be one person, and "{principal}" is not. Give a name from '
                "people, an e-mail address, slack:ID or teams:ID."
            )
        return await self.complete(Person(surface=surface, id=id, name=principal), ())

    async def _among(self, person: Person, groups: list[str], max_age: float) -> tuple[str, ...]:
        slack = self._directories.get("slack")
        if not (groups and slack):
            return ()
        account = await self._account(self._roster.aliases(person), "slack")
        members = await asyncio.gather(
            *(slack.members(g.removeprefix("slack:"), max_age) for g in groups)
        )
        pairs = zip(groups, members, strict=True)
        return tuple(sorted(group for group, ids in pairs if account and account.id in ids))

    async def people(self, principals: Iterable[str], surfaces: Iterable[str]) -> list[Person]:
        """Each person on the first of these surfaces that has them, as far as can be found."""
        order = [surface for surface in surfaces if surface in self._directories]
        found: dict[str, Person] = {}
        for aliases in (await self._individuals(principals))[:MOST_CALLED]:
            for surface in order:
                with suppress(LookupFailed):
                    if person := await self._account(aliases, surface):
                        found[person.key] = person
                        break
        return list(found.values())

    async def everyone(
        self, principals: Iterable[str], surface: str
    ) -> tuple[list[Person], list[str]]:
        """All the people, as a run on this surface meets them, and the names that gave nobody.

        Unlike `people`, it has no limit and raises `LookupFailed`.
        """
        found: dict[str, Person] = {}
        unlisted = []
        for principal in sorted(self._roster.expand(principals)):
            people = await self.standing_for(principal, surface)
            found |= {person.key: person for person in people}
            unlisted += [] if people else [principal]
        return list(found.values()), unlisted

    async def standing_for(self, principal: str, surface: str, backoff: float = 0) -> list[Person]:
        """For a person or a Slack group. With a `backoff` it waits for a busy directory.

        Each look-up waits by itself, so that a rate limit in a long list loses none before it.
        """
        look_ups = [partial(self.find, principal, surface)]
        if is_slack_group(principal):
            ids = await patiently(partial(self._member_ids, principal, surface), backoff)
            look_ups = [partial(self._member, id, surface) for id in ids]
        return [person for each in look_ups if (person := await patiently(each, backoff))]

    async def find(self, principal: str, surface: str) -> Person | None:
        """One person, on this surface if it has them. Raises `LookupFailed`."""
        (name,) = self._roster.expand([principal])
        entry = self._roster.people.get(name)
        if surface == TERMINAL or not self._directories:
            # The configuration is all the directory there is.
            email = entry.email if entry else name if "@" in name else None
            return Person(surface=surface, id=name, name=name, email=email and email.lower())
        aliases = set(entry.addresses) if entry else {name}
        others = () if surface in KEPT_APART else self._directories.keys() - KEPT_APART
        for each in dict.fromkeys([surface, *sorted(others)]):
            if each in self._directories and (person := await self._account(aliases, each)):
                return person
        if surface == LOCAL and "@" in name:
            return await self._directories[LOCAL].by_id(name)
        return None

    async def _member_ids(self, group: str, surface: str) -> list[str]:
        """Of a Slack group, as a run on this surface may know it. Raises `LookupFailed`."""
        slack = self._directories.get("slack")
        if surface in KEPT_APART or not slack:
            return []
        return sorted(await slack.members(group.removeprefix("slack:")))

    async def _member(self, id: str, surface: str) -> Person | None:
        """None for a bot or someone who has left, whom Slack still lists in a group."""
        member = await self._directories["slack"].by_id(id)
        if not member or surface == "slack" or surface not in self._directories:
            return member
        return await self._account(self._roster.aliases(member), surface) or member

    async def _individuals(self, principals: Iterable[str]) -> list[set[str]]:
        """The aliases of each person."""
        found: list[set[str]] = []
        for principal in sorted(self._roster.expand(principals)):
            if entry := self._roster.people.get(principal):
                found.append(set(entry.addresses))
            elif not is_slack_group(principal):
                found.append({principal})
            elif slack := self._directories.get("slack"):
                with suppress(LookupFailed):
                    ids = sorted(await slack.members(principal.removeprefix("slack:")))
                    members = [await slack.by_id(id) for id in ids[:MOST_CALLED]]
                    found += [self._roster.aliases(member) for member in members if member]
        return found

    async def _account(self, aliases: set[str], surface: str) -> Person | None:
        directory = self._directories[surface]
        for alias in aliases:
            if alias.startswith(f"{surface}:"):
                return await directory.by_id(alias.partition(":")[2])
        for alias in sorted(aliases):
            person = await directory.by_email(alias) if "@" in alias else None
            if person and alias in self._roster.aliases(person):
                return person
        return None


async def patiently(look_up: Callable[[], Awaitable[T]], backoff: float) -> T:
    for attempt in range(_PAUSES if backoff else 0):
        try:
            return await look_up()
        except LookupFailed as error:
            if not error.is_transient:
                raise
        except Delayed:
            pass
        await asyncio.sleep(backoff * 2**attempt)
    return await look_up()


async def in_time(look_up: Awaitable[Person | None], whom: str = "you") -> Person | None:
    try:
        async with asyncio.timeout(_SECONDS):
            return await look_up
    except (LookupFailed, TimeoutError) as error:
        is_transient = isinstance(error, TimeoutError) or error.is_transient
        raise (Delayed if is_transient else Unanswered)(
            f"I could not look {whom} up in the directory, so nothing was done. "
            f"Try again in a moment. {error}".strip()
        ) from None


def _unlisted(person: Person) -> Person:
    return person.model_copy(update={"email": None, "sign_in": None, "groups": ()})
