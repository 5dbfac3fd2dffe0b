"""The record of a run: everything that the machine knows, and all that is stored about now."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from engine.approvals.tally import Need
from engine.approvals.terms import Approval
from engine.people import Person, Place
from engine.skills.model import Input
from engine.tools.types import Call, ToolResult

Status = Literal["running", "waiting", "completed", "aborted", "cancelled", "failed"]
Kind = Literal["inputs", "confirmation", "approval", "outcome"]
StepStatus = Literal["active", "completed", "skipped", "failed"]


class Settlement(BaseModel):
    """How a question was closed: by an answer, or with nobody's."""

    how: Literal["answered", "voted", "approved", "rejected", "edited", "expired", "withdrawn"]
    label: str | None = None
    by: list[Person] = Field(default_factory=list)
    reason: str | None = None

    def describe(self) -> str:
        names = " and ".join(person.name for person in self.by)
        if self.how == "answered":
            return f"{names} chose “{self.label}”." if self.label else f"{names} filled it in."
        if self.how == "voted":
            return f"Approved so far by {names}. The next approvers are asked."
        if self.how == "expired":
            return "Nobody answered in time."
        if self.how == "withdrawn":
            return self.reason or "It was withdrawn."
        return f"{self.how.capitalize()} by {names}" + (f": {self.reason}" if self.reason else ".")


class Choice(BaseModel):
    """One button of a question. What it does is looked up in the pinned skill."""

    label: str
    verb: Literal["choose", "approve", "reject", "edit", "happened", "again", "stop"] = "choose"
    tone: Literal["plain", "primary", "danger"] = "plain"
    #: A form that must be filled in to make this choice.
    fields: list[Input] = Field(default_factory=list)
    #: What the choice stands for, when it supplies an input.
    values: dict[str, str] = Field(default_factory=dict)


class Vote(BaseModel):
    person: Person
    #: The option's position. Approve is the first.
    choice: int = 0


class Poll(BaseModel):
    """Who is asked a question, where and when, and how it stands."""

    #: What was needed when it was asked, and what is needed now.
    asked: list[Need]
    needs: list[Need]
    votes: list[Vote]
    #: Where the card goes besides the thread: destinations by name, and the approvers' own chats.
    to: dict[str, Place] = Field(default_factory=dict)
    direct: bool = False
    #: Whether the question's deadline is the approval's own, and so a rejection.
    times_out: bool = False
    remind_at: float | None = None
    escalations: list[tuple[float, Approval]] = Field(default_factory=list)

    @property
    def approvers(self) -> list[str]:
        return list(dict.fromkeys(name for need in self.needs for name in need.approvers))

    @property
    def is_copied(self) -> bool:
        return bool(self.to) or self.direct


class Question(BaseModel):
    #: Counts the run's questions from 1, so a button from an earlier visit answers nothing.
    number: int
    kind: Kind
    step: str | None = None
    text: str
    choices: list[Choice]
    call: Call | None = None
    poll: Poll | None = None
    expires_at: float
    settled: Settlement | None = None


class StepState(BaseModel):
    """A step's latest visit. A step that has none is pending."""

    status: StepStatus
    ms: int | None = None


class Ballot(BaseModel):
    """The votes on one sending of one exact call, or on one visit to a step."""

    votes: list[Vote] = Field(default_factory=list)
    escalated: list[Approval] = Field(default_factory=list)
    #: When each stage that is being asked runs out of time.
    deadlines: list[tuple[float, Approval]] = Field(default_factory=list)

    def voters(self, choice: int = 0) -> list[Person]:
        return [vote.person for vote in self.votes if vote.choice == choice]


class PendingCall(BaseModel):
    name: str
    arguments: Any
    #: The model's id for a call of its own.
    id: str | None = None
    #: Once prepared: exactly what would be sent.
    call: Call | None = None
    before_edit: Call | None = None
    editors: list[Person] = Field(default_factory=list)
    ballot: Ballot = Field(default_factory=Ballot)
    #: The effects that have asked for it to be sent.
    effects: list[int] = Field(default_factory=list)
    #: Why its outcome is unknown, until a person has decided.
    unknown: str | None = None
    result: ToolResult | None = None
    #: Why the result is an error that the tool never saw.
    unsent: Literal["absent", "invalid", "rejected"] | None = None

    @property
    def by_model(self) -> bool:
        return self.id is not None


class Sending(BaseModel):
    """A write that is committed as started."""

    #: Names the one attempt that may send it.
    token: str
    tool: str
    step: str
    lost: bool = False


class Visit(BaseModel):
    """The step under way."""

    started_at: float
    #: The step's own approval, once its templates are rendered.
    approval: tuple[Approval, ...] | None = None
    ballot: Ballot = Field(default_factory=Ballot)
    messages: list[dict[str, Any]] = Field(default_factory=list)
    asked_again: bool = False
    requests: int = 0
    #: The first is the one under way.
    calls: list[PendingCall] = Field(default_factory=list)
    failed_call: str | None = None


class Frame(BaseModel):
    """One skill's progress."""

    inputs: dict[str, Any]
    #: The inputs still to be asked for.
    missing: list[str] = Field(default_factory=list)
    outputs: dict[str, Any] = Field(default_factory=dict)
    approvals: dict[str, dict[str, Any]] = Field(default_factory=dict)
    index: int = 0
    steps: dict[str, StepState] = Field(default_factory=dict)
    visits: dict[str, int] = Field(default_factory=dict)
    visit: Visit | None = None


class Ending(BaseModel):
    reason: Literal["completed", "abort_option", "rejected", "expired", "cancelled", "failed"]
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
    link: str | None = None
    private: bool = False
    #: Until it is placed: the inputs to read from the chat, with their sources.
    context: dict[str, str] = Field(default_factory=dict)
    #: The message that it was started on.
    message: str | None = None
    #: Everyone who has been asked to approve, and the other conversations that have had a card.
    approvers: list[str] = Field(default_factory=list)
    destinations: list[str] = Field(default_factory=list)
    status: Status = "running"
    started_at: float
    #: When a person last acted, and how many steps have started since.
    attended_at: float
    unattended_steps: int = 0
    frames: list[Frame]

    #: What the run waits for: a person, or the effect with this id. Never both.
    question: Question | None = None
    awaiting: int | None = None
    #: By effect: the writes that have started and have no result yet.
    sendings: dict[int, Sending] = Field(default_factory=dict)

    questions: int = 0
    effects: int = 0
    records: int = 0
    notes: list[str] = Field(default_factory=list)
    usage: Usage = Field(default_factory=Usage)

    summary: str | None = None
    failure: Failure | None = None
    ended: Ending | None = None
    ended_at: float | None = None

    def may_send(self, effect: int, token: str) -> bool:
        """After `CallStarting`: whether the gate has let this worker's call through."""
        sending = self.sendings.get(effect)
        return sending.token == token if sending else self.awaiting == effect

    @property
    def wake_at(self) -> float | None:
        """When the machine next needs a `Tick`."""
        if self.question is None:
            return None
        times = [self.question.expires_at]
        if poll := self.question.poll:
            times += [at for at, _ in poll.escalations] + [poll.remind_at or times[0]]
        return min(times)
