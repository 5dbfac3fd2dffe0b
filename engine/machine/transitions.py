"""A run's transitions.

    running    -> waiting     a question is asked
    waiting    -> running     it is answered
    running    -> completed   the last step is left and the summary rendered
    waiting    -> aborted     an abort option, a rejection, or the question expires
    either     -> cancelled   a person cancels
    either     -> failed      a step fails, or a question cannot be shown
    failed     -> running     a person retries

The rules:
- An event from a person that cannot apply raises `Refused`, and changes nothing.
- An event from a worker that comes twice or too late is ignored. Results are matched by effect id
  and answers by question number, never by step, because a goto revisits steps.
- After each event the run moves through every step that needs no outside work.
"""

from collections.abc import Mapping, Sequence
from typing import Any, assert_never

from engine import access
from engine.machine import approvals, calls, events, flow, llm, questions
from engine.machine.effects import Effect, Remark, RunCard
from engine.machine.run import Ending, Frame, Run, Settlement, StepState
from engine.machine.stepping import drive, failures_handled
from engine.machine.turn import RunFailure, StepFailure, Turn
from engine.people import Person, Place
from engine.refusal import Refused
from engine.rules import Rules
from engine.skills.inputs import prepare
from engine.skills.model import Skill
from engine.tools.types import ToolResult


def start(
    skill: Skill,
    run_id: str,
    given: Mapping[str, Any],
    requester: Person,
    place: Place,
    now: float,
    rules: Rules,
) -> tuple[Run, Sequence[Effect]]:
    access.check_admitted(requester, rules)
    inputs, missing = prepare(skill.inputs, given)
    run = Run(
        id=run_id,
        digest=skill.digest,
        skill=skill.id,
        title=skill.name,
        requester=requester,
        place=place,
        started_at=now,
        attended_at=now,
        frames=[Frame(inputs=inputs, missing=[field.name for field in missing])],
    )
    turn = Turn(skill, run, now, rules)
    turn.record("started", by=[requester], inputs=dict(inputs))
    turn.post(RunCard())
    return run, turn.effects


def advance(
    skill: Skill, run: Run, event: events.Event, now: float, rules: Rules
) -> tuple[Run, Sequence[Effect]]:
    """The run after the event, and what is to be done. No effects means that nothing changed."""
    # Through JSON because that is several times faster than a deep copy.
    turn = Turn(skill, Run.model_validate_json(run.model_dump_json()), now, rules)
    with failures_handled(turn):
        _apply(turn, event)
    drive(turn)
    if turn.effects and turn.run.thread:
        turn.edit(RunCard())
    return turn.run, turn.effects


def _apply(turn: Turn, event: events.Event) -> None:
    match event:
        case events.Placed():
            _placed(turn, event)
        case events.Undeliverable():
            _undeliverable(turn, event)
        case events.Answered():
            _answered(turn, event)
        case events.ModelReplied():
            if turn.accept(event.effect) and turn.frame.visit:
                llm.take_reply(turn, turn.frame.visit, event)
        case events.CallPrepared():
            calls.prepared(turn, event)
        case events.CallStarting():
            calls.starting(turn, event)
        case events.CallRefused():
            calls.refused(turn, event)
        case events.CallReturned():
            calls.returned(turn, event)
        case events.WorkFailed():
            _work_failed(turn, event)
        case events.Tick():
            _tick(turn)
        case events.Cancelled():
            _cancelled(turn, event.person)
        case events.Retried():
            _retried(turn, event.person)
        case _:
            assert_never(event)


def _work_failed(turn: Turn, event: events.WorkFailed) -> None:
    pending = turn.pending_call
    if event.effect in turn.run.sendings:
        calls.lost(turn, event.effect, event.message)
    elif not turn.accept(event.effect):
        return
    elif pending:
        pending.result = ToolResult(text=event.message, is_error=True)
    else:
        raise StepFailure(event.message)


def _placed(turn: Turn, event: events.Placed) -> None:
    run = turn.run
    if run.thread == event.thread:
        return
    if run.thread or (run.place.thread and run.place.thread != event.thread.thread):
        turn.post(Remark(text="This run had to leave the thread where it started.", alert=True))
    run.place, run.thread = event.place, event.thread
    turn.record("placed", thread=event.thread.model_dump())


def _undeliverable(turn: Turn, event: events.Undeliverable) -> None:
    run = turn.run
    if event.question is None:
        if run.thread is None and not run.ended:
            raise RunFailure(event.reason)
    elif run.question and run.question.number == event.question:
        raise RunFailure(f"Its question could not be shown. {event.reason}")


def _answered(turn: Turn, answer: events.Answered) -> None:
    question = turn.run.question
    access.check_admitted(answer.person, turn.rules)
    if question is None or question.number != answer.question:
        raise questions.NotOpen
    access.check_may_answer(turn.run, question, answer.person, answer.place, turn.rules)
    if turn.now >= question.expires_at:
        raise Refused("That question has expired.")
    if not 0 <= answer.choice < len(question.choices):
        raise Refused("That is not one of the question's options.")
    choice = question.choices[answer.choice]
    if choice.fields and answer.values is None:
        raise questions.FormNeeded(choice)
    turn.attended()
    if question.kind == "inputs":
        questions.take_inputs(turn, choice, answer)
    elif question.kind == "confirmation":
        questions.take_confirmation(turn, choice, answer)
    elif question.kind == "approval" and turn.pending_call:
        approvals.take_vote(turn, turn.pending_call, choice, answer)
    elif turn.pending_call:
        calls.take_outcome(turn, turn.pending_call, choice, answer.person)


def _tick(turn: Turn) -> None:
    question = turn.run.question
    if question and turn.now >= question.expires_at:
        flow.close_question(turn, Settlement(how="expired"))
        flow.end_run(turn, Ending(reason="expired"))


def _cancelled(turn: Turn, person: Person) -> None:
    run = turn.run
    access.check_may_manage(run, person, turn.rules)
    if run.ended:
        raise Refused(f"That run has already ended: its status is {run.status}.")
    turn.attended()
    flow.end_run(turn, Ending(reason="cancelled", by=person))


def _retried(turn: Turn, person: Person) -> None:
    run = turn.run
    access.check_may_manage(run, person, turn.rules)
    if run.status != "failed":
        raise Refused(f"Only a failed run can be retried, and that one is {run.status}.")
    turn.attended()
    run.status, run.failure, run.ended, run.ended_at = "running", None, None, None
    if visit := turn.frame.visit:
        turn.frame.steps[turn.step.id] = StepState(status="active")
        visit.requests = 0
    turn.record("retried", by=[person])
    turn.post(Remark(text=f"{person.name} retried the run.") if run.thread else RunCard())
