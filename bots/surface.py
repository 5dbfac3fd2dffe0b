"""What a surface does for the shared code, and how it reports that it could not."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol, TypeVar, runtime_checkable

from pydantic import BaseModel

from bots.views.blocks import View
from engine.conversation import Activity, Attachment, Unfetchable
from engine.directory import LookupFailed, NotSignedIn
from engine.people import Person, Place

_Result = TypeVar("_Result")
#: For a later page of a list. To start again at each rate limit, a long list would never end.
PAGE_ATTEMPTS = 5


class Posted(BaseModel):
    """Where a message is."""

    #: Where it landed. Not where it was sent, if that thread has been deleted.
    place: Place
    #: None if the platform gave no id, so that the message cannot be edited.
    id: str | None
    #: Where replies to it go.
    thread: Place
    #: An address that opens that thread.
    link: str | None = None


@dataclass(frozen=True)
class Transcript:
    #: Messages as text, with their authors, times and attachments.
    text: str
    #: A sentence that says what the text lacks, if it lacks anything.
    left_out: str | None = None


@dataclass(frozen=True)
class Said:
    """One message of a thread."""

    at: datetime
    author: str
    text: str
    #: The same as `Spoken.id`, if the bot was sent this message.
    id: str | None = None
    #: With `outside` and `guest` set. An app counts as a person. None if the platform does not say
    #: whose they are, which keeps the message out of a conversation.
    sender: Person | None = None
    #: Whether this bot wrote it.
    is_ours: bool = False
    attachments: tuple[Attachment, ...] = ()

    @property
    def time(self) -> str:
        return f"{self.at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


@dataclass(frozen=True)
class Messages:
    #: Oldest first.
    said: Sequence[Said]
    #: A sentence that says which could not be fetched, if any.
    left_out: str | None = None


class SetupError(Exception):
    """The bot cannot work on a platform with these settings. Its text says what to change."""


class SendError(Exception):
    """Its text is fit for the requester: the cause and what to do."""


@dataclass
class Busy(SendError):
    """Certainly not sent, and worth sending again: a rate limit, or no connection."""

    seconds: float


class SignedOut(Busy):
    """The platform does not take the bot's credential now, which may last until it is replaced."""


class Unconfirmed(SendError):
    """It may or may not have been sent."""


class Unreachable(SendError):
    """Nothing will get through to this place, or this message can no longer be edited."""


class Rejected(SendError):
    """The platform refuses this content."""


def is_transient(failure: BaseException | None) -> bool:
    """Whether the same call may well work in a moment."""
    return isinstance(failure, Busy | Unconfirmed | TimeoutError)


def lookup_failed(text: str, failure: SendError | TimeoutError) -> LookupFailed:
    kind = NotSignedIn if isinstance(failure, SignedOut) else LookupFailed
    return kind(text, is_transient=is_transient(failure))


async def patiently(send: Callable[[], Awaitable[_Result]], attempts: int) -> _Result:
    """For what no outbox carries: waits and sends again while the platform is busy."""
    for _ in range(attempts - 1):
        try:
            return await send()
        except Busy as busy:
            await asyncio.sleep(busy.seconds)
    return await send()


class Surface(Protocol):
    """Each call makes one attempt and raises only `SendError`s: the caller owns retries."""

    name: str
    #: What a person types before a command, such as "/skill ".
    prefix: str
    #: Whether `read` can give a thread.
    reads_threads: bool = False

    def split(self, view: View) -> Sequence[View]:
        """The view as one or more views that each fit a message. Nothing is left out."""

    async def post(self, place: Place, view: View, key: str) -> Posted:
        """Post a view that fits. `key` lets `find` recognise it."""

    async def can_attach(self, place: Place) -> bool:
        """Whether `post` can send a view's file there."""
        return True

    async def find(self, place: Place, key: str, since: float) -> Posted | None:
        """The post with this key made since then, if the platform can tell."""
        return None

    async def edit(self, posted: Posted, view: View) -> None: ...

    def allowance(self, place: Place) -> str | None:
        """A name for the rate limit that an edit there counts against. None if edits are free."""
        return place.conversation_key

    async def redeem(self, secret: str, view: View) -> None:
        """Edit the message for which this surface gave a `Voucher` with that secret."""
        raise Unreachable("This surface gives no vouchers.")

    async def send_private(
        self, place: Place, person: Person, view: View, handle: str | None
    ) -> None:
        """Show a view to one person. `handle` is the one that came with their request."""

    async def direct(self, person: Person) -> Place:
        """The bot's direct messages with this person."""

    async def outsiders(self, place: Place) -> frozenset[str]:
        """The other workspaces or tenants that can read this place."""

    async def has_guests(self, place: Place) -> bool:
        """Whether someone whom the platform calls a guest can read this place."""
        return False

    async def read(self, place: Place, message: str | None) -> Transcript | None:
        """The thread so far, or just one message in it. None if the platform does not allow it."""
        return None

    async def thread_messages(self, thread: Place, since: float | None) -> Messages | None:
        """At least those after `since`. None if the platform does not allow it."""
        return None

    async def fetch(self, attachment: Attachment, most: int) -> bytes:
        """Its content, or any `most` + 1 bytes if there are more. Raises only `Unfetchable`."""
        raise Unfetchable("I cannot read files here. Paste the text instead.")

    async def show_activity(self, thread: Place, activity: Activity, person: Person) -> None:
        """The status of this person's turn. "working" comes again every few seconds."""
        return


class PlainSurface(Surface):
    """Defaults for a surface with no size limit and one reader, so no outsiders and no secrets."""

    #: Characters beyond which a text becomes its beginning and a file: three messages elsewhere.
    longest: float = 36_000

    def split(self, view: View) -> Sequence[View]:
        return [view]

    def allowance(self, place: Place) -> str | None:
        return None

    async def send_private(
        self, place: Place, person: Person, view: View, handle: str | None
    ) -> None:
        await self.post(place, view, "")

    async def outsiders(self, place: Place) -> frozenset[str]:
        return frozenset()


@runtime_checkable
class ShowsPictures(Surface, Protocol):
    async def show_picture(self, place: Place, view: View, name: str, png: bytes) -> None:
        """Post a picture, with a short view as its comment."""
