"""The limit on how many runs one requester starts in a minute."""

from engine.people import Person
from engine.refusal import TooMany
from state import keys
from state.commit.change import Change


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
