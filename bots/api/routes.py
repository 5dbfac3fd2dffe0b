"""The routes under /api/runs."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from bots.api.calls import (
    Answer,
    ApiCaller,
    Denied,
    Envelope,
    Start,
    Wait,
    authenticated,
    denying,
    idempotency_key,
    too_large,
)
from state.relay import Relay
from state.runs.watch import Watch

_Call = Callable[[ApiCaller, web.Request, Wait], Awaitable[Envelope]]


def routes(relay: Relay, watch: Watch) -> list[web.RouteDef]:
    def route(method: str, path: str, call: _Call) -> web.RouteDef:
        async def handle(request: web.Request) -> web.Response:
            caller = authenticated(relay, watch, request)
            try:
                with denying():
                    wait = Wait.model_validate(dict(request.query))
                    return web.json_response(await call(caller, request, wait))
            except Denied as denied:
                return web.json_response(
                    {"error": str(denied), **denied.facts}, status=denied.status
                )

        return web.route(method, path, handle)

    return [
        route("POST", "/api/runs", _start),
        route("GET", "/api/runs/{id}", _read),
        route("POST", "/api/runs/{id}/answer", _answer),
        route("POST", "/api/runs/{id}/cancel", _cancel),
    ]


async def _start(caller: ApiCaller, request: web.Request, wait: Wait) -> Envelope:
    key = idempotency_key(request)
    return await caller.start(Start.model_validate_json(await _body(request)), wait, key)


async def _read(caller: ApiCaller, request: web.Request, wait: Wait) -> Envelope:
    return await caller.read(request.match_info["id"], wait)


async def _answer(caller: ApiCaller, request: web.Request, wait: Wait) -> Envelope:
    answer = Answer.model_validate_json(await _body(request))
    return await caller.answer(request.match_info["id"], answer, wait)


async def _cancel(caller: ApiCaller, request: web.Request, wait: Wait) -> Envelope:
    return await caller.cancel(request.match_info["id"], wait)


async def _body(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large(request) from None
