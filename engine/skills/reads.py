"""What a skill does with one of its outputs: which fields it reads, and whether it shows it all."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from engine.replies import Read
from engine.skills.checks.references import below_output, is_item, templates_of, texts_in
from engine.skills.model import Skill
from engine.templates import Variable, condition_variables, variables

_MARKUP = re.compile(r"\{%-?\s*(?P<tag>\w+).*?%\}|\{\{-?(?P<printed>.*?)-?\}\}", re.DOTALL)
_BLOCKS = {"if", "unless", "case", "for", "tablerow", "capture", "comment", "raw"}
_LOSSLESS_FILTERS = {"strip", "lstrip", "rstrip", "default", "prepend", "append", "json"}


@dataclass(frozen=True)
class _ByDigest:
    digest: str
    skill: Skill = field(compare=False)


def reads_of(skill: Skill, output: str) -> tuple[Read, ...]:
    """The fields below the output that any template or `when` reads, each once."""
    return _reads_of(_ByDigest(skill.digest, skill), output)


def shows_whole(skill: Skill, template: str | None, output: str) -> bool:
    """Whether the template surely prints all of the output.

    In doubt it does not: a reply that is shown twice does less harm than one that is never seen.
    """
    return template is not None and _shows_whole(_ByDigest(skill.digest, skill), template, output)


@lru_cache(maxsize=1024)
def _reads_of(key: _ByDigest, output: str) -> tuple[Read, ...]:
    optional: dict[tuple[str | int, ...], bool] = {}
    for variable, guarded in _variables(key.skill, output):
        if path := below_output(key.skill, variable, output):
            optional[path] = optional.get(path, True) and (guarded or variable.optional)
    return tuple(Read(path, is_optional) for path, is_optional in optional.items())


def _variables(skill: Skill, output: str) -> Iterator[tuple[Variable, bool]]:
    """Every variable in the skill, and whether the place it is in tolerates a missing field."""
    for step in skill.steps:
        # A fail step takes a missing field for a reason to fail, so a model owes it.
        tested = condition_variables(step.when, strict=step.type == "fail") if step.when else []
        yield from ((variable, False) for variable in tested)
        guarded = any(below_output(skill, variable, output) for variable in tested)
        for at, source in templates_of(step):
            yield from ((v, guarded) for v in variables(source) if not is_item(v, step, at))
    for _, source in texts_in([skill.output.summary, skill.output.data], ()):
        yield from ((variable, False) for variable in variables(source))
    yield from ((variable, True) for variable in variables(skill.output.to or ""))


@lru_cache(maxsize=1024)
def _shows_whole(key: _ByDigest, template: str, output: str) -> bool:
    whole = [v for v in variables(template) if below_output(key.skill, v, output) == ()]
    spellings = {".".join(map(str, variable.path)) for variable in whole}
    return any(printed in spellings for printed in _always_printed(template))


def _always_printed(template: str) -> Iterator[str]:
    """The expressions printed outside every block, and through no filter that drops text."""
    depth = 0
    for markup in _MARKUP.finditer(template):
        if tag := markup["tag"]:
            depth += (tag in _BLOCKS) - tag.startswith("end")
        elif depth == 0:
            expression, *filters = markup["printed"].split("|")
            if all(call.split(":")[0].strip() in _LOSSLESS_FILTERS for call in filters):
                yield expression.strip()
