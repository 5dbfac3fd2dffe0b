"""The local chat's routes, and the guard that keeps them to this machine's own browser."""

import hmac
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError
from redis.exceptions import RedisError

from bots.chat.handlers import Chat
from bots.chat.request import NotConfirmed, Request
from bots.links import Links
from bots.views.blocks import Action
from bots.web import assets
from bots.web.local_surface import PLACE, LocalSurface, described
from engine.skills.loader import Loaded

LOOPBACK = ("127.0.0.1", "localhost", "::1")
#: Short, because a stopping server waits for it, and an edited skill shows only after it.
_POLL_SECONDS = 0.5
_NO_TOKEN = "Open the address that skillrelay printed. It holds the key to this page."


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site can make a browser send requests here, also under a name of its own."""
    own = f"http://{request.host}"
    try:
        is_local = request.url.host in LOOPBACK and request.headers.get("Origin", own) == own
    except ValueError:
        is_local = False
    if not is_local:
        raise web.HTTPForbidden(text="The local chat answers only its own page, on this machine.")
    return await handler(request)


class _Act(BaseModel):
    person: str
    thread: int | None = None
    #: A typed command, or else a button's action with its form's values.
    text: str | None = None
    action: str = ""
    values: dict[str, str] | None = None


@dataclass(frozen=True)
class LocalPage:
    _chat: Chat
    _surface: LocalSurface
    _links: Links
    _token: str = field(repr=False)
    _skills: Callable[[], Awaitable[list[Loaded]]]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._page),
            web.get("/chat/skills", self._json(self._offer)),
            web.get("/chat/messages", self._json(self._messages)),
            web.get("/chat/graph/{run}", self._json(self._graph)),
            web.post("/chat/act", self._json(self._act)),
        ]

    def _check(self, token: str) -> None:
        if not (token.isascii() and hmac.compare_digest(token, self._token)):
            raise web.HTTPForbidden(text=_NO_TOKEN, headers=assets.HEADERS)

    async def _page(self, request: web.Request) -> web.Response:
        self._check(request.query.get("token", ""))
        return assets.page("local.html")

    def _json(self, answer: Callable[[web.Request], Awaitable[Any]]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            self._check(request.headers.get("Authorization", "").removeprefix("Bearer "))
            try:
                return web.json_response(await answer(request), headers=assets.HEADERS)
            except (ValidationError, ValueError, KeyError):
                raise web.HTTPBadRequest(
                    text="This is not a request that the page sends."
                ) from None
            except RedisError:
                raise web.HTTPServiceUnavailable(text="Redis does not answer.") from None

        return handle

    async def _offer(self, request: web.Request) -> dict[str, Any]:
        skills = [
            {
                "id": loaded.id,
                "name": loaded.skill.name if loaded.skill else loaded.id,
                "description": loaded.skill.description if loaded.skill else "",
                "action": loaded.skill and Action("start", loaded.id).encode(),
                "errors": [str(p) for p in loaded.problems if p.level == "error"],
            }
            for loaded in await self._skills()
        ]
        return {"skills": skills, "people": [p.brief() for p in self._surface.people.values()]}

    async def _messages(self, request: web.Request) -> list[dict[str, Any]]:
        return await self._surface.changes(int(request.query["after"]), _POLL_SECONDS)

    async def _graph(self, request: web.Request) -> str:
        """The data folder may hold real runs too."""
        run = request.match_info["run"]
        if not await self._surface.shows(run):
            raise web.HTTPNotFound(text="No such run was started in the local chat.")
        return await self._links.url_for(run)

    async def _act(self, http: web.Request) -> dict[str, Any] | None:
        act = _Act.model_validate_json(await http.read())
        await self._skills()
        place = PLACE.model_copy(update={"thread": str(act.thread)}) if act.thread else PLACE
        request = Request(self._surface.people[act.person], place, secrets.token_hex())
        try:
            if act.text is not None:
                view = await self._chat.command(request, act.text)
                return described(view) if view else None
            reply = await self._chat.press(request, Action.decode(act.action), act.values)
        except NotConfirmed as failure:
            reply = failure.view
        return described(reply) if reply else None
