"""The units of work that a run leaves in the outbox."""

import asyncio
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Self

from state import keys

#: Jobs that show views: a run's posts in order, its questions' edits, and its run card's.
POST, EDIT, CARD = VIEW_JOBS = ("post", "edit", "card")
TIMER = "timer"
#: The job of a key's line, which has that key in place of a run.
LINE = "line"

#: By the number of workers that have died with a job in hand. From ALONE on, a process that
#: performs it takes over no other job, so that further deaths are not blamed on those.
#: `state/workers/set_aside.py` does the rest.
ALONE, SET_ASIDE, WITHOUT_CLEAN_UP, PARKED = 2, 5, 6, 7
#: Seconds after which those deaths are forgotten.
FORGIVEN = 86400


@dataclass(frozen=True)
class Job:
    run: str
    #: One of the names above, or an effect's id.
    name: str
    #: Whether the run has a queue of its own.
    own: bool = False

    @classmethod
    def parse(cls, member: str, own: bool = False) -> Self:
        run, _, name = member.partition(":")
        return cls(run, name, own)

    def __str__(self) -> str:
        return f"{self.run}:{self.name}"

    @property
    def due(self) -> str:
        return keys.own_due(self.run) if self.own else keys.DUE

    @property
    def for_script(self) -> tuple[str, str, str]:
        return self.run, self.name, self.due


@dataclass
class Later(Exception):
    """Raised by a job that cannot go on yet."""

    seconds: float


class Lapsed(TimeoutError):
    """Another worker may have the job by now."""


def not_cancelled() -> bool:
    """Whether the task may go on. A time-out inside redis-py can swallow a CancelledError."""
    task = asyncio.current_task()
    return not (task and task.cancelling())


def spawn(tasks: set[asyncio.Task[None]], work: Coroutine[None, None, None]) -> None:
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
