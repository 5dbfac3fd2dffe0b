"""Checks the keys that decide whether, how often and after what a step runs."""

import re

from engine.conversation import ASSISTANT
from engine.durations import parse_duration
from engine.skills.checks.references import is_template
from engine.skills.checks.report import Report
from engine.skills.model import Skill, Step
from engine.skills.step_types import TypeName
from engine.suggest import suggest_or_list
from engine.yaml_reader import KeyPath

_ANSWERED = "People answer it themselves. Remove it."
#: By step type: what it is called, and each key of all steps that it cannot have, with the remedy.
_IMPOSSIBLE: dict[TypeName, tuple[str, dict[str, str]]] = {
    "confirmation": (
        "a confirmation",
        {
            "for_each": "Ask in a skill, and call that for each item.",
            "run_mode": _ANSWERED,
            "retry_policy": "To ask again, use a goto option.",
        },
    ),
    "wait": ("a wait", {"timeout": 'Its length is "for".'}),
    "message": (
        "a message",
        {
            "run_mode": "To have it approved, show the text in a confirmation first.",
            "timeout": "It waits for nothing. Remove it.",
            "retry_policy": "A post is tried again by itself. Remove it.",
        },
    ),
    "fail": (
        "a fail step",
        {
            "output": "It has no result. Remove it.",
            "for_each": 'Test the whole list in "when".',
            "run_mode": "It has no result. Remove it.",
            "timeout": "It waits for nothing. Remove it.",
            "retry_policy": "It fails the run at once. Remove it.",
            **dict.fromkeys(
                ("approval", "requires_approval", "impact_level"),
                "It asks nobody. Put a confirmation before it.",
            ),
            "error_handler": 'It fails the run at once. To clean up, use a step with "always".',
        },
    ),
    "ask": (
        "an ask",
        {
            "run_mode": _ANSWERED,
            "retry_policy": 'To remind people, use "remind_after".',
        },
    ),
}


def check_control(skill: Skill, position: int, report: Report) -> None:
    step, at = skill.steps[position], ("steps", position)
    _check_dependencies(skill, position, report)
    if step.error_handler:
        check_target(skill, step.error_handler.goto_step, (*at, "error_handler"), report)
    _check_impossible_keys(step, at, report)
    _check_items(skill, step, at, report)
    if step.for_each is not None and not _may_be_list(step.for_each):
        message = '"for_each" must be a list, or one template such as "{{ inputs.names }}".'
        report.error((*at, "for_each"), message)
    if step.type == "wait":
        _check_wait(step, at, report)
    if step.type == "fail":
        _check_fail(skill, position, report)
    if (needs := step.facts.needs) and getattr(step, needs[0]) is None:
        key = Step.model_fields[needs[0]].alias or needs[0]
        report.error(at, f'The step "{step.id}" needs "{key}": {needs[1]}.')
    if step.ref is not None and (
        is_template(step.ref) or not re.fullmatch(r"[^@]+(@[^@]+)?", step.ref)
    ):
        message = '"ref" must be a skill\'s id, such as greet or greet@1.2.0, and no template.'
        report.error((*at, "ref"), message)


def check_target(skill: Skill, target: str | None, at: KeyPath, report: Report) -> bool:
    """Whether the `goto_step` below `at`, if there is one, names a step."""
    ids = [step.id for step in skill.steps]
    if target is None or target in ids:
        return True
    message = f'"goto_step" names an unknown step "{target}".{suggest_or_list(target, ids)}'
    report.error((*at, "goto_step"), message)
    return False


def _may_be_list(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().startswith("{{") and value.strip().endswith("}}")
    return isinstance(value, list)


def _check_dependencies(skill: Skill, position: int, report: Report) -> None:
    step = skill.steps[position]
    for i, needed in enumerate(step.dependencies):
        earlier = {other.id: other for other in skill.steps[:position]}
        key, i = (
            ("requires", i) if i < len(step.requires) else ("depends_on", i - len(step.requires))
        )
        at = ("steps", position, key, i)
        if needed.step not in earlier:
            message = f'"{key}" names "{needed.step}", which is not an earlier step.'
            report.error(at, message + suggest_or_list(needed.step, earlier))
        elif earlier[needed.step].type == "fail" and not step.always:
            message = f'"{needed.step}" is skipped or ends the run, so this step never runs.'
            report.warn(at, f'{message} Remove it from "{key}".')
        elif needed.status == "failed" and earlier[needed.step].type != "fail":
            handler = earlier[needed.step].error_handler
            if (handler.action if handler else skill.on_error) == "abort":
                message = f'A failure of "{needed.step}" ends the run, so this step never runs.'
                report.warn(at, f'{message} Give "{needed.step}" an "error_handler".')


def _check_impossible_keys(step: Step, at: KeyPath, report: Report) -> None:
    what, remedies = _IMPOSSIBLE.get(step.type, ("", {}))
    for key, remedy in remedies.items():
        if getattr(step, key) != Step.model_fields[key].default:
            report.error((*at, key), f'"{key}" cannot work on {what}. {remedy}')


def _check_items(skill: Skill, step: Step, at: KeyPath, report: Report) -> None:
    # The assistant's step gets its tools from the configuration.
    has_tools = step.tools or step.skills or (step.history and skill.id == ASSISTANT)
    if step.parallel > 1 and step.for_each is None:
        message = '"parallel" needs "for_each": it says how many of its items run at once.'
        report.error((*at, "parallel"), f"{message} Add a list, or remove it.")
    elif step.parallel > 1 and has_tools:
        message = '"parallel" cannot work on a model with tools or skills, which may have to ask.'
        report.error((*at, "parallel"), f"{message} Remove it, or make the calls in a tool step.")
    for path, stage in step.stages:
        if stage.each and not (step.facts.is_call and step.for_each is not None):
            message = '"each" chooses among the calls of a tool step with "for_each". Remove it.'
            report.error((*at, *path, "each"), message)


def _check_fail(skill: Skill, position: int, report: Report) -> None:
    step, later = skill.steps[position], skill.steps[position + 1 :]
    if step.when is not None or step.dependencies:
        return
    targets = {target for other in skill.steps for target in other.goto_steps}
    following = next((other for other in later if other.id in targets or not other.always), None)
    if following and following.id not in targets:
        message = f'"{step.id}" always fails the run, so "{following.id}" never runs.'
        report.warn(("steps", position), f'{message} Give "{step.id}" a "when".')


def _check_wait(step: Step, at: KeyPath, report: Report) -> None:
    if step.duration is not None and not is_template(step.duration):
        try:
            parse_duration(step.duration)
        except ValueError as error:
            report.error((*at, "for"), str(error))
