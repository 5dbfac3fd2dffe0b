"""The operator's rules on calls, and which of them apply."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from engine.skills.terms import Impact, Principals, Stages, listed, matches


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True)

    tools: tuple[str, ...] | None = Field(default=None, min_length=1)
    excepting: tuple[str, ...] = Field(default=(), alias="except")
    skills: tuple[str, ...] | None = Field(default=None, min_length=1)
    impact: Annotated[tuple[Impact, ...], Field(min_length=1)] | Impact | None = None
    approval: Literal["none"] | Stages | None = None
    run_by: Principals | None = None
    #: Collections that the matching skills may read.
    memory: tuple[str, ...] = ()
    #: Who may add to those from chat, besides admins.
    remember: Principals | None = None

    @field_validator("tools", "skills")
    @classmethod
    def _can_match(cls, patterns: tuple[str, ...] | None) -> tuple[str, ...] | None:
        # Pasting brings these along, and the rule would then protect nothing.
        if odd := next((c for c in "".join(patterns or ()) if not c.isprintable()), None):
            raise ValueError(f"A pattern holds the invisible character U+{ord(odd):04X}. Retype it")
        return patterns

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.approval is None and self.run_by is None and not self.memory:
            raise ValueError('This rule does nothing. Give it "approval", "run_by" or "memory"')
        if self.remember and not self.memory:
            raise ValueError('"remember" needs "memory", the collections that it is about')
        if self.impact and (self.approval == "none" or self.run_by or self.memory):
            raise ValueError('A rule on "impact" can only add an approval')
        return self

    def covers(self, tool: str, read_only: bool, impacts: Iterable[str | None] = ()) -> bool:
        """A rule that names no tools and no impact is about writes."""
        if self.impact and not self.is_about(impacts):
            return False
        named = matches(tool, self.tools) if self.tools else bool(self.impact) or not read_only
        return named and not matches(tool, self.excepting)

    def is_about(self, impacts: Iterable[str | None]) -> bool:
        return not set(listed(self.impact)).isdisjoint(impacts)

    def restricts(self, chain: Sequence[str]) -> bool:
        """`chain` is the skills from the root to the one at work. One of them is enough."""
        return not self.skills or any(matches(skill, self.skills) for skill in chain)

    def grants(self, chain: Sequence[str]) -> bool:
        """Every skill must match, or one could borrow a grant by calling another."""
        return not self.skills or all(matches(skill, self.skills) for skill in chain)


def idle_patterns(
    policies: Sequence[Policy], tools: Sequence[str], skills: Sequence[str]
) -> list[str]:
    """A sentence for each pattern that matches nothing: a misspelt rule protects nothing."""
    return [
        f'Policy {number}: "{pattern}" under {key} matches no {kind}.{advice}'
        for number, policy in enumerate(policies, 1)
        for key, patterns, kind, names, advice in (
            ("tools", policy.tools, "tool", tools, " Rules match the full name, <server>_<tool>."),
            ("except", policy.excepting, "tool", tools, ""),
            ("skills", policy.skills, "skill", skills, ""),
        )
        for pattern in patterns or ()
        if not any(matches(name, [pattern]) for name in names)
    ]


class Token(BaseModel):
    """What a program that holds an API token may start, and who approves in its place."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    token: str = Field(min_length=16, repr=False)
    skills: tuple[str, ...] = Field(min_length=1)
    approvers: Principals | None = None
    to: str | None = None
