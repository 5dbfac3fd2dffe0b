"""What a skill uses, and the check at load that its `permissions` list all of it."""

from collections.abc import Iterator
from dataclasses import dataclass

from engine.skills.checks.references import is_template
from engine.skills.checks.report import Report
from engine.skills.model import Skill
from engine.skills.sections import Permissions
from engine.skills.terms import is_pattern, matches
from engine.tools.types import CREATE_FILE, REPLACE_IN_FILE
from engine.yaml_reader import KeyPath

_BUILT_IN = {name.removeprefix("skiller_"): name for name in (CREATE_FILE, REPLACE_IN_FILE)}


@dataclass(frozen=True)
class _Use:
    kind: str
    name: str
    at: KeyPath
    #: Another name that a permission may use for it.
    also: str | None = None
    #: False if only a run can tell whether it is used.
    is_certain: bool = True


def permissions_of(skill: Skill) -> Permissions:
    """Those that it declares, or else what it names. A child has its own."""
    if skill.permissions is not None:
        return skill.permissions
    named: dict[str, dict[str, None]] = {}
    for use in _uses(skill):
        named.setdefault(use.kind, {})[use.name] = None
    return Permissions.model_validate({kind: tuple(names) for kind, names in named.items()})


def check_permissions(skill: Skill, report: Report) -> None:
    if skill.permissions is None:
        return
    for use in _uses(skill):
        if use.is_certain and not _is_listed(use, getattr(skill.permissions, use.kind)):
            message = f'"{use.name}" is not under permissions.{use.kind}.'
            report.error(use.at, f"{message} List it there, or do without it.")


def _is_listed(use: _Use, patterns: tuple[str, ...]) -> bool:
    if matches(use.name, patterns) or (use.also and matches(use.also, patterns)):
        return True
    # A step may leave out the server's name. The run checks the tool that this turns out to mean.
    return use.kind == "tools" and any(pattern.endswith(f"_{use.name}") for pattern in patterns)


def _uses(skill: Skill) -> Iterator[_Use]:
    for position, item in enumerate(skill.inputs):
        if item.chat_source:
            yield _Use("context", item.chat_source, ("inputs", position, "from"))
    for position, wanted in enumerate(skill.memory):
        yield _Use("memory", wanted.collection, ("memory", position, "collection"))
    for position, step in enumerate(skill.steps):
        at = ("steps", position)
        if step.tool:
            yield _tool(skill, step.tool, (*at, "tool"))
        for i, reference in enumerate(step.tools):
            yield _tool(skill, reference, (*at, "tools", i))
        for i, id in enumerate(step.skills):
            yield _Use("skills", id, (*at, "skills", i), is_certain=not is_pattern(id))
        if step.history:
            yield _Use("context", "thread", (*at, "history"))
        if step.ref:
            yield _Use("skills", step.ref.partition("@")[0], (*at, "ref"), also=step.ref)
    sink = (skill.output.to or "").strip()
    is_file = sink.startswith("file:")
    if skill.output.summary and (is_file or is_template(sink)):
        yield _Use("tools", CREATE_FILE, ("output", "to"), is_certain=is_file)


def _tool(skill: Skill, reference: str, at: KeyPath) -> _Use:
    name, _ = skill.tool_for(reference)
    return _Use("tools", _BUILT_IN.get(name, name), at, name, is_certain=not is_pattern(name))
