"""The Bot Framework's signing keys, and the tokens that it sends with each activity."""

import time
from functools import cache

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from tests.fakes.teams.tenant import APP

ISSUER = "https://api.botframework.com"
KEY = "first"


@cache
def private_key(name):
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def published(name, endorsements):
    public = RSAAlgorithm.to_jwk(private_key(name).public_key(), as_dict=True)
    numbers = {part: public[part] for part in ("kty", "n", "e")}
    return numbers | {"use": "sig", "kid": name, "x5t": name, "endorsements": endorsements}


def sign(service_url, *, key=KEY, kid=None, algorithm="RS256", **claims):
    """A good token, but for the keywords given. A claim set to None is left out."""
    now = int(time.time())
    usual = {"iss": ISSUER, "aud": APP, "serviceurl": service_url, "nbf": now, "exp": now + 3600}
    claims = {name: value for name, value in (usual | claims).items() if value is not None}
    secret = {"none": None, "HS256": key * 32}.get(algorithm, private_key(key))
    return jwt.encode(claims, secret, algorithm, headers={"kid": kid or key})
