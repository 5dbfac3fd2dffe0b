"""Keeps the configuration's secrets out of threads, logs and stored runs."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar, cast
from urllib.parse import quote, unquote

T = TypeVar("T")

REDACTED = "[redacted]"
# Local model servers take keys such as "x", "EMPTY" or "ollama"; hiding those would mangle prose.
MIN_LENGTH = 8

#: Starts a pattern for credentials' names, to pass over keys that only name something.
UNLESS_A_LABEL = r"^(?!.*(project|space|issue|idempotency|partition|public)[_-]?key$).*"
_SECRET_NAME = re.compile(
    UNLESS_A_LABEL + r"(^|[_-])(API_?KEY|KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE
)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:(\S+)@")
_PRIVATE_KEY = re.compile(r"BEGIN [A-Z ]*PRIVATE KEY-+(.*?)(?:-----END|$)", re.DOTALL)
_URL_PARAMETER = re.compile(r"[?&]([\w-]+)=([^&#\s]+)")


def is_secret_name(name: str) -> bool:
    """Whether it is named like a credential: api_key, or accessToken."""
    return bool(_SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])| ", "_", name)))


class Secrets:
    def __init__(self, values: Iterable[str | None] = (), *, room: int = 0) -> None:
        """`room` is how many spellings it keeps of the secrets that `add` is given later."""
        self._lasting, self._room = set(_spelt(values)), room
        self._passing: dict[str, None] = {}
        self.add(())

    def add(self, values: Iterable[str | None]) -> None:
        """Secrets that come and go, such as tokens. The oldest make room."""
        for spelling in _spelt(values):
            self._passing.pop(spelling, None)
            self._passing[spelling] = None
        while len(self._passing) > self._room:
            del self._passing[next(iter(self._passing))]
        # Longest first, so that a secret which contains another is hidden whole.
        self._spellings = sorted({*self._lasting, *self._passing}, key=len, reverse=True)

    def scrub(self, value: T) -> T:
        """`value`, text or nested JSON, with every secret replaced."""
        return cast(T, self._scrub(value)) if self._spellings else value

    def _scrub(self, value: Any) -> Any:
        if isinstance(value, str):
            for spelling in self._spellings:
                if spelling in value:
                    value = value.replace(spelling, REDACTED)
            return value
        if isinstance(value, dict):
            return {self._scrub(key): self._scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._scrub(item) for item in value]
        if isinstance(value, tuple):
            return tuple(self._scrub(item) for item in value)
        return value


def _spelt(values: Iterable[str | None]) -> Iterator[str]:
    for value in values:
        if len(secret := (value or "").strip()) >= MIN_LENGTH:
            yield from (secret, quote(secret, safe=""), json.dumps(secret)[1:-1])


#: The OAuth tokens that this process has used lately, for the log: libraries quote servers there.
TOKENS = Secrets(room=4_000)


def secrets_in_url(url: str) -> Iterator[str]:
    """A URL's password and key parameters, as written and as decoded."""
    found = _URL_PASSWORD.findall(url)
    found += [value for name, value in _URL_PARAMETER.findall(url) if _SECRET_NAME.search(name)]
    for secret in found:
        yield secret
        yield unquote(secret)


def secrets_in_environment(environment: Mapping[str, str]) -> Iterator[str]:
    """The values of variables named like credentials, private keys, and passwords in URLs."""
    for name, value in environment.items():
        for key in _PRIVATE_KEY.findall(value):
            # Line by line, since whatever shows a key may write its line breaks in another way.
            yield from re.findall(r"[\w+/=]{16,}", key.replace("\\n", " "))
        if _SECRET_NAME.search(name):
            yield value
        elif "://" in value:
            yield from secrets_in_url(value)
