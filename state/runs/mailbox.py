"""What one run has still to show, and where its cards are."""

from pydantic import TypeAdapter
from redis.asyncio import Redis

from engine.machine.effects import Edit, Post
from engine.machine.run import Run
from state import keys
from state.commit import jobs
from state.commit.change import Change, Claim
from state.commit.scripts import BEGUN
from state.lines import Lines
from state.runs.formats import Shape
from state.runs.store import job_of
from state.runs.vouchers import Vouchers

#: Kept with the cards: how far the first post in the queue has come.
PROGRESS = "progress"
#: Kept with the cards until the run card is posted: the surface's way to reach the requester.
HANDLE = "handle"
_POST, _EDIT = Shape("post", TypeAdapter(Post)), Shape("edit", TypeAdapter(Edit))


def keep_handle(change: Change, run_id: str, handle: str) -> None:
    change.add("HSET", keys.cards(run_id), HANDLE, handle)


class Mailbox:
    """One round of a job that shows views. But for `note`, what it does counts when that ends."""

    def __init__(self, redis: Redis, claim: Claim, run: Run) -> None:
        assert claim.found
        self.run = run
        self._redis, self._outcome, self._views = redis, claim.outcome, claim.found.views
        self._claim = claim
        #: The delivering side's own notes, by card.
        self.cards = dict(zip(claim.found.cards[::2], claim.found.cards[1::2], strict=True))
        self.vouchers = Vouchers(run.id, self.cards, claim.outcome)

    @property
    def post(self) -> Post | None:
        return _POST.read(self._views[0]) if self._views else None

    @property
    def begun(self) -> float | None:
        """When an earlier round got this post, and so may have sent its first message."""
        return float(self.cards[BEGUN]) if BEGUN in self.cards else None

    @property
    def edits(self) -> list[tuple[Edit, str]]:
        """In order, each with its stored text."""
        edits = ((_EDIT.read(text), text) for text in self._views)
        return sorted(edits, key=lambda each: each[0].id)

    def check_claim(self) -> None:
        """Just before a send. After a freeze, a task can go on before its time-out is noticed."""
        if self._claim.seconds_left <= 0:
            raise jobs.Lapsed

    async def note(self, name: str, value: str) -> None:
        self.check_claim()
        await self._redis.hset(keys.cards(self.run.id), name, value)

    def note_at_the_end(self, name: str, value: str) -> None:
        """Unless the claim is gone by then: the next worker's notes are newer."""
        holder = ["HGET", keys.claim(str(self._claim.job)), "token"]
        note = ["HSET", keys.cards(self.run.id), name, value]
        self._outcome.add_if(holder, self._claim.token, note)

    def posted(self, notes: dict[str, str], *drop: str) -> None:
        """Take the post off the queue, keeping `notes` on the card that it made, if any."""
        run, outcome = self.run, self._outcome
        posts, cards = keys.posts(run.id), keys.cards(run.id)
        # Once the post has left the queue, the progress is the next one's.
        outcome.add_if(
            ["LINDEX", posts, "0"],
            self._views[0],
            ["LPOP", posts],
            ["HDEL", cards, PROGRESS, BEGUN, *drop],
            *(["HSET", cards, name, value] for name, value in notes.items()),
        )
        outcome.wake(job_of(run, jobs.POST), unless_missing=posts)
        if notes:
            # A quick answer's edit may be waiting for this very message.
            outcome.wake(job_of(run, jobs.EDIT), unless_missing=keys.edits(run.id))

    async def make_way(self, lines: Lines) -> bool:
        """Takes the turn out of line. Returns whether another turn is in it."""
        return await lines.leave(self.run, self._outcome)

    def edited(self, edit: Edit, stored: str, *, final: bool) -> None:
        """Unless a newer edit has replaced it. A final one also forgets the card's message."""
        edits, card = keys.edits(self.run.id), edit.card.card
        holding = (edits, keys.cards(self.run.id)) if final else (edits,)
        self._outcome.add_if(["HGET", edits, card], stored, *(["HDEL", k, card] for k in holding))
