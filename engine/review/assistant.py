"""What is wrong with the configuration's `assistant`, or with a list of skills to hand over to."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from engine.conversation import Assistant
from engine.models.client import Models
from engine.skills.loader import Loaded
from engine.skills.terms import is_listed, is_pattern
from engine.suggest import suggest
from engine.yaml_reader import Fault


def assistant_faults(
    assistant: Assistant | None,
    skills: Sequence[Loaded],
    models: Models,
    has_tool: Callable[[str], bool],
) -> Iterator[Fault]:
    if assistant is None:
        return
    if fault := _why_silent(assistant.skill, skills, models):
        yield ("assistant", "skill"), f"The assistant cannot answer. {fault}"
    for position, name in enumerate(assistant.tools):
        if not has_tool(name.removesuffix("?")):
            yield ("assistant", "tools", position), f"assistant.tools: {no_tool(name)}"
    for position, fault in idle_entries(assistant.skills, [loaded.id for loaded in skills]):
        yield ("assistant", "skills", position), f"assistant.skills: {fault}"


def _why_silent(ref: str, skills: Sequence[Loaded], models: Models) -> str | None:
    id = ref.partition("@")[0]
    named = [loaded for loaded in skills if loaded.id == id]
    if not named:
        return f'There is no skill "{id}".{suggest(id, [loaded.id for loaded in skills])}'
    if not (skill := next((loaded.skill for loaded in named if loaded.skill), None)):
        return f'The skill "{id}" is broken. See why with: skillrelay check {id}'
    if not skill.conversational:
        return f'The skill "{id}" is not conversational. Name one that is, or remove "skill".'
    asking = (step for step in skill.steps if step.facts.asks_model)
    reasons = (models.unavailable(skill.model_for(s), skill.mode_for(s)) for s in asking)
    return next(filter(None, reasons), None)


def no_tool(name: str) -> str:
    advice = " A pattern matches the full name, <server>_<tool>." * is_pattern(name)
    return f'"{name}" matches no tool.{advice}'


def idle_entries(entries: Iterable[str], ids: Sequence[str]) -> Iterator[tuple[int, str]]:
    for position, entry in enumerate(entries):
        if not any(is_listed(id, [entry]) for id in ids):
            hint = suggest(entry, ids) or ' "skillrelay list" shows their ids.'
            yield position, f'"{entry}" matches no skill.{hint}'
