"""Lookups, tokens and conditions that do not go with the tools that there are."""

from collections.abc import Iterator
from typing import Any

from engine.approvals import condition_text, gate
from engine.approvals.judging import is_always_denied
from engine.approvals.lookups import Lookup
from engine.approvals.policies import Policy, Token
from engine.approvals.rules import Rules
from engine.approvals.surprises import unforeseen
from engine.durations import describe
from engine.review.known_tools import KnownTools
from engine.skills.one_call import skill_for
from engine.skills.terms import REQUESTER
from engine.suggest import suggest, suggest_or_list
from engine.tools.types import Tool
from engine.yaml_reader import Fault

_OF_THE_REQUESTER = ("id", "email")


def rule_faults(rules: Rules, known: KnownTools) -> Iterator[Fault]:
    """What cannot work as it is written."""
    for name, lookup in rules.lookups.items():
        for key, fault in _lookup_faults(lookup, known):
            yield ("lookups", name, key), f'The lookup "{name}" {fault}'
    for name, token in rules.tokens.items():
        for position, pattern in enumerate(token.tools):
            if not known.matching(pattern):
                fault = f'The token "{name}": "{pattern}" matches no tool.'
                advice = "A token has tools by the full name, <server>_<tool>."
                yield ("api_tokens", name, "tools", position), f"{fault} {advice}"
    for position, policy in enumerate(rules.policies):
        for fault in _condition_faults(policy, known):
            yield ("policies", position, "if"), f"Policy {position + 1}: its condition {fault}"


def rule_doubts(rules: Rules, known: KnownTools, retention: float) -> Iterator[Fault]:
    """What works, but does less than it seems to."""
    for name, token in rules.tokens.items():
        for doubt in _token_doubts(token, rules, known):
            yield ("api_tokens", name, "tools"), f'The token "{name}" {doubt}'
    for position, policy in enumerate(rules.policies):
        if policy.standing and policy.standing > retention:
            yield (
                ("policies", position, "approval", "standing"),
                f'Policy {position + 1}: "standing" is longer than "retention", so it ends after '
                f"{describe(retention)}, with its run. Shorten it, or raise retention.",
            )


def _lookup_faults(lookup: Lookup, known: KnownTools) -> Iterator[tuple[str, str]]:
    tools = known.named(lookup.tool)
    if not tools:
        hint = suggest(lookup.tool, [tool.name for tool in known.listed])
        remedy = hint or ' Add it to "mcp_servers" or "http_tools".'
        yield "tool", f'names "{lookup.tool}", which is no tool.{remedy}'
    elif all(tool.personal for tool in tools):
        yield "tool", f"cannot use {tools[0].name}, which needs a person's own account."
    elif not any(tool.read_only for tool in tools):
        remedy = 'If it only reads, say so with "read_only".'
        yield "tool", f"cannot use {tools[0].name}, which counts as a write. {remedy}"
    elif len(tools) == 1:
        for name in tools[0].parameters.get("required", ()):
            if name not in lookup.params:
                yield "params", f'lacks "{name}", which {tools[0].name} needs. Add it to params.'


def _token_doubts(token: Token, rules: Rules, known: KnownTools) -> Iterator[str]:
    tools = [
        tool
        for pattern in token.tools
        for tool in known.matching(pattern)
        if not is_always_denied(tool.name, tool.read_only, [f"#{tool.name}"], rules)
    ]
    asking = (tool.name for tool in tools if _may_ask_requester(tool, token, rules))
    if not token.approvers and (name := next(asking, None)):
        yield (
            f"has no approvers, so a call of {name} fails if it needs the requester's approval. "
            'Give it "approvers" and "to", or only tools that read.'
        )
    if not token.owner and (name := next((t.name for t in tools if t.personal), None)):
        yield f'cannot call {name}, which needs a person\'s own account. Give it an "owner".'


def _may_ask_requester(tool: Tool, token: Token, rules: Rules) -> bool:
    """With every condition in doubt, which asks the most."""
    skill = skill_for(tool, ())
    needed = gate.for_call(tool, skill.steps, [skill.id], (), rules, token)
    return any(REQUESTER in stage.first for stages in needed for stage in stages)


def _condition_faults(policy: Policy, known: KnownTools) -> Iterator[str]:
    source = policy.condition or ""
    for field, *_ in condition_text.reads(source, "requester"):
        if field not in _OF_THE_REQUESTER:
            hint = suggest_or_list(field, _OF_THE_REQUESTER)
            yield f"reads requester.{field}, which does not exist.{hint}"
    matching = (tool for pattern in policy.tools or () for tool in known.matching(pattern))
    tools = [tool for tool in matching if policy.names(tool.name, tool.read_only)]
    if not tools or any(tool not in known.listed for tool in tools):
        return
    declared = tools[0].parameters.get("properties", {})
    who = f"{tools[0].name} does not declare" if len(tools) == 1 else "none of its tools declares"
    for path in condition_text.reads(source, "params"):
        arguments: Any = None
        for key in reversed(path):
            arguments = {key: arguments}
        # Among several tools, a condition may well be about an argument that only some have.
        if all(unforeseen(arguments, tool.parameters) for tool in tools):
            hint = "" if path[0] in declared else suggest_or_list(path[0], declared)
            yield f"reads params.{'.'.join(path)}, which {who}.{hint}"
