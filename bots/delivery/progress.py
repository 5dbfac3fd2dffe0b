"""How far a post has come, and whether it is worth trying again."""

import time

from pydantic import BaseModel, Field, TypeAdapter

from bots.delivery.sending import (
    LONGEST_PAUSE,
    Sender,
    Shown,
)
from bots.delivery.targets import Target
from bots.surface import Busy, SendError, SignedOut, Unconfirmed
from engine.machine.effects import (
    Post,
)
from state.commit.jobs import Later
from state.runs.formats import Shape, stamped
from state.runs.mailbox import PROGRESS, Mailbox

#: A copy for elsewhere is not tried for long, because the run's own thread waits behind it.
PATIENCE_ELSEWHERE = 600


class Progress(BaseModel):
    """What may already be there, for whoever goes on.

    It is stored before each send but the first, for which `Mailbox.begun` says as much.
    """

    post: int
    since: float
    failures: int = 0
    #: Where it has still to go, once that is known. The rest is about the first of these.
    targets: list[Target] | None = None
    page: int = 0
    #: A digest of the pages before that one. Another version may cut a view in other places.
    sent: str = ""
    simplified: bool = False
    #: Whether a long text is posted in full, since its file was not taken.
    whole: bool = False
    maybe_sent: bool = False
    shown: list[Shown] = []
    #: Each place that it could not go to, with the reason.
    missed: list[str] = []
    is_first_send: bool = Field(default=False, exclude=True)

    def start_again(self) -> None:
        self.page, self.sent, self.simplified, self.maybe_sent = 0, "", False, False

    @property
    def stored(self) -> str:
        return stamped(self.model_dump_json())

    @staticmethod
    def of(box: Mailbox, post: Post) -> "Progress":
        if PROGRESS in box.cards and (kept := _SHAPE.read(box.cards[PROGRESS])).post == post.id:
            return kept
        return Progress(
            post=post.id,
            since=box.begun or time.time(),
            maybe_sent=bool(box.begun),
            is_first_send=PROGRESS not in box.cards,
        )


_SHAPE = Shape("progress", TypeAdapter(Progress))


class Trying(Sender):
    async def _try_again_later(
        self, box: Mailbox, progress: Progress, error: SendError, patience: float
    ) -> None:
        """Returns only if there is no point."""
        if isinstance(error, Busy | Unconfirmed) and time.time() - progress.since < patience:
            backoff = min(LONGEST_PAUSE, self.timings.backoff * 2**progress.failures)
            progress.failures = min(progress.failures + 1, 16)
            box.note_at_the_end(PROGRESS, progress.stored)
            if isinstance(error, Busy) and not isinstance(error, SignedOut):
                raise Later(error.seconds)
            raise Later(backoff)

    def _reason(self, error: SendError) -> str:
        if isinstance(error, SignedOut):
            return "The bot cannot sign in there. The operator can run `skillrelay doctor`."
        if isinstance(error, Busy):
            return "The platform has taken no messages for a long time. Retry when it is back."
        return self.relay.secrets.scrub(str(error))
