"""The audit log: who did what, written in the same commit as the change itself."""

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

_PAGE = 500


def write(change: Change, run: Run, record: Record) -> None:
    audited, labelled = RECORDS[record.what].audited, record.detail.keys() & {"tags", "metadata"}
    if not audited or (audited == "if_labelled" and not labelled):
        return
    entry = {"run": run.id, "skill": run.skill}
    entry |= record.model_dump(mode="json", exclude={"question", "number"})
    text = json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
    change.add("XADD", keys.AUDIT, "*", "format", keys.FORMAT, "json", text)


def granted(account: str, credits: float) -> str:
    """The entry for a grant of credits, which the ledger's script adds."""
    entry = {"run": None, "skill": None, "at": time.time(), "what": "granted", "step": None}
    return json.dumps(entry | {"by": [], "detail": {"to": account, "credits": credits}})


def remembered(at: float, person: Person, **detail: str) -> str:
    """The entry for a note, which the memory's script adds."""
    entry = {"run": "", "skill": "", "at": at, "what": "remembered"}
    return json.dumps(entry | {"by": [person.model_dump(mode="json")], "detail": detail})


async def entries(redis: Redis, since: float | None = None) -> AsyncIterator[dict[str, Any]]:
    """Oldest first. An entry about no run has None for `run_id` and `skill`."""
    start = str(max(0, int((since or 0) * 1000)))
    while page := cast(list[Any], await redis.xrange(keys.AUDIT, start, "+", _PAGE)):
        for _, entry in page:
            keys.check_format(entry["format"])
            stored = json.loads(entry["json"])
            yield {"run_id": stored.pop("run") or None, **stored, "skill": stored["skill"] or None}
        start = f"({page[-1][0]}"


async def forget(redis: Redis, before: float) -> None:
    await redis.xtrim(keys.AUDIT, minid=max(0, int(before * 1000)), approximate=False)
