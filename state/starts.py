"""The limit on how many runs one requester starts in a minute."""

from redis.asyncio import Redis

from engine.people import Person
from engine.refusal import TooMany
from state import keys
from state.commit.change import Change


async def count(redis: Redis, person: Person, most: int) -> None:
    key = keys.starts(person.key)
    async with redis.pipeline() as pipe:
        pipe.set(key, 0, ex=60, nx=True)
        pipe.incr(key)
        _, started = await pipe.execute()
    check(started, most)


def count_in(change: Change, person: Person, most: int) -> None:
    """Counts only if the change is committed, and makes it a conflict past the limit."""
    key = keys.starts(person.key)
    change.require("GET", key, at_most=most - 1)
    change.add("SET", key, 0, "EX", 60, "NX")
    change.add("INCR", key)


def check(started: int, most: int) -> None:
    if started > most:
        raise TooMany(
            f"You have started {most} runs within a minute, which is the limit. "
            "Try again in a minute."
        )
