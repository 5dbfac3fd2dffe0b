"""What a skill must satisfy beyond the shape of its keys. Templates are in references.py."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from engine.schemas.patterns import compile_pattern
from engine.skills.checks.audience import check_audience
from engine.skills.checks.contracts import check_schema
from engine.skills.checks.references import texts_in
from engine.skills.checks.report import Report
from engine.skills.checks.steps import check_control, check_target
from engine.skills.conversational import check_conversational
from engine.skills.inputs import convert, fault
from engine.skills.model import Input, Option, Skill, Step
from engine.skills.permissions import check_permissions
from engine.skills.terms import Approval, is_pattern
from engine.suggest import suggest_or_list
from engine.templates.scope import SCOPE_NAMES
from engine.yaml_reader import KeyPath

_UNSAFE_NAME = re.compile(r"[\x00-\x1f\x7f]|<script|javascript:|on\w{1,100}\s*=", re.IGNORECASE)
_LEAVES_WORKSPACE = re.compile(r"^(/|[A-Za-z]:[/\\])|(^|[/\\])\.\.[/\\]")
_MAY_LEAVE = "This path is absolute or holds .., so it may leave the workspace."
_TOO_LATE = '"{}" never happens: the timeout comes first. Make it earlier.'
_SINKS = (
    "chat",
    "newDocument",
    "editor.replaceSelection",
    "editor.insert",
    "diff",
    "terminal",
    "terminal.run",
)


def check_skill(skill: Skill, report: Report) -> None:
    _check_name(skill.id, ("id",), report)
    _check_unique(skill, report)
    _check_aliases(skill, report)
    check_permissions(skill, report)
    check_conversational(skill, report)
    if skill.output.to is not None:
        _check_sink(skill.output.to, report)
    check_schema(skill.output.json_schema, ("output", "schema"), report)
    for position, item in enumerate(skill.inputs):
        _check_input(item, ("inputs", position), report)
    for position, step in enumerate(skill.steps):
        at = ("steps", position)
        _check_step_names(skill, step, at, report)
        check_control(skill, position, report)
        check_schema(step.output_schema, (*at, "output_schema"), report)
        _check_tools(step, at, report)
        if step.tool and is_pattern(skill.tool_for(step.tool)[0]):
            message = "A tool step calls one tool, so it takes no pattern. Write the tool's name."
            report.error((*at, "tool"), message)
        for path, stage in step.stages:
            _check_approval(skill, step, stage, (*at, *path), report)
        check_audience(step, at, report)
        if step.type == "ask":
            _check_ask(step, at, report)
        elif step.facts.is_question:
            _check_options(skill, position, report)


def _check_name(name: str, at: KeyPath, report: Report) -> None:
    if unsafe := _UNSAFE_NAME.search(name):
        report.error(at, f"The name {name!r} may not hold {unsafe[0]!r}. Choose another.")


def _repeats(names: Sequence[str | None]) -> Iterator[tuple[int, str]]:
    seen = set()
    for position, name in enumerate(names):
        if name is not None and name in seen:
            yield position, name
        seen.add(name)


def _check_unique(skill: Skill, report: Report) -> None:
    for section, key, what in (
        ("inputs", "name", "input name"),
        ("steps", "id", "step id"),
        ("steps", "output", "output"),
    ):
        for position, name in _repeats([getattr(item, key) for item in getattr(skill, section)]):
            report.error(
                (section, position, key), f'The {what} "{name}" is used twice. Rename one.'
            )
    for position, name in _repeats([wanted.collection for wanted in skill.memory]):
        message = f'The collection "{name}" is listed twice. Join the two queries.'
        report.error(("memory", position, "collection"), message)


def _check_aliases(skill: Skill, report: Report) -> None:
    for section, aliases in (("models", skill.models.aliases), ("tools", skill.tools.aliases)):
        for alias, target in aliases.items():
            at = (section, "aliases", alias)
            if section == "tools":
                _check_tool_name(target, at, report)
            elif not target.strip():
                report.error(at, f'The alias "{alias}" is empty. Give it a model id.')
        if cycle := _cycle(aliases):
            message = f"These aliases form a cycle: {' → '.join(cycle)}. Point each at a real name."
            report.error((section, "aliases", cycle[0]), message)
    default = skill.models.default
    if default and skill.models.aliases.get(default, default) != default:
        message = f'"models.default" takes no alias. Write "{skill.models.aliases[default]}".'
        report.warn(("models", "default"), message)


def _cycle(aliases: Mapping[str, str]) -> list[str]:
    """The first cycle, if any. An alias that names itself is harmless and is none."""
    unvisited = {a: t.removesuffix("?") for a, t in aliases.items() if t.removesuffix("?") != a}
    for start in aliases:
        chain = [start]
        while chain[-1] in unvisited:
            chain.append(unvisited.pop(chain[-1]))
        if chain[-1] in chain[:-1]:
            return chain[chain.index(chain[-1]) :]
    return []


def _check_sink(sink: str, report: Report) -> None:
    if sink.startswith("file:") and _LEAVES_WORKSPACE.search(sink[5:].strip()):
        report.warn(("output", "to"), _MAY_LEAVE)
    if sink in _SINKS or "{{" in sink or re.match(r"(file|destination):\s*\S", sink):
        return
    hint = suggest_or_list(sink, ("file:PATH", "destination:NAME", *_SINKS))
    report.error(("output", "to"), f'"output.to" cannot be "{sink}".{hint}')


def _check_input(item: Input, at: KeyPath, report: Report) -> None:
    _check_name(item.name, (*at, "name"), report)
    if item.type == "person":
        stated = {"enum": item.enum, "pattern": item.pattern, "schema": item.json_schema}
        for key in (key for key, value in (stated | {"from": item.source}).items() if value):
            report.error((*at, key), f'An input of type person cannot have "{key}". Remove it.')
    for key in ("enum", "pattern") if item.type != "person" else ():
        if getattr(item, key) and item.type != "string" and (key, item.type) != ("enum", "array"):
            report.warn((*at, key), f'"{key}" is meant for text, and this input is {item.type}.')
    try:
        if item.pattern and compile_pattern(item.pattern).nests_repeats:
            message = "The pattern repeats a repeat, like (a+)+, which can be slow. Simplify it."
            report.warn((*at, "pattern"), message)
    except ValueError as error:
        report.error((*at, "pattern"), f"The pattern cannot be used: {error}. Correct it.")
        return
    if not check_schema(item.json_schema, (*at, "schema"), report) or item.default in (None, ""):
        return
    value = convert(item, item.default) if item.type == "person" else item.default
    if reason := fault(item.model_copy(update={"pattern": None}), value):
        report.error((*at, "default"), f'The default of "{item.name}" {reason}')
    elif reason := fault(item, value):
        report.warn((*at, "default"), f'The default of "{item.name}" is not used: it {reason}')


def _check_step_names(skill: Skill, step: Step, at: KeyPath, report: Report) -> None:
    if step.id in SCOPE_NAMES:
        report.error(
            (*at, "id"), f'The step id "{step.id}" is a name in templates. Choose another.'
        )
    if any(item.name == step.output for item in skill.inputs):
        message = f'"{step.output}" is also an input, so read this one as outputs.{step.output}.'
        report.warn((*at, "output"), message)


def _check_tools(step: Step, at: KeyPath, report: Report) -> None:
    if step.tool is not None:
        _check_tool_name(step.tool, (*at, "tool"), report)
    for i, name in enumerate(step.tools):
        _check_tool_name(name, (*at, "tools", i), report)
    for i, name in _repeats(step.tools):
        report.warn((*at, "tools", i), f'The tool "{name}" is listed twice. Remove one.')
    if step.tool_mode == "required" and not (step.tools or step.skills):
        report.error((*at, "tool_mode"), '"tool_mode: required" needs "tools". List at least one.')
    for path, text in texts_in(step.params, (*at, "params")):
        if _LEAVES_WORKSPACE.search(text):
            report.warn(path, _MAY_LEAVE)


def _check_tool_name(name: str, at: KeyPath, report: Report) -> None:
    bare = name.removesuffix("?")
    if not bare.strip():
        report.error(at, "The tool's name is empty. Fill it in.")
    elif "?" in bare:
        report.error(at, f'"{name}" has a ? inside it. One ? at the end makes a tool optional.')


def _check_approval(skill: Skill, step: Step, stage: Approval, at: KeyPath, report: Report) -> None:
    if stage.on_reject:
        check_target(skill, stage.on_reject.goto_step, (*at, "on_reject"), report)
    if stage.standing:
        message = '"standing" is for the operator to give. Move it to a policy in skillrelay.yaml.'
        report.error((*at, "standing"), message)
    # A model's own calls may have any arguments.
    for i, name in enumerate(() if step.tools else stage.editable or ()):
        if step.proposes_result and name != "result":
            report.warn((*at, "editable", i), 'A proposal has one thing to edit. Write "result".')
        elif not step.proposes_result and name not in step.params:
            hint = suggest_or_list(name, step.params) or " Remove it."
            message = f'"editable" names "{name}", which is not in the step\'s params.{hint}'
            report.warn((*at, "editable", i), message)
    escalates_after = stage.escalate.after if stage.escalate else None
    for key, after in (("remind_after", stage.remind_after), ("escalate", escalates_after)):
        if after and stage.timeout and after >= stage.timeout:
            report.warn((*at, key), _TOO_LATE.format(key))


def _check_fields(fields: Sequence[Input], at: KeyPath, report: Report) -> None:
    for i, name in _repeats([item.name for item in fields]):
        report.error((*at, i, "name"), f'The field name "{name}" is used twice. Rename one.')
    for i, item in enumerate(fields):
        _check_input(item, (*at, i), report)
        if item.source:
            report.warn((*at, i, "from"), '"from" does nothing on a field. Remove it.')


def _check_ask(step: Step, at: KeyPath, report: Report) -> None:
    if not (step.fields or step.options):
        message = f'The step "{step.id}" needs "fields" for a form, or "options" for a poll.'
        report.error(at, message)
    _check_fields(step.fields, (*at, "fields"), report)
    _check_labels(step.options, (*at, "options"), report.error, report)
    for i, option in enumerate(step.options):
        if option.action != "continue" or option.goto_step:
            message = "One person's answer cannot steer the run. Write only the option's label."
            report.error((*at, "options", i), message)
        if option.fields:
            message = 'An ask has one form for all its options. Move "fields" up to the step.'
            report.error((*at, "options", i, "fields"), message)
    if step.remind_after and step.timeout and step.remind_after >= step.timeout:
        report.warn((*at, "remind_after"), _TOO_LATE.format("remind_after"))


def _check_labels(
    options: Sequence[Option],
    at: KeyPath,
    on_repeat: Callable[[KeyPath, str], None],
    report: Report,
) -> None:
    for i, label in _repeats([option.label for option in options]):
        on_repeat((*at, i, "label"), f'Two options are labelled "{label}". Rename one.')
    for i, option in enumerate(options):
        if not option.label.strip():
            report.error((*at, i, "label"), "The label is blank. Fill it in.")
        _check_fields(option.fields, (*at, i, "fields"), report)


def _check_options(skill: Skill, position: int, report: Report) -> None:
    step = skill.steps[position]
    at = ("steps", position, "options")
    if not step.options:
        report.error(at, '"options" is empty. Add one, or remove the key for Continue and Cancel.')
    elif step.when is None and all(option.action == "abort" for option in step.options):
        report.error(at, 'Every option aborts, so no run can pass. Add another option, or "when".')
    _check_labels(step.options, at, report.warn, report)

    ids = [other.id for other in skill.steps]
    for i, option in enumerate(step.options):
        target, here = option.goto_step, (*at, i, "goto_step")
        if option.action != "goto":
            if target is not None:
                report.warn(here, '"goto_step" does nothing unless "action" is goto.')
        elif target is None:
            report.error(here, '"action: goto" needs "goto_step": the id of the step to go to.')
        elif (
            check_target(skill, target, (*at, i), report)
            and i == 0
            and all(o.action == "goto" and o.goto_step in ids[: position + 1] for o in step.options)
        ):
            report.warn(here, "Every option goes back, so this loop has no way out. Add one.")
