"""From a skill's files to a validated, self-contained Skill, or to its problems."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.problems import Problem
from engine.skills.checks.references import check_references
from engine.skills.checks.report import Report
from engine.skills.checks.structure import check_skill
from engine.skills.files import (
    MANIFEST,
    MISNAMED_MANIFEST,
    FolderFiles,
    Missing,
    SkillFiles,
    Unreadable,
    markdown_manifest,
)
from engine.skills.inputs import convert
from engine.skills.markdown import load_markdown
from engine.skills.model import Input, Option, Skill, Step
from engine.skills.prompts import inline_examples, inline_prompt
from engine.skills.step_types import STEP_TYPES
from engine.yaml_reader import Document, KeyPath, cut_by_comments, read_yaml

# Every run of a skill loads all of it, however many steps share one prompt file.
MAX_PROMPT_CHARACTERS = 1_000_000

_TYPED_KEYS = {key for facts in STEP_TYPES.values() for key in facts.keys}
_DEFAULT_OPTIONS = (
    Option(label="Continue", action="continue"),
    Option(label="Cancel", action="abort"),
)


@dataclass(frozen=True)
class Loaded:
    id: str
    folder: Path
    skill: Skill | None  # None if any problem is an error
    problems: list[Problem]
    document: Document[Skill] | None = field(default=None, compare=False, repr=False)
    #: The name of the file that makes its folder a skill.
    manifest: str = MANIFEST

    @property
    def is_from_markdown(self) -> bool:
        return self.manifest != MANIFEST

    def line(self, at: KeyPath) -> int | None:
        return self.document.line(*at) if self.document else None


def load_skill(folder: Path) -> Loaded:
    """By itself. `Catalog.link` joins it to the skills that it calls."""
    return load_files(FolderFiles(folder))


def load_files(files: SkillFiles) -> Loaded:
    # Not resolve(): a linked folder goes by the link's name.
    folder_name = Path(os.path.abspath(files.folder)).name  # noqa: PTH100
    file = str(files.folder / MANIFEST)
    try:
        document = read_yaml(files.read(MANIFEST), Skill, file, curly_quotes="warning")
    except Unreadable as error:
        if isinstance(error, Missing) and (manifest := markdown_manifest(files.entries(""))):
            found = load_markdown(files, manifest, folder_name)
            return Loaded(folder_name, files.folder, *found, manifest=manifest)
        message = f"The file {error}"
        if isinstance(error, Missing) and MISNAMED_MANIFEST in files.beside(MANIFEST):
            message += f" Rename {MISNAMED_MANIFEST} to {MANIFEST}."
        return Loaded(folder_name, files.folder, None, [Problem(file, None, "error", message)])

    # From the source, so that a broken skill too is listed under the name that people type.
    node = document.node("id")
    named = node.value if node and not node.is_null and isinstance(node.value, str) else ""
    skill_id = named or folder_name
    report = Report(file, document)
    skill = document.value and _complete(document.value, skill_id, files, report)
    if skill:
        for at, message in cut_by_comments(document.root):
            report.warn(at, message)
        check_skill(skill, report)
        check_references(skill, report)
    problems = sorted(report.problems, key=lambda p: (p.file != file, p.file, p.line or 0))
    broken = any(problem.level == "error" for problem in problems)
    return Loaded(skill_id, files.folder, None if broken else skill, problems, document)


def _complete(skill: Skill, skill_id: str, files: SkillFiles, report: Report) -> Skill | None:
    steps = []
    characters = 0
    for position, written in enumerate(skill.steps):
        step = _without_foreign_keys(written, position, report)
        if "message" in step.facts.keys:
            step = inline_prompt(step, position, files, report)
        if step.facts.is_question and "options" not in step.model_fields_set:
            step = step.model_copy(update={"options": _DEFAULT_OPTIONS})
        if step.options or step.fields:
            step = _with_typed_fields(step, position, report)
        if step.examples:
            step = inline_examples(step, position, files, report)
        steps.append(step)
        characters += len(step.message or "") + sum(len(e.text) for e in step.examples)
        if characters > MAX_PROMPT_CHARACTERS:
            message = (
                f"The prompts come to over {MAX_PROMPT_CHARACTERS:,} characters. Shorten them."
            )
            report.error(("steps", position), message)
            return None
    inputs = _with_typed_defaults(skill.inputs, ("inputs",), report)
    return skill.model_copy(update={"id": skill_id, "inputs": inputs, "steps": tuple(steps)})


def _without_foreign_keys(step: Step, position: int, report: Report) -> Step:
    foreign = step.model_fields_set & (_TYPED_KEYS - step.facts.keys)
    for key in sorted(Step.model_fields[name].alias or name for name in foreign):
        at = ("steps", position, key)
        if step.facts.is_call and key in ("tools", "tool_mode") and getattr(step, key):
            report.error(at, f'"{key}" is for llm steps. A tool step calls its one "tool".')
        else:
            report.warn(at, f'"{key}" does nothing on a step of type {step.type}. Remove it.')
    return Step.model_construct(
        **{key: getattr(step, key) for key in step.model_fields_set - foreign}
    )


def _with_typed_fields(step: Step, position: int, report: Report) -> Step:
    options = []
    for i, option in enumerate(step.options):
        at = ("steps", position, "options", i, "fields")
        fields = _with_typed_defaults(option.fields, at, report)
        options.append(option.model_copy(update={"fields": fields}))
    fields = _with_typed_defaults(step.fields, ("steps", position, "fields"), report)
    typed = {"options": tuple(options), "fields": fields}
    return step.model_copy(update={key: value for key, value in typed.items() if value})


def _with_typed_defaults(items: Sequence[Input], at: KeyPath, report: Report) -> tuple[Input, ...]:
    return tuple(_with_typed_default(item, (*at, i), report) for i, item in enumerate(items))


def _with_typed_default(item: Input, at: KeyPath, report: Report) -> Input:
    """The reader cannot know what `default` wants, since that depends on `type` beside it."""
    node = report.document.node(*at, "default")
    if node and isinstance(node.value, str) and item.type in ("string", "number", "boolean"):
        return item.model_copy(update={"default": convert(item, node.value)})
    if item.json_schema is not None and isinstance(item.default, list | dict):
        return item.model_copy(update={"default": convert(item, item.default)})
    return item
