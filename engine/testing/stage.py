"""A test's run, its clock and its script: what every part of the player works on."""

from collections.abc import Sequence

from engine.machine import events, reducer
from engine.machine.effects import Effect, Keep, Post, Record, Transcribe, Work
from engine.machine.transition import Transition
from engine.refusal import Refused
from engine.skills.conversational import equipped
from engine.skills.model import Skill
from engine.testing import inquiries
from engine.testing.differences import Observed
from engine.testing.model import SkillTest
from engine.testing.script import Mismatch, Script
from engine.testing.thread import Thread
from engine.testing.world import World


class Stage:
    def __init__(self, skill: Skill, test: SkillTest, thread: Thread) -> None:
        self.world, self.script = World(skill, test), Script(test)
        self.skill, self.test = equipped(skill, self.world.rules.assistant), test
        self.thread, self.observed = thread, Observed()
        self.world.thread = thread.place = thread.place or self.world.thread
        #: Scripted calls of what was not offered. A test may mean them, so they only explain.
        self.strays: list[Mismatch] = []
        # Mid-millisecond, so that no rounding moves a timestamp.
        self.started_at = self.now = (test.run.start_time + 0.5) / 1000
        self.work: dict[int, Work] = {}
        self.records: list[Record] = []

    def start(self, event: events.Started) -> None:
        try:
            self.run, effects = reducer.start(self.skill, event, self.now, self.world.rules)
        except Refused as refusal:
            raise Mismatch(("inputs",), f"The run was refused. {refusal}") from None
        self._keep(effects)

    def send(self, event: events.Event) -> None:
        self.run, effects = reducer.advance(self.skill, self.run, event, self.now, self.world.rules)
        self._keep(effects)

    def _keep(self, effects: Sequence[Effect]) -> None:
        for effect in effects:
            match effect:
                case Record():
                    self.records.append(effect)
                case Keep():
                    inquiries.keep(self.thread, effect)
                case Transcribe():
                    self.thread.transcribe(effect.entries)
                case Post():
                    self.observed.post(effect.notice)
        self.work |= {effect.id: effect for effect in effects if isinstance(effect, Work)}

    @property
    def tx(self) -> Transition:
        """For reading the run as the machine does."""
        return Transition(self.skill, self.run, self.now, self.world.rules)

    @property
    def step(self) -> str:
        return "/".join(step.id for step in self.tx.steps)

    def tick(self) -> None:
        self.now = max(self.now, self.run.wake_at or 0)
        self.send(events.Tick())

    def wait_until(self, at: float | None) -> None:
        """Moves the clock to that long after the start, through every timer on the way."""
        until = self.started_at + (at or 0)
        while self.run.wake_at is not None and self.run.wake_at <= until:
            self.tick()
        self.now = max(self.now, until)
