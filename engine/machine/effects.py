"""What the machine asks for. Effects are data, committed together with the run.

The run's one timer needs no effect of its own: every commit sets it to `Run.wake_at`.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from engine.conversation import Activity, Attachment, Entry, Summary
from engine.credits import Price
from engine.machine.questions.model import Question, Standing
from engine.machine.run import Ending, Failure
from engine.models.types import ModelRequest, Offer
from engine.people import Person, Place
from engine.tools.types import Call, WrittenFile


class CallModel(BaseModel):
    kind: Literal["model"] = "model"
    id: int
    request: ModelRequest
    #: The tools to offer, each with whether it is optional.
    tools: dict[str, bool] = Field(default_factory=dict)
    #: Those tools, if an earlier request of the visit has offered them.
    offer: Offer | None = None
    #: Whether the run's transcript goes before the prompt, which is the message at `prompt`.
    history: bool = False
    prompt: int = 0
    #: By position among the messages: the files that go with each.
    attachments: dict[int, list[Attachment]] = Field(default_factory=dict)


class SearchOffer(BaseModel):
    """Find, among the tools and skills that the step offers, those that these words describe."""

    kind: Literal["search"] = "search"
    id: int
    query: str


class StartSkill(BaseModel):
    """Start a run of its own for the requester, in the thread, unless this turn already has."""

    kind: Literal["start"] = "start"
    id: int
    skill: str
    inputs: dict[str, Any]


class PrepareCall(BaseModel):
    """Find the tool, fit the arguments to it and work out what it would change. Sends nothing."""

    kind: Literal["prepare"] = "prepare"
    id: int
    name: str
    arguments: Any
    blind: bool = False


class Inquiry(BaseModel):
    """What a worker finds out for the gate: these lookups, and this scope's standing approvals."""

    lookups: list[str] = Field(default_factory=list)
    scope: str | None = None


class Consult(BaseModel):
    kind: Literal["consult"] = "consult"
    id: int
    inquiry: Inquiry


class CallTool(BaseModel):
    kind: Literal["tool"] = "tool"
    id: int
    call: Call
    timeout: float | None = None
    inquiry: Inquiry = Field(default_factory=Inquiry)


class Purchase(BaseModel):
    """Debit the requester and grant what they pay for, at most once for a run."""

    kind: Literal["purchase"] = "purchase"
    id: int
    prices: list[Price]


class Query(BaseModel):
    collection: str
    text: str
    limit: int


class Retrieve(BaseModel):
    kind: Literal["retrieve"] = "retrieve"
    id: int
    queries: list[Query]


class FindPeople(BaseModel):
    """Ask the directories whom each of these principals stands for."""

    kind: Literal["people"] = "people"
    id: int
    principals: list[str]


class Proceed(BaseModel):
    """Nothing to do but report back, so that other runs have a turn in a long stretch of work."""

    kind: Literal["proceed"] = "proceed"
    id: int


class RunCard(BaseModel):
    """Drawn from the run as it is when shown. A turn posts one only to open a thread."""

    kind: Literal["run"] = "run"

    @property
    def card(self) -> str:
        return "run"


def card_of(question: int) -> str:
    """The name under which a question's messages are kept."""
    return f"q{question}"


class QuestionCard(BaseModel):
    kind: Literal["question"] = "question"
    question: Question

    @property
    def card(self) -> str:
        return card_of(self.question.number)


class Nudge(BaseModel):
    """A reminder of an open question, or notice that more people may now vote on it."""

    kind: Literal["nudge"] = "nudge"
    question: Question
    escalated: bool = False


class Result(BaseModel):
    """What a step produced, as Markdown."""

    kind: Literal["result"] = "result"
    step: str
    text: str


class Remark(BaseModel):
    """Something that the bot has to say about the run, as plain text."""

    kind: Literal["remark"] = "remark"
    text: str
    #: Whether to notify the requester.
    alert: bool = False


class AtWork(BaseModel):
    """Models have been slow. It offers Cancel until the thread hears something else."""

    kind: Literal["at_work"] = "at_work"
    number: int
    #: The step's description or name.
    what: str | None = None
    is_over: bool = False

    @property
    def card(self) -> str:
        return f"w{self.number}"


class Doing(BaseModel):
    """For the thread's status. Once a turn is not working, the next may begin."""

    kind: Literal["doing"] = "doing"
    activity: Activity


class Written(BaseModel):
    """A write has succeeded."""

    kind: Literal["written"] = "written"
    tool: str
    file: WrittenFile | None = None


class Covered(BaseModel):
    """A call is sent under standing approvals. For the thread, unless it has a `place`."""

    kind: Literal["covered"] = "covered"
    call: Call
    standing: list[Standing]
    place: Place | None = None


class Outcome(BaseModel):
    """How an approved call went, for each copy of these questions' cards outside the thread."""

    kind: Literal["outcome"] = "outcome"
    questions: list[int]
    text: str


class Dispatch(BaseModel):
    """For a destination, and for the run's thread only if it cannot be posted there."""

    kind: Literal["dispatch"] = "dispatch"
    to: str
    place: Place
    text: str
    is_summary: bool = False


class Say(BaseModel):
    """What a message step says, as Markdown. For the run's thread, unless it has a `place`."""

    kind: Literal["say"] = "say"
    step: str
    text: str
    to: str | None = None
    place: Place | None = None
    #: The principals whom it mentions.
    notify: list[str] = Field(default_factory=list)
    file: WrittenFile | None = None


class Farewell(BaseModel):
    """How the run ended. It is a copy because Retry can revive the run before it is shown."""

    kind: Literal["farewell"] = "farewell"
    ended: Ending
    summary: str | None = None
    failure: Failure | None = None
    #: Nobody has acted for a while, so the requester is unlikely to be watching.
    late: bool = False
    #: Which of the run's failures it is, if Retry can follow it. Otherwise, and in format 1, 0.
    number: int = 0
    is_retried: bool = False

    @property
    def card(self) -> str:
        return f"f{self.number}"


Card = Annotated[RunCard | QuestionCard | AtWork | Farewell, Field(discriminator="kind")]
Notice = Annotated[
    RunCard
    | QuestionCard
    | Nudge
    | Result
    | Remark
    | AtWork
    | Doing
    | Written
    | Covered
    | Outcome
    | Dispatch
    | Say
    | Farewell,
    Field(discriminator="kind"),
]


class Post(BaseModel):
    id: int
    notice: Notice


class Edit(BaseModel):
    id: int
    card: Card


class Record(BaseModel):
    """One line of the run's history."""

    #: The run's latest question and the record's own number: its place in the history.
    question: int
    number: int
    at: float
    what: str
    step: str | None = None
    #: For a child's record, the skill steps that lead to it from the root.
    within: list[str] = Field(default_factory=list)
    by: list[Person] = Field(default_factory=list)
    detail: dict[str, Any] = Field(default_factory=dict)


class Transcribe(BaseModel):
    """A change to the run's transcript."""

    entries: list[Entry] = Field(default_factory=list)
    #: By thread: the time up to which the transcript now has its messages.
    heard: dict[str, float] = Field(default_factory=dict)
    summary: Summary | None = None


class Keep(BaseModel):
    """A standing approval begins, or ends before its time."""

    standing: Standing
    ends: bool = False


Work = (
    CallModel
    | Consult
    | SearchOffer
    | StartSkill
    | PrepareCall
    | CallTool
    | Purchase
    | Retrieve
    | FindPeople
    | Proceed
)
Effect = Work | Post | Edit | Record | Transcribe | Keep
