"""What the gate makes of one exact call, and which rules have a part in that."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from engine.approvals import gate
from engine.approvals.judging import judge
from engine.approvals.policies import Policy
from engine.machine import access
from engine.machine.questions import polls, requirements, verdicts
from engine.machine.steps import calls
from engine.machine.transition import RunFailure, Transition
from engine.review.findings import STRANGER
from engine.review.rehearsal import Use, as_asked, uses_of
from engine.skills.checks.references import is_template
from engine.skills.model import Skill
from engine.skills.terms import Requirement, is_listed, is_pattern
from engine.tools.types import Call, Tool


@dataclass(frozen=True)
class Match:
    """A rule that is about this tool and these skills."""

    #: Its position among the policies, from 1.
    number: int
    rule: Policy
    #: None if its condition could not be judged.
    holds: bool | None
    why: str | None = None


@dataclass(frozen=True)
class Explanation:
    #: `refused` is for what fails the run. `unknown` is for a lookup that has nobody to ask about.
    outcome: Literal["sent", "asked", "denied", "refused", "unknown"]
    reason: str | None = None
    needed: Sequence[Requirement] = ()
    #: The requester must be in each.
    run_by: Sequence[Sequence[str]] = ()
    found: Mapping[str, Sequence[str]] = field(default_factory=dict)


def uses_for(skill: Skill, tool: Tool) -> list[Use]:
    """One for each step that can call the tool."""
    found = {
        tuple(step.id for step in use.steps): use
        for use in uses_of(skill)
        if is_listed(tool.name, [use.name] if is_pattern(use.name) else [use.name, f"*_{use.name}"])
    }
    return list(found.values())


def matches(tx: Transition) -> Iterator[Match]:
    call, skills = _call(tx), [*tx.rules.via, *tx.chain]
    impacts = [step.impact_level for step in tx.steps]
    for number, rule in enumerate(tx.rules.policies, 1):
        is_about = rule.covers(call.tool.name, call.tool.read_only, impacts)
        if not (is_about or (rule.run_by and not rule.tools)):
            continue
        reaches = rule.grants(tx.chain) if rule.approval == "none" else rule.restricts(skills)
        if reaches and (rule.approval or rule.deny or rule.run_by):
            alone = judge(call, tx.chain, tx.run.acting, replace(tx.rules, policies=(rule,)))
            why = next((doubt.rpartition("be judged: ")[2] for doubt in alone.doubts), None)
            yield Match(
                number, rule, None if why else bool(alone.rules.true or not rule.condition), why
            )


def explained(tx: Transition) -> Explanation:
    """A lookup keeps its name among the approvers until the run's ballot has whom it gave."""
    tool, found = _call(tx).tool, dict(tx.run.ballot.found)
    if denial := verdicts.denial(tx, tx.pending_call):
        return Explanation("denied", denial)
    run_by = gate.run_by(tx.chain, tx.rules) + gate.run_by(tx.chain, tx.rules, tool)
    try:
        _check_allowed(tx, tool)
        needed = as_asked(tx, requirements.required(tx))
    except RunFailure as failure:
        return Explanation("refused", str(failure), run_by=run_by)
    names = (name for stages in needed for stage in stages for name in stage.everyone)
    if not any(map(is_template, names)) and (reason := polls.tally(tx).unreachable()):
        return Explanation("refused", reason, needed, run_by, found)
    return Explanation("asked" if needed else "sent", None, needed, run_by, found)


def _check_allowed(tx: Transition, tool: Tool) -> None:
    run = tx.run
    tx.check_permitted("tools", *calls.names_of(tx, tool))
    for about in () if run.requester == STRANGER else (None, tool):
        if reason := access.why_not_run(run.requester, tx.chain, tx.rules, about, run.owner):
            raise RunFailure(reason)


def _call(tx: Transition) -> Call:
    assert tx.pending_call and tx.pending_call.call
    return tx.pending_call.call
