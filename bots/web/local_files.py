"""Files attached in the local chat. They are for a model to read, and no route serves them back."""

import base64
import secrets
import time
from typing import cast

from redis.asyncio import Redis

from engine.conversation import Unfetchable
from state import keys

DAYS_KEPT = 7
BYTES_KEPT = 100 * 2**20
#: What a file counts as at least, so that their number is bounded too.
_LEAST_BYTES = 2**16
_GONE = (
    f"The local chat keeps files for {DAYS_KEPT} days, and at most {BYTES_KEPT // 2**20} MB of "
    "them. Attach it again."
)


class LocalFiles:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    async def keep(self, content: bytes) -> str:
        """Returns its id. The oldest files make room for it."""
        id, seconds = f"{secrets.token_hex(16)}-{len(content)}", DAYS_KEPT * 86400
        async with self._redis.pipeline() as pipe:
            pipe.set(keys.local_file(id), base64.b64encode(content), ex=seconds)
            pipe.zadd(keys.LOCAL_FILES, {id: time.time()})
            pipe.expire(keys.LOCAL_FILES, seconds)
            await pipe.execute()
        room = BYTES_KEPT
        for each in cast(list[str], await self._redis.zrevrange(keys.LOCAL_FILES, 0, -1)):
            room -= max(int(each.partition("-")[2]), _LEAST_BYTES)
            if room < 0:
                await self._redis.delete(keys.local_file(each))
                await self._redis.zrem(keys.LOCAL_FILES, each)
        return id

    async def content(self, id: str) -> bytes:
        if (stored := await self._redis.get(keys.local_file(id))) is None:
            raise Unfetchable(_GONE)
        return base64.b64decode(stored)
