"""What a run's history changes in its drawing. Applied in order, these are all that is drawn.

A *call* is one pass through one skill's graph: the run's own, or one start of a child.
"""

from dataclasses import dataclass
from typing import Literal

from engine.machine.effects import Record

State = Literal["pending", "active", "awaiting-input", "completed", "skipped", "error", "stopped"]

#: The id of the run's own call.
ROOT = 0


@dataclass(frozen=True)
class Called:
    call: int
    #: The caller's call, its node, and the number of that node's visit.
    caller: int
    node: str
    visit: int
    #: Its place in a `for_each`, from 1.
    item: int | None
    of: int | None


@dataclass(frozen=True)
class Marked:
    """A node's state. A visit's number counts from 1, and is None if no visit has this state."""

    call: int
    node: str
    state: State
    visit: int | None
    #: How many of its visits were not skipped at the door.
    runs: int
    at: float


@dataclass(frozen=True)
class Counted:
    """How far a visit has got with its items, or with the people whom it asks."""

    call: int
    node: str
    visit: int
    done: int
    of: int


@dataclass(frozen=True)
class Taken:
    """Once more."""

    call: int
    edge: str
    #: Which of the edge's labels says why. None if it has none.
    label: int | None


@dataclass(frozen=True)
class Noted:
    """A record that a visit lists."""

    call: int
    node: str
    visit: int
    record: Record


@dataclass(frozen=True)
class Standing:
    """Where the run is, and how it stands."""

    call: int
    node: str
    state: State
    #: The reason for its ending, if it has one.
    ending: str | None
    #: Whether it waits for a key that another run has.
    is_queued: bool


Change = Called | Marked | Counted | Taken | Noted | Standing
