"""The rules as they stand for one exact call, once their conditions are judged."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic_core import to_json

from engine.approvals.conditions import Facts, Unjudgeable
from engine.approvals.policies import Policy
from engine.approvals.rules import Rules
from engine.people import Person
from engine.tools.types import Call


@dataclass(frozen=True)
class Judged:
    #: Without the rules whose condition is false.
    rules: Rules
    #: A sentence for each condition that gave neither.
    doubts: tuple[str, ...] = ()
    #: Why the call may not be made, whoever approves.
    denial: str | None = None


def judge(call: Call, chain: Sequence[str], requester: Person, rules: Rules) -> Judged:
    if not rules.reads_calls:
        return Judged(rules)
    tool = call.tool
    facts = [tool.name, tool.read_only, tool.parameters, call.arguments, chain, requester]
    facts.append(call.change and call.change.summary)
    key = hashlib.blake2b(to_json(facts)).digest()
    return rules.remembered(key, lambda: _judged(call, chain, requester, rules))


def _judged(call: Call, chain: Sequence[str], requester: Person, rules: Rules) -> Judged:
    tool, skills, facts = call.tool, [*rules.via, *chain], None
    kept: list[Policy] = []
    true, doubts, denials = list[Policy](), list[str](), list[tuple[bool, str]]()
    about = rules.remembered(
        (tool.name, tool.read_only, tuple(skills)),
        lambda: [
            rule
            for rule in rules.policies
            if not (rule.condition or rule.deny)
            or (rule.names(tool.name, tool.read_only) and rule.restricts(skills))
        ],
    )
    for rule in about:
        doubt = ""
        if rule.condition:
            facts = facts or Facts(call, requester, rules.workspace)
            try:
                # As with `skills`: a grant needs every skill, and a restriction any one of them.
                answers = [facts.holds(rule.condition, skill) for skill in chain]
                if all(answers) if rule.approval == "none" else any(answers):
                    true.append(rule)
                elif rule.approval == "none" or not (
                    rules.via and any(facts.holds(rule.condition, skill) for skill in rules.via)
                ):
                    continue
            except Unjudgeable as why:
                doubt = f"The condition {rule.condition} could not be judged: {why}."
                doubts.append(doubt)
        kept.append(rule)
        if rule.deny:
            denials.append(
                (bool(doubt), f"A policy denies {tool.name}: {rule.deny} {doubt}".strip())
            )
    judged = replace(rules, policies=tuple(kept), true=tuple(true))
    return Judged(judged, tuple(doubts), min(denials)[1] if denials else None)


def is_always_denied(name: str, read_only: bool, chain: Sequence[str], rules: Rules) -> bool:
    return any(
        rule.deny and not rule.condition and rule.covers(name, read_only)
        for rule in rules.policies
        if rule.restricts([*rules.via, *chain])
    )
