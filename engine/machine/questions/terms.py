"""Putting people in the place of the principals that only a run can settle."""

from collections.abc import Sequence

from engine.approvals.rules import API
from engine.machine.transition import RunFailure, Transition
from engine.skills.terms import REQUESTER, Approval, Principals, Requirement, listed


def resolved(tx: Transition, needed: Sequence[Requirement]) -> list[Requirement]:
    """A lookup that has not been asked yet keeps its name, for which nobody qualifies."""
    return [tuple(_with_stand_ins(tx, _with_found(tx, s)) for s in stages) for stages in needed]


def _with_found(tx: Transition, stage: Approval) -> Approval:
    found = tx.run.ballot.found
    if found.keys().isdisjoint(stage.everyone):
        return stage

    def people(names: Principals | None) -> tuple[str, ...] | None:
        return (
            tuple(dict.fromkeys(n for name in listed(names) for n in found.get(name, [name])))
            or None
        )

    more = stage.escalate
    more = more and more.model_copy(update={"approvers": people(more.approvers)})
    return stage.model_copy(update={"approvers": people(stage.approvers), "escalate": more})


def _with_stand_ins(tx: Transition, stage: Approval) -> Approval:
    """A token never votes. Its approvers stand in for it, where it says."""
    requester = tx.run.requester
    if requester.surface != API:
        return stage
    token = tx.rules.token_of(requester)
    stand_ins, to = (listed(token.approvers), token.to) if token else ((), None)
    names = [n for name in stage.first for n in (stand_ins if name == REQUESTER else [name])]
    if not names and tx.run.is_from_hook:
        raise RunFailure(
            f"It needs a person's approval, and {requester.name} has no approvers. "
            "Give it approvers under hooks."
        )
    if not names:
        raise RunFailure(
            f'It needs a person\'s approval, and the token "{requester.id}" has no approvers. '
            "Give it approvers and to under api_tokens."
        )
    filled = stage.model_copy(update={"approvers": tuple(names), "to": stage.to or to})
    return _with_found(tx, filled)
