"""One thread's runs in memory, with the real machine and the real workers of a model's choices."""

from types import SimpleNamespace

from engine.conversation import Summary
from engine.machine import events, reducer
from engine.machine.effects import Transcribe
from engine.models.history import History
from engine.secrets import Secrets
from engine.skills.conversational import equipped
from engine.tools.types import NoSuchTool
from tests.machine.bench import THREAD, Bench


class Seat(Bench):
    """One run. It has none of the bench's own checks, which take most of its time."""

    def __init__(self, room, skill, started):
        self.room, self.skill, self.sent = room, skill, []
        self.run, effects = reducer.start(skill, started, room.now, room.rules)
        self.effects = list(effects)

    def send(self, event):
        room = self.room
        self.run, effects = reducer.advance(self.skill, self.run, event, room.now, room.rules)
        self.effects += effects
        room.commit(self, effects)
        return effects

    def place(self):
        heard = events.Heard("thread" if self.skill.has_history else None)
        self.send(events.Placed(THREAD, THREAD, context=events.Context(heard=heard)))


class Room:
    """Stands in for `Relay`. A subclass gives `rules`, `complete` and `history_budget`."""

    def __init__(self, skills, tools):
        self._skills, self._tools = skills, tools
        self.toolbox = self.models = self.transcripts = self
        self.secrets, self.now = Secrets(), 1_700_000_000.0
        #: By the key that started each.
        self.seats = {}
        self._history, self._entries = History(Summary(), ()), 0

    async def skills(self):
        return [SimpleNamespace(skill=skill) for skill in self._skills.values()]

    async def skill(self, id):
        return self._skills[id]

    async def skill_of(self, run):
        return self.seat_of(run).skill

    def seat_of(self, run):
        return next(seat for seat in self.seats.values() if seat.run.id == run.id)

    def tools_of(self, run):
        return self

    async def tools(self):
        return list(self._tools.values())

    async def find(self, name):
        if name not in self._tools:
            raise NoSuchTool(name)
        return self._tools[name]

    async def start(self, skill, given, person, place, key, **more):
        if key not in self.seats:
            started = events.Started(
                run_id=f"r{len(self.seats)}",
                inputs=given,
                requester=person,
                place=place,
                owed=skill.prices,
                **more,
            )
            self.seats[key] = Seat(self, equipped(skill, self.rules.assistant), started)
        return self.seats[key].run

    async def read(self, _):
        return self._history

    async def is_first_to_sum_up(self, *_):
        return False

    async def is_first_to_say(self, *_):
        return True

    def commit(self, seat, effects):
        summary, entries = self._history.summary, list(self._history.entries)
        for effect in (each for each in effects if isinstance(each, Transcribe)):
            for entry in effect.entries:
                self._entries += 1
                entries.append((f"{self._entries:06}", entry))
            if effect.summary and effect.summary.replaces == summary.through:
                summary = effect.summary
        self._history = History(summary, [e for e in entries if e[0] > summary.through])
