"""What posting and editing share: the pages of a notice, and the record of where a card is."""

import asyncio
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import structlog
from pydantic import BaseModel, TypeAdapter
from redis.exceptions import RedisError

from bots.surface import PlainSurface, Posted, Rejected, SendError, Surface, Unreachable
from bots.views import files
from bots.views.blocks import View
from bots.views.run import draw
from bots.views.survey import reader_of
from engine.approvals.rules import TERMINAL
from engine.machine.effects import Dispatch, Farewell, Notice, QuestionCard, Result, Say
from engine.machine.run import Run
from engine.people import Person, Place
from state.commit.jobs import Lapsed
from state.keys import NewerFormat
from state.relay import Relay
from state.runs.formats import Shape, stamped
from state.timings import Timings

log = structlog.get_logger()

#: Between two attempts while a platform fails.
LONGEST_PAUSE = 60
#: Characters below which a view is split sooner than a thread can be woken for it.
_SHORT = 4000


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
    edited_at: float = 0
    #: Since when the platform has confirmed no edit of it.
    failing_since: float | None = None
    #: For a run card that has been edited, the stage that it shows.
    stage: str = ""
    #: Until when an edit that got no answer may still arrive.
    late_until: float = 0

    @property
    def may_be_overwritten(self) -> bool:
        return self.edited_at < self.late_until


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
        file_is_with: Person | None = None,
    ) -> Sequence[View]:
        """Unless `whole`, a long text may be its beginning and a file, and files are attached."""
        surface, skill = self.surface(place), await self.relay.skill_of(run)
        rules = self.relay.rules
        graph = rules.live_graphs and place.surface != TERMINAL
        attaches = not whole and await surface.can_attach(place)
        with faults_rejected(run):
            reader = reader_of(run, notice, place, called)
            view = draw(
                skill,
                run,
                notice,
                surface.prefix,
                called,
                graph=graph,
                roster=rules.roster,
                reader=reader,
            )
            split = partial(_split, surface, view, notice, attaches)
            # A very long view takes a second or more, in which the loop must still renew claims.
            pages = split() if len(repr(view)) < _SHORT else await asyncio.to_thread(split)
            if not (isinstance(notice, Say) and notice.file):
                return pages
            if attaches or not notice.file.content:
                last = [files.attached(view.title, notice.file)]
            elif file_is_with:
                last = [files.sent_to(view.title, notice.file, file_is_with)]
            else:
                last = [*surface.split(files.unattached(view.title, notice.file))]
            return [*pages, *last] if view.body else last


def _split(surface: Surface, view: View, notice: Notice, abridges: bool) -> Sequence[View]:
    """What is put up for approval is always shown whole."""
    is_question = isinstance(notice, QuestionCard) and notice.question.kind == "confirmation"
    is_edited = is_question or bool(isinstance(notice, Farewell) and notice.number)
    if not (abridges and (is_question or isinstance(notice, Result | Farewell | Dispatch | Say))):
        return surface.split(view)
    if isinstance(surface, PlainSurface) and not is_edited:
        return files.abridged_at(view, surface.longest)
    pages = surface.split(view) if is_edited else files.first_pages(view, surface.split)
    return files.abridged(view, pages, keeps_end=is_edited)


def digest(*shown: object) -> str:
    return hashlib.blake2b(repr(shown).encode(), digest_size=8).hexdigest()


@contextmanager
def faults_rejected(run: Run) -> Iterator[None]:
    """Raises `Rejected` for a bug of ours, which would otherwise block the queue for ever."""
    try:
        yield
    except (SendError, RedisError, NewerFormat, Lapsed):
        raise
    except Exception as error:
        log.exception("view failed", run_id=run.id)
        raise Rejected("skillrelay met an internal error, which is in its log.") from error
