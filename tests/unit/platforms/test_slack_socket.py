"""What the probes say when Slack drops the Socket Mode connection."""

import math

import aiohttp
import pytest

from tests.harness.waiting import eventually


@pytest.mark.parametrize(
    "ready", [503, pytest.param(200, marks=pytest.mark.platforms("slack", "teams"))]
)
async def test_a_lost_socket_shows_but_shuts_no_other_way_in(deployment, slack, ready):
    deployment.env |= slack.env(socket_mode=True)
    replica = await deployment.serve()

    async def gauge_is(value):
        async with aiohttp.ClientSession() as http, http.get(f"{replica.url}/metrics") as reply:
            return f'skillrelay_socket_up{{surface="slack"}} {value}' in await reply.text()

    assert await gauge_is(1) and await replica.get("/readyz") == 200
    slack.fail("apps.connections.open", "invalid_auth", times=math.inf)
    await (await eventually(lambda: slack.sockets.open))[0].close()

    await eventually(lambda: gauge_is(0))
    assert (await replica.get("/readyz"), await replica.get("/healthz")) == (ready, 200)
