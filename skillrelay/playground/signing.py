"""Stands in for the Bot Framework's keys and for Microsoft's login."""

import time

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from bots.teams.tokens import CHANNEL
from skillrelay.playground.tenant import APP

_KEY_NAME = "playground"
_SECONDS = 3600


class Signer:
    """Its key is new at each start, and only the bot in this process is told where to find it."""

    def __init__(self) -> None:
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)

    def header(self, service_url: str) -> dict[str, str]:
        claims = {
            "iss": "https://api.botframework.com",
            "aud": APP,
            "serviceurl": service_url,
            "exp": int(time.time()) + _SECONDS,
        }
        token = jwt.encode(claims, self._key, "RS256", headers={"kid": _KEY_NAME})
        return {"Authorization": f"Bearer {token}"}

    def routes(self, prefix: str) -> list[web.RouteDef]:
        return [
            web.get(f"{prefix}/openid", self._openid),
            web.get(f"{prefix}/openid/keys", self._keys),
            web.post(f"{prefix}/login/{{tenant}}/oauth2/v2.0/token", self._log_in),
        ]

    async def _openid(self, request: web.Request) -> web.Response:
        return web.json_response({"jwks_uri": f"{request.url}/keys"})

    async def _keys(self, _: web.Request) -> web.Response:
        key = RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        return web.json_response({"keys": [key | {"kid": _KEY_NAME, "endorsements": [CHANNEL]}]})

    async def _log_in(self, _: web.Request) -> web.Response:
        """The Playground does not read the bot's token."""
        token = {"token_type": "Bearer", "access_token": "playground", "expires_in": _SECONDS}
        return web.json_response(token)
