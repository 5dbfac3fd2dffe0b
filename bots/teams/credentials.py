"""Which bot this is, in which cloud, and what it proves that with."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from bots.surface import SetupError

NETWORK = "Check the network, HTTPS_PROXY and {}, then try again."
SECRET = "TEAMS_APP_SECRET"
CERTIFICATE = "TEAMS_CERTIFICATE"
CERTIFICATE_FILE = "TEAMS_CERTIFICATE_FILE"
TOKEN_FILE = "TEAMS_FEDERATED_TOKEN_FILE"
_OPENID_URL = "https://login.botframework.com/v1/.well-known/openidconfiguration"
_LOGIN_URL = "https://login.microsoftonline.com"
_ANY_PROOF = f"one of {SECRET}, {CERTIFICATE_FILE}, {CERTIFICATE} and {TOKEN_FILE}"
_WHERE = (
    "The Azure Bot's Configuration page has the ids, and its Manage Password link leads to the "
    "secrets, certificates and federated credentials."
)


class TeamsSetupError(SetupError):
    pass


@dataclass(frozen=True)
class Credentials:
    app_id: str
    tenant: str
    openid_url: str
    login_url: str
    #: Without it no thread is read, and Microsoft Graph is never called.
    graph_url: str | None
    #: By variable, those that are set.
    proofs: dict[str, str] = field(repr=False)
    password: str | None = field(repr=False)

    @classmethod
    def of(
        cls,
        app_id: str | None,
        app_secret: str | None,
        tenant_id: str | None,
        openid_url: str | None = None,
        login_url: str | None = None,
        graph_url: str | None = None,
        certificate: str | None = None,
        certificate_file: str | None = None,
        certificate_password: str | None = None,
        federated_token_file: str | None = None,
    ) -> Self:
        """Each argument is the variable of that name after `TEAMS_`."""
        ids = {"TEAMS_APP_ID": app_id, "TEAMS_TENANT_ID": tenant_id}
        if not (app_id and tenant_id):
            missing = " and ".join(name for name, value in ids.items() if not value)
            raise TeamsSetupError(f"Teams also needs {missing}. {_WHERE}")
        proofs = {
            SECRET: app_secret,
            CERTIFICATE: certificate,
            CERTIFICATE_FILE: certificate_file,
            TOKEN_FILE: federated_token_file,
        }
        return cls(
            app_id.lower(),
            tenant_id.lower(),
            openid_url or _OPENID_URL,
            (login_url or _LOGIN_URL).rstrip("/"),
            graph_url and graph_url.rstrip("/"),
            {name: value for name, value in proofs.items() if value},
            certificate_password,
        )

    @property
    def is_government(self) -> bool:
        """GCC High or DoD."""
        return (urlsplit(self.login_url).hostname or "").endswith(".us")

    @property
    def service(self) -> str:
        """The Bot Framework's name in this cloud: its tokens' issuer, and the scope of ours."""
        return f"https://api.botframework.{'us' if self.is_government else 'com'}"

    @property
    def variable(self) -> str:
        """The one that proves who the bot is."""
        if not self.proofs:
            raise TeamsSetupError(f"Teams also needs {_ANY_PROOF}. {_WHERE}")
        if len(self.proofs) > 1:
            raise TeamsSetupError(f"{' and '.join(self.proofs)} are set. Keep only one of them.")
        return next(iter(self.proofs))

    def certificate_expiry(self) -> datetime | None:
        """It blocks, as `proof` does."""
        proof = self.proof()
        pem = proof.get("public_certificate") if isinstance(proof, dict) else None
        return (
            x509.load_pem_x509_certificate(str(pem).encode()).not_valid_after_utc if pem else None
        )

    def proof(self) -> str | dict[str, object]:
        """As msal takes it. It blocks: a file is read each time, since it may have been renewed."""
        name = self.variable
        value = self.proofs[name]
        if name == SECRET:
            return value
        content = value.encode() if name == CERTIFICATE else _read(name, value)
        if name == TOKEN_FILE:
            return {"client_assertion": lambda: content.decode("utf-8-sig", "replace").strip()}
        is_pfx = name == CERTIFICATE_FILE and value.lower().endswith((".pfx", ".p12"))
        return _certificate(name, content, self.password, is_pfx=is_pfx)


def _read(variable: str, path: str) -> bytes:
    # The path is not shown: a key may have been pasted in its place.
    try:
        content = Path(path).expanduser().read_bytes()
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise TeamsSetupError(f"{variable} is not the path of a readable file: {cause}.") from None
    if not content.strip():
        raise TeamsSetupError(f"{variable} names an empty file.")
    return content


# Checking an RSA key holds the interpreter, even from a thread, so that is done once.
@lru_cache(maxsize=1)
def _certificate(
    variable: str, content: bytes, password: str | None, *, is_pfx: bool
) -> dict[str, object]:
    secret = password.encode() if password else None
    try:
        if is_pfx:
            key, first, others = pkcs12.load_key_and_certificates(content, secret)
            chain = [first, *others] if first else others
        else:
            # A PEM that was pasted on one line, as JSON has it.
            content = content.replace(b"\\r", b"").replace(b"\\n", b"\n")
            chain = x509.load_pem_x509_certificates(content)
            key = serialization.load_pem_private_key(content, secret)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise TeamsSetupError(_unreadable(variable, content, password, is_pfx=is_pfx)) from None
    # A file may hold the issuers' certificates too, in any order.
    own = next((one for one in chain if key and one.public_key() == key.public_key()), None)
    if not (key and own):
        raise TeamsSetupError(f"{variable} does not hold the private key of its certificate.")
    pem = own.public_bytes(serialization.Encoding.PEM).decode()
    return {"private_key": key, "public_certificate": pem}


def _unreadable(variable: str, content: bytes, password: str | None, *, is_pfx: bool) -> str:
    if not (is_pfx or (b"BEGIN CERTIFICATE" in content and b"PRIVATE KEY" in content)):
        return (
            f"{variable} must hold both a certificate and its private key, as PEM text in UTF-8. "
            f"{CERTIFICATE_FILE} may also name a .pfx or .p12 file."
        )
    if is_pfx or b"ENCRYPTED" in content:
        return f"{variable} cannot be opened. Set TEAMS_CERTIFICATE_PASSWORD to its password."
    if password:
        return f"The key in {variable} has no password. Unset TEAMS_CERTIFICATE_PASSWORD."
    return f"The PEM text in {variable} is damaged. Copy it again, with its BEGIN and END lines."
