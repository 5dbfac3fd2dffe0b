"""A question as it is stored: its choices, its votes and how it was settled."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, Field

from engine.approvals.tally import Need
from engine.machine.questions.survey import Survey
from engine.people import Person, Place, listing
from engine.skills.inputs import as_shown
from engine.skills.model import Input
from engine.skills.terms import Approval
from engine.tools.types import Call

Kind = Literal["inputs", "confirmation", "approval", "outcome", "price", "start", "sign_in", "ask"]
#: The kinds that are settled by votes. An ask is its people's, the others the requester's.
POLLED = ("confirmation", "approval", "outcome")
Verb = Literal["choose", "approve", "reject", "edit", "split", "pick", "happened", "again", "stop"]


class Settlement(BaseModel):
    """How a question was closed: by an answer, or with nobody's."""

    how: Literal["answered", "voted", "approved", "rejected", "edited", "expired", "withdrawn"]
    label: str | None = None
    by: list[Person] = Field(default_factory=list)
    reason: str | None = None

    def describe(self) -> str:
        names = listing([person.name for person in self.by])
        if self.how == "answered" and self.reason:
            return self.reason
        if self.how == "answered":
            return f"{names} chose “{self.label}”." if self.label else f"{names} filled it in."
        if self.how == "voted":
            return f"Approved so far by {names}. The next approvers are asked."
        if self.how == "expired":
            return self.reason or "Nobody answered in time."
        if self.how == "withdrawn":
            return self.reason or "It was withdrawn."
        # Only Revise rejects with a reason.
        done = "Sent back" if self.how == "rejected" and self.reason else self.how.capitalize()
        return f"{done} by {names}" + (f": {self.reason}" if self.reason else ".")


class Choice(BaseModel):
    """One button of a question. What it does is looked up in the pinned skill."""

    label: str
    verb: Verb = "choose"
    tone: Literal["plain", "primary", "danger"] = "plain"
    #: A form that must be filled in to make this choice.
    fields: list[Input] = Field(default_factory=list)
    #: What the choice stands for, when it supplies an input.
    values: dict[str, str] = Field(default_factory=dict)
    #: For how many seconds it also approves further such calls.
    stands: float | None = None
    #: The digests of the rules that it would meet so, and the `if` of each, where it has one.
    meets: list[str] = Field(default_factory=list)
    conditions: list[str | None] = Field(default_factory=list)

    def shown(self, typed: Mapping[str, str]) -> dict[str, str | None]:
        """The form's fields that were filled in. A secret one has None in place of its value."""
        return {
            field.name: None if field.is_secret else as_shown(field, text)
            for field in self.fields
            if (text := (typed.get(field.name) or "").strip())
        }


class Vote(BaseModel):
    person: Person
    #: The option's position. Approve is the first.
    choice: int = 0
    #: None in format 1, where it counts as old as its visit.
    at: float | None = None
    #: The option's form, as typed.
    values: dict[str, str] | None = None
    #: The digests of the rules under which they have also approved further such calls.
    meets: list[str] = Field(default_factory=list)


class Standing(BaseModel):
    """One rule, met for a while."""

    #: Digests of which calls it is for, and of the rule.
    scope: str
    rule: str
    tool: str
    condition: str | None = None
    voters: list[Person]
    until: float
    #: The card that it was given on, and a place where its voters had that card.
    run: str
    question: int
    place: Place

    def cited(self) -> dict[str, Any]:
        return self.model_dump(include={"run", "question", "rule", "until"})


class Poll(BaseModel):
    """Who is asked a question, where and when, and how it stands."""

    #: What was needed when it was asked, and what is needed now.
    asked: list[Need]
    needs: list[Need]
    votes: list[Vote]
    #: Where the card goes besides the thread: destinations by name, and the approvers' own chats.
    to: dict[str, Place] = Field(default_factory=dict)
    direct: bool = False
    #: A digest of whom its principals stood for when it was asked.
    members: str | None = None
    #: Whether the question's deadline is the approval's own, and so a rejection.
    times_out: bool = False
    remind_at: float | None = None
    escalations: list[tuple[float, Approval]] = Field(default_factory=list)

    @property
    def approvers(self) -> list[str]:
        return list(dict.fromkeys(name for need in self.needs for name in need.approvers))

    def values_for(self, choice: int) -> dict[str, str]:
        """What the votes for this option have agreed on so far, as typed."""
        return next((vote.values or {} for vote in self.votes if vote.choice == choice), {})

    @property
    def is_copied(self) -> bool:
        return bool(self.to) or self.direct


class Question(BaseModel):
    #: Counts the run's questions from 1, so a button from an earlier visit answers nothing.
    number: int
    kind: Kind
    step: str | None = None
    #: In place of a private run's title, which can quote its inputs. Others may see this card.
    title: str | None = None
    text: str
    #: The one of its approvals' messages that heads its card.
    heading: str | None = None
    #: Who has changed the call or the result since it was first proposed.
    editors: list[Person] = Field(default_factory=list)
    choices: list[Choice]
    call: Call | None = None
    #: A `for_each`'s further calls, which the same votes approve, and their `approval`'s messages.
    more_calls: list[Call] = Field(default_factory=list)
    more_messages: list[str] = Field(default_factory=list)
    #: A result that does not count until it is approved, as text.
    proposal: str | None = None
    #: What a skill that a model has chosen would start with.
    inputs: dict[str, Any] = Field(default_factory=dict)
    #: The server that the requester is to sign in to.
    server: str | None = None
    #: A sentence for each condition that could not be judged.
    doubts: list[str] = Field(default_factory=list)
    #: What its votes have also approved for a while, and who has ended that.
    standing: list[Standing] = Field(default_factory=list)
    standing_ended_by: Person | None = None
    #: Whether some of it has ended, and left `standing`, as its rule or its voters changed.
    standing_lapsed: bool = False
    impact: str | None = None
    poll: Poll | None = None
    survey: Survey | None = None
    #: False if it has an `approval`, or is one.
    is_open_to_tokens: bool = False
    asked_at: float
    expires_at: float
    settled: Settlement | None = None
    #: The form that settled it, as `Choice.shown` gives it.
    answers: dict[str, str | None] = Field(default_factory=dict)

    @property
    def is_open_to_words(self) -> bool:
        """Whether a typed message can answer it. Words never approve, and never pay."""
        return self.kind in ("inputs", "confirmation") and self.is_open_to_tokens

    @property
    def is_in_play(self) -> bool:
        """Whether its card can still change, or get a reply."""
        is_standing = bool(self.standing and not self.standing_ended_by)
        return not self.settled or self.awaits_outcome or is_standing

    @property
    def awaits_outcome(self) -> bool:
        """Whether it let a call go on, and has copies where the run's thread may not be seen."""
        let_on = self.settled and self.settled.how in ("approved", "voted", "edited")
        return bool(let_on and self.call and self.poll and self.poll.is_copied)
