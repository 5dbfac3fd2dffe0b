"""The one gate: what a call, a step or a confirmation requires before it counts."""

from collections.abc import Sequence

from engine.approvals.terms import ANYONE, Approval, Requirement, listed, stages_of
from engine.rules import Rules
from engine.tools.types import Tool

#: The requester's own approval.
DEFAULT: Requirement = (Approval(),)


def for_call(tool: Tool, chain: Sequence[str], own: Requirement, rules: Rules) -> list[Requirement]:
    """Each matching rule, and the skill's `own` approval, is a requirement. All must be met.

    The operator's come first.
    """
    covering = [rule for rule in rules.policies if rule.covers(tool.name, tool.read_only)]
    found = [
        stages
        for rule in covering
        if (stages := stages_of(rule.approval)) and rule.restricts(chain)
    ]
    lifted = any(rule.approval == "none" and rule.grants(chain) for rule in covering)
    # Otherwise a skill could name its own author, and write on their word alone.
    replaced = own and all(rules.roster.is_listed(p) for stage in own for p in stage.everyone)
    if not (found or lifted or replaced or tool.read_only):
        found.append(DEFAULT)
    return [*found, own] if own else found


def for_confirmation(chain: Sequence[str], own: Requirement, rules: Rules) -> list[Requirement]:
    """Open to anyone in the conversation, or to those in `run_by`, unless `own` names others."""
    allowed = run_by(chain, rules) or [(ANYONE,)]
    if own and all(stage.approvers for stage in own):
        return [own]
    return [
        tuple(
            stage if stage.approvers else stage.model_copy(update={"approvers": principals})
            for stage in own or DEFAULT
        )
        for principals in allowed
    ]


def run_by(chain: Sequence[str], rules: Rules, tool: Tool | None = None) -> list[tuple[str, ...]]:
    """A requester must be in each of these lists to run these skills, or call this tool."""
    return [
        listed(rule.run_by)
        for rule in rules.policies
        if rule.run_by
        and rule.restricts(chain)
        and (rule.covers(tool.name, tool.read_only) if tool else not rule.tools)
    ]


def editable(needed: Sequence[Requirement], names: Sequence[str], by_default: bool) -> list[str]:
    """What every approval that states it allows."""
    stated = [s.editable for stages in needed for s in stages if s.editable is not None]
    if not stated:
        return list(names) if by_default else []
    return [name for name in names if all(name in allowed for allowed in stated)]
