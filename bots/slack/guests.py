"""Whether a channel has guests. Slack lists its members by id alone, so each has to be known."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from bots.slack.api import Api
from bots.slack.richtext import Json
from bots.surface import PAGE_ATTEMPTS, patiently
from bots.ttl_cache import TtlCache
from engine.directory import LONG_CACHE_SECONDS

#: Up to this many members are asked about one by one. For more, the workspace's list is cheaper.
_FEW = 20
_PAGE_SIZE = 999


def is_guest(user: Json) -> bool:
    return bool(user.get("is_restricted") or user.get("is_ultra_restricted"))


class Guests:
    def __init__(self, api: Api, user: Callable[[str], Awaitable[Json]]) -> None:
        self._api, self._user = api, user
        self._channels = TtlCache[bool]()
        self._workspace = TtlCache[dict[str, bool]]()

    async def are_in(self, channel: str, team: str | None) -> bool:
        return await self._channels.get(channel, partial(self._search, channel, team))

    async def _search(self, channel: str, team: str | None) -> bool:
        async def everyone() -> dict[str, bool]:
            users = await self._members("users.list", team_id=team)
            return {user["id"]: _reads_as_guest(user) for user in users}

        members, known = await self._members("conversations.members", channel=channel), {}
        if len(members) > _FEW:
            known = await self._workspace.get("", everyone, max_age=LONG_CACHE_SECONDS)
        for id in members:
            # The list lacks whoever has joined since, and other organisations' people.
            if id not in known:
                known[id] = _reads_as_guest(await patiently(partial(self._user, id), PAGE_ATTEMPTS))
            if known[id]:
                return True
        return False

    async def _members(self, method: str, **arguments: str | None) -> list[Any]:
        found: list[Any] = []
        cursor = None
        while True:
            read = partial(self._api.call, method, limit=_PAGE_SIZE, cursor=cursor, **arguments)
            page = await patiently(read, PAGE_ATTEMPTS if cursor else 1)
            found += page["members"] or ()
            if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                return found


def _reads_as_guest(user: Json) -> bool:
    return is_guest(user) and not user.get("deleted")
