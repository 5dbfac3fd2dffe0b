"""Reading what an earlier format stored. Nothing is rewritten until it is saved anyway."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from state import keys

T = TypeVar("T")
Json = dict[str, Any]


def _visits(frames: list[Json]) -> Iterator[Json]:
    for frame in frames:
        if frame.get("visit"):
            yield frame["visit"]
        for shelved in frame.get("shelved", {}).values():
            yield shelved["visit"]
            yield from _visits(shelved["children"])


def _run_to_2(run: Json) -> Json:
    """Format 1 has one list of results, and a call for each item of a tool step's list."""
    for visit in _visits([*run["frames"], *(run.get("closing") or {}).get("left", ())]):
        if results := visit.pop("results", None):
            visit["batches"] = [results]
            visit["results_size"] = len(json.dumps(results, ensure_ascii=False))
        calls, focus = visit.get("calls"), visit.get("focus", 0)
        if visit.get("items") and calls and calls[0].get("id") is None:
            # Those that are not prepared have no votes, and are filled in again in their turn.
            visit["ahead"] = list(takewhile(lambda c: c.get("call"), calls[1 : focus or None]))
            visit["calls"] = [calls[0], calls[focus]] if focus else [calls[0]]
            visit["focus"], visit["tried"] = min(focus, 1), len(visit["items"])
    return run


#: By a shape's name, then by format: what turns the format before it into that one.
#: A run's upgrade sees the names of its parts, not their values.
UPGRADES: dict[str, dict[int, Callable[[Json], Json]]] = {"run": {2: _run_to_2}}

_STAMP = re.compile(r'\[?\{"format":(\d+),')


def stamped(text: str) -> str:
    """The JSON with its format in its first object. Format 1 has no stamp.

    A run's own format says nothing of what is beside it, which can be older or newer.
    """
    return text.replace("{", f'{{"format":{keys.FORMAT},', 1) if keys.FORMAT > 1 else text


def pinned(digest: str) -> str:
    """The name to pin a skill under. The same text can mean something else in another format."""
    return f"{digest}:{keys.FORMAT}" if keys.FORMAT > 1 else digest


class Shape(Generic[T]):
    """One kind of stored JSON: an object, or a list of objects that are upgraded one by one."""

    def __init__(self, name: str, adapter: TypeAdapter[T]) -> None:
        self.name, self.adapter = name, adapter

    def read(self, text: str, format: str | None = None, context: Any = None) -> T:
        """The value, upgraded from `format`, or else from the format of its stamp."""
        stored = int(format or (stamp[1] if (stamp := _STAMP.match(text)) else 1))
        keys.check_format(str(stored))
        for to, upgrade in sorted(UPGRADES.get(self.name, {}).items()):
            if to > stored:
                old = json.loads(text)
                text = json.dumps([*map(upgrade, old)] if isinstance(old, list) else upgrade(old))
        return self.adapter.validate_json(text, context=context)
