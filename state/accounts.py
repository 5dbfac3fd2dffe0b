"""People's own accounts with MCP servers: connecting one, and forgetting it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Connected:
    account: str
    server: str


class Accounts:
    """`account` is `Relay.account_of` a person. Whatever cannot be done raises `Refused`."""

    #: The servers with `as: person`.
    servers: tuple[str, ...] = ()

    async def link(self, account: str, server: str) -> str:
        """The address of a sign-in, under `public_url`. It is good once, and for ten minutes."""
        raise NotImplementedError

    async def confirm(self, account: str, code: str) -> Connected:
        """Connect the sign-in whose last page showed this code, if it is this account's."""
        raise NotImplementedError

    async def connected(self, account: str) -> list[str]:
        raise NotImplementedError

    async def sign_out(self, account: str, server: str) -> bool:
        """Whether there was an account to forget."""
        raise NotImplementedError
