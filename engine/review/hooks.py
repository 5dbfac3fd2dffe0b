"""Hooks that do not go with their skills."""

from collections.abc import Iterator, Mapping

from engine.approvals.hooks import Hook
from engine.refusal import Refused
from engine.skills.catalog import Catalog
from engine.skills.conversational import only_by_message
from engine.skills.inputs import declared, prepare
from engine.skills.model import Skill
from engine.yaml_reader import Fault


def check_startable(skill: Skill) -> None:
    """Refuses a skill that needs a person as its requester."""
    if skill.conversational:
        raise Refused(only_by_message(skill.id))
    if private := next((s.id for s in skill.with_called if s.visibility == "private"), None):
        raise Refused(f"{private} is private, and a hook has no direct messages to run it in.")
    if skill.prices:
        raise Refused(f"{skill.id} has a price, and a hook cannot agree to pay it.")


def hook_faults(hooks: Mapping[str, Hook], catalog: Catalog) -> Iterator[Fault]:
    """What would refuse every request, whatever its body."""
    for name, hook in hooks.items():
        try:
            _check_fits(hook, catalog.get(hook.skill))
        except Refused as refusal:
            yield (
                ("hooks", name, "skill"),
                f'The hook "{name}" cannot start {hook.skill}. {refusal}',
            )


def _check_fits(hook: Hook, skill: Skill) -> None:
    check_startable(skill)
    for name in hook.inputs:
        declared(skill.inputs, name)
    fixed = {name: value for name, value in hook.inputs.items() if _is_fixed(value)}
    values, to_ask = prepare(skill.inputs, fixed)
    for item in to_ask:
        if item.name not in values and item.name not in hook.inputs:
            raise Refused(f'The input "{item.name}" is required. Add it to the hook\'s inputs.')


def _is_fixed(value: object) -> bool:
    if isinstance(value, str):
        return "{" not in value
    return not isinstance(value, dict | list)
