"""People and places, as a surface has verified them."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict


class Person(BaseModel):
    model_config = ConfigDict(frozen=True)

    surface: str
    id: str
    name: str
    #: The other workspace or tenant that the person belongs to; None for one of ours.
    outside: str | None = None
    #: Whether the platform calls them a guest, whom an organisation has invited in.
    guest: bool = False
    #: From the platform's directory, where that was asked. Groups are "slack:<id>".
    email: str | None = None
    #: The address that they sign in with, if it is not their e-mail address.
    sign_in: str | None = None
    groups: tuple[str, ...] = ()

    def brief(self) -> dict[str, str]:
        """What a template sees."""
        return {"id": self.id, "name": self.name}

    @property
    def key(self) -> str:
        return f"{self.surface}:{self.id}"

    @property
    def trusted_email(self) -> str | None:
        """None for an outsider, since another organisation's directory could claim any address."""
        return None if self.outside else self.email


class Place(BaseModel):
    """A conversation, or one thread in it."""

    model_config = ConfigDict(frozen=True)

    surface: str
    conversation: str
    thread: str | None = None

    @property
    def conversation_key(self) -> str:
        return f"{self.surface}:{self.conversation}"

    @property
    def thread_key(self) -> str:
        return f"{self.conversation_key}:{self.thread or ''}"


def listing(names: Sequence[str], last: str = "and") -> str:
    """As in "Ana, Bo and Cy"."""
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if names[1:] else "".join(names)
