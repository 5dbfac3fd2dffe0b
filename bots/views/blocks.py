"""Views: messages described without any platform's markup.

Every string here is literal text, which a surface escapes. `Markdown` alone is parsed, and a
`Mention` alone pings.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, Self

from engine.people import Person
from engine.skills.model import Input
from engine.tools.types import WrittenFile


@dataclass(frozen=True)
class Strong:
    text: str


@dataclass(frozen=True)
class Mono:
    text: str


@dataclass(frozen=True)
class Mention:
    """Notifies the person on their own surface, and is just their name on any other."""

    person: Person


@dataclass(frozen=True)
class Link:
    """To an address that the bot itself made."""

    text: str
    url: str


@dataclass(frozen=True)
class Moment:
    """A time, in the reader's own zone where the surface can tell it."""

    #: Seconds since the epoch.
    at: float

    @property
    def text(self) -> str:
        return f"{datetime.fromtimestamp(self.at, UTC):%Y-%m-%d %H:%M} UTC"


Inline = str | Strong | Mono | Mention | Link | Moment


@dataclass(frozen=True)
class Paragraph:
    parts: tuple[Inline, ...]
    #: Small print.
    quiet: bool = False
    #: Whether an edit can change it though it is in the body. It moves to the footer of a view
    #: that takes several messages.
    changing: bool = False


def say(*parts: Inline) -> Paragraph:
    return Paragraph(parts)


def aside(*parts: Inline) -> Paragraph:
    return Paragraph(parts, quiet=True)


@dataclass(frozen=True)
class Heading:
    """The bot's own voice. Nothing in `Markdown` may look like it."""

    text: str


@dataclass(frozen=True)
class Markdown:
    """Text from a skill, a model or a person: formatted, but it pings and loads nothing."""

    text: str


@dataclass(frozen=True)
class Verbatim:
    """Exact text in a fixed-width font: every character and space shows, and none is markup."""

    text: str
    #: Whether a line that starts with + or - is an addition or a removal.
    diff: bool = False


@dataclass(frozen=True)
class Action:
    """What a button carries. It comes back from the client, so it grants nothing."""

    verb: str
    #: A run's id, or for `start` a skill's.
    target: str
    #: The number of the question that it answers, or of the failure that it retries.
    question: int = 0
    choice: int = 0

    def encode(self) -> str:
        return f"{self.verb}:{self.question}:{self.choice}:{self.target}"

    @classmethod
    def decode(cls, text: str) -> Self:
        """Raises ValueError for anything that `encode` did not write."""
        verb, question, choice, target = text.split(":", 3)
        return cls(verb, target, int(question), int(choice))


@dataclass(frozen=True)
class Button:
    label: str
    action: Action
    tone: Literal["plain", "primary", "danger"] = "plain"
    #: Whether pressing it asks for a form. Teams has to know before the press.
    opens_form: bool = False
    #: That form, if it is all that the card asks, for a surface that can show it at once.
    form: "Form | None" = field(default=None, hash=False)


@dataclass(frozen=True)
class Row:
    """An entry in a list, with its own button."""

    text: Paragraph
    button: Button


@dataclass(frozen=True)
class Fold:
    """Long content, one press from view. A surface that cannot fold shows all of it."""

    #: What is inside, such as "500 lines". It labels the press, so it is short.
    summary: str
    #: No `Fold`, `Row` or `Mention` is among them.
    blocks: tuple["Block", ...]


Block = Heading | Paragraph | Markdown | Verbatim | Row | Fold
Tone = Literal["plain", "waiting", "warning", "good", "bad"]


def unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        yield from block.blocks if isinstance(block, Fold) else (block,)


@dataclass(frozen=True)
class View:
    #: One line for notifications.
    title: str
    body: tuple[Block, ...]
    #: What changes when a card is edited. A long body is split over several messages, the same
    #: way whatever these two hold, and they go in the last.
    footer: tuple[Paragraph, ...] = ()
    buttons: tuple[Button, ...] = ()
    #: Uploaded with a short body as its comment, where the platform allows.
    file: WrittenFile | None = None
    #: Whether it makes no sense without its file. If that is not taken, `post` raises `Rejected`.
    needs_file: bool = False
    #: How things stand, for a colour or a mark. The words say it too.
    tone: Tone = "plain"


@dataclass(frozen=True)
class Form:
    """Submitted as `action` with one text per field.

    A boolean is "true" or "false", a list is comma-separated and a cleared field is "". Text comes
    back exactly as typed. A field whose value is too long to show is left out, and keeps it.
    """

    title: str
    action: Action
    fields: tuple[Input, ...]
    #: What each field starts with: its default, or what was typed before.
    values: Mapping[str, str] = field(default_factory=dict)
    errors: Mapping[str, str] = field(default_factory=dict)
    submit: str = "Submit"
    #: What leaving the form does, where a form needs a button for that. None just closes it.
    cancel: Action | None = None
