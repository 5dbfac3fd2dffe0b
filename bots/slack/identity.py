"""Who a person is, whose workspace they belong to, and who else can read a channel."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import structlog

from bots.slack.api import Api, error_code
from bots.slack.guests import Guests, is_guest
from bots.slack.render import SURFACE
from bots.slack.richtext import Json
from bots.surface import PAGE_ATTEMPTS, Rejected, SendError, Unreachable, lookup_failed, patiently
from bots.ttl_cache import TtlCache
from engine.directory import CACHE_SECONDS, LONG_CACHE_SECONDS, LookupFailed
from engine.people import Person

log = structlog.get_logger()

#: How long a request waits for a fact that decides something, and for one that is only nicer.
_NEEDED_SECONDS = 1.2
_OPTIONAL_SECONDS = 0.3
#: Stands for a workspace that Slack says is there but does not name.
_UNNAMED = "unknown"
_NO_SUCH = {"user_not_found", "users_not_found", "no_such_subteam"}


@dataclass(frozen=True)
class Installation:
    """What `auth.test` says about the bot."""

    name: str
    team: str
    enterprise: str | None
    user: str
    bot: str | None
    #: The workspace's own address.
    url: str = "https://slack.com/"
    #: Then `team` is the organisation's id, and no workspace's.
    is_organisation_wide: bool = False

    def link(self, channel: str, root: str) -> str:
        """An address that opens a thread."""
        return f"{self.url.rstrip('/')}/archives/{channel}/p{root.replace('.', '')}"


class Unidentified(Exception):
    """Slack did not say whose the person is, so they may do nothing."""


class _Cache:
    """One kind of look-up, by id."""

    def __init__(self, fetch: Callable[[str], Awaitable[Json]]) -> None:
        self._fetch = fetch
        self._cache = TtlCache[Json]()

    async def get(self, key: str, max_age: float = CACHE_SECONDS) -> Json:
        return await self._cache.get(key, lambda: self._fetch(key), max_age=max_age)

    async def within(self, seconds: float, key: str) -> Json | None:
        with suppress(SendError, TimeoutError):
            async with asyncio.timeout(seconds):
                return await self.get(key)
        return None

    async def answer(self, key: str, max_age: float = CACHE_SECONDS) -> Json:
        """Empty only if Slack says that there is no such thing."""
        try:
            async with asyncio.timeout(_NEEDED_SECONDS):
                return await self.get(key, max_age)
        except (SendError, TimeoutError) as failure:
            said = f" (Slack said: {code})" if (code := error_code(failure)) else ""
            text = f"Slack's directory did not answer{said}."
            raise lookup_failed(text, failure) from failure


class Directory:
    def __init__(self, api: Api, installation: Installation) -> None:
        async def fetch(method: str, result: str, **arguments: str) -> Json:
            return dict((await api.call(method, **arguments)).get(result) or {})

        async def look_up(method: str, **arguments: str | None) -> Json:
            try:
                reply = await api.call(method, **arguments)
            except SendError as failure:
                if error_code(failure) in _NO_SUCH:
                    return {}
                raise
            return dict(reply.get("user") or {"users": reply.get("users")})

        self.installation = installation
        self._users = _Cache(lambda user: look_up("users.info", user=user))
        self._emails = _Cache(lambda email: look_up("users.lookupByEmail", email=email))
        self._groups = _Cache(
            lambda group: look_up("usergroups.users.list", usergroup=group, team_id=self._workspace)
        )
        self._directs = _Cache(lambda user: fetch("conversations.open", "channel", users=user))
        self._channels = _Cache(lambda key: fetch("conversations.info", "channel", channel=key))
        self._guests = Guests(api, self._users.get)

    @property
    def _ours(self) -> set[str | None]:
        return {self.installation.team, self.installation.enterprise} - {None}

    @property
    def _workspace(self) -> str | None:
        """An app installed for a whole organisation has to name it."""
        return self.installation.team if self.installation.enterprise else None

    async def person(self, user: str, team: str | None, username: str | None) -> Person:
        """`team` is the person's own workspace, if the request names it."""
        # On Enterprise Grid a colleague may belong to another workspace of the organisation.
        in_doubt = team not in self._ours and (not team or bool(self.installation.enterprise))
        if not in_doubt:
            wait = _OPTIONAL_SECONDS if username else _NEEDED_SECONDS
            found = await self._users.within(wait, user) or {}
        else:
            try:
                # Nobody's account moves to another organisation.
                found = await self._users.answer(user, LONG_CACHE_SECONDS)
            except LookupFailed as failure:
                log.warning("Slack did not say who someone is", reason=str(failure))
                raise Unidentified from failure
            enterprise = (found.get("enterprise_user") or {}).get("enterprise_id")
            if not found.get("team_id") and not enterprise:
                raise Unidentified
            team = enterprise if enterprise in self._ours else team or found.get("team_id")
        return Person(
            surface=SURFACE,
            id=user,
            name=_name(found) or username or user,
            outside=None if team in self._ours else team or _UNNAMED,
            guest=is_guest(found),
        )

    async def author(self, user: str, team: str | None) -> Person | None:
        """Of an earlier message. Only the directory can say whether they are a guest.

        No acknowledgement waits for this, so it waits out a rate limit.
        """
        try:
            found = await patiently(partial(self._users.get, user), PAGE_ATTEMPTS)
        except (Unreachable, Rejected):
            return None
        if not (person := self._person(found)):
            return None
        # On Enterprise Grid a message may name another workspace of ours.
        is_theirs = team and team not in self._ours and not self.installation.enterprise
        return person.model_copy(update={"outside": team}) if is_theirs else person

    async def app(self, id: str, team: str | None, channel: str) -> Person | None:
        """A webhook's message names no workspace, and is ours only where nobody else can post."""
        if team not in self._ours:
            others = await self.outsiders(channel)
            if others and not team:
                return None
            team = team if others else None
        outside = None if team in self._ours else team
        return Person(surface=SURFACE, id=id, name=id, outside=outside)

    async def by_id(self, id: str, max_age: float = CACHE_SECONDS) -> Person | None:
        return self._listed(await self._users.answer(id, max_age))

    async def by_email(self, email: str) -> Person | None:
        return self._listed(await self._emails.answer(email.lower()))

    async def members(self, group: str, max_age: float = CACHE_SECONDS) -> frozenset[str]:
        return frozenset((await self._groups.answer(group, max_age)).get("users") or ())

    async def name(self, user: str) -> str | None:
        """Even of someone who has left. None if Slack does not say."""
        return _name(await self._users.within(_NEEDED_SECONDS, user) or {})

    async def channel_name(self, channel: str) -> str | None:
        """Only of a public channel, since anyone can type an id."""
        found = await self._channels.within(_NEEDED_SECONDS, channel) or {}
        return None if found.get("is_private") else found.get("name")

    def _listed(self, user: Json) -> Person | None:
        return None if user.get("deleted") or user.get("is_bot") else self._person(user)

    def _person(self, user: Json) -> Person | None:
        if not user.get("id"):
            return None
        enterprise = (user.get("enterprise_user") or {}).get("enterprise_id")
        ours = bool({user.get("team_id"), enterprise} & self._ours)
        # Another organisation could give its people any address, one of ours included.
        email = (user.get("profile") or {}).get("email") if ours else None
        return Person(
            surface=SURFACE,
            id=user["id"],
            name=_name(user) or user["id"],
            outside=None if ours else user.get("team_id") or _UNNAMED,
            guest=is_guest(user),
            email=email.lower() if email else None,
        )

    async def direct(self, user: str) -> str:
        # It never changes, and a card for many people must outlast the rate limit on opening them.
        return str((await self._directs.get(user, LONG_CACHE_SECONDS))["id"])

    async def has_guests(self, channel: str) -> bool:
        return not channel.startswith("D") and await self._guests.are_in(channel, self._workspace)

    async def outsiders(self, channel: str) -> frozenset[str]:
        if channel.startswith("D"):  # The bot can post in none but its own.
            return frozenset()
        found = await self._channels.get(channel)
        if not found.get("is_ext_shared"):
            return frozenset()
        teams = {*found.get("connected_team_ids", ()), *found.get("shared_team_ids", ())}
        others = teams - self._ours - set(found.get("internal_team_ids", ()))
        return frozenset(others or {_UNNAMED})


def _name(user: Json) -> str | None:
    profile = user.get("profile") or {}
    name = profile.get("display_name") or profile.get("real_name") or user.get("real_name")
    return name or user.get("name")
