"""The graph page's routes. They only read, and only with a link signed for the run or skill."""

import asyncio
import json
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from aiohttp import web
from redis.exceptions import RedisError

from bots.links import Links, skill_subject
from bots.web import assets, graph_json
from engine.graph.progress import Progress
from engine.machine.run import Run
from engine.refusal import Refused
from engine.skills.conversational import equipped
from engine.skills.model import Skill
from state.keys import NewerFormat
from state.relay import Relay
from state.runs.history import Entries, Position, Reader
from state.runs.watch import Closed, Watch

#: Seconds. It keeps proxies from closing a quiet stream, and shows when a reader has left.
_HEARTBEAT = 15
_NUMBER = re.compile(r"[0-9]{1,15}")
#: The records that give a run inputs, which its title may quote.
_RETITLING = ("inputs", "context")

T = TypeVar("T")
#: It is given the run or skill, and the time at which the link expires.
_Handler = Callable[[web.Request, T, float], Awaitable[web.StreamResponse]]


def routes(relay: Relay, watch: Watch, links: Links) -> list[web.RouteDef]:
    def of_run(path: str, handler: _Handler[Run]) -> web.RouteDef:
        return web.get(path, partial(_with_link, links, str, relay.read, handler))

    def of_skill(path: str, handler: _Handler[Skill]) -> web.RouteDef:
        return web.get(path, partial(_with_link, links, skill_subject, relay.skill, handler))

    return [
        of_run("/runs/{id}", _page),
        of_run("/runs/{id}/graph", partial(_graph, relay)),
        of_run("/runs/{id}/events", partial(_events, relay, watch)),
        of_skill("/skills/{id}", _page),
        of_skill("/skills/{id}/graph", partial(_skill_graph, relay)),
        *assets.routes(),
    ]


async def _with_link(
    links: Links,
    subject: Callable[[str], str],
    read: Callable[[str], Awaitable[T]],
    handler: _Handler[T],
    request: web.Request,
) -> web.StreamResponse:
    id = request.match_info["id"]
    try:
        if expiry := await links.expiry(subject(id), request.query.get("t", "")):
            return await handler(request, await read(id), expiry)
    except (RedisError, NewerFormat):
        text = "This replica cannot read it just now. Reload the page in a moment."
        return web.Response(status=503, text=text, headers=assets.HEADERS)
    except Refused:
        pass  # The run or skill is gone.
    return assets.page("graph-refused.html", status=403)


async def _page(request: web.Request, shown: object, expiry: float) -> web.Response:
    return assets.page("graph.html")


async def _graph(relay: Relay, request: web.Request, run: Run, expiry: float) -> web.Response:
    described = graph_json.of_run(await relay.skill_of(run), run)
    return web.json_response(described, headers=assets.HEADERS)


async def _skill_graph(
    relay: Relay, request: web.Request, skill: Skill, expiry: float
) -> web.Response:
    described = graph_json.of_skill(equipped(skill, relay.rules.assistant))
    return web.json_response(described, headers=assets.HEADERS)


async def _events(
    relay: Relay, watch: Watch, request: web.Request, run: Run, expiry: float
) -> web.StreamResponse:
    """What the records after number `after` change, as they come, until the link expires.

    Each connection reads the history from its start, so any replica can take over from another.
    """
    given = request.query.get("after", "")
    after = int(given) if _NUMBER.fullmatch(given) else 0
    # Without the last header, nginx would hold events back.
    streaming = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=assets.HEADERS | streaming)
    if request.method == "HEAD":
        return response
    progress, reader, position = Progress(await relay.skill_of(run)), Reader(), (0, 0)
    # However it ends, the page connects again, perhaps to another replica.
    with suppress(ConnectionError, RedisError, Closed, Refused, NewerFormat):
        await response.prepare(request)
        while (left := expiry - time.time()) > 0:
            records = reader.records(await _next(watch, run.id, position, min(left, _HEARTBEAT)))
            progress.take(record for record in records if record.number <= after)
            event: dict[str, Any] = {"changes": []}
            if new := [record for record in records if record.number > after]:
                after = new[-1].number
                event["changes"] = [*map(graph_json.of_change, progress.take(new))]
                event["is_past"] = after <= run.records
            if any(record.what in _RETITLING for record in new):
                event["title"] = (await relay.read(run.id)).title
            position = (records[-1].question, records[-1].number) if records else position
            await response.write(f"id: {after}\ndata: {json.dumps(event)}\n\n".encode())
    return response


async def _next(watch: Watch, run_id: str, after: Position, seconds: float) -> Entries:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            return await watch.entries(run_id, after)
    return []
