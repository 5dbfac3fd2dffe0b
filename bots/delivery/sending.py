"""What posting and editing share: the pages of a notice, and the record of where a card is."""

import asyncio
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import structlog
from pydantic import BaseModel, TypeAdapter
from redis.exceptions import RedisError

from bots.surface import Posted, Rejected, SendError, Surface, Unreachable
from bots.views.blocks import View
from bots.views.paging import abridged
from bots.views.run import draw
from engine.approvals.rules import TERMINAL
from engine.machine.effects import Dispatch, Farewell, Notice, Result, Say
from engine.machine.run import Run
from engine.people import Person, Place
from state.keys import NewerFormat
from state.relay import Relay
from state.runs.formats import Shape, stamped
from state.timings import Timings

log = structlog.get_logger()

#: Between two attempts while a platform fails.
LONGEST_PAUSE = 60


class Shown(BaseModel):
    """One copy of a card."""

    posted: Posted
    simplified: bool = False
    #: Whom it mentions. An edit must draw the same body.
    called: list[Person] = []
    #: A digest of what it shows, so that an edit that would change nothing is not sent.
    content: str = ""
    #: For the last of several messages, a digest of its part of the body. Format 1 has none.
    part: str = ""
    #: When it was sent, if words can answer it and that is known.
    at: float = 0
    #: Since when the platform has confirmed no edit of it.
    failing_since: float | None = None


_COPIES = Shape("copy", TypeAdapter(list[Shown]))


def read_copies(text: str | None) -> list[Shown]:
    return _COPIES.read(text or "[]")


def write_copies(copies: list[Shown]) -> str:
    return stamped(_COPIES.adapter.dump_json(copies, exclude_defaults=True).decode())


@dataclass(frozen=True)
class Sender:
    relay: Relay
    surfaces: Mapping[str, Surface]
    timings: Timings

    def surface(self, place: Place) -> Surface:
        if place.surface not in self.surfaces:
            raise Unreachable(f"The bot is not connected to {place.surface.capitalize()}.")
        return self.surfaces[place.surface]

    async def pages(
        self,
        run: Run,
        notice: Notice,
        place: Place,
        called: Sequence[Person] = (),
        *,
        whole: bool = True,
    ) -> Sequence[View]:
        """Unless `whole`, a long result may be its beginning and a file."""
        surface, skill = self.surface(place), await self.relay.skill_of(run)
        rules = self.relay.rules
        graph = rules.live_graphs and place.surface != TERMINAL
        with faults_rejected(run):
            view = draw(
                skill, run, notice, surface.prefix, called, graph=graph, roster=rules.roster
            )
            # A very long view takes a second or more, in which the loop must still renew claims.
            pages = await asyncio.to_thread(surface.split, view)
            is_result = isinstance(notice, Result | Farewell | Dispatch) or (
                isinstance(notice, Say) and not notice.file
            )
            return (
                abridged(view, pages) if is_result and surface.takes_files and not whole else pages
            )


def digest(*shown: object) -> str:
    return hashlib.blake2b(repr(shown).encode(), digest_size=8).hexdigest()


@contextmanager
def faults_rejected(run: Run) -> Iterator[None]:
    """Raises `Rejected` for a bug of ours, which would otherwise block the queue for ever."""
    try:
        yield
    except (SendError, RedisError, NewerFormat):
        raise
    except Exception as error:
        log.exception("view failed", run_id=run.id)
        raise Rejected("skillrelay met an internal error, which is in its log.") from error
