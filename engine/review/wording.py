"""Approvals in the words that `check`, `inspect` and `explain` print."""

from collections.abc import Sequence

from engine.durations import describe
from engine.skills.terms import REQUESTER, Approval, Requirement


def in_words(needed: Sequence[Requirement]) -> str:
    """What follows "the approval of"."""
    return "; and of ".join(dict.fromkeys(", then ".join(map(_terms, s)) for s in needed))


def _terms(stage: Approval) -> str:
    who = either(stage.first)
    notes = [] if stage.allow_self else ["not the requester"]
    if stage.escalate:
        more = stage.everyone[len(stage.first) :]
        notes.append(f"after {describe(stage.escalate.after)} also {either(more)}")
    if stage.standing:
        notes.append(f"may be given for {describe(stage.standing)}")
    if stage.each:
        notes.append("with a choice among a list's calls")
    if stage.quorum > 1:
        who = f"{stage.quorum} of {who}"
    return f"{who} ({', '.join(notes)})" if notes else who


def either(names: Sequence[str]) -> str:
    return " or ".join("the requester" if name == REQUESTER else name for name in names)
