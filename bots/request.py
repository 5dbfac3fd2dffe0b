"""What a surface hands to the shared commands, once it has verified the sender."""

from dataclasses import dataclass

from bots.views import View, say
from engine.people import Person, Place


@dataclass(frozen=True)
class Request:
    person: Person
    place: Place
    #: The same for every delivery of one message or click.
    key: str
    #: The surface's way to answer this request privately.
    handle: str | None = None
    #: Whether this is the person's direct conversation with the bot.
    direct: bool = False


class NotConfirmed(Exception):
    """The request may not have been stored, and repeating it is harmless."""

    def __init__(self) -> None:
        text = "That was not confirmed; pressing again is safe."
        super().__init__(text)
        self.view = View(text, (say(text),))
