"""Lists of runs, kept in the same commit as the runs, so that reading one never scans."""

from engine.machine.run import Run
from engine.people import Place
from engine.rules import TERMINAL
from state import keys
from state.commit import Change

_ABANDONED = 86400


def in_conversation(place: Place) -> str:
    return keys.index(f"conversation:{place.conversation_key}")


def in_thread(place: Place) -> str:
    return keys.index(f"thread:{place.thread_key}")


def holding(run: Run) -> dict[str, float]:
    """Each index that lists the run, with its score there."""
    names = [in_conversation(run.place)]
    if run.thread and run.thread.thread:
        names.append(in_thread(run.thread))
    found = dict.fromkeys(names, run.started_at)
    if run.ended_at is None:
        found |= {live(name): run.started_at for name in names}
        if run.place.surface == TERMINAL:
            # No worker will ever end it, so retention counts from when it is surely abandoned.
            found[keys.ENDED] = (run.wake_at or run.attended_at) + _ABANDONED
    else:
        found[keys.ENDED] = run.ended_at
    return found


def live(index: str) -> str:
    """The runs of an index that have not ended."""
    return f"{index}:live"


def update(change: Change, before: Run | None, after: Run | None) -> None:
    old, new = (holding(run) if run else {} for run in (before, after))
    if before:
        for index in old.keys() - new.keys():
            change.add("ZREM", index, before.id)
    if after:
        for index, score in new.items() - old.items():
            change.add("ZADD", index, score, after.id)
