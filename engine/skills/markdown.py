"""A SKILL.md, in the open Agent Skills format, as a conversational skill of one step."""

import re
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from engine.problems import Level, Problem
from engine.skills.contents import TooLarge, read_contents, some
from engine.skills.files import MISNAMED_MANIFEST, SkillFiles, Unreadable, digest_of
from engine.skills.frontmatter import Frontmatter, read_frontmatter
from engine.skills.model import Input, Skill, Step
from engine.suggest import nearest, suggest
from engine.yaml_tree import YamlError

LONG_DESCRIPTION = 1024

_VERSION = re.compile(r"v?([0-9]{1,9}(?:\.[0-9]{1,9}){0,2})(-[A-Za-z0-9.]{1,50})?")
_DIGEST_VERSION = re.compile(r"0\.0\.0-[0-9a-f]{12}")
#: The model must not read what its own tests expect of it.
_TEST = re.compile(r"tests/[^/]+\.ya?ml")
_SCRIPTS = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".ps1", ".bat")
_COMMAND = re.compile(r"(?<!\S)!`[^`\n]+`")
# A provider refuses an empty message.
_MESSAGE = "{% if inputs.words %}{{ inputs.words }}{% else %}Please begin.{% endif %}"
_PEOPLE_ONLY = "disable-model-invocation"
_READ = (_PEOPLE_ONLY, "argument-hint", "version", "author")
_YES, _NO = ("true", "yes", "on"), ("false", "no", "off", "")

_Remark = tuple[int | None, Level, str]


def load_markdown(files: SkillFiles, manifest: str, id: str) -> tuple[Skill | None, list[Problem]]:
    file = str(files.folder / manifest)
    try:
        text = files.read(manifest)
        head = read_frontmatter(text)
        _check_needs(head, id)
        contents = read_contents(files)
    except Unreadable as error:
        return None, [Problem(file, None, "error", f"The file {error}")]
    except YamlError as error:
        return None, [Problem(file, error.line, "error", str(error))]
    except TooLarge as error:
        return None, [Problem(file, None, "error", str(error))]
    others = {path: text for path, text in contents.texts.items() if path != manifest}
    hint = head.text("argument-hint") or "What would you like to say?"
    skill = Skill(
        id=id,
        name=head.text("name") or id,
        description=head.text("description"),
        author=head.text("author") or head.text("metadata", "author"),
        version=_version(head) or f"0.0.0-{digest_of(others | {manifest: text})[:12]}",
        conversational=True,
        inputs=(Input(name="words", required=False, description=hint),),
        steps=(
            Step(id="reply", type="llm", history=True, instructions=head.body, message=_MESSAGE),
        ),
        is_from_markdown=True,
        is_for_models=head.text(_PEOPLE_ONLY).casefold() not in _YES,
        files={path: text for path, text in others.items() if not _TEST.fullmatch(path)},
    )
    remarks = [*_remarks(head, id, others), *((None, *note) for note in contents.notes)]
    return skill, [Problem(file, *remark) for remark in remarks]


def is_digest_version(version: str) -> bool:
    return bool(_DIGEST_VERSION.fullmatch(version))


def _check_needs(head: Frontmatter, id: str) -> None:
    if not head.text("description"):
        meant = nearest("description", head.keys.keys() - {"description"})
        remedy = f'Rename "{meant}".' if meant else "Say what the skill does and when to use it."
        raise YamlError(head.lines.get("description", 1), f'"description" is needed. {remedy}')
    if re.search(r"[\s@]", id) or not id.isprintable():
        raise YamlError(
            None, "The folder's name is the skill's id, so it can hold no space or @. Rename it."
        )


def _written_version(head: Frontmatter) -> str:
    return head.text("version") or head.text("metadata", "version")


def _version(head: Frontmatter) -> str | None:
    """1.2 is 1.2.0."""
    if not (match := _VERSION.fullmatch(_written_version(head))):
        return None
    return ".".join([*match[1].split("."), "0", "0"][:3]) + (match[2] or "")


def _remarks(head: Frontmatter, id: str, texts: Mapping[str, str]) -> Iterator[_Remark]:
    line = head.lines.get
    if head.text("name") not in ("", id):
        message = f'"name" is "{head.text("name")}", but people start it by its folder\'s: {id}.'
        yield line("name"), "warning", message
    if len(head.text("description")) > LONG_DESCRIPTION:
        message = f'"description" is over the format\'s {LONG_DESCRIPTION:,} characters.'
        yield line("description"), "warning", f"{message} Shorten it."
    if _written_version(head) and not _version(head):
        message = "The version is not numbers such as 1.2.0, so one is made from the content."
        yield line("version") or line("metadata"), "warning", message
    if head.text(_PEOPLE_ONLY).casefold() not in (*_YES, *_NO):
        message = f'"{_PEOPLE_ONLY}" is neither true nor false, so models may start the skill.'
        yield line(_PEOPLE_ONLY), "warning", message
    for key in head.keys:
        if key not in _READ and (hint := suggest(key, _READ)):
            yield line(key), "warning", f'"{key}" has no effect.{hint}'
    if not head.body.strip():
        yield None, "warning", "There are no instructions. Write them below the frontmatter."
    if "allowed-tools" in head.keys:
        message = (
            '"allowed-tools" grants nothing and lifts no approval. The skill has the tools under '
            '"assistant" in the configuration.'
        )
        yield line("allowed-tools"), "warning", message
    if scripts := [path for path, text in texts.items() if _is_script(path, text)]:
        yield None, "warning", f"Scripts are never run. The model can only read {some(scripts)}."
    if _COMMAND.search(head.body):
        yield None, "warning", "A command written as !`…` is never run. The model gets it as text."
    if MISNAMED_MANIFEST in texts:
        message = f"{MISNAMED_MANIFEST} is only a file to read. If it is the skill, rename it"
        yield None, "warning", f"{message} to skill.yaml."


def _is_script(path: str, text: str) -> bool:
    return PurePosixPath(path).suffix.lower() in _SCRIPTS or text.startswith("#!")
