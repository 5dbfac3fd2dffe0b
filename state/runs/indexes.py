"""Lists of runs, kept in the same commit as the runs, so that reading one never scans."""

from engine.approvals.roster import is_slack_group, normal
from engine.approvals.rules import TERMINAL
from engine.machine import waits
from engine.machine.run import Run
from engine.people import Place
from engine.skills.terms import ANYONE, REQUESTER
from state import keys
from state.commit.change import Change
from state.runs import relayed

_ABANDONED = 86400
#: The runs that have not ended, and those of them that wait, by when they began to. Neither has
#: the terminal's. Together with `keys.ENDED`, the first lists every run.
LIVE, WAITING = keys.index("live"), keys.index("waiting")


def in_conversation(place: Place) -> str:
    return keys.index(f"conversation:{place.conversation_key}")


def in_thread(place: Place) -> str:
    return keys.index(f"thread:{place.thread_key}")


def turns_in(place: Place) -> str:
    """A conversation's turns. The other indexes drop one that has ended, unless it failed."""
    return keys.index(f"turns:{place.conversation_key}")


def of_person(key: str) -> str:
    return keys.index(f"person:{normal(key)}")


def cards_of(key: str) -> str:
    """A token's calls through the gateway that wait for people."""
    return keys.index(f"cards:{key}")


def waiting_for(principal: str) -> str:
    return keys.index(f"waiting:{normal(principal)}")


def _awaited(run: Run) -> list[str]:
    """A question that anyone may answer is in the requester's inbox alone."""
    if run.question is None:
        return []
    if survey := run.question.survey:
        # By address too, which finds it from their account on another platform.
        return [name for p in survey.awaited for name in (p.key, p.trusted_email) if name]
    approvers = run.question.poll.approvers if run.question.poll else [REQUESTER]
    return [run.requester.key if name in (REQUESTER, ANYONE) else name for name in approvers]


def holding(run: Run) -> dict[str, float]:
    """Each index that lists the run, with its score there."""
    if relayed.is_fleeting(run):
        return {} if run.ended_at is None else {keys.FLEETING: run.ended_at}
    names = [in_conversation(run.place), of_person(run.requester.key)]
    # A turn can be stopped where it was asked, before it is placed.
    thread = run.thread or (run.turn.thread if run.turn else None)
    if thread and thread.thread:
        names.append(in_thread(thread))
    found = dict.fromkeys(names, run.started_at)
    if relayed.holds_card(run):
        found[cards_of(run.requester.key)] = run.started_at
    if run.turn:
        found = found if run.status == "failed" or not run.ended else {}
        found[turns_in(run.place)] = run.started_at
    if run.ended_at is None:
        found |= {live(name): run.started_at for name in names}
        found |= {waiting_for(name): run.started_at for name in _awaited(run)}
        if run.place.surface == TERMINAL:
            # No worker will ever end it, so retention counts from when it is surely abandoned.
            found[keys.ENDED] = (run.wake_at or run.attended_at) + _ABANDONED
        else:
            found[LIVE] = run.started_at
            if since := waits.since(run):
                found[WAITING] = since
    else:
        found[keys.ENDED] = run.ended_at
    return found


def live(index: str) -> str:
    """The runs of an index that have not ended."""
    return f"{index}:live"


def update(change: Change, before: Run | None, after: Run | None) -> None:
    old, new = (holding(run) if run else {} for run in (before, after))
    was, is_now = (bool(run and run.question) for run in (before, after))
    if was != is_now:
        change.add("INCRBY", keys.WAITING, is_now - was)
    if before:
        for index in old.keys() - new.keys():
            change.add("ZREM", index, before.id)
    if after:
        for index, score in new.items() - old.items():
            change.add("ZADD", index, score, after.id)
        for group in filter(is_slack_group, _awaited(after)):
            change.add("SADD", keys.WAITED_GROUPS, group)
