"""What goes into the machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from engine.conversation import Entry, Summary, Turn
from engine.credits import Price
from engine.machine.hold import Line, Ticket
from engine.machine.questions.model import Standing
from engine.machine.run import GoAhead
from engine.models.types import Completion, Offer, Spend
from engine.people import Person, Place
from engine.tools.types import Call, ToolResult

#: By key: people as their directory has them now, or None for someone whom it no longer has.
People = Mapping[str, Person | None]


@dataclass(frozen=True)
class Chosen:
    """How a run's skill came to be chosen. By default, the requester named it."""

    via: Sequence[str] = ()
    go_ahead: GoAhead = "given"
    #: The transcript of the turn whose model chose it, and whether that turn is private.
    transcript: str | None = None
    is_private: bool = False


@dataclass(frozen=True, kw_only=True)
class Started:
    """Someone asks for a run. It comes before there is one, so it is not among `Event`."""

    run_id: str
    inputs: Mapping[str, Any]
    requester: Person
    place: Place
    #: The message that it is started on.
    message: str | None = None
    on_behalf_of: Person | None = None
    owner: Person | None = None
    is_direct: bool = False
    #: What the requester must pay first.
    owed: Sequence[Price] = ()
    #: What started it, if no person or program did.
    occasion: str | None = None
    #: Whether its command is the first message of its thread, which leaves no thread to read.
    starts_thread: bool = False
    #: The message that a conversational skill is to answer.
    turn: Turn | None = None
    chosen: Chosen = field(default_factory=Chosen)


@dataclass(frozen=True)
class Heard:
    """What a turn finds in its conversation when its time comes."""

    transcript: str | None = None
    #: The messages that the transcript lacked.
    entries: Sequence[Entry] = ()
    #: By thread: the time up to which it now has them.
    until: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Context:
    """What could be read from the chat, by source, and what the run must say that it lacks."""

    texts: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    heard: Heard = field(default_factory=Heard)


@dataclass(frozen=True)
class Placed:
    """The run card is posted, or the run had to move: this is its thread."""

    place: Place
    thread: Place
    link: str | None = None
    context: Context = field(default_factory=Context)


@dataclass(frozen=True)
class Undeliverable:
    """The run card (no `question`) or a question's card could not be posted."""

    question: int | None
    reason: str
    #: Whether some copy of it was.
    in_part: bool = False


@dataclass(frozen=True)
class Misdirected:
    """What was for a destination has gone to the run's thread."""

    reason: str


@dataclass(frozen=True)
class Answered:
    person: Person
    place: Place
    question: int
    choice: int
    #: The choice's form as typed, if it has one.
    values: Mapping[str, str] | None = None
    #: Whether it is a message, and no press of a button.
    in_words: bool = False


@dataclass(frozen=True)
class ModelReplied:
    effect: int
    completion: Completion
    offer: Offer = field(default_factory=Offer)
    #: A sentence for each file, or part of one, that the model went without.
    left_out: Sequence[str] = ()


@dataclass(frozen=True)
class SummedUp:
    """The transcript was too long, so the model summed up its oldest part, and has yet to reply."""

    effect: int
    summary: Summary
    spend: Spend | None = None
    #: Whether this turn is the one to tell the thread that summing up has begun.
    is_first: bool = False
    #: Why the model would not sum that part up, if so. The summary then goes without it.
    refusal: str | None = None


@dataclass(frozen=True)
class Served:
    """What a model is to be told of its search, or of the skill that it chose."""

    effect: int
    result: ToolResult
    #: The run that was started.
    run_id: str | None = None


@dataclass(frozen=True)
class CallPrepared:
    effect: int
    call: Call


@dataclass(frozen=True)
class Findings:
    """The answer to an `Inquiry`."""

    found: Mapping[str, Sequence[str]] = field(default_factory=dict)
    standing: list[Standing] | None = None


@dataclass(frozen=True)
class Consulted:
    effect: int
    findings: Findings
    people: People = field(default_factory=dict)


