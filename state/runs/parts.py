"""A run's large values, each stored once in a field beside its record, and named by its digest.

The commit that first names a part writes it, and the one that stops naming it deletes it.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_core import from_json, to_json

from engine.machine.parts import Plainly
from engine.machine.run import Run
from state import keys
from state.commit.change import Change, StoredPart

_PREFIX = "part:"
#: Bytes from which a value is stored apart. An ordinary run has none, and is read in one piece.
_LARGE = 16_000
#: The same during a `for_each`, which writes the record again for every item.
_LARGE_WHEN_REPEATED = 128
_BYTES_CACHED = 32_000_000

#: Takes a run's key and the parts that the reader has. Returns the other fields but for its work.
LOAD = """
local skipped, reply = {}, {}
for _, name in ipairs(ARGV) do skipped[name] = true end
for _, name in ipairs(redis.call('HKEYS', KEYS[1])) do
  if not skipped[name] and name:sub(1, 5) ~= 'work:' then
    table.insert(reply, {name, redis.call('HGET', KEYS[1], name)})
  end
end
return reply
"""


class MissingPart(Exception):
    """The record names a part that this process has not read."""


def _is_name(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(_PREFIX)


class Reader:
    def __init__(self, known: Mapping[str, StoredPart], texts: Mapping[str, str]) -> None:
        self._known, self._texts = known, texts
        self.parts: dict[str, StoredPart] = {}

    def read(self, written: Any, plainly: Plainly) -> Any:
        if not _is_name(written):
            return plainly(written)
        part = self.parts.get(written) or self._known.get(written)
        if part is None:
            if (text := self._texts.get(written)) is None:
                raise MissingPart(written)
            part = StoredPart(written, plainly(from_json(text)), len(text))
        self.parts[written] = part
        return part.value


class _Writer:
    def __init__(self, before: Sequence[StoredPart], large: int) -> None:
        self._before, self._large = {id(part.value): part for part in before}, large
        self.parts: list[StoredPart] = []
        self.texts: dict[str, bytes] = {}

    def write(self, value: Any, plainly: Plainly) -> Any:
        part = self._before.get(id(value))
        if part is None:
            text = to_json(value, inf_nan_mode="null")
            # Someone's text that looks like a name is stored apart, so it is never read as one.
            if len(text) < self._large and not _is_name(value):
                return plainly(value)
            # A cached value is reused as it is, so the same text as another type is another part.
            digest = hashlib.sha256(type(value).__name__.encode() + text).hexdigest()
            part = StoredPart(_PREFIX + digest[:24], value, len(text))
            self.texts[part.name] = text
        self.parts.append(part)
        return part.name


def write(change: Change, run: Run, before: Sequence[StoredPart]) -> list[StoredPart]:
    """Adds the run to the change, and returns its parts. Redis already has those in `before`."""
    is_repeating = any(frame.visit and frame.visit.items for frame in run.frames)
    writer = _Writer(before, _LARGE_WHEN_REPEATED if is_repeating else _LARGE)
    key, had = keys.run(run.id), {part.name for part in before}
    change.add("HSET", key, "format", keys.FORMAT, "json", run.model_dump_json(context=writer))
    for name in writer.texts.keys() - had:
        change.add("HSET", key, name, writer.texts[name].decode())
    for name in had - {part.name for part in writer.parts}:
        change.add("HDEL", key, name)
    return writer.parts


class Cache:
    """The parts of the runs that this process has handled last."""

    def __init__(self) -> None:
        self._runs: OrderedDict[str, dict[str, StoredPart]] = OrderedDict()
        self._bytes = 0

    def of(self, run_id: str) -> Mapping[str, StoredPart]:
        return self._runs.get(run_id, {})

    def keep(self, run_id: str, parts: Sequence[StoredPart]) -> None:
        self._drop(run_id)
        if parts:
            self._runs[run_id] = {part.name: part for part in parts}
            self._bytes += self._size(run_id)
        while self._bytes > _BYTES_CACHED and len(self._runs) > 1:
            self._drop(next(iter(self._runs)))

    def _drop(self, run_id: str) -> None:
        self._bytes -= self._size(run_id)
        self._runs.pop(run_id, None)

    def _size(self, run_id: str) -> int:
        return sum(part.size for part in self.of(run_id).values())
