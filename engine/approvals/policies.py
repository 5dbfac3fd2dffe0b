"""The operator's rules on calls, and which of them apply."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from engine.approvals import conditions
from engine.skills.terms import Impact, Principals, Stages, listed, matches, stages_of


class Policy(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_by_name=True)

    tools: tuple[str, ...] | None = Field(default=None, min_length=1)
    excepting: tuple[str, ...] = Field(default=(), alias="except")
    skills: tuple[str, ...] | None = Field(default=None, min_length=1)
    impact: Annotated[tuple[Impact, ...], Field(min_length=1)] | Impact | None = None
    condition: str | None = Field(default=None, alias="if")
    approval: Literal["none"] | Stages | None = None
    #: The reason why nobody may make these calls.
    deny: str | None = Field(default=None, min_length=1)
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

    @field_validator("condition")
    @classmethod
    def _compiles(cls, source: str | None) -> str | None:
        if source is not None:
            conditions.compiled(source)
        return source

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        others = self.approval or self.run_by or self.memory
        if not (others or self.deny):
            raise ValueError(
                'This rule does nothing. Give it "approval", "deny", "run_by" or "memory"'
            )
        if self.deny and (others or self.impact):
            raise ValueError('"deny" goes only with "tools", "except", "skills" and "if"')
        if self.condition and (not self.tools or self.run_by or self.memory):
            raise ValueError('"if" needs "tools", and goes only with "approval" or "deny"')
        stages = stages_of(self.approval)
        if stages[1:] and any(stage.standing for stage in stages):
            raise ValueError('"standing" cannot be in a list of approvals. Give each its own rule')
        if self.remember and not self.memory:
            raise ValueError('"remember" needs "memory", the collections that it is about')
        if self.impact and (self.approval == "none" or self.run_by or self.memory):
            raise ValueError('A rule on "impact" can only add an approval')
        return self

    @property
    def standing(self) -> float | None:
        return next((stage.standing for stage in stages_of(self.approval)), None)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:24]

    def covers(self, tool: str, read_only: bool, impacts: Iterable[str | None] = ()) -> bool:
        return (not self.impact or self.is_about(impacts)) and self.names(tool, read_only)

    def names(self, tool: str, read_only: bool) -> bool:
        """A rule that names no tools and no impact is about writes."""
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
    skills: tuple[str, ...] = ()
    #: The tools that it may call through the gateway.
    tools: tuple[str, ...] = ()
    #: The person behind it.
    owner: str | None = None
    approvers: Principals | None = None
    to: str | None = None

    @model_validator(mode="after")
    def _grants_something(self) -> Self:
        if not (self.skills or self.tools):
            raise ValueError('This token may do nothing. Give it "skills" or "tools"')
        return self

    def grants(self, skill: str) -> bool:
        """The skill #TOOL is one call of that tool."""
        is_call = skill.startswith("#")
        return matches(skill[1:], self.tools) if is_call else matches(skill, self.skills)
