"""Standing approvals, which outlive the run that was approved."""

import time
from typing import cast

from pydantic import TypeAdapter
from redis.asyncio import Redis

from engine.machine.effects import Keep
from engine.machine.questions.model import Standing
from state import keys
from state.commit.change import Change
from state.runs.formats import Shape, stamped

_STANDING = Shape("standing", TypeAdapter(Standing))
#: Sorted set: the runs that have given one, by when the last of theirs runs out.
_GIVERS = keys.standing("runs")


def write(change: Change, effect: Keep, retention: float) -> None:
    standing = effect.standing
    key, field = _place_of(standing)
    if effect.ends:
        change.add("HDEL", key, field)
    else:
        change.add("HSET", key, field, stamped(standing.model_dump_json()))
        # Not past the run's own time, or End it would have no run to go to.
        change.add("PEXPIRE", key, int(retention * 1000))
        change.add("ZREMRANGEBYSCORE", _GIVERS, "-inf", time.time())
        change.add("ZADD", _GIVERS, "GT", standing.until, standing.run)
        change.add("PEXPIRE", _GIVERS, int(retention * 1000))


def rely_on(change: Change, standing: Standing) -> None:
    """The change is a conflict if that approval has ended."""
    change.expect("HEXISTS", *_place_of(standing), to_be=1)


def _place_of(standing: Standing) -> tuple[str, str]:
    """A field for each card, so that ending one never ends another."""
    return keys.standing(standing.scope), f"{standing.run}:{standing.question}:{standing.rule}"


async def givers(redis: Redis, now: float) -> list[str]:
    """The ids of the runs whose cards may show one that has time left."""
    return cast(list[str], await redis.zrangebyscore(_GIVERS, now, "+inf"))


async def read(redis: Redis, scope: str, now: float) -> list[Standing]:
    """Those that have time left, and whose run is still there. The longest is last."""
    key, found = keys.standing(scope), []
    for field, text in cast(dict[str, str], await redis.hgetall(key)).items():
        each = _STANDING.read(text)
        if each.until > now and await redis.exists(keys.run(each.run)):
            found.append(each)
        else:
            await redis.hdel(key, field)
    return sorted(found, key=lambda each: each.until)
