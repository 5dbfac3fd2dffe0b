"""Signed links to the graph page. Each opens one run or skill, for an hour, on any replica."""

import hmac
import secrets
import time
from collections.abc import Callable
from urllib.parse import quote

from redis.asyncio import Redis

from state.shared_values import SharedValues

_SECONDS = 3600
_KEY = "links:key"


def skill_subject(skill_id: str) -> str:
    """What a skill's link is signed for. No run has such an id."""
    return f"skills/{skill_id}"


class Links:
    def __init__(self, redis: Redis, base_url: str, clock: Callable[[], float] = time.time) -> None:
        self._shared = SharedValues(redis)
        self._base_url = base_url.rstrip("/")
        self._clock = clock

    async def url_for(self, run_id: str) -> str:
        return await self._url(f"runs/{run_id}", run_id)

    async def url_for_skill(self, skill_id: str) -> str:
        """The skill as it is when the link is opened, without a run."""
        return await self._url(f"skills/{quote(skill_id)}", skill_subject(skill_id))

    async def _url(self, path: str, subject: str) -> str:
        token = await self._token(subject, str(int(self._clock()) + _SECONDS))
        return f"{self._base_url}/{path}?t={token}"

    async def expiry(self, subject: str, token: str) -> float | None:
        """When the token stops working. None if it has, or is not for this run id or subject."""
        until = token.partition(".")[0]
        if not (token.isascii() and subject.isascii() and until.isdecimal()):
            return None
        if not hmac.compare_digest(token, await self._token(subject, until)):
            return None
        return float(until) if float(until) > self._clock() else None

    async def _token(self, subject: str, until: str) -> str:
        # Read each time, so that replicas still agree after Redis has lost the key.
        key = await self._shared.get(_KEY) or await self._shared.settle(_KEY, secrets.token_hex(32))
        signature = hmac.digest(key.encode(), f"{until}.{subject}".encode(), "sha256")
        return f"{until}.{signature.hex()}"
