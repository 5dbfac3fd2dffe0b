"""Whether a skill that a model has chosen waits for its requester to press Run."""

from engine.approvals.rules import Rules
from engine.machine.offering import Sources, meant_by
from engine.review.rehearsal import uses_of
from engine.skills.checks.references import is_template
from engine.skills.model import Skill
from engine.tools.types import Tool, ToolError


async def needs_go_ahead(skill: Skill, rules: Rules, sources: Sources) -> bool:
    """It does if it can cost, reach others, replace a run or write, with no approval first."""
    if any(s.concurrency and s.concurrency.on_conflict == "replace" for s in skill.with_called):
        return True
    sinks = [(each.output.to or "").strip() for each in skill.with_called]
    if skill.prices or any(sink.startswith("destination") or is_template(sink) for sink in sinks):
        return True
    steps = (step for each in skill.with_called for step in each.steps)
    if any(step.to or step.notify or step.people for step in steps):
        return True
    for use in uses_of(skill):
        lifting = [
            rule
            for rule in rules.policies
            if rule.standing or (rule.approval == "none" and rule.grants(use.chain))
        ]
        try:
            tools = await meant_by(use.name, sources) if lifting else []
        except ToolError:
            tools = [Tool(name=use.name, parameters={})]
        if any(rule.covers(t.name, False) for rule in lifting for t in tools if not t.read_only):
            return True
    return False
