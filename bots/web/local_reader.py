"""What one person of the local chat may read, and the lists of it."""

import sys
from contextlib import suppress

from bots.web.local_surface import PLACE, LocalSurface, conversation_of, direct_to, thread_holding
from bots.web.local_views import Json
from engine.approvals.rules import LOCAL
from engine.limits import shortened
from engine.machine import access
from engine.machine.run import Run
from engine.people import Person, Place
from state.relay import Relay
from state.runs import indexes
from state.runs.store import NoSuchRun

_LATEST = 50
_ABOUT_CHARACTERS = 80


class Reader:
    """For one request: it reads each list once."""

    def __init__(self, relay: Relay, surface: LocalSurface, person: Person) -> None:
        self.relay, self.surface, self.person = relay, surface, person
        self._readable = PLACE, direct_to(person)
        # Format 1 kept private runs in the channel, and a run is there until its card is posted.
        places = PLACE, *map(direct_to, surface.people.values())
        self._indexes = [indexes.in_conversation(place) for place in places]
        self._messages: list[Json] | None = None
        self._live: list[Run] | None = None
        self._turns: set[str] | None = None

    async def run(self, run_id: str) -> Run | None:
        """None unless it is there for this person. The data folder may hold real runs too."""
        with suppress(NoSuchRun):
            run = await self.relay.read(run_id)
            return run if self._may_see(run) else None
        return None

    def may_see_graph(self, run: Run) -> bool:
        return access.may_see_graph(run, self.person, self.relay.rules)

    def place(self, run: Run | None) -> Place:
        """Where this person meets the run. Nobody meets one that is not theirs to see."""
        if run is None:
            return direct_to(self.person)
        if run.requester.key == self.person.key:
            return run.place
        is_public = not run.private or PLACE.conversation_key in run.destinations
        return PLACE if is_public else direct_to(self.person)

    def open_thread(self, run: Run) -> Place | None:
        """The run's thread, if this person can read it and write in it."""
        thread = thread_of(run)
        readable = self._readable[1:] if run.private else self._readable
        is_open = thread and any(place.conversation == thread.conversation for place in readable)
        return thread if is_open else None

    async def messages(self) -> list[Json]:
        if self._messages is None:
            readable = [place.conversation for place in self._readable]
            stored = await self.surface.messages()
            self._messages = [m for m in stored if conversation_of(m) in readable]
        return self._messages

    async def live(self) -> list[Run]:
        """Newest first."""
        if self._live is None:
            runs = await self.relay.runs(*map(indexes.live, self._indexes), most=sys.maxsize)
            self._live = [run for run in runs if self._may_see(run)]
        return self._live

    async def turns(self) -> set[str]:
        """The ids of those in the channel and in this person's direct messages."""
        if self._turns is None:
            self._turns = await self.surface.turns_in(self._readable)
        return self._turns

    async def runs(self) -> list[Json]:
        """Every run that has not ended, and the latest that have. Newest first.

        A turn is listed only while it waits for someone. Otherwise its conversation stands for it.
        """
        live = await self.live()
        latest = await self.relay.runs(*self._indexes, most=len(live) + _LATEST)
        runs = {run.id: run for run in (*live, *filter(self._may_see, latest))}
        return [await self.row(run) for run in runs.values() if run.question or not run.turn]

    async def conversations(self) -> list[Json]:
        """The latest threads that begin with a turn, the one with the newest message first."""
        turns, threads = await self.turns(), dict[Place, list[Json]]()
        for message in await self.messages():
            threads.setdefault(thread_holding(message), []).append(message)
        found = [
            (thread, said)
            for thread, said in threads.items()
            if said[0]["run"] in turns
            # A turn's card for an approver opens a thread too, and so does one for a destination.
            if "author" in said[0] or await self._is_thread_of(said[0]["run"], thread)
        ]
        found.sort(key=lambda each: -each[1][-1]["id"])
        working = {thread_of(run) for run in await self.live() if is_working(run)}
        return [
            _conversation(thread, said) | {"is_working": thread in working}
            for thread, said in found[:_LATEST]
        ]

    async def row(self, run: Run) -> Json:
        skill = await self.relay.skill_of(run)
        inputs = run.frames[0].inputs
        given = (inputs.get(f.name) for f in skill.inputs if inputs.get(f.name) != f.default)
        texts = (value for value in given if isinstance(value, str))
        is_told = run.title == skill.name and (not run.turn or self.open_thread(run))
        return {
            "id": run.id,
            "title": run.title,
            # It tells apart the runs of a skill that gives them no title.
            "about": shortened(next(texts, ""), _ABOUT_CHARACTERS) if is_told else "",
            "requester": run.requester.name,
            "started_at": run.started_at,
            "private": run.private,
            "is_turn": bool(run.turn),
            "status": run.status,
            "asks": run.question and run.question.kind,
            "awaited": [person.brief() for person in self._awaited(run)],
            "absent": self._strangers(run),
            "paused_until": run.sleep_until,
            "model_at_work": run.awaiting in run.model_calls,
        }

    async def _is_thread_of(self, run_id: str, thread: Place) -> bool:
        run = await self.run(run_id)
        return bool(run and run.thread == thread)

    def _may_see(self, run: Run) -> bool:
        is_local = run.requester.surface == LOCAL
        return is_local and access.may_see(run, self.person, self.place(run), self.relay.rules)

    def _strangers(self, run: Run) -> list[str]:
        """Whom the open question's lookups gave, and the local chat does not have."""
        roster = self.relay.rules.roster
        found = [name for names in run.ballot.found.values() for name in names if run.question]
        here = (roster.aliases(person) for person in self.surface.people.values())
        return sorted(roster.expand(set(found) - roster.groups.keys()).difference(*here))

    def _awaited(self, run: Run) -> list[Person]:
        """As in `inbox`, a question that is open to anyone waits first of all for its requester."""
        question, roster = run.question, self.relay.rules.roster
        if question is None:
            return []
        for principal in self._strangers(run):
            self.surface.welcome(principal)
        able = [
            p for p in self.surface.people.values() if access.is_awaited(run, question, p, roster)
        ]
        named = [p for p in able if access.may_vote(run, question, p, roster, by_name=True)]
        return named or [p for p in able if p.key == run.requester.key] or able


def thread_of(run: Run) -> Place | None:
    """A turn that waits in line has not been told its thread yet."""
    return run.thread or (run.turn.thread if run.turn else None)


def is_working(run: Run) -> bool:
    return bool(run.turn) and run.status == "running"


def _conversation(thread: Place, messages: list[Json]) -> Json:
    typed = [message for message in messages if "author" in message]
    first = messages[0]
    if "author" in first:
        title = first["text"].strip() or ", ".join(file["name"] for file in first["files"])
    else:
        title = first["view"]["title"]
    return {
        "id": thread.thread,
        "title": shortened(title, _ABOUT_CHARACTERS),
        "people": list(dict.fromkeys(message["author"]["name"] for message in typed)),
        "at": messages[-1]["at"],
        "private": thread.conversation != PLACE.conversation,
    }
