"""Records that Redis holds but cannot read: people's tokens, and sign-ins under way."""

import base64
import contextlib
import hashlib
import hmac
import os
from collections.abc import Iterator

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from redis.asyncio import Redis
from redis.exceptions import RedisError

from engine.refusal import Unanswered
from state import keys

_NONCE_BYTES = 12
_SWAP = """
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
if ARGV[2] == '' then redis.call('DEL', KEYS[1])
elseif ARGV[3] == '' then redis.call('SET', KEYS[1], ARGV[2])
else redis.call('SET', KEYS[1], ARGV[2], 'EX', ARGV[3]) end
return 1
"""
_COUNT = """
local count = redis.call('INCRBY', KEYS[1], ARGV[1])
if redis.call('TTL', KEYS[1]) < 0 then redis.call('EXPIRE', KEYS[1], ARGV[2]) end
return count
"""


class OutOfReach(Unanswered, RedisError):
    """A person is told so, and a worker repeats its job, as after any fault of Redis."""


class Vault:
    """A record opens only under its own name and this secret. Any other counts as absent."""

    def __init__(self, redis: Redis, secret: str) -> None:
        self._redis = redis
        derived = HKDF(SHA256(), 64, None, b"skillrelay accounts 1").derive(os.fsencode(secret))
        self._cipher, self._digest_key = AESGCM(derived[:32]), derived[32:]
        self._swap, self._count = redis.register_script(_SWAP), redis.register_script(_COUNT)

    async def get(self, name: str) -> str | None:
        key = _key(name)
        with _reaching():
            return self._opened(key, await self._redis.get(key))

    async def swap(
        self, name: str, expected: str | None, value: str | None, seconds: int | None = None
    ) -> bool:
        """Stores `value`, or deletes for None, if `get` would give `expected`."""
        key = _key(name)
        with _reaching():
            stored = await self._redis.get(key)
            if self._opened(key, stored) != expected:
                return False
            sealed = "" if value is None else self._sealed(key, value)
            return bool(await self._swap([key], [stored or "", sealed, seconds or ""]))

    async def count(self, name: str, by: int, seconds: int) -> int:
        """A plain counter, which ends `seconds` after it began."""
        with _reaching():
            return int(await self._count([_key(name)], [by, seconds]))

    def digest(self, text: str) -> str:
        """For a name with a short secret in it, which a reader of Redis could otherwise guess."""
        return hmac.new(self._digest_key, text.encode(), "sha256").hexdigest()

    def _sealed(self, key: str, text: str) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        sealed = self._cipher.encrypt(nonce, text.encode(), key.encode())
        return base64.b64encode(nonce + sealed).decode()

    def _opened(self, key: str, stored: str | bytes | None) -> str | None:
        if stored is None:
            return None
        try:
            data = base64.b64decode(stored)
            nonce, sealed = data[:_NONCE_BYTES], data[_NONCE_BYTES:]
            return self._cipher.decrypt(nonce, sealed, key.encode()).decode()
        except (InvalidTag, ValueError):
            return None


def _key(name: str) -> str:
    return keys.account(hashlib.sha256(name.encode()).hexdigest())


@contextlib.contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise OutOfReach("Accounts cannot be read or changed just now. Try again.") from error
