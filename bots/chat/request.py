"""What a surface hands to the shared commands, once it has verified the sender."""

import time
from dataclasses import dataclass, field

from bots.views.blocks import View, say
from engine.conversation import Attachment
from engine.people import Person, Place
from state.runs.vouchers import Voucher


@dataclass(frozen=True)
class Spoken:
    """A message that stands in the chat, as a slash command and a press do not."""

    id: str
    #: By the platform's clock, in seconds since the epoch.
    at: float
    #: Where a reply to it goes: its thread, or the one that it would start.
    thread: Place
    #: An address that opens that thread.
    link: str | None = None
    #: Whether it mentions the bot, or is in a direct chat.
    is_addressed: bool = True
    mentions_others: bool = False
    attachments: tuple[Attachment, ...] = ()
    #: Its words for a model, where they say more than they do as a command.
    prose: str = ""

    @property
    def starts_thread(self) -> bool:
        return self.thread.thread == self.id


@dataclass(frozen=True)
class Request:
    person: Person
    place: Place
    #: The same for every delivery of one message or click.
    key: str
    #: The surface's way to answer this request privately.
    handle: str | None = field(default=None, repr=False)
    #: When it arrived, by `time.monotonic`.
    arrived: float = field(default_factory=time.monotonic)
    #: The message that a shortcut was used on, or that the command quotes.
    message: str | None = None
    #: The text of the messages that were forwarded with the command.
    forwarded: str = ""
    #: The run that a command means if it names none, on a surface that shows one run at a time.
    about: str | None = None
    #: Whether the command is its thread's first message, so that there is no thread to read.
    starts_thread: bool = False
    #: Whether its place is the person's direct chat with the bot.
    is_direct: bool = False
    said: Spoken | None = None
    #: For the message whose button was pressed, if the platform gave one.
    voucher: Voucher | None = None


class NotConfirmed(Exception):
    """The request may not have been stored."""

    def __init__(self, *, may_start: bool, reason: str | None = None) -> None:
        text = "That was not confirmed; pressing again is safe."
        if may_start:
            text = "That was not confirmed. If no run card appears in a moment, try again."
        text = reason or text
        super().__init__(text)
        self.view = View(text, (say(text),), tone="bad")
