"""Stands in for `Relay` and its stores, in memory, so that the real workers can serve a world."""

from types import SimpleNamespace

from engine.conversation import Summary
from engine.machine.effects import Keep, Transcribe
from engine.models.history import History
from engine.secrets import Secrets
from engine.tools.types import NoSuchTool
from tests.machine.random_runs.library import TOOLS


class Room:
    """A subclass gives `rules`, `identities`, `models` and `start`."""

    def __init__(self, library):
        self.library, self.secrets = library, Secrets()
        self.toolbox = self.transcripts = self
        # Workers read the real clock, by which no approval must have run out.
        self.now = 4e9
        #: By the key that started each.
        self.seats = {}
        self._history, self._entries, self._standing = History(Summary(), ()), 0, []

    def seat(self, run_id):
        return next(seat for seat in self.seats.values() if seat.run.id == run_id)

    async def apply(self, run_id, event):
        self.seat(run_id).send(event)

    async def skills(self):
        return [SimpleNamespace(skill=skill) for skill in self.library.skills.values()]

    async def skill(self, id):
        return self.library.skills[id]

    async def skill_of(self, run):
        return self.seat(run.id).skill

    def tools_of(self, run):
        return self

    async def tools(self):
        return list(TOOLS.values())

    async def find(self, name):
        if name not in TOOLS:
            raise NoSuchTool(name)
        return TOOLS[name]

    async def standing(self, scope):
        return [each for each in self._standing if each.scope == scope and each.until > self.now]

    async def read(self, _):
        return self._history

    async def is_first_to_sum_up(self, *_):
        return False

    async def is_first_to_say(self, *_):
        return True

    def commit(self, made):
        for effect in made:
            if isinstance(effect, Keep):
                others = [e for e in self._standing if e.cited() != effect.standing.cited()]
                self._standing = others if effect.ends else [*others, effect.standing]
            elif isinstance(effect, Transcribe):
                self._transcribe(effect)

    def _transcribe(self, effect):
        summary, entries = self._history.summary, list(self._history.entries)
        for entry in effect.entries:
            self._entries += 1
            entries.append((f"{self._entries:06}", entry))
        if effect.summary and effect.summary.replaces == summary.through:
            summary = effect.summary
        self._history = History(summary, [e for e in entries if e[0] > summary.through])
