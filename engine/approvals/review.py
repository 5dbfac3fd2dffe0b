"""Approvals and memory that would fail a run under the configuration, found before any run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from engine.approvals import gate
from engine.approvals.tally import Tally
from engine.approvals.terms import DM, Approval, Principals, Requirement, listed, stages_of
from engine.people import Person
from engine.problems import Problem
from engine.rules import Rules
from engine.skills.files import MANIFEST
from engine.skills.loader import Loaded
from engine.skills.model import Step
from engine.skills.references import is_template
from engine.suggest import suggest, suggest_or_list
from engine.yaml_reader import Document, KeyPath
from engine.yaml_tree import parse

Fault = tuple[KeyPath, str]

# A requester in no group takes nobody's place, so what fails for them fails for everyone.
_STRANGER = Person(surface="", id="", name="")


def review_skill(loaded: Loaded, rules: Rules) -> Loaded:
    """Warnings only: the same skill may be right under another configuration."""
    faults = [
        (("steps", position, *at), message)
        for position, step in enumerate(loaded.skill.steps if loaded.skill else ())
        for at, message in _step_faults(loaded.id, step, rules)
    ]
    faults += [
        (("memory", position, "collection"), reason)
        for position, wanted in enumerate(loaded.skill.memory if loaded.skill else ())
        if (reason := gate.why_not_read(wanted.collection, [loaded.id], rules))
    ]
    return replace(loaded, problems=loaded.problems + _located(loaded.folder / MANIFEST, faults))


def review_policies(file: Path, rules: Rules) -> list[Problem]:
    """Their unknown names and destinations are refused when the configuration is read."""
    faults: list[Fault] = [
        (("policies", position, "approval"), reason)
        for position, policy in enumerate(rules.policies)
        if (reason := _unreachable([stages_of(policy.approval)], rules))
    ]
    return _located(file, faults)


def _step_faults(skill: str, step: Step, rules: Rules) -> Iterator[Fault]:
    roster, places = rules.roster, [*rules.destinations, DM]
    countable = True
    for at, stage in step.stages:
        if stage.to and stage.to not in places:
            hint = suggest_or_list(stage.to, places)
            yield (*at, "to"), f'There is no destination "{stage.to}" in the configuration.{hint}'
        more = stage.escalate.approvers if stage.escalate else None
        for key, written in (("approvers", stage.approvers), ("escalate", more)):
            for name in _names(written):
                if is_template(name):
                    countable = False
                elif not roster.is_known(name):
                    countable = False
                    hint = suggest(name, [*roster.people, *roster.groups])
                    hint = hint or " Add it to the configuration."
                    yield (*at, key), f'The approver "{name}" is not in people or groups.{hint}'
    if countable and step.approval:
        own = own_approval(step)
        needed = gate.for_confirmation([skill], own, rules) if step.options else [own]
        if reason := _unreachable(needed, rules):
            yield ("approval",), reason


def _names(written: Principals | None) -> tuple[str, ...]:
    """As in a run, commas separate names."""
    parts = (
        p for text in listed(written) for p in ([text] if is_template(text) else text.split(","))
    )
    return tuple(name for part in parts if (name := part.strip()))


def own_approval(step: Step) -> Requirement:
    """The step's `approval`, as far as it can be read before a run."""
    return tuple(_spelt_out(stage) for _, stage in step.stages)


def _spelt_out(stage: Approval) -> Approval:
    escalate = stage.escalate and stage.escalate.model_copy(
        update={"approvers": _names(stage.escalate.approvers)}
    )
    return stage.model_copy(
        update={"approvers": _names(stage.approvers) or None, "escalate": escalate}
    )


def _unreachable(needed: Sequence[Requirement], rules: Rules) -> str | None:
    return Tally(needed, _STRANGER, rules.roster).unreachable()


def _located(file: Path, faults: Sequence[Fault]) -> list[Problem]:
    if not faults:
        return []
    root = parse(file.read_text(encoding="utf-8-sig"))
    document: Document[Approval] = Document(None, [], root)
    return [Problem(str(file), document.line(*at), "warning", message) for at, message in faults]
