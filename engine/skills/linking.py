"""Joins a skill to the skills that it calls, and checks each call against the one called."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from engine.problems import Problem
from engine.refusal import Refused
from engine.skills.checks.references import is_template, texts_in
from engine.skills.files import MANIFEST
from engine.skills.inputs import prepare
from engine.skills.loader import Loaded
from engine.skills.model import Skill, Step
from engine.suggest import suggest_or_list
from engine.yaml_reader import Fault

#: Levels of calls below the skill that was started.
MAX_CALL_DEPTH = 5

#: The working versions that a ref may mean, the one on offer first. Refuses if there is none.
Versions = Callable[[str], Sequence[Loaded]]


def link(loaded: Loaded, versions: Versions) -> Loaded:
    """With the skill's `called` filled in, or else with the errors that stand in the way."""
    skill = loaded.skill
    if skill is None or not any(step.ref for step in skill.steps):
        return loaded
    linker = _Linker(versions)
    errors = [
        Problem(str(loaded.folder / MANIFEST), loaded.line(at), "error", message)
        for at, message in linker.faults(skill, (skill.id,))
    ]
    if errors:
        return replace(loaded, skill=None, problems=[*errors, *loaded.problems])
    return replace(loaded, skill=skill.calling(linker.called))


class _Linker:
    def __init__(self, versions: Versions) -> None:
        self.called: dict[str, Skill] = {}
        self._versions = versions
        # By ref, the greatest depth at which it proved sound, so that no branch is walked twice.
        self._sound_at: dict[str, int] = {}

    def faults(self, skill: Skill, chain: tuple[str, ...]) -> Iterator[Fault]:
        for position, step in enumerate(skill.steps):
            if step.ref is None:
                continue
            try:
                child = self._follow(step.ref, chain)
            except Refused as refusal:
                yield ("steps", position, "ref"), str(refusal)
            else:
                for at, message in _call_faults(step, child):
                    yield ("steps", position, *at), message

    def _follow(self, ref: str, chain: tuple[str, ...]) -> Skill:
        loaded, child = pick(ref, self._versions)
        longer = (*chain, child.id)
        if child.id in chain:
            raise Refused(f"These skills form a cycle: {' → '.join(longer)}. Remove one call.")
        if child.conversational:
            raise Refused(
                f'"{child.id}" is conversational, so a step cannot call it. List it under the '
                '"skills" of a conversational skill.'
            )
        if len(chain) > MAX_CALL_DEPTH:
            raise Refused(
                f"Calls may nest {MAX_CALL_DEPTH} deep, and these go deeper: "
                f"{' → '.join(longer)}. Leave out a level."
            )
        if self._sound_at.get(ref, 0) < len(chain):
            for at, message in self.faults(child, longer):
                raise Refused(f"In {loaded.folder.name}/{MANIFEST}:{loaded.line(at)}: {message}")
            self._sound_at[ref] = len(chain)
        self.called[ref] = child
        return child


def pick(ref: str, versions: Versions) -> tuple[Loaded, Skill]:
    """`ref` is an id, with @version to pin one."""
    name, _, version = ref.partition("@")
    found = [(loaded, loaded.skill) for loaded in versions(ref) if loaded.skill]
    for loaded, skill in found:
        if version in ("", skill.version):
            return loaded, skill
    have = ", ".join(dict.fromkeys(skill.version for _, skill in found))
    raise Refused(
        f'The skill "{name}" is at version {have}, not {version}. Change or remove the version, '
        "or install that one."
    )


def _call_faults(step: Step, child: Skill) -> Iterator[Fault]:
    declared = {item.name: item for item in child.inputs}
    for name, value in step.inputs.items():
        if name not in declared:
            hint = suggest_or_list(name, declared) or " It takes none."
            yield ("inputs", name), f'The skill "{child.id}" has no input "{name}".{hint}'
        elif not any(is_template(text) for _, text in texts_in(value, ())):
            try:
                prepare([declared[name]], {name: value})
            except Refused as refusal:
                yield ("inputs", name), str(refusal)
    defaults, to_ask = prepare(child.inputs, {})
    for item in to_ask:
        # One with a prompt is a question that the child means to ask.
        if not (item.name in {*step.inputs, *defaults} or item.prompt or item.chat_source):
            message = f'The skill "{child.id}" needs the input "{item.name}". Add it to "inputs".'
            yield ("inputs",), message
    if step.always and any(inner.always for inner in child.steps):
        message = f'"{child.id}" has an "always" step of its own, and a clean-up cannot have one.'
        yield ("always",), f"{message} Remove one of them."
    if step.response_format == "conversational_output" and not child.output.summary:
        message = f'conversational_output needs an "output.summary" in the skill "{child.id}".'
        yield ("response_format",), f"{message} Add one, or use flat."
