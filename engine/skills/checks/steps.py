"""Checks the keys that decide whether, how often and after what a step runs."""

import re

from engine.durations import parse_duration
from engine.skills.checks.references import is_template
from engine.skills.checks.report import Report
from engine.skills.model import Skill, Step
from engine.suggest import suggest_or_list
from engine.yaml_reader import KeyPath


def check_control(skill: Skill, position: int, report: Report) -> None:
    step, at = skill.steps[position], ("steps", position)
    _check_dependencies(skill, position, report)
    if step.error_handler:
        check_target(skill, step.error_handler.goto_step, (*at, "error_handler"), report)
    if step.facts.is_question:
        _check_confirmation(step, at, report)
    elif step.for_each is not None and not _may_be_list(step.for_each):
        message = '"for_each" must be a list, or one template such as "{{ inputs.names }}".'
        report.error((*at, "for_each"), message)
    if step.type == "wait":
        _check_wait(step, at, report)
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
        elif needed.status == "failed":
            handler = earlier[needed.step].error_handler
            if (handler.action if handler else skill.on_error) == "abort":
                message = f'A failure of "{needed.step}" ends the run, so this step never runs.'
                report.warn(at, f'{message} Give "{needed.step}" an "error_handler".')


def _check_confirmation(step: Step, at: KeyPath, report: Report) -> None:
    for key, is_set, remedy in (
        ("for_each", step.for_each is not None, "Ask in a skill, and call that for each item."),
        ("run_mode", step.run_mode == "propose", "People answer it themselves. Remove it."),
        ("retry_policy", step.retry_policy is not None, "To ask again, use a goto option."),
    ):
        if is_set:
            report.error((*at, key), f'"{key}" cannot work on a confirmation. {remedy}')


def _check_wait(step: Step, at: KeyPath, report: Report) -> None:
    if step.timeout:
        report.error((*at, "timeout"), '"timeout" cannot work on a wait. Its length is "for".')
    if step.duration is not None and not is_template(step.duration):
        try:
            parse_duration(step.duration)
        except ValueError as error:
            report.error((*at, "for"), str(error))
