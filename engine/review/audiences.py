"""Whom a skill's messages and asks reach beyond its requester and its thread."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from engine.approvals.rules import Rules
from engine.skills.checks.audience import names_in
from engine.skills.checks.references import is_template
from engine.skills.model import Skill, Step
from engine.skills.terms import ANYONE, DM, REQUESTER
from engine.suggest import suggest, suggest_or_list
from engine.yaml_reader import Fault, KeyPath


@dataclass(frozen=True)
class Reach:
    verb: Literal["posts in", "asks for approval in", "mentions", "asks"]
    #: A destination or a principal, as it is written. It may be a template.
    whom: str

    def __str__(self) -> str:
        whom = f"whatever {self.whom} gives" if is_template(self.whom) else self.whom
        if self.verb.endswith(" in") and self.whom == DM:
            whom = "direct messages"
        return f"{self.verb} {whom}"


def reach_of(skill: Skill) -> list[Reach]:
    """Each once. A child has its own."""
    found = []
    for step in skill.steps:
        found += [Reach("posts in", step.to)] if step.to else []
        found += [Reach("asks for approval in", stage.to) for _, stage in step.stages if stage.to]
        found += [Reach("mentions", name) for name in names_in(step.notify) if name != REQUESTER]
        found += [Reach("asks", name) for name in names_in(step.people) if name != REQUESTER]
    if place := _place_of_summary(skill):
        found.append(Reach("posts in", place))
    return list(dict.fromkeys(found))


def _place_of_summary(skill: Skill) -> str | None:
    sink = (skill.output.to or "").strip() if skill.output.summary else ""
    kind, _, name = (part.strip() for part in sink.partition(":"))
    if kind == "destination":
        return name
    return sink if is_template(kind) else None


def audience_faults(skill: Skill, rules: Rules) -> Iterator[Fault]:
    for position, step in enumerate(skill.steps):
        at: KeyPath = ("steps", position)
        if step.to and (fault := place_fault(step.to, rules, or_dm=step.type == "ask")):
            yield (*at, "to"), fault
        yield from (((*at, key), fault) for key, fault in _people_faults(step, rules))
    place = _place_of_summary(skill)
    if place and not is_template(place) and (fault := place_fault(place, rules, or_dm=False)):
        yield ("output", "to"), fault


def _people_faults(step: Step, rules: Rules) -> Iterator[tuple[str, str]]:
    for key, written in (("people", step.people), ("notify", step.notify)):
        for name in (name for name in names_in(written) if not is_template(name)):
            members = rules.roster.expand([name])
            if fault := name_fault(name, rules):
                yield key, fault
            elif ANYONE in members:
                yield key, f'"{name}" includes "{ANYONE}", which "{key}" cannot have. Name people.'
            elif key == "notify" and not members.isdisjoint(rules.roster.lookups):
                yield key, f'A message cannot mention whom a lookup gives. Remove "{name}".'


def place_fault(name: str, rules: Rules, *, or_dm: bool) -> str | None:
    places = [*rules.destinations, *[DM] * or_dm]
    if name in places:
        return None
    hint = suggest_or_list(name, places) or ' Add it under "destinations".'
    return f'There is no destination "{name}" in the configuration.{hint}'


def name_fault(name: str, rules: Rules) -> str | None:
    roster = rules.roster
    if roster.is_known(name):
        return None
    hint = suggest(name, [*roster.people, *roster.groups, *roster.lookups])
    return f'"{name}" is not in people or groups.{hint or " Add it to the configuration."}'
