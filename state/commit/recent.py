"""The runs that this process has lately left at a question, so that an answer need not load one.

Another replica may have changed such a run since. Only a commit on its `token` can tell.
"""

from collections import OrderedDict
from typing import NamedTuple

from state import keys
from state.commit.change import Change, Stored

#: Of commits and parts. A small run's objects take about twice its commit.
_BYTES = 8_000_000


class Left(NamedTuple):
    stored: Stored
    #: Its commit's. A version alone can come round again, if Redis has lost that commit.
    token: str
    size: int

    def expect_in(self, change: Change) -> None:
        key = keys.run(self.stored.run.id)
        change.expect("HGET", key, "token", to_be=self.token)
        change.expect("HGET", key, "format", to_be=str(keys.FORMAT))


class Recent:
    def __init__(self) -> None:
        self._runs: OrderedDict[str, Left] = OrderedDict()
        self._bytes = 0

    def keep(self, stored: Stored, token: str, commit_size: int) -> None:
        self.take(stored.run.id)
        if stored.run.question:
            size = commit_size + sum(part.size for part in stored.parts)
            self._runs[stored.run.id] = Left(stored, token, size)
            self._bytes += size
        while self._bytes > _BYTES:
            self.take(next(iter(self._runs)))

    def take(self, run_id: str) -> Left | None:
        if left := self._runs.pop(run_id, None):
            self._bytes -= left.size
        return left
