"""Which edits can wait, and for how long, so that a platform's few go to those that matter most."""

import random
import time
from dataclasses import dataclass
from enum import Enum

from bots.delivery.sending import Shown
from bots.views.survey import reader_of
from engine.machine.effects import Card, QuestionCard, RunCard
from engine.machine.run import Run
from state.pauses import Pauses
from state.timings import Timings

# In sweeps, of which a second has two.
_BETWEEN_ANSWERS = 10
_BEFORE_WORK, _BEFORE_PROGRESS = 10, 60
_RUNNING, _OVER = "running", "over"


class Rank(Enum):
    """Each value is the sweeps for which such edits stand back, once a platform's pause is over."""

    ANSWER = 0
    ENDING = 6
    PROGRESS = 120


def stage_of(run: Run, card: Card) -> str:
    """What a run card says at a glance. The rest of it is progress."""
    if not isinstance(card, RunCard):
        return ""
    if run.ended or run.closing:
        return _OVER
    if run.question:
        return run.question.kind
    if run.queued and run.queued.behind:
        return "queued"
    return "paused" if run.sleep_until else _RUNNING


def rank_of(run: Run, card: Card, shown: Shown) -> Rank:
    if not isinstance(card, RunCard):
        return Rank.ANSWER
    # Its buttons change with an ending, and with a retry.
    return Rank.ENDING if _OVER in (stage_of(run, card), shown.stage) else Rank.PROGRESS


@dataclass(frozen=True)
class Pacing:
    """An `allowance` is the surface's name for a rate limit that several edits share."""

    pauses: Pauses
    timings: Timings

    def rest(self, run: Run, card: Card, shown: Shown) -> float:
        """Seconds until a change is worth an edit. By then it may have been undone."""
        if rank_of(run, card, shown) is Rank.PROGRESS:
            if (stage := stage_of(run, card)) not in (_RUNNING, shown.stage):
                return 0
            # While people answer one question after another, the thread shows how far it has come.
            since = max(run.attended_at, shown.edited_at)
            sweeps = _BEFORE_PROGRESS if shown.stage in (stage, "confirmation") else _BEFORE_WORK
        elif _is_shared_and_open(run, card, shown):
            since, sweeps = shown.edited_at, _BETWEEN_ANSWERS
        else:
            return 0
        return since + self.timings.sweep * sweeps - time.time()

    async def standing_back(self, allowance: str, rank: Rank) -> float:
        """Seconds for which the allowance is kept for edits that matter more."""
        if rank.value and (left := await self.pauses.left(f"{allowance}:{rank.name}")):
            # Not all at once, or they would use it up again.
            return left + random.uniform(0, self.timings.sweep * rank.value)
        return 0

    async def ran_out(self, allowance: str, seconds: float) -> None:
        for rank in (Rank.ENDING, Rank.PROGRESS):
            longer = seconds + self.timings.sweep * rank.value
            await self.pauses.begin(f"{allowance}:{rank.name}", longer)


def _is_shared_and_open(run: Run, card: Card, shown: Shown) -> bool:
    """Whether it is an ask's card that many people are answering."""
    if not (isinstance(card, QuestionCard) and card.question.survey) or card.question.settled:
        return False
    return not reader_of(run, card, shown.posted.place, shown.called)
