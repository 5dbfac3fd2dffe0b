"""The local chat's routes, and the guard that keeps them to this machine's own browser."""

import hashlib
import hmac
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError
from redis.exceptions import RedisError

from bots.chat.handlers import Chat
from bots.links import Links
from bots.views.blocks import Action
from bots.views.listings import skill_info
from bots.web import assets
from bots.web.local_acts import Act, Acting
from bots.web.local_surface import LocalSurface
from bots.web.local_threads import Threads
from bots.web.local_views import Json, described
from engine import limits
from engine.skills.loader import Loaded
from state.relay import Relay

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


@dataclass(frozen=True)
class LocalPage:
    _chat: Chat
    _relay: Relay
    _surface: LocalSurface
    _links: Links
    _token: str = field(repr=False)
    _skills: Callable[[], Awaitable[list[Loaded]]]

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._page),
            web.get("/chat/skills", self._json(self._offer)),
            web.get("/chat/skills/{id}", self._json(self._card)),
            web.get("/chat/state", self._json(self._state)),
            web.get("/chat/graph/run/{id}", self._json(self._run_graph)),
            web.get("/chat/graph/skill/{id}", self._json(self._skill_graph)),
            web.post("/chat/files", self._json(self._upload)),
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

    def _reader(self, person: str) -> Threads:
        return Threads(self._relay, self._surface, self._surface.people[person])

    async def _offer(self, request: web.Request) -> Json | None:
        """None if it is the version that the page has seen."""
        offer = {
            "skills": [_offered(loaded, self._relay) for loaded in await self._skills()],
            "people": [person.brief() for person in self._surface.people.values()],
            "lacks_model": self._relay.models.unavailable(None),
            "has_assistant": bool(self._relay.rules.assistant),
            "files": {"most": limits.ATTACHMENTS, "bytes": limits.ATTACHMENT_BYTES},
        }
        version = hashlib.blake2b(repr(offer).encode(), digest_size=8).hexdigest()
        return None if request.query.get("seen") == version else offer | {"version": version}

    async def _card(self, request: web.Request) -> Json | None:
        found = (each.skill for each in await self._skills() if each.id == request.match_info["id"])
        skill = next(found, None)
        return described(skill_info(skill, self._relay.rules.assistant)) if skill else None

    async def _state(self, request: web.Request) -> Json | None:
        """None if nothing has changed since the revision that the page has seen."""
        query = request.query
        reader, seen = self._reader(query["person"]), int(query["seen"])
        # Read first, so that a change during the reads below is asked for again.
        revision = await self._surface.revision(seen, _POLL_SECONDS)
        if revision == seen:
            return None
        shown = await reader.on_show(query.get("run"), query.get("thread"))
        return {
            "revision": revision,
            "runs": await reader.runs(),
            "conversations": await reader.conversations(),
            "thread": shown and await reader.thread(shown),
        }

    async def _run_graph(self, request: web.Request) -> str:
        reader = self._reader(request.query["person"])
        if not ((run := await reader.run(request.match_info["id"])) and reader.may_see_graph(run)):
            raise web.HTTPNotFound(text="The local chat has no such graph for this person.")
        return await self._links.url_for(run.id)

    async def _skill_graph(self, request: web.Request) -> str:
        return await self._links.url_for_skill(request.match_info["id"])

    async def _upload(self, request: web.Request) -> Json:
        """One that is too large is not kept. Its size tells a turn why."""
        content, size = bytearray(), 0
        async for chunk in request.content.iter_any():
            if (size := size + len(chunk)) <= limits.ATTACHMENT_BYTES:
                content += chunk
        id = await self._surface.files.keep(bytes(content)) if size == len(content) else ""
        return {"id": id, "size": size}

    async def _act(self, request: web.Request) -> Json:
        act = Act.model_validate_json(await request.read())
        await self._skills()
        return await Acting(self._chat, self._reader(act.person), act).answer()


def _offered(loaded: Loaded, relay: Relay) -> Json:
    skill = loaded.skill
    return {
        "id": loaded.id,
        "name": skill.name if skill else loaded.id,
        "description": skill.description if skill else "",
        "action": skill and Action("start", loaded.id).encode(),
        "lacks_model": skill and any(map(relay.lacks_model, skill.with_called)),
        # An edit changes it, so that its card and its graph are drawn again.
        "digest": skill and skill.digest,
        "errors": [str(problem) for problem in loaded.problems if problem.level == "error"],
    }
