"""The graph page's routes. They only read, and only with a link signed for the run or skill."""

import asyncio
import json
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

from aiohttp import web
from redis.exceptions import RedisError

from bots.links import Links, skill_subject
from bots.web import assets
from engine.graph import graph_of, to_dot
from engine.machine.effects import Record
from engine.machine.records import UNSHOWN
from engine.machine.run import Run
from engine.refusal import Refused
from engine.skills.model import Skill
from state.keys import NewerFormat
from state.relay import Relay
from state.runs.watch import Closed, Position, Watch

#: Seconds. It keeps proxies from closing a quiet stream, and shows when a reader has left.
_HEARTBEAT = 15
_POSITION = re.compile(r"([0-9]{1,15})-([0-9]{1,15})")
#: The page shows none of these, so they stay on the server.
_UNSHOWN_DETAILS = {"tags", "metadata", "value", "on_behalf_of"}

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
        of_run("/runs/{id}/events", partial(_events, watch)),
        of_skill("/skills/{id}", _page),
        of_skill("/skills/{id}/graph", _skill_graph),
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
    root = await relay.skill_of(run)
    described = {
        "id": run.id,
        "title": run.title,
        "requester": run.requester.name,
        "started_at": run.started_at,
        "records": run.records,
        "graphs": _graphs(root),
    }
    return web.json_response(described, headers=assets.HEADERS)


async def _skill_graph(request: web.Request, skill: Skill, expiry: float) -> web.Response:
    described = {"title": skill.name, "description": skill.description, "graphs": _graphs(skill)}
    return web.json_response(described, headers=assets.HEADERS)


def _graphs(root: Skill) -> dict[str, Any]:
    return {ref: _drawn(skill) for ref, skill in {"": root, **root.called}.items()}


def _drawn(skill: Skill) -> dict[str, Any]:
    graph = graph_of(skill)
    return asdict(graph) | {"name": skill.name, "dot": to_dot(graph)}


async def _events(
    watch: Watch, request: web.Request, run: Run, expiry: float
) -> web.StreamResponse:
    """The history after `after`, and then as it grows, until the link expires."""
    given = _POSITION.fullmatch(request.query.get("after", ""))
    after: Position = (int(given[1]), int(given[2])) if given else (0, 0)
    # Without the last header, nginx would hold events back.
    streaming = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=assets.HEADERS | streaming)
    if request.method == "HEAD":
        return response
    # However it ends, the page connects again, perhaps to another replica.
    with suppress(ConnectionError, RedisError, Closed):
        await response.prepare(request)
        records: list[Record] = []
        while (left := expiry - time.time()) > 0:
            await response.write(_event(records, after))
            records = []
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, _HEARTBEAT)):
                    records = await watch.records(run.id, after)
                    after = (records[-1].question, records[-1].number)
    return response


def _event(records: list[Record], position: Position) -> bytes:
    shown = [_shown(record) for record in records if record.what not in UNSHOWN]
    return "id: {}-{}\ndata: {}\n\n".format(*position, json.dumps(shown)).encode()


def _shown(record: Record) -> dict[str, Any]:
    """People are only named: their ids, addresses and groups are left out."""
    shown = record.model_dump(mode="json", exclude={"by": True, "detail": _UNSHOWN_DETAILS})
    return shown | {"by": [person.name for person in record.by]}
