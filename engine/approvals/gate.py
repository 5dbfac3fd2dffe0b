"""The one gate. Nothing calls a tool unless `is_met` says so of `requirements`."""

from collections.abc import Sequence

from engine.approvals.terms import Approval
from engine.people import Person
from engine.rules import Rules
from engine.tools.types import Tool


def requirements(
    tool: Tool, chain: Sequence[str], own: Approval | None, rules: Rules
) -> list[Approval]:
    """Each matching rule and the skill's `own` approval is a requirement, and all must be met."""
    covering = [rule for rule in rules.policies if rule.covers(tool.name, tool.read_only)]
    found = [
        rule.approval
        for rule in covering
        if isinstance(rule.approval, Approval) and rule.restricts(chain)
    ]
    lifted = any(rule.approval == "none" and rule.grants(chain) for rule in covering)
    if own:
        found.append(own)
    return found or ([] if tool.read_only or lifted else [Approval()])


def is_met(needed: Sequence[Approval], votes: Sequence[Person], requester: Person) -> bool:
    return not needed or any(vote.key == requester.key for vote in votes)


def editable(needed: Sequence[Approval], arguments: Sequence[str], by_default: bool) -> list[str]:
    """What every requirement that states it allows."""
    stated = [approval.editable for approval in needed if approval.editable is not None]
    if not stated:
        return list(arguments) if by_default else []
    return [name for name in arguments if all(name in allowed for allowed in stated)]
