"""What an operator reads before trusting a package."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from engine.approvals.rules import Rules
from engine.credits import show
from engine.packages.package import CHANGELOG, Package
from engine.review.audiences import reach_of
from engine.review.writes import writes_of
from engine.skills.catalog import runnable
from engine.skills.conversational import equipped
from engine.skills.loader import Loaded
from engine.skills.model import Skill
from engine.skills.permissions import permissions_of
from engine.skills.terms import listed, matches
from engine.tools.http_settings import HttpTool
from engine.tools.settings import McpServer

_KEPT = "\t\u200d"  # The second joins emoji.


@dataclass(frozen=True)
class Section:
    title: str
    lines: list[str]
    #: Whether it quotes the package's files, which can run to any length.
    is_text: bool = False

    @property
    def visible_lines(self) -> list[str]:
        """A package's text can neither start a line of its own nor hide from the reader."""
        lines = self.lines or ["None."]
        return [line if line.isprintable() else "".join(map(_visible, line)) for line in lines]


def _visible(character: str) -> str:
    hidden = unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp")
    return ascii(character)[1:-1] if hidden and character not in _KEPT else character


def describe(
    package: Package,
    linked: Loaded,
    rules: Rules,
    servers: Mapping[str, McpServer],
    http_tools: Mapping[str, HttpTool],
) -> list[Section]:
    """The long texts come first, so that what matters most is on screen at the end."""
    alone = runnable(package.loaded)
    skill = equipped(linked.skill or alone, rules.assistant)
    about = [skill.name + (f", by {skill.author}" if skill.author else "")]
    about += [*_quoted(skill.description), f"Content: sha256 {package.digest}"]
    price = [price.describe() for price in skill.prices] or ["Free."]
    if skill.limits.credits:
        price.append(f"No model is called once a run has used {show(skill.limits.credits)}.")
    origin = "as declared" if skill.permissions else "as its steps name them"
    if skill.is_from_markdown:
        origin = 'as "assistant" in the configuration gives them'
    whole = replace(linked, skill=skill) if linked.skill else _without_calls(package.loaded)
    writes = writes_of(whole, rules, servers, http_tools)
    sections = [
        *(replace(section, is_text=True) for section in _texts(package, alone)),
        Section(package.ref, about),
        Section(f"Permissions, {origin}", _of_all(skill, _entries)),
        Section("Writes", [write.message for write in writes]),
    ]
    if any(map(reach_of, skill.with_called)):
        sections.append(Section("Messages", _of_all(skill, _reaches)))
    sections.append(Section("Price", price))
    if package.left_out:
        sections.append(Section("Left out", list(package.left_out)))
    if linked.problems:
        sections.append(Section("Problems", [str(problem) for problem in linked.problems]))
    return sections


def in_brief(ref: str, sections: Iterable[Section]) -> Section:
    """For one package among many: all that it can do, without its texts."""
    lines = []
    for section in sections:
        if section.title == ref:
            lines += section.lines
        elif not section.is_text:
            lines += [f"{section.title.partition(',')[0]}: {line}" for line in section.lines]
    return Section(ref, lines)


def _texts(package: Package, skill: Skill) -> list[Section]:
    manifest = Section("Manifest", _quoted(package.texts[package.loaded.manifest]))
    if skill.is_from_markdown:
        files = [
            line for path, text in skill.files.items() for line in (f"{path}:", *_quoted(text))
        ]
        return [Section("Files that its model may read", files), manifest]
    changes = Section("Changelog", _quoted(package.texts.get(CHANGELOG, "")))
    return [manifest, Section("Prompts", list(_prompts(skill))), changes]


def upgrade(skill: Skill, before: Skill) -> Section:
    had, has = (
        dict.fromkeys(e for each in one.with_called for e in (*_entries(each), *_reaches(each)))
        for one in (before, skill)
    )
    lines = [f"+ {entry}" for entry in has if entry not in had] or ["No permission is added."]
    if skill.prices != before.prices:
        was = "; ".join(price.describe() for price in before.prices) or "free"
        lines.append(f"The price changes. It was {was}.")
    return Section(f"Added since {before.version}", lines)


def inherited(skill_id: str, rules: Rules) -> Section:
    """Policies and tokens name skills by id, so whatever takes the id gets what they grant."""
    lines = []
    for number, policy in enumerate(rules.policies, 1):
        if not policy.grants([skill_id]):
            continue
        tools = ", ".join(policy.tools or ["any write"])
        tools += f" except {', '.join(policy.excepting)}" if policy.excepting else ""
        if policy.approval == "none":
            lines.append(f"Policy {number}: NO approval is needed for {tools}.")
        if policy.memory:
            lines.append(f"Policy {number}: it may read the memory {', '.join(policy.memory)}.")
        if policy.run_by and policy.skills:
            lines.append(f"Policy {number}: run by {', '.join(listed(policy.run_by))}.")
    tokens = [name for name, token in rules.tokens.items() if matches(skill_id, token.skills)]
    lines += [f"The API token {name} may start it." for name in tokens]
    hooks = [name for name, hook in rules.hooks.items() if hook.token.grants(skill_id)]
    lines += [f"The hook {name} starts it." for name in hooks]
    return Section(f'Grants that the id "{skill_id}" inherits', lines)


def _entries(skill: Skill) -> list[str]:
    permissions = permissions_of(skill)
    return [f"{kind}: {name}" for kind, names in permissions for name in dict.fromkeys(names)]


def _reaches(skill: Skill) -> list[str]:
    return [f"It {reach}." for reach in reach_of(skill)]


def _of_all(skill: Skill, lines: Callable[[Skill], list[str]]) -> list[str]:
    called = (f"{line} (in {ref})" for ref, child in skill.called.items() for line in lines(child))
    return [*lines(skill), *called]


def _without_calls(loaded: Loaded) -> Loaded:
    skill = runnable(loaded)
    steps = tuple(step.model_copy(update={"ref": None}) for step in skill.steps)
    return replace(loaded, skill=skill.model_copy(update={"steps": steps}))


def _prompts(skill: Skill) -> Iterator[str]:
    for step in skill.steps:
        for example in step.examples:
            yield from (f"{step.id}, an example as {example.role}:", *_quoted(example.text))
        if step.instructions:
            yield from (f"{step.id}, its instructions:", *_quoted(step.instructions))
        if step.message:
            yield from (f"{step.id} ({step.type}):", *_quoted(step.message))


def _quoted(text: str) -> list[str]:
    lines = text.rstrip("\n").split("\n") if text else []
    return [f"│ {line}" for line in lines]
