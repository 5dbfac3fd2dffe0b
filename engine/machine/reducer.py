"""A run's transitions.

    running    -> waiting     a question is asked
    waiting    -> running     it is answered
    running    -> completed   the last step is left and the summary rendered
    waiting    -> aborted     an abort option, a rejection, or the question expires
    either     -> cancelled   a person cancels
    running    -> running     any of those endings first runs the `always` steps that it owes
    either     -> failed      a step fails, or a question cannot be shown
    failed     -> running     a person retries

The rules:
- An event from a person that cannot apply raises `Refused`, and changes nothing.
- An event from a worker that comes twice or too late is ignored. Results are matched by effect id
  and answers by question number, never by step, because a goto revisits steps.
- After each event the run moves through every step that needs no outside work.
"""

from collections.abc import Sequence
from typing import Any, assert_never

from engine.approvals import gate
from engine.approvals.rules import API, Rules
from engine.machine import (
    access,
    before_steps,
    chat_inputs,
    clean_up,
    credits,
    ending,
    events,
    failures,
)
from engine.machine.effects import Effect, Remark, RunCard
from engine.machine.questions import approval, asking, polls
from engine.machine.run import Ending, Run, Settlement
from engine.machine.stepping import drive
from engine.machine.steps import calls, confirmation, llm
from engine.machine.transition import RunFailure, StepFailure, Turn
from engine.people import Person
from engine.refusal import Refused
from engine.skills.model import Skill


def start(
    skill: Skill, event: events.Started, now: float, rules: Rules
) -> tuple[Run, Sequence[Effect]]:
    requester, on_behalf_of, occasion = event.requester, event.on_behalf_of, event.occasion
    access.check_admitted(requester, rules)
    if reason := access.why_not_run(requester, [skill.id], rules):
        raise Refused(reason)
    for wanted in skill.memory:
        if reason := gate.why_not_read(wanted.collection, [skill.id], rules):
            raise Refused(reason)
    is_attended = requester.surface != API
    run = Run(
        id=event.run_id,
        digest=skill.digest,
        skill=skill.id,
        title=skill.name,
        requester=requester,
        on_behalf_of=on_behalf_of,
        account=rules.roster.account(requester),
        owed=list(event.owed),
        occasion=occasion,
        place=event.place,
        private=any(each.visibility == "private" for each in skill.with_called),
        context=chat_inputs.wanted(skill, event.inputs),
        message=event.message,
        started_at=now,
        attended_at=now,
        frames=[before_steps.open_frame(skill, dict(event.inputs), is_attended)],
    )
    turn = Turn(skill, run, now, rules)
    behalf: dict[str, Any] = {"on_behalf_of": on_behalf_of.id} if on_behalf_of else {}
    why: dict[str, Any] = {"occasion": occasion} if occasion else {}
    turn.record("started", by=[requester], inputs=dict(turn.frame.inputs), **behalf, **why)
    chat_inputs.retitle(turn)
    turn.post(RunCard())
    return run, turn.effects


def advance(
    skill: Skill, run: Run, event: events.Event, now: float, rules: Rules
) -> tuple[Run, Sequence[Effect]]:
    """The run after the event, and what is to be done. No effects means that nothing changed."""
    # Through JSON because that is several times faster than a deep copy.
    turn = Turn(skill, Run.model_validate_json(run.model_dump_json()), now, rules)
    with failures.handled(turn):
        _apply(turn, event)
    drive(turn)
    if turn.effects and turn.run.thread and _outline(turn.run) != _outline(run):
        turn.edit(RunCard())
    return turn.run, turn.effects


def _outline(run: Run) -> tuple[object, ...]:
    """What can change on the run card."""
    root, question = run.frames[0], run.question
    steps = [(id, step.status) for id, step in root.steps.items()]
    at = (root.index, root.visit is None, root.summary, steps)
    waits = (question and (question.kind, question.poll), run.sleep_until)
    return (run.thread, run.status, at, waits, run.closing, run.ended, run.failure)


def _apply(turn: Turn, event: events.Event) -> None:
    match event:
        case events.Placed():
            _placed(turn, event)
        case events.Undeliverable():
            _undeliverable(turn, event)
        case events.Misdirected():
            turn.record("misdirected", reason=event.reason)
            turn.post(Remark(text=event.reason, alert=True))
        case events.Answered():
            _answered(turn, event)
        case events.Purchased():
            credits.purchased(turn, event)
        case events.Retrieved():
            before_steps.retrieved(turn, event)
        case events.ModelReplied():
            credits.charge(turn, event.effect, event.completion.spend)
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
    credits.charge(turn, event.effect, event.spend)
    if event.effect in turn.run.sendings:
        calls.lost(turn, event.effect, event.message)
    elif not turn.accept(event.effect):
        return
    elif event.final:
        raise RunFailure(event.message)
    elif pending:
        calls.failed(turn, pending, event.message)
    else:
        turn.record("model_failed", message=event.message)
        raise StepFailure(event.message)


