"""What a platform knows about its people."""

from typing import Protocol

from engine.people import Person

CACHE_SECONDS = 60
#: For what takes many calls to learn, or hardly changes.
LONG_CACHE_SECONDS = 3600


class LookupFailed(Exception):
    """The directory did not answer, which is not the same as "no". The text names the cause."""

    def __init__(self, text: str, *, is_transient: bool) -> None:
        super().__init__(text)
        #: Whether it was only slow or busy, so that nobody has to mend anything.
        self.is_transient = is_transient


class NotSignedIn(LookupFailed):
    """The platform does not take the bot's credential."""


class Directory(Protocol):
    """An answer can be `max_age` seconds old. Every call may raise `LookupFailed`."""

    async def by_id(self, id: str, max_age: float = CACHE_SECONDS) -> Person | None:
        """With their e-mail address, if they have one."""

    async def by_email(self, email: str) -> Person | None:
        """Whoever has this e-mail address. If nobody has, whoever signs in with it."""

    async def members(self, group: str, max_age: float = CACHE_SECONDS) -> frozenset[str]:
        """The ids of the people in one of the platform's own groups."""
