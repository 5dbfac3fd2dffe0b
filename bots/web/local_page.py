"""The local chat's routes, and the guard that keeps them to this machine's own browser."""

import hmac
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ValidationError
from redis.exceptions import RedisError

from bots.chat.handlers import Chat
from bots.chat.request import NotConfirmed, Request
from bots.links import Links
from bots.views.blocks import Action, Form, View
from bots.views.listings import skill_info
from bots.web import assets
from bots.web.local_reader import Reader
from bots.web.local_surface import PLACE, LocalSurface
from bots.web.local_views import Json, described, described_form
from engine.skills.loader import Loaded
from state.relay import Relay, run_id_for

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
    #: The run on show.
    run: str | None = None
    #: A typed command, or else a button's action with its form's values.
    text: str | None = None
    action: str = ""
    values: dict[str, str] | None = None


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
            web.get("/chat/state", self._json(self._state)),
            web.get("/chat/graph/run/{id}", self._json(self._run_graph)),
            web.get("/chat/graph/skill/{id}", self._json(self._skill_graph)),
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

    def _reader(self, person: str) -> Reader:
        return Reader(self._relay, self._surface, self._surface.people[person])

    async def _offer(self, request: web.Request) -> Json:
        return {
            "skills": [_offered(loaded, self._relay) for loaded in await self._skills()],
            "people": [person.brief() for person in self._surface.people.values()],
        }

    async def _state(self, request: web.Request) -> Json | None:
        """None if nothing has changed since the revision that the page has seen."""
        reader, seen = self._reader(request.query["person"]), int(request.query["seen"])
        # Read first, so that a change during the reads below is asked for again.
        revision = await self._surface.revision(seen, _POLL_SECONDS)
        if revision == seen:
            return None
        thread = await reader.thread(request.query["run"])
        return {"revision": revision, "runs": await reader.runs(), "thread": thread}

    async def _run_graph(self, request: web.Request) -> str:
        if not (run := await self._reader(request.query["person"]).run(request.match_info["id"])):
            raise web.HTTPNotFound(text="The local chat has no such run for this person.")
        return await self._links.url_for(run.id)

    async def _skill_graph(self, request: web.Request) -> str:
        return await self._links.url_for_skill(request.match_info["id"])

    async def _act(self, http: web.Request) -> Json:
        """Gives a `form` to fill in, a private `reply`, a run to `open`, or none of these."""
        act = _Act.model_validate_json(await http.read())
        await self._skills()
        reader = self._reader(act.person)
        request = Request(self._surface.people[act.person], PLACE, secrets.token_hex())
        reply: View | Form | None
        try:
            if act.text is not None:
                reply = await self._chat.command(replace(request, about=act.run), act.text)
            else:
                action = Action.decode(act.action)
                run = await reader.run(action.target)
                if run and action.verb == "show":
                    return {"open": run.id}
                if action.verb != "start":
                    request = replace(request, place=reader.place(run))
                reply = await self._chat.press(request, action, act.values)
        except NotConfirmed as failure:
            reply = failure.view
        if isinstance(reply, Form):
            return {"form": described_form(reply)}
        started = await reader.run(run_id_for(request.key))
        return {"reply": reply and described(reply), "open": started and started.id}


def _offered(loaded: Loaded, relay: Relay) -> Json:
    skill = loaded.skill
    return {
        "id": loaded.id,
        "name": skill.name if skill else loaded.id,
        "description": skill.description if skill else "",
        "action": skill and Action("start", loaded.id).encode(),
        "card": skill and described(skill_info(skill)),
        "lacks_model": skill and any(map(relay.lacks_model, skill.with_called)),
        # An edit changes it, so that the graph is drawn again.
        "digest": skill and skill.digest,
        "errors": [str(problem) for problem in loaded.problems if problem.level == "error"],
    }
