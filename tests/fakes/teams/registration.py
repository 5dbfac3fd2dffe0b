"""The app's secret, certificates and federated credential, checked as Microsoft's login does."""

import base64
import time
from datetime import UTC, datetime, timedelta

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from tests.fakes.teams.tenant import APP
from tests.fakes.teams.tokens import private_key

SECRET = "fake~teams-app-secret"
_BEARER = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
_CLUSTER = {
    "iss": "https://cluster.example.com",
    "sub": "system:serviceaccount:bots:skillrelay",
    "aud": "api://AzureADTokenExchange",
}


def certificate(key):
    """A self-signed one, for the private key of this name."""
    name, now = x509.Name.from_rfc4514_string(f"CN={key}"), datetime.now(UTC)
    public, day = private_key(key).public_key(), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, public, 1, now - day, now + day)
    return builder.sign(private_key(key), hashes.SHA256())


def cluster_token(**claims):
    """What Kubernetes would put in the token file."""
    usual = _CLUSTER | {"exp": time.time() + 3600}
    return jwt.encode(usual | claims, private_key("cluster"), "RS256")


class Registration:
    def __init__(self):
        self.secret = SECRET
        self.certificates = []

    def fault(self, form, endpoint):
        """Why this login is refused, from its AADSTS number on. None if it is not."""
        if not (assertion := form.get("client_assertion")):
            is_right = form.get("client_secret") == self.secret
            return None if is_right else "7000215: Invalid client secret provided."
        if form.get("client_assertion_type") != _BEARER or "client_secret" in form:
            return "7000216: The request needs one client_secret or one client_assertion."
        try:
            if thumbprint := jwt.get_unverified_header(assertion).get("x5t#S256"):
                return self._signed(assertion, thumbprint, endpoint)
            _verify(assertion, private_key("cluster").public_key(), "RS256", **_CLUSTER)
        except jwt.ExpiredSignatureError:
            return "700024: Client assertion is not within its valid time range."
        except jwt.PyJWTError as error:
            return f"700213: No matching identity record found for the assertion. {error}"
        return None

    def _signed(self, assertion, thumbprint, endpoint):
        for known in self.certificates:
            if known.fingerprint(hashes.SHA256()) == base64.urlsafe_b64decode(thumbprint + "=="):
                # The real login's address is always HTTPS.
                audience = endpoint.replace("http://", "https://")
                return _verify(assertion, known.public_key(), "PS256", APP, APP, audience)
        return "700027: The certificate used to sign the client assertion is not registered."


def _verify(assertion, key, algorithm, iss, sub, aud):
    required = {"require": ["exp", "sub"]}
    jwt.decode(assertion, key, [algorithm], required, issuer=iss, subject=sub, audience=aud)
