"""Whom a run's templates and its inputs of `type: person` name."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from engine.approvals.roster import Roster, is_slack_group
from engine.approvals.rules import API
from engine.machine import chat_inputs
from engine.machine.effects import FindPeople
from engine.machine.events import PeopleFound
from engine.machine.transition import RunFailure, StepFailure, Transition
from engine.mentions import principals_in
from engine.people import Person
from engine.skills import person_values
from engine.skills.inputs import not_found
from engine.skills.model import Input
from engine.skills.terms import ANYONE, REQUESTER, Principals, listed
from engine.suggest import suggest

#: Ids as a person's value and the platforms' pickers have them.
_IDS = {
    "slack": re.compile(r"[UW][A-Z0-9]+"),
    "teams": re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE),
}


def platform_id(reference: str, surface: str) -> str | None:
    id = reference.removeprefix(f"{surface}:")
    return id if _IDS[surface].fullmatch(id) else None


def one_person(reference: str, roster: Roster, requester: Person) -> str | None:
    """The principal for a reference, unless that could be several people or nobody."""
    name = reference.removeprefix("@")
    spelt = [each for each in roster.people if each.casefold() == name.casefold()]
    if name in roster.people or len(spelt) == 1:
        return name if name in roster.people else spelt[0]
    if name == REQUESTER or (name == requester.id and requester.surface != API):
        return REQUESTER
    if name in (ANYONE, *roster.groups, *roster.lookups) or is_slack_group(name):
        return None
    if roster.is_known(name):
        return name
    return next((f"{surface}:{name}" for surface in _IDS if platform_id(name, surface)), None)


def principals(
    tx: Transition, written: Principals, what: str, *, may_be_empty: bool = False, **scope: Any
) -> tuple[str, ...]:
    """`what` is the key that holds them. A template never gives `anyone`."""
    roster, found = tx.rules.roster, []
    for source in listed(written):
        value = tx.evaluate(source, what, RunFailure, **scope)
        parts = value if isinstance(value, list) else [value]
        if not isinstance(value, list | dict):
            parts = str(value or "").split(",")
        names = [name for part in parts if part is not None for name in _names(tx, part)]
        if not (names or may_be_empty) or (source != ANYONE and ANYONE in names):
            raise RunFailure(f"Its {what}, {source}, must name someone in particular.")
        found += names
    for name in found:
        if not roster.is_known(name):
            hint = suggest(name, [*roster.people, *roster.groups])
            subject = f'approver "{name}"' if what == "approvers" else f'"{name}", in its {what},'
            lead = "Its " * (what == "approvers")
            raise RunFailure(f"{lead}{subject} is not in people or groups.{hint}")
    return tuple(found)


def _names(tx: Transition, part: Any) -> list[str]:
    if not isinstance(part, dict):
        return principals_in(str(part))
    reference = str(person_values.reference(part))
    return [one_person(reference, tx.rules.roster, tx.run.requester) or reference]


def are_chosen(tx: Transition) -> bool:
    """Whether the step's approvers may be someone whom a person has picked.

    Such a value can reach a template by way of an output, an item or a called skill's input.
    """
    stages = tx.step.own_approval
    if not any("{" in name for stage in stages for name in stage.everyone):
        return False
    skills = tx.root.with_called
    steps = [step for skill in skills for step in skill.steps]
    forms = [*(skill.inputs for skill in skills), *(step.fields for step in steps)]
    forms += [option.fields for step in steps for option in step.options]
    return any(field.type == "person" for form in forms for field in form)


def references(fields: Sequence[Input], values: Mapping[str, Any]) -> dict[str, str]:
    """By name, the people among these values who have yet to be looked up."""
    named = (field.name for field in fields if field.type == "person")
    return {name: text for name in named if isinstance(text := values.get(name), str) and text}


def unknown_inputs(tx: Transition) -> dict[str, str]:
    """Those that nobody could look up before the frame was opened, such as a called skill's."""
    return references(tx.skill.inputs, tx.frame.inputs)


def look_up_inputs(tx: Transition) -> None:
    tx.work(FindPeople(id=tx.next_id(), principals=list(dict.fromkeys(_wanted(tx).values()))))


def take_inputs(tx: Transition, event: PeopleFound) -> None:
    found = {name: event.people.get(principal) for name, principal in _wanted(tx).items()}
    for name, people in found.items():
        if not people:
            raise _failure(tx, name)
        tx.frame.inputs[name] = person_values.value_of(people[0])
    tx.frame.inputs_size = None
    chat_inputs.retitle(tx)


def _wanted(tx: Transition) -> dict[str, str]:
    wanted = {}
    for name, reference in unknown_inputs(tx).items():
        if not (principal := one_person(reference, tx.rules.roster, tx.run.requester)):
            raise _failure(tx, name)
        wanted[name] = principal
    return wanted


def _failure(tx: Transition, name: str) -> StepFailure:
    reason = not_found(tx.frame.inputs[name])
    return StepFailure(f'{tx.skill.id} cannot start. The input "{name}" {reason}')
