"""What one run has still to show, and where its cards are."""

from dataclasses import dataclass
from typing import cast

from engine.machine.effects import Edit, Post
from engine.machine.run import Run
from state import keys, outbox
from state.commit import Change
from state.store import Store, job_of

#: Kept with the cards: how far the first post in the queue has come.
PROGRESS = "progress"
#: Kept with the cards until the run card is posted: the surface's way to reach the requester.
HANDLE = "handle"

_DROP_EDIT = """
if redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] then
  redis.call('HDEL', KEYS[1], ARGV[1])
  if ARGV[3] == '1' then redis.call('HDEL', KEYS[2], ARGV[1]) end
end
"""


def keep_handle(change: Change, run_id: str, handle: str) -> None:
    change.add("HSET", keys.cards(run_id), HANDLE, handle)


@dataclass
class Mailbox:
    run: Run
    #: The next post and its stored text, by which it is taken off the queue exactly once.
    post: tuple[Post, str] | None
    more_posts: bool
    edits: list[tuple[Edit, str]]
    #: The delivering side's own notes, by card.
    cards: dict[str, str]


class Mailboxes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._drop_edit = store.redis.register_script(_DROP_EDIT)

    async def open(self, run_id: str) -> Mailbox | None:
        """None once the run has been removed."""
        async with self._store.redis.pipeline() as pipe:
            pipe.hmget(keys.run(run_id), ["format", "json"])
            pipe.lrange(keys.posts(run_id), 0, 1)
            pipe.hvals(keys.edits(run_id))
            pipe.hgetall(keys.cards(run_id))
            (version, run), posts, edits, cards = await pipe.execute()
        keys.check_format(version)
        if run is None:
            return None
        return Mailbox(
            run=Run.model_validate_json(run),
            post=(Post.model_validate_json(posts[0]), posts[0]) if posts else None,
            more_posts=len(posts) > 1,
            edits=sorted(
                ((Edit.model_validate_json(text), text) for text in edits), key=lambda e: e[0].id
            ),
            cards=cast(dict[str, str], cards),
        )

    async def note(self, run: Run, name: str, value: str) -> None:
        await self._store.redis.hset(keys.cards(run.id), name, value)

    async def posted(self, run: Run, stored: str, notes: dict[str, str], *drop: str) -> None:
        """Take a post off the queue, keeping `notes` on the card that it made, if any."""
        change = Change()
        change.add("LREM", keys.posts(run.id), 1, stored)
        change.add("HDEL", keys.cards(run.id), PROGRESS, *drop)
        for name, value in notes.items():
            change.add("HSET", keys.cards(run.id), name, value)
            # A quick answer's edit may be waiting for this very message.
            change.wake(job_of(run, outbox.EDIT), unless_missing=keys.edits(run.id))
        await self._store.committer.commit(change)

    async def edited(self, run: Run, edit: Edit, stored: str, *, final: bool) -> None:
        """Unless a newer edit has replaced it. A final one also forgets the card's message."""
        await self._drop_edit(
            [keys.edits(run.id), keys.cards(run.id)], [edit.card.card, stored, int(final)]
        )
