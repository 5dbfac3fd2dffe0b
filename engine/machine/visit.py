"""The part of a run's record that is about the step under way: its items, calls and votes."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from engine.conversation import Attachment
from engine.machine.parts import Part, copy_of
from engine.machine.questions.model import Question, Standing, Vote
from engine.machine.questions.survey import Survey
from engine.models.types import BuiltIn, Offer
from engine.people import Person
from engine.skills.terms import Approval
from engine.tools.types import Call, ToolResult


class Ballot(BaseModel):
    """The votes on one sending of one exact call, or on one visit to a step."""

    votes: list[Vote] = Field(default_factory=list)
    #: Without their messages, which may differ between the calls of one card.
    escalated: list[Approval] = Field(default_factory=list)
    #: When each stage that is being asked runs out of time.
    deadlines: list[tuple[float, Approval]] = Field(default_factory=list)
    #: By lookup: whom it gave.
    found: dict[str, list[str]] = Field(default_factory=dict)
    #: The standing approvals that there were for the call, once a worker has looked.
    standing: list[Standing] = Field(default_factory=list)
    #: Whether a worker has found those out since the last card, and since the last try to send.
    is_consulted: bool = False

    def voters(self, choice: int = 0) -> list[Person]:
        return [vote.person for vote in self.votes if vote.choice == choice]


class PendingCall(BaseModel):
    name: str
    arguments: Any
    #: The model's id for a call of its own.
    id: str | None = None
    #: A model can also start a skill, whose id is then the name, or call a built-in.
    kind: Literal["tool", "skill"] | BuiltIn = "tool"
    #: Once prepared: exactly what would be sent.
    call: Call | None = None
    before_edit: Call | None = None
    editors: list[Person] = Field(default_factory=list)
    ballot: Ballot = Field(default_factory=Ballot)
    #: By question: the cards that are to learn how it went, each with "call n of how many".
    cards: dict[int, tuple[int, int]] = Field(default_factory=dict)
    #: The effects that have asked for it to be sent.
    effects: list[int] = Field(default_factory=list)
    #: The effect that later ones repeat, for as long as any sending is in doubt.
    original: int | None = None
    #: Why its outcome is unknown, until a person has decided.
    unknown: str | None = None
    result: ToolResult | None = None
    #: Why the result is an error that the tool never saw.
    unsent: Literal["absent", "invalid", "failed", "rejected", "denied"] | None = None
    #: How often it has been sent. A standing approval covers only the first time.
    sent: int = 0

    @property
    def by_model(self) -> bool:
        return self.id is not None


class Setback(BaseModel):
    """An item's failure, kept until the items that are under way with it are settled."""

    message: str
    repeatable: bool = False
    ends_run: bool = False


class Item(BaseModel):
    """The work on one item of a `for_each`, or on a step that has none."""

    #: Its position in the list, if items are under way together.
    item: int | None = None
    #: The step's own approval, once its templates are rendered.
    approval: tuple[Approval, ...] | None = None
    attempt: int = 1
    messages: list[dict[str, Any]] = Field(default_factory=list)
    #: How many of the messages are the examples and the prompt.
    opening: int = 0
    #: By position among the messages: the files that go with each.
    attachments: dict[int, list[Attachment]] = Field(default_factory=dict)
    #: The files that the model has asked for, which go with its next request.
    opened: list[Attachment] = Field(default_factory=list)
    #: The tools as the model was first told of them, which its signatures may cover.
    offer: Part[Offer] | None = None
    #: Whether the step demands a call, and the model has yet to make a sound one.
    owes_call: bool = False
    asked_again: bool = False
    requests: int = 0
    #: The one under way is at `focus`: the first, unless a later one is being prepared.
    calls: list[PendingCall] = Field(default_factory=list)
    focus: int = 0
    looked_ahead: bool = False
    #: What a model's failed call said, which fails the step once the model has had its say.
    failed_call: str | None = None
    failed_write: bool = False
    #: Digests of the writes that a turn's model has made.
    made: list[str] = Field(default_factory=list)
    setback: Setback | None = None
    #: Whether it has a question that waits for the other items.
    is_held: bool = False


class Lane(Item):
    """An item that is set aside while the machine works on another."""

    #: The one that it waits for.
    effect: int | None = None


class Visit(Item):
    """The step under way."""

    started_at: float
    #: The votes on its start, then on its question or its proposed result.
    ballot: Ballot = Field(default_factory=Ballot)
    editors: list[Person] = Field(default_factory=list)
    begun: bool = False
    #: `for_each`'s list, and the results so far: one in all if there is no list.
    items: Part[list[Any]] | None = None
    batches: list[Part[list[Any]]] = Field(default_factory=list)
    #: By position: the results that have come before an earlier item's.
    early: dict[int, Part[Any]] = Field(default_factory=dict)
    lanes: list[Lane] = Field(default_factory=list)
    #: The characters of the list, and of the results.
    items_size: int = 0
    results_size: int = 0
    #: How many items' arguments have been tried before the first call, and their characters.
    tried: int = 0
    tried_size: int = 0
    #: An ask step's people, once found. Their answers outlast a question that is withdrawn.
    survey: Survey | None = None
    #: When a wait step ends.
    until: float | None = None
    #: When a skill step's attempt runs out of time.
    deadline: float | None = None
    #: The next items' calls, prepared for one card. To change one, take it from `open_calls`.
    ahead: list[Part[PendingCall]] = Field(default_factory=list)
    #: Whether someone has asked for a card for each call of the `for_each`.
    one_by_one: bool = False
    #: By position: what was decided on each call, if approvers can choose among them.
    decisions: dict[int, dict[str, Any]] = Field(default_factory=dict)

    @property
    def done(self) -> bool:
        return self.begun and self.finished == (1 if self.items is None else len(self.items))

    @property
    def finished(self) -> int:
        return sum(map(len, self.batches))

    @property
    def results(self) -> list[Any]:
        return [result for batch in self.batches for result in batch]

    @property
    def position(self) -> int:
        """Of the item that the machine is working on."""
        return self.finished if self.item is None else self.item

    @property
    def following(self) -> int:
        """The position of the first item that has not been taken up, which `ahead` begins with."""
        return self.finished + len(self.early) + len(self.lanes) + 1

    @property
    def so_far(self) -> list[Any]:
        """A result for each item, which is null if it is unfinished."""
        later = range(self.finished, len(self.items or ()))
        return self.results + [self.early.get(position) for position in later]

    def add_result(self, result: Any) -> None:
        self.early[self.position], self.item = result, None
        while self.finished in self.early:
            self._append(self.early.pop(self.finished))

    def _append(self, result: Any) -> None:
        """Batches of equal length are joined, so there are few, and each is seldom stored anew."""
        batch = [result]
        while self.batches and len(self.batches[-1]) <= len(batch):
            batch = self.batches.pop() + batch
        self.batches.append(batch)

    def open_calls(self) -> list[PendingCall]:
        """Its calls and those ahead, as copies that may be changed until the next such call."""
        self.ahead = [copy_of(later) for later in self.ahead]
        aside = [pending for lane in self.lanes for pending in lane.calls]
        return [*self.calls, *aside, *self.ahead]

    def on_card(self, question: Question) -> dict[int, PendingCall]:
        """By position: the calls that the question shows, as `open_calls` gives them."""
        self.open_calls()
        later = [each for each in enumerate(self.ahead, self.following) if not each[1].result]
        return dict([*enumerate(self.calls[:1], self.position), *later[: len(question.more_calls)]])

    @property
    def output(self) -> Any:
        return self.results[0] if self.items is None else self.results
