"""One call of the machine: a private copy of the run, and the effects gathered so far."""

from typing import Any

from engine.machine.effects import Card, Edit, Effect, Notice, Post, Record
from engine.machine.run import Frame, Run
from engine.rules import Rules
from engine.scope import make_scope
from engine.skills.model import Skill, Step
from engine.templates import TemplateError, render


class StepFailure(Exception):
    """The step under way has failed; `on_error` says what follows."""


class RunFailure(Exception):
    """The run cannot go on, whatever `on_error` says."""


class Turn:
    def __init__(self, skill: Skill, run: Run, now: float, rules: Rules) -> None:
        self.skill = skill
        self.run = run
        self.now = now
        self.rules = rules
        self.effects: list[Effect] = []

    @property
    def frame(self) -> Frame:
        return self.run.frames[-1]

    @property
    def step(self) -> Step:
        return self.skill.steps[self.frame.index]

    @property
    def step_id(self) -> str | None:
        """None before the first step and after the last."""
        return self.step.id if self.frame.visit else None

    def next_id(self) -> int:
        self.run.effects += 1
        return self.run.effects

    def post(self, notice: Notice) -> None:
        self.effects.append(Post(id=self.next_id(), notice=notice))

    def edit(self, card: Card) -> None:
        self.effects.append(Edit(id=self.next_id(), card=card))

    def record(self, what: str, step: str | None = None, /, **detail: Any) -> None:
        self.run.records += 1
        self.effects.append(
            Record(
                question=self.run.questions,
                number=self.run.records,
                at=self.now,
                what=what,
                step=step or self.step_id,
                detail=detail,
            )
        )

    def attended(self) -> None:
        self.run.attended_at = self.now
        self.run.unattended_steps = 0

    def scope(self) -> dict[str, Any]:
        skill, frame = self.skill, self.frame
        builtins = {
            "skill": {"id": skill.id, "name": skill.name, "version": skill.version},
            "currentStep": frame.index,
            "totalSteps": len(skill.steps),
            "startTime": int(self.run.started_at * 1000),
            "stepTimes": {id: s.ms for id, s in frame.steps.items() if s.ms is not None},
            "availableMcps": [],
            "workspaceFolder": "",
        }
        return make_scope(builtins, frame.inputs, frame.outputs, int(self.now * 1000))

    def render(self, template: str, what: str, failure: type[Exception] = StepFailure) -> str:
        try:
            return render(template, self.scope())
        except TemplateError as error:
            raise failure(
                f"Its {what} could not be filled in: {error} Correct the skill and start it again."
            ) from error
