"""What one commit is to do, and the claims on jobs that it takes and finishes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from engine.machine.run import Run
from state.commit.jobs import Job


class StoredPart(NamedTuple):
    name: str
    value: Any
    size: int


@dataclass(frozen=True)
class Stored:
    run: Run
    version: int
    parts: Sequence[StoredPart] = ()


class Found(NamedTuple):
    """What a job has to work on, read in the same step as its claim was taken."""

    #: How often the job had been woken under this claim. It can finish only if that still holds.
    wakes: int
    format: str | None
    version: str | None
    #: None once the run has been removed.
    run: str | None
    work: str | None
    #: The first post for a job that posts, and every edit for one that edits questions.
    views: list[str]
    #: Names and values in turn.
    cards: list[str]
    #: How many workers have begun this round and died, or broken down, before its end.
    deaths: int = 0


@dataclass(frozen=True)
class Wake:
    #: Left to the sweeper, and not handed over at once.
    lazily: bool
    #: A key without which the job has nothing to do.
    unless_missing: str


@dataclass
class Change:
    commands: list[list[str]] = field(default_factory=list)
    #: Each is a read, a value, and the commands that run only if the read gives that value.
    #: A change without a run has no version, so this is what makes it harmless to repeat.
    guarded: list[tuple[list[str], str, tuple[list[str], ...]]] = field(default_factory=list)
    wakes: dict[Job, Wake] = field(default_factory=dict)
    #: The claim whose round of work this change completes.
    finishes: "Claim | None" = None
    #: The run that it stores, which the jobs that it takes then need not parse.
    stores: Stored | None = None
    #: Whether it may pass Redis's memory limit: it frees memory, or it cannot be had again.
    even_if_full: bool = False
    #: Whether its posts are left to the sweeper, and so go out about a second later.
    posts_lazily: bool = False
    #: A key without which a change to a run is a conflict.
    needs: str | None = None
    #: Reads of counts, each with the most at which a change to a run is no conflict.
    bounds: list[tuple[tuple[str, ...], int]] = field(default_factory=list)
    #: Reads, each with the only reply at which a change to a run is no conflict. Nothing is "".
    expected: list[tuple[tuple[str, ...], str | int]] = field(default_factory=list)

    def add(self, *command: str | float) -> None:
        self.commands.append([str(word) for word in command])

    def add_if(self, read: list[str], value: str, *commands: list[str]) -> None:
        self.guarded.append((read, value, commands))

    def require(self, *read: str, at_most: int) -> None:
        self.bounds = [*self.bounds, (read, at_most)]

    def expect(self, *read: str, to_be: str | int) -> None:
        self.expected = [*self.expected, (read, to_be)]

    def wake(self, job: Job, *, lazily: bool = False, unless_missing: str = "") -> None:
        self.wakes[job] = Wake(lazily, unless_missing)

    def copy(self) -> Self:
        return replace(
            self, commands=[*self.commands], guarded=[*self.guarded], wakes={**self.wakes}
        )


@dataclass
class Claim:
    """One worker's hold on a job. A commit that finishes it sets `found` to the next round's."""

    job: Job
    token: str
    #: None once the job is finished, or the claim lost.
    found: Found | None
    #: When it lapses unless renewed. That counts from when Redis was asked, since a process can be
    #: frozen before it reads the reply, and by the wall clock, which goes on while machines sleep.
    until: float = 0
    known: Stored | None = None
    #: Committed when the round's handler returns or raises `Later`, unless it has done so itself.
    outcome: Change = field(default_factory=Change)

    @property
    def seconds_left(self) -> float:
        return self.until - time.time()
