"""The routes for whoever operates a replica. They alone need no authentication."""

import asyncio
from contextlib import suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from redis.exceptions import RedisError

from skillrelay.platforms import Platforms
from state import metrics
from state.connection import FULL, is_full
from state.replication import Replication

_SECONDS = 1


def routes(replication: Replication, platforms: Platforms) -> list[web.RouteDef]:
    async def alive(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def ready(request: web.Request) -> web.Response:
        if await platforms.is_cut_off():
            lost = ["Slack's Socket Mode is not connected", *platforms.warnings]
            return web.Response(status=503, text="\n".join(lost))
        try:
            async with asyncio.timeout(_SECONDS):
                trouble = (
                    FULL if await is_full(replication.redis) else await replication.shortfall()
                )
        except (RedisError, TimeoutError):
            return web.Response(status=503, text="Redis does not answer")
        # Still 200. Every replica would leave the Service at once, so that nobody could be told
        # why, and the rollout of a shorter `retention` would wait for ever for a ready pod.
        return web.Response(text="\n".join(filter(None, [trouble, *platforms.warnings])) or "ok")

    async def measures(request: web.Request) -> web.Response:
        await platforms.is_cut_off()  # sets its gauge
        with suppress(RedisError, TimeoutError):
            await asyncio.wait_for(metrics.read_gauges(replication), _SECONDS)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    return [web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", measures)]
