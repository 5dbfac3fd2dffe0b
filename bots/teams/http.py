"""One HTTP session for every call to Microsoft."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from bots.surface import Busy, Unconfirmed

Json = dict[str, Any]

RETRY_SECONDS = 2.0
_TIMEOUT = aiohttp.ClientTimeout(total=15, connect=5)
_UNHURRIED = aiohttp.ClientTimeout(total=60, connect=5)
_REDIRECTS = 3


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    #: Empty unless the body was a JSON object.
    body: Json


class Http:
    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    async def request(self, method: str, url: str, **options: Any) -> Reply:
        """`url` is already percent-encoded. A redirect is not followed: it could carry a secret."""
        async with self._response(method, url, **options) as response:
            return Reply(response.status, response.headers, _object(await response.read()))

    async def download(self, url: str, headers: Json, most: int) -> tuple[int, bytes]:
        """The status, and up to `most` + 1 bytes. A redirect is followed only within the host."""
        for _ in range(_REDIRECTS + 1):
            async with self._response("GET", url, headers=headers, timeout=_UNHURRIED) as response:
                if response.status == 200:
                    try:
                        return 200, await response.content.readexactly(most + 1)
                    except asyncio.IncompleteReadError as all_of_it:
                        return 200, all_of_it.partial
                location = response.headers.get("Location")
                onward = response.url.join(URL(location or "", encoded=True))
                if not location or onward.origin() != response.url.origin():
                    break
                url = str(onward)
        return response.status, b""

    @asynccontextmanager
    async def _response(
        self, method: str, url: str, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            target = URL(url, encoded=True)
            proxy = _proxy(target.scheme, target.host or "")
            async with self._session.request(
                method, target, proxy=proxy, allow_redirects=False, **options
            ) as response:
                yield response
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Busy(RETRY_SECONDS) from error
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise Unconfirmed("Teams did not answer. Try again in a moment.") from error


@asynccontextmanager
async def open_http() -> AsyncIterator[Http]:
    async with aiohttp.ClientSession(timeout=_TIMEOUT) as session:
        yield Http(session)


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _object(body: bytes) -> Json:
    try:
        value = json.loads(body)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


# aiohttp's trust_env would look this up in a thread, for every request.
@lru_cache(maxsize=64)
def _proxy(scheme: str, host: str) -> str | None:
    return None if proxy_bypass(host) else getproxies().get(scheme)
