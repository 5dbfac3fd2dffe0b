"""The audit log: who did what, written in the same commit as the change itself."""

import hashlib
import json
import time
from collections.abc import AsyncIterator
from typing import Any, cast

from redis.asyncio import Redis

from engine.machine.effects import Record
from engine.machine.records import RECORDS
from engine.machine.run import Run
from engine.people import Person
from state import keys
from state.commit.change import Change
from state.runs import packing

_PAGE = 500
#: Of one detail's JSON. The log outlives its runs by far, and all of it is in Redis's memory.
_DETAIL_BYTES = 10_000
#: The least that a part of a shortened value is given, however many parts there are.
_PART_BYTES = 200


def write(change: Change, run: Run, record: Record) -> None:
    audited, labelled = RECORDS[record.what].audited, record.detail.keys() & {"tags", "metadata"}
    if not audited or (audited == "if_labelled" and not labelled):
        return
    entry: dict[str, Any] = {"run": run.id, "skill": run.skill}
    entry |= record.model_dump(mode="json", exclude={"question", "number"})
    entry["detail"] = _bounded(entry["detail"])
    text = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
    # Against no other entry, since any earlier one can be trimmed.
    change.add(
        "XADD", keys.AUDIT, "*", "format", keys.FORMAT, "packed", packing.pack(text.encode())
    )


def _bounded(detail: dict[str, Any]) -> dict[str, Any]:
    """The details with each long one cut, and its size and digest under `shortened`."""
    shortened = {
        name: {"bytes": len(whole), "sha256": hashlib.sha256(whole).hexdigest()}
        for name, value in detail.items()
        if len(whole := _canonical(value)) > _DETAIL_BYTES
    }
    cut = {name: _fitted(detail[name], _DETAIL_BYTES) for name in shortened}
    return detail | cut | {"shortened": shortened} if shortened else detail


def _canonical(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()


def _fitted(value: Any, room: int) -> Any:
    """A value of the same type in about that many bytes. An object keeps its short parts whole."""
    size = len(_canonical(value))
    if size <= room or not isinstance(value, str | list | dict):
        return value
    if isinstance(value, str):
        start = value[: max(0, room)]
        while start and (size := len(_canonical(start))) > room:
            start = start[: len(start) * room // size]
        return f"{start}…"
    if isinstance(value, list):
        items = []
        for item in value:
            if room <= 0:
                break
            items.append(_fitted(item, room - 2))
            room -= len(_canonical(items[-1])) + 1
        return items
    kept = {}
    for done, name in enumerate(sorted(value, key=lambda name: len(_canonical(value[name])))):
        if (label := len(_canonical(name)) + 2) < room:
            share = max(_PART_BYTES, room // (len(value) - done))
            kept[name] = _fitted(value[name], min(share, room - label))
            room -= label + len(_canonical(kept[name]))
    return {name: kept[name] for name in value if name in kept}


def granted(account: str, credits: float) -> str:
    """The entry for a grant of credits, which the ledger's script adds."""
    entry = {"run": None, "skill": None, "at": time.time(), "what": "granted", "step": None}
    return json.dumps(entry | {"by": [], "detail": {"to": account, "credits": credits}})


def remembered(at: float, person: Person, **detail: str) -> str:
    """The entry for a note, which the memory's script adds."""
    entry = {"run": "", "skill": "", "at": at, "what": "remembered"}
    return json.dumps(entry | {"by": [person.model_dump(mode="json")], "detail": detail})


async def entries(
    redis: Redis, since: float | None = None, before: float | None = None
) -> AsyncIterator[dict[str, Any]]:
    """Oldest first. An entry about no run has None for `run_id` and `skill`."""
    start = str(max(0, int((since or 0) * 1000)))
    end = "+" if before is None else str(max(0, int(before * 1000) - 1))
    while page := cast(list[Any], await redis.xrange(keys.AUDIT, start, end, _PAGE)):
        for _, entry in page:
            keys.check_format(entry["format"])
            # Format 1's entries are plain, as are those that other scripts add.
            stored = json.loads(entry.get("json") or packing.unpack(entry["packed"]))
            yield {"run_id": stored.pop("run") or None, **stored, "skill": stored["skill"] or None}
        start = f"({page[-1][0]}"


async def forget(redis: Redis, before: float) -> None:
    await redis.xtrim(keys.AUDIT, minid=max(0, int(before * 1000)), approximate=False)
