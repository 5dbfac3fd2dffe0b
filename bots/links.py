"""Signed links to a run's live graph. Each opens one run, for an hour, on any replica."""

import hmac
import secrets
import time
from collections.abc import Callable

from redis.asyncio import Redis

from state.shared_values import SharedValues

_SECONDS = 3600
_KEY = "links:key"


class Links:
    def __init__(self, redis: Redis, base_url: str, clock: Callable[[], float] = time.time) -> None:
        self._shared = SharedValues(redis)
        self._base_url = base_url.rstrip("/")
        self._clock = clock

    async def url_for(self, run_id: str) -> str:
        token = await self._token(run_id, str(int(self._clock()) + _SECONDS))
        return f"{self._base_url}/runs/{run_id}?t={token}"

    async def expiry(self, run_id: str, token: str) -> float | None:
        """When the token stops working. None if it has, or was never made for this run."""
        until = token.partition(".")[0]
        if not (token.isascii() and run_id.isascii() and until.isdecimal()):
            return None
        if not hmac.compare_digest(token, await self._token(run_id, until)):
            return None
        return float(until) if float(until) > self._clock() else None

    async def _token(self, run_id: str, until: str) -> str:
        # Read each time, so that replicas still agree after Redis has lost the key.
        key = await self._shared.get(_KEY) or await self._shared.settle(_KEY, secrets.token_hex(32))
        signature = hmac.digest(key.encode(), f"{until}.{run_id}".encode(), "sha256")
        return f"{until}.{signature.hex()}"
