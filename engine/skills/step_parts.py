"""The keys of a step that hold keys of their own."""

from typing import Literal

from pydantic import Field

from engine.durations import Duration
from engine.skills.sections import Keys
from engine.yaml_reader import INTERNAL


class Dependency(Keys):
    """An earlier step, and how its latest visit must have gone."""

    step: str
    """The step's id."""
    status: Literal["completed", "failed", "any"] = "completed"
    """any means either of the others."""


class RetryPolicy(Keys):
    """Further attempts at a step that fails. A write that was sent is never repeated."""

    max_attempts: int = Field(default=3, ge=1, le=20)
    """How many in all."""
    delay: Duration = 1.0
    """The wait before the second."""
    backoff: float = Field(default=2, ge=1, le=100)
    """What each further wait is multiplied by."""


class Example(Keys):
    """A message that the model reads before the prompt."""

    file: str
    """A file inside the skill's folder. It is not a template."""
    role: Literal["user", "assistant", "system"] = "user"
    """Whose message it is."""
    tags: tuple[str, ...] = ()
    """Labels, which the model is told."""
    notes: str | None = None
    """What the model should take from it."""
    text: str = Field(default="", json_schema_extra=INTERNAL)


class Attach(Keys):
    """A file that goes with a message."""

    name: str = Field(min_length=1)
    """A template for the file's name."""
    content: str
    """A template for its text."""