def _placed(turn: Turn, event: events.Placed) -> None:
    run = turn.run
    if run.thread == event.thread:
        return
    moved = run.place.thread and run.place.thread != event.thread.thread and not run.private
    if run.thread or moved:
        turn.post(Remark(text="This run had to leave the thread where it started.", alert=True))
    run.place, run.thread, run.link = event.place, event.thread, event.link
    turn.record("placed", thread=event.thread.model_dump())
    chat_inputs.supply(turn, event.context.texts)
    for note in event.context.notes:
        turn.post(Remark(text=note))


def _undeliverable(turn: Turn, event: events.Undeliverable) -> None:
    run = turn.run
    if event.question is None:
        if run.thread is None and not run.ended:
            raise RunFailure(event.reason)
    elif run.question and run.question.number == event.question:
        if not event.in_part:
            raise RunFailure(f"Its question could not be shown. {event.reason}")
        text = f"A copy of the card was not posted; approvers can use inbox. {event.reason}"
        turn.post(Remark(text=text, alert=True))


def _answered(turn: Turn, answer: events.Answered) -> None:
    run, question, person = turn.run, turn.run.question, answer.person
    access.check_admitted(person, turn.rules)
    if question is None or question.number != answer.question:
        raise asking.NotOpen
    if not 0 <= answer.choice < len(question.choices):
        raise Refused("That is not one of the question's options.")
    choice = question.choices[answer.choice]
    needs = polls.needs(turn, answer.choice if question.kind == "confirmation" else 0)
    # If the rules no longer need a vote, whoever was asked may still settle it.
    needs = needs or (question.poll.needs if question.poll else [])
    if question.kind == "confirmation" and turn.step.options[answer.choice].action == "abort":
        # It has no votes of its own, so it would never reach a later stage's people.
        needs = needs + [need for need in polls.needs(turn) if need not in needs]
    counting = polls.tally(turn)
    displaced = (
        choice.verb == "approve"
        and not polls.were_asked(question, needs)
        and not any(counting.qualifies(need, person) for need in needs)
    )
    if displaced and question.poll:
        needs = question.poll.needs
    access.check_may_answer(run, question, choice, counting, needs, person, answer.place)
    if turn.now >= question.expires_at:
        raise Refused("That question has expired.")
    if displaced:
        # A mere refusal would leave the run waiting for people whom nobody has asked.
        reason = "The rules have changed, so it is asked again."
        turn.close_question(Settlement(how="withdrawn", reason=reason))
        return
    if choice.fields and answer.values is None:
        raise asking.FormNeeded(choice)
    turn.attended()
    turn.record("chose", by=[person], label=choice.label, values=dict(answer.values or {}))
    if question.kind == "inputs":
        asking.take_inputs(turn, choice, answer)
    elif question.kind == "price":
        credits.take_price(turn, choice, person)
    elif question.kind == "confirmation":
        confirmation.take(turn, question, answer)
    elif question.kind == "approval":
        approval.take_vote(turn, question, choice, answer)
    elif turn.pending_call:
        calls.take_outcome(turn, turn.pending_call, choice, person)


def _tick(turn: Turn) -> None:
    run = turn.run
    if run.ended:
        return
    failures.time_out(turn)
    if run.sleep_until and run.sleep_until <= turn.now:
        run.sleep_until = None
        turn.record("step_woken")
    question = run.question
    if question is None:
        return
    if turn.now < question.expires_at:
        if question.poll:
            polls.nudge(turn, question, question.poll)
    elif question.poll and question.poll.times_out:
        polls.reject(turn, Settlement(how="expired"))
    else:
        turn.close_question(Settlement(how="expired"))
        ending.end_run(turn, Ending(reason="expired"))


def _cancelled(turn: Turn, person: Person) -> None:
    run = turn.run
    access.check_may_manage(run, person, turn.rules)
    if run.ended:
        raise Refused(f"That run has already ended: its status is {run.status}.")
    turn.attended()
    ending.cancel(turn, Ending(reason="cancelled", by=person))


def _retried(turn: Turn, person: Person) -> None:
    run = turn.run
    access.check_may_manage(run, person, turn.rules)
    if run.status != "failed":
        raise Refused(f"Only a failed run can be retried, and that one is {run.status}.")
    turn.attended()
    run.status, run.failure, run.ended, run.ended_at = "running", None, None, None
    if run.closing:
        clean_up.reopen(turn, run.closing)
    failures.refresh(turn, 0, turn.now)
    turn.record("retried", by=[person])
    turn.post(Remark(text=f"{person.name} retried the run.") if run.thread else RunCard())
