"""The record of a run: everything that the machine knows, and all that is stored about now."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

from engine.approvals.hooks import PREFIX
from engine.approvals.roster import Roster
from engine.approvals.rules import API
from engine.approvals.tally import Tally
from engine.conversation import Turn
from engine.credits import Price
from engine.machine.hold import Hold, Ticket
from engine.machine.parts import Part
from engine.machine.questions.model import Question
from engine.machine.visit import Ballot, Lane, PendingCall, Visit
from engine.people import Person, Place
from engine.skills.terms import Approval, Requirement
from engine.tools.types import ToolResult

Status = Literal["running", "waiting", "completed", "aborted", "cancelled", "failed"]
StepStatus = Literal["active", "completed", "skipped", "failed"]
#: Whether the requester has said that a run is to start. If a model chose it, that is owed before
#: its first step, or else unasked, and then no policy lifts an approval for it.
GoAhead = Literal["given", "owed", "unasked"]


class StepState(BaseModel):
    """A step's latest visit. A step that has none is pending."""

    status: StepStatus
    ms: int | None = None


class Sending(BaseModel):
    """A write that is committed as started."""

    #: Names the one attempt that may send it.
    token: str
    tool: str
    step: str
    lost: bool = False
    #: The effect that first sent this call, if it is being run again.
    repeats: int | None = None
    #: Whether another sending of this call has succeeded.
    is_surplus: bool = False


class Usage(BaseModel):
    model_calls: int = 0
    tokens: int = 0
    credits: float = 0

    def since(self, earlier: "Usage") -> "Usage":
        return Usage(**{name: round(value - getattr(earlier, name), 6) for name, value in self})


class Frame(BaseModel):
    """One skill's progress."""

    #: How its caller named it; None for the root.
    ref: str | None = None
    #: A child's: the number of the record of its start, which tells it from its step's others.
    began: int | None = None
    usage_before: Usage | None = None
    inputs: dict[str, Part[Any]]
    #: The inputs still to be asked for.
    missing: list[str] = Field(default_factory=list)
    outputs: dict[str, Part[Any]] = Field(default_factory=dict)
    #: The characters of its inputs, and of each output, once they have been measured.
    inputs_size: int | None = None
    sizes: dict[str, int] = Field(default_factory=dict)
    approvals: dict[str, dict[str, Any]] = Field(default_factory=dict)
    errors: dict[str, dict[str, str]] = Field(default_factory=dict)
    #: The passages of each collection, once they are retrieved.
    memory: dict[str, Part[list[dict[str, Any]]]] | None = None
    #: Its skill's `Hold.key`, once it has asked for that.
    key: str | None = None
    summary: str | None = None
    index: int = 0
    steps: dict[str, StepState] = Field(default_factory=dict)
    visits: dict[str, int] = Field(default_factory=dict)
    visit: Visit | None = None
    #: The steps whose latest visit has made a write, whether or not it then completed.
    written: list[str] = Field(default_factory=list)
    #: The `always` steps that were owed when a goto reset their dependencies.
    owed: list[str] = Field(default_factory=list)
    #: Past the last step, with only the `always` steps left that a goto jumped over.
    finishing: bool = False
    #: By step: clean-up that failed in a closing run, for Retry to go on with.
    shelved: dict[str, "Shelved"] = Field(default_factory=dict)
    #: Once a closing run has left it: where each calling step stands in its skill, from the root.
    callers: list[int] = Field(default_factory=list)

    @property
    def has_begun(self) -> bool:
        """A goto to the first step empties `steps`."""
        return bool(self.steps or self.visits)

    def set_output(self, name: str, value: Any) -> None:
        self.outputs[name] = value
        self.sizes.pop(name, None)


class Shelved(BaseModel):
    visit: Visit
    children: list[Frame]


class Ending(BaseModel):
    reason: Literal["completed", "abort_option", "rejected", "expired", "cancelled", "failed"]
    by: Person | None = None
    #: What is said in place of "Cancelled", if another run with its key has ended it.
    why: str | None = None

    @property
    def status(self) -> Status:
        reason = self.reason
        return reason if reason in ("completed", "cancelled", "failed") else "aborted"


