"""A person's sign-in with one server, as it is kept."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from pydantic import BaseModel

from engine.tools.settings import McpServer


class Records(Protocol):
    """Encrypted text that every replica shares. Both raise `Unanswered` if it is out of reach."""

    async def get(self, name: str) -> str | None: ...

    async def swap(
        self, name: str, expected: str | None, value: str | None, seconds: int | None = None
    ) -> bool:
        """Stores `value`, or deletes for None, if `get` would give `expected`."""


class SignIn(BaseModel, frozen=True):
    #: Differs for each sign-in, so that no connection outlives the one that it was opened with.
    id: str
    account: str
    server: str
    #: The server's address at the time. Its name may be given to another.
    url: str | None
    #: The authorization server of the configured client.
    issuer: str | None = None
    #: The SDK's own record.
    tokens: str | None = None
    #: Scopes that the server has asked for, which the next sign-in requests.
    scopes: tuple[str, ...] = ()
    #: A call was refused for want of a scope. Other calls still work.
    lacks_scope: bool = False
    #: The tokens were refused for good.
    has_lapsed: bool = False

    def is_with(self, server: McpServer) -> bool:
        return self.url == server.url

    def works_with(self, server: McpServer) -> bool:
        return self.is_with(server) and self.tokens is not None and not self.has_lapsed


@dataclass(frozen=True)
class Slot:
    """Where one sign-in is kept."""

    records: Records
    name: str
    #: Set for one that awaits its code.
    seconds: int | None = None

    @classmethod
    def of(cls, records: Records, account: str, server: str) -> "Slot":
        """The only kind that a call ever reads."""
        return cls(records, json.dumps(["connected", account, server]))

    async def get(self) -> SignIn | None:
        return _read(await self.records.get(self.name))

    async def update(self, change: Callable[[SignIn | None], SignIn | None]) -> SignIn | None:
        """Returns what it replaced."""
        while True:
            stored = await self.records.get(self.name)
            new = change(old := _read(stored))
            text = new.model_dump_json() if new else None
            if new == old or await self.records.swap(self.name, stored, text, self.seconds):
                return old


def _read(stored: str | None) -> SignIn | None:
    return SignIn.model_validate_json(stored) if stored else None
