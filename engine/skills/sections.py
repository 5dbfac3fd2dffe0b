"""The top-level sections of skill.yaml that hold no step and no input."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from engine.models.types import Mode

IDENTIFIER = r"^[A-Za-z][A-Za-z0-9_-]*$"


class Keys(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_by_name=True,
        serialize_by_alias=True,
        use_attribute_docstrings=True,
    )


class Models(Keys):
    """Which models the llm steps use."""

    default: str | None = None
    """The model id for steps that name none."""
    aliases: dict[str, str] = Field(default_factory=dict)
    """Short names for model ids."""
    mode: Mode | None = None
    """fast, balanced or best: the operator's choice of model, ahead of `default`."""


class Tools(Keys):
    """Names for the tools that the steps use."""

    aliases: dict[str, str] = Field(default_factory=dict)
    """Short names for tools. A trailing ? makes the tool optional."""


class Output(Keys):
    """What a completed run ends with."""

    summary: str | None = None
    """A template rendered after the last step."""
    to: str | None = None
    """Where the summary goes in place of the thread, such as file:notes.md."""
    data: Any = None
    """What programs and calling skills get. Text is a template. By default, all the outputs."""
    json_schema: dict[str, Any] | None = Field(default=None, alias="schema")
    """A JSON Schema that the data must match, or the run fails."""


class Permissions(Keys):
    """All that the skill may use. Each entry may be a pattern, such as tracker_*."""

    tools: tuple[str, ...] = ()
    """Tools, after aliases. The file: sink is skiller_createFile."""
    skills: tuple[str, ...] = ()
    """Ids of the skills that it calls, or lets a model start."""
    context: tuple[Literal["thread", "message"], ...] = ()
    """What its inputs read from the chat. A step's `history` is the thread."""
    memory: tuple[str, ...] = ()
    """Memory collections."""


class Recall(Keys):
    """Passages to retrieve before the first step, read as memory.<collection>."""

    collection: str = Field(pattern=IDENTIFIER)
    """A collection that a policy grants: a letter, then letters, digits, _ or -."""
    query: str
    """A template for the words to search for."""
    limit: int = Field(default=5, ge=1, le=50)
    """The most passages."""


class Concurrency(Keys):
    """One live run for each key."""

    key: str = Field(min_length=1)
    """A template that reads the inputs. Runs of this skill with the same key never overlap."""
    on_conflict: Literal["queue", "skip", "replace"] = "queue"
    """What a run does if another has its key: wait, not start, or cancel the older one."""


class Limits(Keys):
    """Bounds on one run."""

    credits: float | None = Field(default=None, gt=0)
    """No model is called once the run has used this many."""
