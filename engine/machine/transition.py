"""One call of the machine: a private copy of the run, and the effects gathered so far.

Only the methods named here set a run's `status`, `question`, `awaiting` and `sleep_until`.

    running  -> running    work, await_result, accept   it waits for an effect's result
    running  -> running    sleep, wake                  it waits for a time
    running  -> waiting    open_question                it waits for a person
    waiting  -> running    close_question               answered, expired or withdrawn
    either   -> running    stop_waiting                 it gives up whatever it waited for
    running  -> ended      end                          completed, aborted, cancelled or failed
    failed   -> running    reopen                       a person retries
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic_core import to_json

from engine import limits
from engine.approvals.judging import Judged
from engine.approvals.rules import API, Rules
from engine.conversation import Entry, Turn
from engine.machine.effects import (
    AtWork,
    Card,
    Edit,
    Effect,
    Notice,
    Post,
    QuestionCard,
    Record,
    Transcribe,
    Work,
)
from engine.machine.questions.model import Question, Settlement
from engine.machine.records import RECORDS
from engine.machine.run import Ending, Failure, Frame, Run
from engine.machine.visit import PendingCall, Visit
from engine.people import Person
from engine.skills.model import Skill, Step
from engine.skills.terms import matches
from engine.templates import TemplateError, fill, holds, render
from engine.templates.limits import Budget
from engine.templates.scope import make_scope
from engine.tools.types import CREATE_FILE

#: The step that writes the summary to a file, after a skill's own. None of those can have its id.
SINK = Step(id="sink", type="tool", tool=CREATE_FILE).model_copy(update={"id": "output.to"})


class StepFailure(Exception):
    """The step under way has failed; `failures.py` says what follows."""

    def __init__(self, message: str, *, repeatable: bool = True) -> None:
        super().__init__(message)
        #: False if a write was sent, which no `retry_policy` repeats.
        self.repeatable = repeatable


class RunFailure(Exception):
    """The run cannot go on, whatever `on_error` says."""


class Transition:
    def __init__(self, skill: Skill, run: Run, now: float, rules: Rules) -> None:
        self.root = skill
        self.run = run
        self.now = now
        self._in_force = rules
        self.rules = rules.for_run(run.via, lifts=run.go_ahead == "given")
        self.effects: list[Effect] = []
        #: The units of work that this event has taken.
        self.spent = 0
        #: The latest calls whose conditions were judged, each with what that rested on.
        self.judged: list[tuple[tuple[object, ...], Judged]] = []

    @property
    def is_spent(self) -> bool:
        return self.spent > limits.EVENT_WORK

    @property
    def frame(self) -> Frame:
        return self.run.frames[-1]

    @property
    def visit(self) -> Visit:
        assert self.frame.visit
        return self.frame.visit

    def skill_of(self, frame: Frame) -> Skill:
        return self.root.called[frame.ref] if frame.ref else self.root

    @property
    def skill(self) -> Skill:
        return self.skill_of(self.frame)

    def _step_of(self, frame: Frame) -> Step:
        steps = self.skill_of(frame).steps
        return steps[frame.index] if frame.index < len(steps) else SINK

    @property
    def step(self) -> Step:
        return self._step_of(self.frame)

    @property
    def steps(self) -> list[Step]:
        """Each frame's step, from the root to the one at work."""
        return [self._step_of(frame) for frame in self.run.frames]

    @property
    def cleaning(self) -> Step | None:
        """The outermost `always` step that is under way."""
        pairs = zip(self.run.frames, self.steps, strict=True)
        return next((step for frame, step in pairs if frame.visit and step.always), None)

    @property
    def chain(self) -> list[str]:
        """The ids of those frames' skills."""
        return [self.skill_of(frame).id for frame in self.run.frames]

    @property
    def is_attended(self) -> bool:
        """Whether the requester is a person, who can be asked for inputs."""
        return self.run.requester.surface != API

    @property
    def turn(self) -> Turn | None:
        """The run's, while its own skill is at work and no child."""
        return None if self.frame.ref else self.run.turn

    @property
    def pending_call(self) -> PendingCall | None:
        return self.run.pending_call

    @property
    def step_id(self) -> str | None:
        """None before the first step and after the last."""
        return self.step.id if self.frame.visit else None

    def next_id(self) -> int:
        self.run.effects += 1
        return self.run.effects

    def work(self, effect: Work) -> None:
        self.await_result(effect.id)
        self.effects.append(effect)

    def await_result(self, effect: int | None) -> None:
        self.run.awaiting = effect

    def accept(self, effect: int) -> bool:
        """Whether this is the result that the run awaits. If so, it awaits it no longer."""
        if self.run.awaiting != effect:
            return False
        self.run.awaiting = None
        return True

    def sleep(self, until: float) -> None:
        self.run.sleep_until = until
        # The pause is not the next model's time.
        self.run.silent_until = None

    def wake(self) -> None:
        if self.run.sleep_until and self.run.sleep_until <= self.now:
            self.run.sleep_until = None
            self.record("step_woken")

    def stop_waiting(self, reason: str | None = None) -> None:
        """`reason` is what an open question's card will say."""
        self.close_question(Settlement(how="withdrawn", reason=reason))
        self.run.awaiting = self.run.sleep_until = None
        for lane in self.run.lanes:
            lane.effect = None

    def end(self, ending: Ending, failure: Failure | None) -> None:
        run = self.run
        run.status, run.ended, run.ended_at, run.failure = ending.status, ending, self.now, failure
        run.failures += run.status == "failed"

    def go_ahead(self) -> None:
        self.run.go_ahead = "given"
        self.rules = self._in_force.for_run(self.run.via, lifts=True)

    def reopen(self) -> None:
        run = self.run
        run.status, run.ended, run.ended_at, run.failure = "running", None, None, None

    def open_question(self, question: Question) -> None:
        self.run.question, self.run.status = question, "waiting"

    def close_question(self, settlement: Settlement, **detail: Any) -> None:
        question = self.run.question
        if question is None:
            return
        question.settled = settlement
        self.record_settlement(question, settlement, **detail)
        self.edit(QuestionCard(question=question))
        self.run.question = None
        self.run.status = "running"

    def record_settlement(self, question: Question, settlement: Settlement, **detail: Any) -> None:
        detail |= settlement.model_dump(exclude={"by"}, exclude_none=True)
        detail |= question.call.exactly() if question.call else {}
        if question.more_calls:
            detail["more_calls"] = [call.arguments for call in question.more_calls]
        self.record(settlement.how, by=settlement.by, **detail)

    def post(self, notice: Notice) -> None:
        if self.run.at_work is not None:
            self.edit(AtWork(number=self.run.at_work, is_over=True))
        self.run.silent_until = self.run.at_work = None
        self.effects.append(Post(id=self.next_id(), notice=notice))

    def transcribe(self, *entries: Entry) -> None:
        if self.run.transcript and entries:
            self.effects.append(Transcribe(entries=list(entries)))

    def edit(self, card: Card) -> None:
        self.effects.append(Edit(id=self.next_id(), card=card))

    def record(
        self, what: str, step: str | None = None, /, by: Sequence[Person] = (), **detail: Any
    ) -> None:
        self._record(self.steps, what, step or self.step_id, by, detail)

    def record_at(self, depth: int, what: str, /, by: Sequence[Person] = (), **detail: Any) -> None:
        """About the step of the frame at this depth, which may be a caller's."""
        steps = self.steps[: depth + 1]
        self._record(steps, what, steps[-1].id, by, detail)

    def _record(
        self,
        steps: list[Step],
        what: str,
        step: str | None,
        by: Sequence[Person],
        detail: dict[str, Any],
    ) -> None:
        assert what in RECORDS, what
        self.run.records += 1
        visit = self.run.frames[len(steps) - 1].visit
        if step == steps[-1].id and visit and visit.item is not None:
            position = visit.following + len(visit.ahead) if visit.focus else visit.item
            detail = {"item": position + 1, "of": len(visit.items or ())} | detail
        if step == steps[-1].id:
            labels = {"tags": list(steps[-1].tags), "metadata": steps[-1].metadata}
            detail |= {name: value for name, value in labels.items() if value}
        self.run.unattended_size += len(to_json(detail).decode())
        self.effects.append(
            Record(
                question=self.run.questions,
                number=self.run.records,
                at=self.now,
                what=what,
                step=step,
                within=[caller.id for caller in steps[:-1]],
                by=list(by),
                detail=detail,
            )
        )

    def attended(self) -> None:
        self.run.attended_at = self.now
        self.run.unattended_steps = self.run.unattended_size = 0

    def count_step(self) -> None:
        self.run.unattended_steps += 1
        if self.run.unattended_steps > limits.UNATTENDED_STEPS:
            raise RunFailure(
                f"The run took {limits.UNATTENDED_STEPS} steps without an answer from anyone, "
                "which is the limit. Look for an endless loop in the skill, or retry to go on."
            )

    def is_permitted(self, kind: str, *names: str) -> bool:
        """`names` are the names of one thing. Without `permissions`, whatever the steps name is."""
        permissions = self.skill.permissions
        return not permissions or any(matches(name, getattr(permissions, kind)) for name in names)

    def check_permitted(self, kind: str, *names: str) -> None:
        if not self.is_permitted(kind, *names):
            raise RunFailure(
                f"{names[0]} is not under permissions.{kind} in {self.skill.id}, so it is refused."
            )

    def scope(self) -> dict[str, Any]:
        skill, frame, run = self.skill, self.frame, self.run
        builtins: dict[str, Any] = {
            "run": {
                "id": run.id,
                "requester": {**run.requester.brief(), "email": run.requester.email},
                "conversation": run.place.conversation,
                "surface": run.place.surface,
                "link": run.link,
            },
            "approvals": frame.approvals,
            "errors": frame.errors,
            "memory": frame.memory or {},
            "skill": {"id": skill.id, "name": skill.name, "version": skill.version},
            "currentStep": frame.index,
            "totalSteps": len(skill.steps),
            "startTime": int(self.run.started_at * 1000),
            "stepTimes": {id: s.ms for id, s in frame.steps.items() if s.ms is not None},
            "availableMcps": list(self.rules.servers),
            "workspaceFolder": self.rules.workspace,
        }
        builtins |= self._of_step(builtins["run"])
        scope = make_scope(builtins, frame.inputs, frame.outputs, int(self.now * 1000))
        return scope | {name: builtins[name] for name in {"item"} & builtins.keys()}

    def _of_step(self, run: dict[str, Any]) -> dict[str, Any]:
        frame, visit, names = self.frame, self.frame.visit, {}
        if visit and visit.items and not visit.done:
            names["item"] = visit.items[visit.position]
        if self.step.ref:
            names |= {"runtime_vars": frame.inputs, "prior_outputs": frame.outputs}
            names["client_context"] = run
        return names

    def render(
        self,
        template: str,
        what: str,
        failure: type[Exception] = StepFailure,
        *,
        strict: bool = True,
        **names: Any,
    ) -> str:
        with _blaming(what, failure), self._budget() as budget:
            return render(template, self.scope() | names, strict=strict, budget=budget)

    def holds(self, condition: str) -> bool:
        with self._budget() as budget:
            return holds(condition, self.scope(), budget)

    def evaluate(
        self, value: Any, what: str, failure: type[Exception] = StepFailure, **names: Any
    ) -> Any:
        """A value whose text, at any depth, is a template. Together they have one budget."""
        with _blaming(what, failure), self._budget() as budget:
            return fill(value, self.scope() | names, budget)

    @contextmanager
    def _budget(self) -> Iterator[Budget]:
        budget = Budget()
        try:
            yield budget
        finally:
            self.spent += budget.work


@contextmanager
def _blaming(what: str, failure: type[Exception]) -> Iterator[None]:
    try:
        yield
    except TemplateError as error:
        raise failure(
            f"Its {what} could not be filled in: {error} Correct the skill and start it again."
        ) from error
