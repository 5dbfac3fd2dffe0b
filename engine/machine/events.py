"""What goes into the machine."""

from collections.abc import Mapping
from dataclasses import dataclass

from engine.models.types import Completion
from engine.people import Person, Place


@dataclass(frozen=True)
class Placed:
    """The run card is posted, or the run had to move: this is its thread."""

    place: Place
    thread: Place


@dataclass(frozen=True)
class Undeliverable:
    """The run card (no `question`) or a question's card could not be posted anywhere."""

    question: int | None
    reason: str


@dataclass(frozen=True)
class Answered:
    person: Person
    place: Place
    question: int
    choice: int
    #: The choice's form as typed, if it has one.
    values: Mapping[str, str] | None = None


@dataclass(frozen=True)
class ModelReplied:
    effect: int
    completion: Completion


@dataclass(frozen=True)
class WorkFailed:
    effect: int
    message: str


@dataclass(frozen=True)
class Tick:
    """A time that the run asked for may have come."""


@dataclass(frozen=True)
class Cancelled:
    person: Person


@dataclass(frozen=True)
class Retried:
    person: Person


Event = Placed | Undeliverable | Answered | ModelReplied | WorkFailed | Tick | Cancelled | Retried
