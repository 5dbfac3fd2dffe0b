"""What skills and policies share: the keys of `approval`, and patterns on names."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from engine.durations import Duration

REQUESTER = "requester"
ANYONE = "anyone"
#: The `to` that sends a card to each approver's direct messages.
DM = "dm"

Impact = Literal["low", "medium", "high", "critical"]
Principals = Annotated[tuple[str, ...], Field(min_length=1)] | str


def listed(principals: Principals | None) -> tuple[str, ...]:
    return (principals,) if isinstance(principals, str) else principals or ()


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_pattern(name: str) -> bool:
    """Among a step's tools and skills, only * makes one."""
    return "*" in name


def is_listed(name: str, entries: Iterable[str]) -> bool:
    """Whether a step's tools or skills have this name, itself or by a pattern."""
    return any(_pattern(entry).fullmatch(name) for entry in entries)


@lru_cache(maxsize=4096)  # Every skill on offer is tried at every turn.
def _pattern(entry: str) -> re.Pattern[str]:
    return re.compile(translate(re.sub(r"[?[]", r"[\g<0>]", entry)))


class _Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Escalation(_Keys):
    """More people who may vote, once the first have had their time."""

    after: Duration
    """How long after the question is asked."""
    approvers: Principals
    """Who may then vote as well."""


class Route(_Keys):
    """Where a run goes next."""

    action: Literal["abort", "continue", "goto"]
    """End the run, go on to the next step, or go to `goto_step`."""
    goto_step: str | None = None
    """The id of the step that `goto` resumes at."""

    @model_validator(mode="after")
    def _has_target(self) -> Self:
        if (self.action == "goto") != (self.goto_step is not None):
            raise ValueError('"action: goto" and "goto_step" go together. Give both or neither')
        return self


class Approval(_Keys):
    """Who must agree, and on what terms."""

    approvers: Principals | None = None
    """Who may vote. By default the requester; on a confirmation, anyone. May be a template."""
    quorum: int = Field(default=1, ge=1, le=100)
    """How many different people must agree."""
    allow_self: bool = True
    """Whether the requester's own vote counts."""
    message: str | None = None
    """Context for the approvers, shown on the card."""
    to: str | None = None
    """A destination, or dm, that gets the card as well as the run's thread."""
    editable: tuple[str, ...] | None = None
    """The arguments that an approver may change. By default all of a model's own call, and none
    of a tool step's."""
    timeout: Duration | None = None
    """How long to wait. Expiry is a rejection."""
    remind_after: Duration | None = None
    """When to remind the approvers."""
    escalate: Escalation | None = None
    """Who else may vote after a while."""
    on_reject: Route | None = None
    """What follows a rejection. By default the run ends, or a model is told and goes on."""
    each: bool = False
    """On a tool step with `for_each`: whether approvers can choose some calls and reject others."""
    standing: Duration | None = None
    """In a policy only: for how long the approvers may also approve further such calls."""

    @property
    def without_message(self) -> "Approval":
        return self.model_copy(update={"message": None})

    @property
    def first(self) -> tuple[str, ...]:
        """Who may vote from the start."""
        return listed(self.approvers) or (REQUESTER,)

    @property
    def everyone(self) -> tuple[str, ...]:
        """Who may ever vote."""
        return self.first + listed(self.escalate.approvers if self.escalate else None)


#: One approval, or several that are asked in order.
Stages = Approval | Annotated[tuple[Approval, ...], Field(min_length=1)]
Requirement = tuple[Approval, ...]


def stages_of(stages: object) -> Requirement:
    if isinstance(stages, Approval):
        return (stages,)
    return stages if isinstance(stages, tuple) else ()
