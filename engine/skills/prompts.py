"""Moves a step's prompt and examples into the step, so that a run never needs the files again."""

import re
from pathlib import PurePosixPath

from pydantic import BaseModel, ConfigDict

from engine.skills.checks.report import Report
from engine.skills.files import Missing, SkillFiles, Unreadable
from engine.skills.model import Step, ToolMode
from engine.suggest import suggest
from engine.yaml_reader import read_yaml

_FRONTMATTER = re.compile(r"\s*---[ \t]*\n(?P<yaml>(?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_OUTSIDE = re.compile(r"^/|^[A-Za-z][A-Za-z0-9+.-]*:/|(^|/)\.\.(/|$)")


class _Frontmatter(BaseModel):
    model_config = ConfigDict(extra="allow")

    tools: tuple[str, ...] = ()
    tool_mode: ToolMode | None = None


def inline_prompt(step: Step, position: int, files: SkillFiles, report: Report) -> Step:
    at = ("steps", position)
    if step.message is not None:
        if step.file is not None:
            report.error((*at, "message"), 'The step has both "file" and "message". Remove one.')
        elif not step.message.strip():
            report.error((*at, "message"), '"message" is empty. Fill it in.')
        return step

    path = (step.file or f"steps/{position + 1:02}-{step.id}.md").replace("\\", "/")
    try:
        text = _read(path, files)
    except Unreadable as error:
        message = f'The file "{path}" {error}'
        if isinstance(error, Missing):
            if step.file is None:
                message = f'The step "{step.id}" needs "message", "file" or the file {path}.'
            hint = suggest(path, files.beside(path))
            message += hint or (" Create it, or correct the path." if step.file else "")
        report.error((*at, "file"), message)
        return step

    file = str(files.folder / path)
    frontmatter = _FRONTMATTER.match(text)
    body = text[frontmatter.end() if frontmatter else 0 :].lstrip()
    report.read_from((*at, "message"), file, text.count("\n", 0, len(text) - len(body)) + 1)
    if not body:
        report.error((*at, "file"), f'The file "{path}" holds no prompt. Fill it in.')
    if frontmatter and step.facts.asks_model:
        first_line = text.count("\n", 0, frontmatter.start("yaml")) + 1
        report.read_from((*at, "frontmatter"), file, first_line)
        step = _apply_frontmatter(step, position, frontmatter["yaml"], report)
    return step.model_copy(update={"file": None, "message": body.rstrip()})


def inline_examples(step: Step, position: int, files: SkillFiles, report: Report) -> Step:
    examples = []
    for i, example in enumerate(step.examples):
        at, path = ("steps", position, "examples", i, "file"), example.file.replace("\\", "/")
        try:
            text = _read(path, files).strip()
        except Missing as error:
            hint = suggest(path, files.beside(path)) or " Create it, or correct the path."
            report.error(at, f'The file "{path}" {error}{hint}')
        except Unreadable as error:
            report.error(at, f'The file "{path}" {error}')
        else:
            if not text:
                report.error(at, f'The file "{path}" holds no example. Fill it in.')
            examples.append(example.model_copy(update={"text": text}))
    return step.model_copy(update={"examples": tuple(examples)})


def _read(path: str, files: SkillFiles) -> str:
    if _OUTSIDE.search(path) or "\0" in path:
        raise Unreadable("is outside the skill. Give a path inside its folder, without ..")
    return files.read(PurePosixPath(path).as_posix())


def _apply_frontmatter(step: Step, position: int, text: str, report: Report) -> Step:
    document = read_yaml(text, _Frontmatter, "")
    for problem in document.problems:
        message = f"The frontmatter is ignored. {problem.message}"
        report.warn(("steps", position, "frontmatter"), message, problem.line)
    if document.value is None:
        return step
    keys = _Frontmatter.model_fields.keys()
    for key in document.value.model_extra or {}:
        if hint := suggest(key, keys):
            message = f'The frontmatter\'s "{key}" is ignored.{hint}'
            report.warn(("steps", position, "frontmatter"), message, document.line(key))
    omitted = (keys & document.value.model_fields_set) - step.model_fields_set
    return step.model_copy(update={key: getattr(document.value, key) for key in omitted})
