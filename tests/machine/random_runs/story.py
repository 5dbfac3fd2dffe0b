"""What the referee has seen of one run. None of it is read from the run's record."""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.machine.random_runs.rulebook import Asker


@dataclass
class Deed:
    """One call, from its first card to its result. Only a goto makes another at its place."""

    #: By its arguments as a card showed them: when each person approved those.
    votes: dict = field(default_factory=lambda: defaultdict(dict))
    #: By person: the rules that they have approved for a while.
    offers: dict = field(default_factory=dict)
    #: Each with whether they were on call.
    editors: list = field(default_factory=list)
    asked_at: float | None = None
    sendings: int = 0
    #: Whether it may not be sent now, since it has been, or has been rejected.
    is_spent: bool = False
    is_rejected: bool = False
    has_erred: bool = False
    has_succeeded: bool = False
    was_lost: bool = False


@dataclass
class Flight:
    """A write whose result the machine has not had."""

    at: str
    deed: Deed
    token: str
    votes: dict
    is_lost: bool = False


@dataclass
class Entry:
    """The latest visit to a step."""

    path: list
    #: The team's, as it began.
    version: int
    has_begun: bool = False
    #: Who has approved its start, and its result.
    starters: set = field(default_factory=set)
    endorsers: set = field(default_factory=set)
    #: On a confirmation, by person: their option.
    options: dict = field(default_factory=dict)


@dataclass
class Story:
    asker: Asker
    #: The skills that passed on its message, and what its own model has started.
    passed_by: list = field(default_factory=list)
    started: list = field(default_factory=list)
    #: By place.
    deeds: dict = field(default_factory=lambda: defaultdict(Deed))
    #: By effect.
    flights: dict = field(default_factory=dict)
    #: By step.
    entries: dict = field(default_factory=dict)
    #: By number: each question as it was posted, the rules then, and how it was settled.
    cards: dict = field(default_factory=dict)
    asked_under: dict = field(default_factory=dict)
    settled: dict = field(default_factory=dict)
    effect_ids: set = field(default_factory=set)
    model_calls: int = 0
    #: The `always` steps that have not started since they last became due.
    owed: set = field(default_factory=set)
    #: The places of the steps at which a write has failed.
    halted: set = field(default_factory=set)
    #: The places of the frames that have written under a key.
    under_key: set = field(default_factory=set)
    has_bought: bool = False
    is_cancelled: bool = False
    is_over: bool = False
    #: Whether it was ended without its clean-up.
    is_cut_off: bool = False
    #: Whether its outputs may not be all that it has written.
    is_untidy: bool = False
    features: set = field(default_factory=set)
