"""The routes for whoever operates a replica. They alone need no authentication."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from redis.asyncio import Redis
from redis.exceptions import RedisError

from state import metrics
from state.connection import FULL, is_full

_SECONDS = 1


def routes(redis: Redis, is_cut_off: Callable[[], Awaitable[bool]]) -> list[web.RouteDef]:
    async def alive(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def ready(request: web.Request) -> web.Response:
        if await is_cut_off():
            return web.Response(status=503, text="Slack's Socket Mode is not connected")
        try:
            full = await asyncio.wait_for(is_full(redis), _SECONDS)
        except (RedisError, TimeoutError):
            return web.Response(status=503, text="Redis does not answer")
        # Still 200. Every replica would leave the Service at once, so that nobody could be told
        # why, and the rollout of a shorter `retention` would wait for ever for a ready pod.
        return web.Response(text=FULL if full else "ok")

    async def measures(request: web.Request) -> web.Response:
        await is_cut_off()  # sets its gauge
        with suppress(RedisError, TimeoutError):
            await asyncio.wait_for(metrics.read_gauges(redis), _SECONDS)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    return [web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", measures)]
