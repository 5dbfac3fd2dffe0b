"""What is stored about a run's place in a key's line. `holds.py` has the rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field


class Ticket(BaseModel, frozen=True):
    """One stay in a line, and all that other runs learn of it."""

    run: str
    #: Tells it from the same run's other stays.
    number: int
    since: float
    is_private: bool

    def describe(self) -> str:
        return "a private run" if self.is_private else f"run {self.run}"


class Hold(BaseModel):
    #: A digest, which stands for the skill and its rendered key.
    key: str
    skill: str
    on_conflict: Literal["queue", "skip", "replace"]
    ticket: Ticket
    #: Under `replace`, which runs that got there first count as newer: by `since`, if "later".
    yields_to: Literal["none", "later", "all"] = "none"
    asked_at: float
    is_retried: bool = False
    is_held: bool = False
    #: Until then: who is just ahead, and the id that the run awaits.
    behind: Ticket | None = None
    effect: int | None = None
    #: By effect: its writes that may yet land, each with when that is no longer waited for.
    writes: dict[int, float | None] = Field(default_factory=dict)
    #: Whether only those keep it.
    is_over: bool = False

    @property
    def ends_at(self) -> float | None:
        times = [until for until in self.writes.values() if until]
        return max(times) if self.is_over and times and len(times) == len(self.writes) else None


@dataclass(frozen=True)
class Line:
    """Those who want one key. The first has it, or is about to."""

    tickets: Sequence[Ticket] = ()
    #: Who had it last.
    last: Ticket | None = None

    def ahead_of(self, ticket: Ticket) -> Sequence[Ticket]:
        tickets = self.tickets
        return tickets[: tickets.index(ticket)] if ticket in tickets else tickets