class Failure(BaseModel):
    step: str | None = None
    message: str
    #: Whether a fail step gave it, which on the same outputs would only give it again.
    is_final: bool = False

    def describe(self) -> str:
        subject = f'Step "{self.step}"' if self.step else "The run"
        return f"{subject} failed. {self.message}"


class Closing(BaseModel):
    """A run that is over but for its clean-up, and how it will end."""

    ending: Ending
    failure: Failure | None = None
    #: A clean-up step's own failure, which Retry takes up again.
    unfinished: Failure | None = None
    #: The children's frames that are done with, innermost first.
    left: list[Frame] = Field(default_factory=list)


class Run(BaseModel):
    id: str
    #: The digest of the skill's content at the start.
    digest: str
    skill: str
    title: str
    requester: Person
    #: Whose use and balance it counts as.
    account: str
    on_behalf_of: Person | None = None
    #: The person behind the token that started it.
    owner: Person | None = None
    #: Where the run card is, or is about to be.
    place: Place
    #: Where everything else goes. No step starts until it is known.
    thread: Place | None = None
    link: str | None = None
    private: bool = False
    #: Whether its place is the requester's direct chat.
    is_direct: bool = False
    #: What started it, if no person or program did: a schedule, and whether it is late.
    occasion: str | None = None
    #: Until it is placed: the inputs to read from the chat, with their sources.
    context: dict[str, str] = Field(default_factory=dict)
    #: By source: what was read there, if a child has an input that wants it.
    chat: dict[str, Part[str]] = Field(default_factory=dict)
    #: The message that it was started on.
    message: str | None = None
    #: Everyone who has been asked to approve, and the other conversations that have had a card.
    approvers: list[str] = Field(default_factory=list)
    destinations: list[str] = Field(default_factory=list)
    #: Every alias of those whom an ask step has asked.
    asked: list[str] = Field(default_factory=list)
    turn: Turn | None = None
    #: The transcript that it adds to.
    transcript: str | None = None
    #: The skills that led to it without calling it. Their restrictions bind it.
    via: list[str] = Field(default_factory=list)
    go_ahead: GoAhead = "given"
    status: Status = "running"
    started_at: float
    #: When a person last acted, and the steps and the characters of history since.
    attended_at: float
    unattended_steps: int = 0
    unattended_size: int = 0
    frames: list[Frame]

    #: What the run waits for: a person, the effect with this id, or a time. Only ever one.
    question: Question | None = None
    awaiting: int | None = None
    sleep_until: float | None = None
    #: When the thread is to hear that a model is at work, unless it hears something else first.
    silent_until: float | None = None
    #: The number of that line, while it is the last that the thread has heard.
    at_work: int | None = None
    #: By effect: the writes that have started and have no result yet.
    sendings: dict[int, Sending] = Field(default_factory=dict)

    #: The keys that it has or waits for.
    holds: list[Hold] = Field(default_factory=list)
    #: Whether it has started any write. Kept only if one of its skills has a key.
    has_written: bool = False

    #: By effect: the model calls that have not been charged, each with its skill's id.
    model_calls: dict[int, str] = Field(default_factory=dict)
    #: What the requester must pay before the first step, and whether they have agreed to.
    owed: list[Price] = Field(default_factory=list)
    buying: bool = False

    #: How many there have been, which numbers the next.
    questions: int = 0
    effects: int = 0
    records: int = 0
    failures: int = 0
    #: What has been said about models and absent tools, so that each is said once.
    notes: list[str] = Field(default_factory=list)
    usage: Usage = Field(default_factory=Usage)

    #: By number: the questions whose votes also approved for a while, until someone ends that.
    standing_cards: dict[int, Part[Question]] = Field(default_factory=dict)

    data: Part[Any] = None
    #: The tool's own result, if the run is a call through the gateway.
    relayed: Part[ToolResult] | None = None
    failure: Failure | None = None
    closing: Closing | None = None
    ended: Ending | None = None
    ended_at: float | None = None

    @property
    def summary(self) -> str | None:
        return self.frames[0].summary

    @property
    def acting(self) -> Person:
        """Whose rights, lookups and accounts it has."""
        return self.owner or self.requester

    def tally(
        self, roster: Roster, needed: Sequence[Requirement] = (), escalated: Sequence[Approval] = ()
    ) -> Tally:
        return Tally(needed, self.requester, roster, escalated, self.on_behalf_of, self.owner)

    @property
    def is_from_hook(self) -> bool:
        """Whether a program started it, and its thread is in chat all the same."""
        is_named_so = self.requester.surface == API and self.requester.id.startswith(PREFIX)
        return is_named_so and self.place.surface != API

    @property
    def is_relayed(self) -> bool:
        """Whether it is an outside agent's call through the gateway."""
        return self.requester.surface == API and self.skill.startswith("#")

    @property
    def pending_call(self) -> PendingCall | None:
        visit = self.frames[-1].visit
        return visit.calls[visit.focus] if visit and visit.calls else None

    @property
    def ballot(self) -> Ballot:
        """The votes on what the visit under way is about: its call, or else the step itself."""
        pending, visit = self.pending_call, self.frames[-1].visit
        return pending.ballot if pending else visit.ballot if visit else Ballot()

    @property
    def lanes(self) -> list[Lane]:
        visit = self.frames[-1].visit
        return visit.lanes if visit else []

    @property
    def awaited(self) -> list[int]:
        """The effects whose results it waits for: one, unless items are under way together."""
        return list(filter(None, [self.awaiting, *(lane.effect for lane in self.lanes)]))

    @property
    def calls_in_hand(self) -> list[PendingCall]:
        """The pending call, and each lane's."""
        aside = [lane.calls[lane.focus] for lane in self.lanes if lane.calls]
        return [*filter(None, [self.pending_call]), *aside]

    @property
    def awaits_write(self) -> bool:
        return any(effect in self.sendings for effect in self.awaited)

    @property
    def has_unknown_outcome(self) -> bool:
        return any(pending.unknown for pending in self.calls_in_hand)

    @property
    def is_resumable(self) -> bool:
        """Whether Retry can follow a failure: not once its clean-up has undone the run."""
        if self.closing:
            return bool(self.closing.unfinished)
        return not (self.failure and self.failure.is_final)

    def hold_with(self, ticket: Ticket) -> Hold | None:
        return next((hold for hold in self.holds if hold.ticket == ticket), None)

    @property
    def queued(self) -> Hold | None:
        """The key that it waits for, once it knows `behind` whom."""
        return next((hold for hold in self.holds if hold.behind), None)

    def deadlines(self) -> dict[int, float]:
        """By frame. None can pass while a write is under way or its outcome is in question."""
        if self.awaits_write or self.has_unknown_outcome:
            return {}
        visits = enumerate(frame.visit for frame in self.frames)
        return {depth: visit.deadline for depth, visit in visits if visit and visit.deadline}

    def may_send(self, effect: int, token: str) -> bool:
        """After `CallStarting`: whether the gate has let this worker's call through."""
        sending = self.sendings.get(effect)
        return sending.token == token if sending else effect in self.awaited

    @property
    def wake_at(self) -> float | None:
        """When the machine next needs a `Tick`."""
        times = [self.sleep_until, *self.deadlines().values()]
        if self.awaiting in self.model_calls:
            times.append(self.silent_until)
        if self.question:
            times.append(self.question.expires_at)
            if survey := self.question.survey:
                times.append(survey.remind_at)
            if poll := self.question.poll:
                times += [poll.remind_at, *(at for at, _ in poll.escalations)]
        times = [*(() if self.ended else times), *(hold.ends_at for hold in self.holds)]
        return min(filter(None, times), default=None)
