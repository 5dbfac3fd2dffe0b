"""One entry of the configuration's `mcp_servers`."""

import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from engine.secrets import UNLESS_A_LABEL, secrets_in_url

# Not every variable: hiding a tracker's base URL would break each link that its tools return.
_CREDENTIAL = re.compile(
    UNLESS_A_LABEL
    + r"(key|token|secret|passw(or)?d|passphrase|credentials?|cookie|authorization|authentication"
    r"|signature|webhook(_url)?|(^|[_-])(pass|pat|auth|dsn|jwt|bearer|session([_-]?id)?))$",
    re.IGNORECASE,
)
# Headers whose names go on after the word that marks a credential.
_QUALIFIED = re.compile(
    r"((auth|access)[_-]?code|secret[_-]?id|(key|token|secret)[_-]?(v?\d+|value))$", re.IGNORECASE
)
# Under any other name: a scheme, or a long run of letters and digits that is no word.
_TOKEN = re.compile(r"^(Bearer|Basic|Token) +\S+$|(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{20}", re.I)
_LABEL = re.compile(r"(^|[_-])(id|version|type|agent|url)$", re.IGNORECASE)
_PRIVATE_LINE = re.compile(
    r"https://[^\s/]|http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)", re.IGNORECASE
)


def secrets_in_headers(headers: Mapping[str, str]) -> Iterator[str]:
    """The credentials among them. Hiding a setting would blank its word in every run."""
    for name, text in headers.items():
        yield from secrets_in_url(text)
        is_named = _CREDENTIAL.search(name) or _QUALIFIED.search(name)
        if is_named or (_TOKEN.search(text) and not _LABEL.search(name)):
            yield text
            # A server that echoes a credential leaves out its scheme or name: "Bearer X", "id=X".
            yield from re.findall(r"^[\w-]+ +(\S+)$", text)
            yield from re.findall(r'\w="?([^\s";,]+)', text)


def is_safe_for_tokens(url: str) -> bool:
    return bool(_PRIVATE_LINE.match(url))


class OAuth(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)

    acts_as: Literal["person", "bot"] = Field(alias="as")
    client_id: str | None = Field(default=None, min_length=1)
    client_secret: str | None = Field(default=None, min_length=1, repr=False)
    scopes: list[str] | None = None
    issuer: str | None = None
    """The authorization server, in place of the one that the MCP server names."""

    @field_validator("client_id", "client_secret", "issuer")
    @classmethod
    def _trim(cls, text: str | None) -> str | None:
        return text and text.strip()

    @field_validator("scopes", mode="before")
    @classmethod
    def _one_or_many(cls, scopes: object) -> object:
        return [scopes] if isinstance(scopes, str) else scopes

    @field_validator("scopes")
    @classmethod
    def _split(cls, scopes: list[str] | None) -> list[str] | None:
        # Providers' pages show them with spaces or commas between.
        return scopes and " ".join(scopes).replace(",", " ").split()

    @model_validator(mode="after")
    def _whole_client(self) -> Self:
        if self.acts_as == "bot" and not (self.client_id and self.client_secret):
            raise ValueError('"as: bot" needs "client_id" and "client_secret".')
        if self.client_secret and not self.client_id:
            raise ValueError('"client_secret" needs its "client_id".')
        if self.issuer is not None and not is_safe_for_tokens(self.issuer):
            raise ValueError('Write "issuer" as an address that starts with https://.')
        return self


class McpServer(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)

    command: str | None = Field(default=None, min_length=1)
    args: list[str] = Field(default=[], repr=False)
    env: dict[str, str] = Field(default={}, repr=False)
    url: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default={}, repr=False)
    oauth: OAuth | None = None
    read_only: list[str] = []
    """Globs on the bare name. Every other tool is a write, whatever the server says of it."""

    @field_validator("url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^\s/]\S*", url := url.strip()):
            raise ValueError("Write an address that starts with https:// or http://.")
        return url

    @field_validator("headers")
    @classmethod
    def _trim(cls, headers: dict[str, str]) -> dict[str, str]:
        # A secret mounted from a file usually ends in a newline.
        return {name: value.strip() for name, value in headers.items()}

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError('Give either "command", for a program to start, or "url".')
        if self.url and (self.args or self.env):
            raise ValueError('"args" and "env" go with "command". With "url", use "headers".')
        if self.command and self.headers:
            raise ValueError('"headers" goes with "url". With "command", use "env".')
        return self

    @model_validator(mode="after")
    def _oauth_fits(self) -> Self:
        if not self.oauth:
            return self
        if not self.url:
            raise ValueError('"oauth" goes with "url". With "command", use "env".')
        if not is_safe_for_tokens(self.url):
            raise ValueError('With "oauth", "url" must start with https://, or be on localhost.')
        if "authorization" in map(str.lower, self.headers):
            raise ValueError('Give either "oauth" or an Authorization header.')
        return self

    @property
    def is_personal(self) -> bool:
        return self.oauth is not None and self.oauth.acts_as == "person"

    def reads_only(self, bare_name: str) -> bool:
        return any(fnmatchcase(bare_name, pattern) for pattern in self.read_only)

    def secrets(self) -> list[str]:
        """The values to keep out of threads, logs and stored runs."""
        named = [
            *self.env.items(),
            *(arg.partition("=")[::2] for arg in self.args),
            *(
                (flag, value)
                for flag, value in pairwise(self.args)
                if re.fullmatch(r"-[\w-]+", flag)
            ),
        ]
        found = [value for name, value in named if value and _CREDENTIAL.search(name)]
        found += secrets_in_headers(self.headers)
        if self.oauth and self.oauth.client_secret:
            found.append(self.oauth.client_secret)
        for text in [self.url or "", *self.args, *self.env.values()]:
            found += secrets_in_url(text)
            found += re.findall(r"\b(?:Bearer|Basic|Token) +(\S+)$", text, re.IGNORECASE)
        return found
