"""The record of a run: everything that the machine knows, and all that is stored about now."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from engine.people import Person, Place
from engine.skills.model import Input

Status = Literal["running", "waiting", "completed", "aborted", "cancelled", "failed"]
StepStatus = Literal["active", "completed", "skipped", "failed"]


class Settlement(BaseModel):
    """How a question was closed: by an answer, or with nobody's."""

    how: Literal["answered", "expired", "withdrawn"]
    label: str | None = None
    by: list[Person] = Field(default_factory=list)

    def describe(self) -> str:
        names = " and ".join(person.name for person in self.by)
        if self.how == "answered":
            return f"{names} chose “{self.label}”." if self.label else f"{names} filled it in."
        return "Nobody answered in time." if self.how == "expired" else "It was withdrawn."


class Choice(BaseModel):
    """One button of a question. What it does is looked up in the pinned skill."""

    label: str
    tone: Literal["plain", "primary", "danger"] = "plain"
    #: A form that must be filled in to make this choice.
    fields: list[Input] = Field(default_factory=list)
    #: What the choice stands for, when it supplies an input.
    values: dict[str, str] = Field(default_factory=dict)


class Question(BaseModel):
    #: Counts the run's questions from 1, so a button from an earlier visit answers nothing.
    number: int
    kind: Literal["inputs", "confirmation"]
    step: str | None = None
    text: str
    choices: list[Choice]
    expires_at: float
    settled: Settlement | None = None


class StepState(BaseModel):
    """A step's latest visit. A step that has none is pending."""

    status: StepStatus
    ms: int | None = None


class Visit(BaseModel):
    """The step under way."""

    started_at: float
    messages: list[dict[str, Any]] = Field(default_factory=list)
    asked_again: bool = False


class Frame(BaseModel):
    """One skill's progress."""

    inputs: dict[str, Any]
    #: The inputs still to be asked for.
    missing: list[str] = Field(default_factory=list)
    outputs: dict[str, Any] = Field(default_factory=dict)
    index: int = 0
    steps: dict[str, StepState] = Field(default_factory=dict)
    visits: dict[str, int] = Field(default_factory=dict)
    visit: Visit | None = None


class Ending(BaseModel):
    reason: Literal["completed", "abort_option", "expired", "cancelled", "failed"]
    by: Person | None = None


class Failure(BaseModel):
    step: str | None = None
    message: str

    def describe(self) -> str:
        subject = f'Step "{self.step}"' if self.step else "The run"
        return f"{subject} failed. {self.message}"


class Usage(BaseModel):
    model_calls: int = 0
    tokens: int = 0


class Run(BaseModel):
    id: str
    #: The digest of the skill's content at the start.
    digest: str
    skill: str
    title: str
    requester: Person
    #: Where the run card is, or is about to be.
    place: Place
    #: Where everything else goes. No step starts until it is known.
    thread: Place | None = None
    status: Status = "running"
    started_at: float
    #: When a person last acted, and how many steps have started since.
    attended_at: float
    unattended_steps: int = 0
    frames: list[Frame]

    #: What the run waits for: a person, or the effect with this id. Never both.
    question: Question | None = None
    awaiting: int | None = None

    questions: int = 0
    effects: int = 0
    records: int = 0
    notes: list[str] = Field(default_factory=list)
    usage: Usage = Field(default_factory=Usage)

    summary: str | None = None
    failure: Failure | None = None
    ended: Ending | None = None
    ended_at: float | None = None

    @property
    def wake_at(self) -> float | None:
        """When the machine next needs a `Tick`."""
        return self.question.expires_at if self.question else None
