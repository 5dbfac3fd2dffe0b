"""Programs that hold a token: over HTTP, and with the official MCP client."""

import os
from contextlib import asynccontextmanager

import aiohttp
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.harness.deployment import COMMAND


def token(name, skills=("*",), **more):
    """An entry of `api_tokens`."""
    return {name: {"token": f"{name}-0123456789abcdef", "skills": list(skills), **more}}


def bearer(name):
    return {"Authorization": f"Bearer {token(name)[name]['token']}"}


class Caller:
    """Each call returns its JSON, once it has checked that the status is `status`."""

    def __init__(self, replica, name="ci"):
        self.replica, self.name = replica, name

    async def send(self, method, path, status=200, headers=None, **how):
        url, headers = f"{self.replica.url}/api/runs{path}", bearer(self.name) | (headers or {})
        async with aiohttp.request(method, url, headers=headers, **how) as response:
            assert response.status == status, await response.text()
            return await response.json()

    def start(self, skill, inputs=None, on_behalf_of=None, key=None, **how):
        body = {"skill": skill, "inputs": inputs or {}, "on_behalf_of": on_behalf_of}
        headers = {} if key is None else {"Idempotency-Key": key}
        return self.send("POST", "", json=body, headers=headers, **how)

    def read(self, run, status=200, **params):
        return self.send("GET", f"/{run['run_id']}", status, params=params)

    def answer(self, run, option, fields=None, **how):
        body = {"question": run["question"]["id"], "option": option, "fields": fields or {}}
        return self.send("POST", f"/{run['run_id']}/answer", json=body, **how)

    def cancel(self, run, **how):
        return self.send("POST", f"/{run['run_id']}/cancel", **how)


@asynccontextmanager
async def mcp_over_http(replica, name="ci", **options):
    async with (
        httpx2.AsyncClient(headers=bearer(name), timeout=30, trust_env=False) as http,
        Client(streamable_http_client(f"{replica.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


def mcp_over_stdio(deployment, name="ci"):
    command = StdioServerParameters(
        command=str(COMMAND),
        args=["mcp", "--as", name],
        env=os.environ | deployment.env,
        cwd=deployment.folder,
    )
    return Client(command, read_timeout_seconds=30)
