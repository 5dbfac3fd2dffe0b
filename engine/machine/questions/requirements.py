"""What approval the visit under way needs at this moment, by the rules in force.

A visit is gated at up to three points: before the step starts, before each call, and before a
proposed result counts. A confirmation is answered under requirements too.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from engine.approvals import gate
from engine.approvals.rules import API
from engine.machine import naming
from engine.machine.questions import standing, terms, verdicts
from engine.machine.transition import RunFailure, Transition
from engine.people import Person
from engine.skills.terms import (
    REQUESTER,
    Approval,
    Requirement,
    listed,
)


def required(tx: Transition) -> list[Requirement]:
    visit, pending = tx.frame.visit, tx.pending_call
    if visit is None:
        return []
    step, rules, token = tx.step, tx.rules, tx.rules.token_of(tx.run.requester)
    if not visit.begun:
        needed = _with_own(tx, lambda mine: gate.for_start(step, tx.chain, mine, rules))
    elif step.facts.is_question:
        needed = gate.for_confirmation(tx.chain, own(tx), rules)
        if not step.approval:
            return needed
    elif visit.done:
        needed = _with_own(tx, lambda mine: gate.for_proposal(step, mine, rules))
    elif pending and pending.call:
        tool, rules = pending.call.tool, verdicts.on(tx, pending.call).rules
        met = standing.met(tx)
        needed = _with_own(
            tx, lambda mine: gate.for_call(tool, tx.steps, tx.chain, mine(), rules, token, met)
        )
        # Other people's words steer the model there, and they read what it makes of the result.
        is_steered = pending.by_model or tx.run.go_ahead != "given"
        if tool.personal and tool.read_only and is_steered and not tx.run.is_direct:
            needed.append(gate.DEFAULT)
        if pending.unknown:
            return terms.resolved(tx, [_for_outcome(needed)])
    else:
        return []
    editors = pending.editors if pending else visit.editors
    if editors and any(not stage.allow_self for stages in needed for stage in stages):
        # So that two people have seen the final call. A token's stand-in may be the editor.
        second = Approval(approvers=(REQUESTER, editors[-1].key), quorum=2)
        needed.append((second,) if tx.run.requester.surface == API else gate.DEFAULT)
    elif editors and gate.DEFAULT not in needed and not _are_trusted(tx, editors):
        needed.append(gate.DEFAULT)
    return terms.resolved(tx, needed)


def _with_own(
    tx: Transition, needs: Callable[[Callable[[], Requirement]], list[Requirement]]
) -> list[Requirement]:
    """Approvers whom someone has picked add to what is needed without them, and replace nothing."""
    needed = needs(lambda: own(tx))
    if not naming.are_chosen(tx):
        return needed
    return [*(each for each in needs(tuple) if each not in needed), *needed]


def _are_trusted(tx: Transition, editors: Sequence[Person]) -> bool:
    """Whether each is the requester, or someone whom the operator names for this call or result."""
    # A restriction on a skill that led here makes nobody trusted.
    requester, pending = tx.run.requester, tx.pending_call
    rules = verdicts.on(tx, pending.call).rules if pending and pending.call else tx.rules
    rules = rules.for_run((), lifts=True)
    tool = pending.call.tool if pending and pending.call else None
    if tool:
        # A condition that is in doubt makes nobody trusted either.
        sure = replace(rules, policies=tuple(filter(rules.is_sure_of, rules.policies)))
        operators = gate.for_call(tool, tx.steps, tx.chain, (), sure)
    else:
        operators = gate.for_proposal(tx.step, tuple, rules)
    token = rules.token_of(requester)
    named = [REQUESTER, *listed(token.approvers if token else None)]
    named += [name for stages in operators for stage in stages for name in stage.everyone]
    named += [name for names in gate.run_by(tx.chain, rules, tool) for name in names]
    named += [one for name in named for one in tx.run.ballot.found.get(name, ())]
    return all(rules.roster.includes(named, editor, requester) for editor in editors)


def _for_outcome(needed: Sequence[Requirement]) -> Requirement:
    """Any one of the write's approvers. It has no deadline that could move the run past it."""
    stages = [stage for requirement in needed for stage in requirement] or gate.DEFAULT
    everyone = tuple(dict.fromkeys(name for stage in stages for name in stage.everyone))
    allow_self = any(stage.allow_self for stage in stages)
    to = next((stage.to for stage in stages if stage.to), None)
    return (Approval(approvers=everyone, allow_self=allow_self, to=to),)


def own(tx: Transition) -> Requirement:
    """The step's own approval. Its templates are rendered once in a visit, or for each item."""
    if tx.visit.approval is None:
        tx.visit.approval = rendered(tx)
    return tx.visit.approval


def rendered(tx: Transition, **names: Any) -> Requirement:
    """`names` can give another `item` than the one under way."""
    step = tx.step
    stages = [_rendered(tx, stage, names) for stage in step.own_approval]
    if step.facts.is_question and step.timeout:
        stages = [
            stage.model_copy(update={"timeout": stage.timeout or step.timeout})
            for stage in stages or gate.DEFAULT
        ]
    return tuple(stages)


def _rendered(tx: Transition, stage: Approval, names: dict[str, Any]) -> Approval:
    filled: dict[str, Any] = {}
    if stage.approvers:
        filled["approvers"] = naming.principals(tx, stage.approvers, "approvers", **names)
    if stage.escalate:
        more = naming.principals(tx, stage.escalate.approvers, "approvers", **names)
        filled["escalate"] = stage.escalate.model_copy(update={"approvers": more})
    if stage.message:
        filled["message"] = tx.render(stage.message, "approval message", RunFailure, **names)
    return stage.model_copy(update=filled)