@dataclass(frozen=True)
class StandingEnded:
    person: Person
    question: int


@dataclass(frozen=True)
class StandingLapsed:
    """Another run has found that an approval which was given in this one no longer holds."""

    standing: Standing


@dataclass(frozen=True)
class AccountNeeded:
    """A model cannot be told of its tools until the requester has signed in to this server."""

    effect: int
    server: str


@dataclass(frozen=True)
class SignedIn:
    server: str


@dataclass(frozen=True)
class CallStarting:
    """A worker asks whether it may send. `Run.may_send` then has the answer."""

    effect: int
    token: str
    read_only: bool
    people: People = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)


Why = Literal["absent", "invalid", "outdated"]


@dataclass(frozen=True)
class CallRefused:
    """This worker certainly did not send the call."""

    effect: int
    token: str
    message: str
    why: Why
    #: The server that the requester must sign in to, if that is all that is wrong.
    sign_in: str | None = None
    #: Nothing is wrong with the call, so it goes to the gate again, with its votes.
    again: bool = False


@dataclass(frozen=True)
class CallReturned:
    effect: int
    result: ToolResult


@dataclass(frozen=True)
class WorkFailed:
    """No result came. For a write that has started, its outcome is unknown."""

    effect: int
    message: str
    #: What a model's unusable reply cost.
    spend: Spend | None = None
    #: Whether it ends the run whatever `on_error` says, as a spent budget does.
    final: bool = False


@dataclass(frozen=True)
class SetAside:
    """One of the run's jobs kept killing its workers, and is given up."""

    message: str
    #: The work that it was, unless it was the timer or a view.
    effect: int | None = None
    #: False once failing the run in the usual way has killed a worker too.
    cleans_up: bool = True


@dataclass(frozen=True)
class Purchased:
    effect: int
    paid: Sequence[Price]


@dataclass(frozen=True)
class Retrieved:
    effect: int
    #: By collection, best first. Each has `text` and `source`.
    passages: Mapping[str, list[dict[str, Any]]]


@dataclass(frozen=True)
class PeopleFound:
    effect: int
    #: By principal: whom it stands for.
    people: Mapping[str, Sequence[Person]]
    #: The names, also inside groups, of those who are in no directory or may not use the bot.
    unlisted: Sequence[str] = ()


@dataclass(frozen=True)
class LineSeen:
    """How the line stands in which the run has this ticket."""

    ticket: Ticket
    line: Line


@dataclass(frozen=True)
class Replaced:
    """A run that is behind this ticket asks its run to give way."""

    ticket: Ticket
    by: Ticket
    requester: Person


@dataclass(frozen=True)
class Deadlocked:
    """The run that has the key waits, itself or through others, for a key of this run."""

    ticket: Ticket
    holder: Ticket


@dataclass(frozen=True)
class Proceeded:
    effect: int


@dataclass(frozen=True)
class Tick:
    """A time that the run asked for may have come."""


@dataclass(frozen=True)
class RulesChanged:
    """The open question may have been asked under other rules."""

    people: People = field(default_factory=dict)


@dataclass(frozen=True)
class Cancelled:
    person: Person
    #: Whether to end it at once, with whatever clean-up is pending left undone.
    force: bool = False


@dataclass(frozen=True)
class Retried:
    person: Person
    #: Which of the run's failures the button was for. 0 is the latest.
    failure: int = 0


Event = (
    Placed
    | Undeliverable
    | Misdirected
    | Answered
    | ModelReplied
    | SummedUp
    | Served
    | CallPrepared
    | Consulted
    | StandingEnded
    | StandingLapsed
    | AccountNeeded
    | SignedIn
    | CallStarting
    | CallRefused
    | CallReturned
    | WorkFailed
    | SetAside
    | Purchased
    | Retrieved
    | PeopleFound
    | LineSeen
    | Replaced
    | Deadlocked
    | Proceeded
    | Tick
    | RulesChanged
    | Cancelled
    | Retried
)
