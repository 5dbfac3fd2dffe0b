"""The machine's two entry points, `start` and `advance`, and what each event does.

- An event from a person that cannot apply raises `Refused`, and changes nothing.
- An event from a worker that comes twice or too late is ignored. Results are matched by effect id
  and answers by question number, never by step, because a goto revisits steps.
- After each event the run moves through every step that needs no outside work. If that takes
  long, it stops and asks to `Proceed` in another event.
"""

from collections.abc import Callable, Sequence
from typing import Any, assert_never

from engine.approvals import gate
from engine.approvals.rules import API, Rules
from engine.conversation import Turn
from engine.machine import (
    access,
    before_steps,
    chat_inputs,
    clean_up,
    credits,
    ending,
    events,
    failures,
    holds,
    lanes,
    naming,
    turns,
)
from engine.machine.effects import Effect, Remark, RunCard
from engine.machine.parts import copy_of
from engine.machine.questions import approval, asking, consulting, polls, recount, sign_in, standing
from engine.machine.questions.model import Kind, Question
from engine.machine.run import Ending, Run
from engine.machine.stepping import drive
from engine.machine.steps import ask, built_ins, calls, confirmation, llm
from engine.machine.transition import RunFailure, StepFailure, Transition
from engine.refusal import Refused
from engine.skills.conversational import binding, only_by_message
from engine.skills.model import Skill
from engine.skills.terms import listed

#: What an answer does, by the kind of question.
_TAKE: dict[Kind, Callable[[Transition, Question, events.Answered], None]] = {
    "inputs": asking.take,
    "start": before_steps.take_go_ahead,
    "price": credits.take,
    "confirmation": confirmation.take,
    "approval": approval.take,
    "outcome": calls.take,
    "ask": ask.take,
}


def start(
    skill: Skill, event: events.Started, now: float, rules: Rules
) -> tuple[Run, Sequence[Effect]]:
    requester, on_behalf_of, occasion = event.requester, event.on_behalf_of, event.occasion
    access.check_admitted(requester, rules)
    if skill.conversational and (requester.surface == API or occasion):
        raise Refused(only_by_message(skill.id))
    chosen = event.chosen
    via = binding(skill, chosen.via)
    if reason := access.why_not_run(
        requester, [skill.id], rules.for_run(via, lifts=True), owner=event.owner
    ):
        raise Refused(reason)
    for wanted in skill.memory:
        if reason := gate.why_not_read(wanted.collection, [skill.id], rules):
            raise Refused(reason)
    is_attended = requester.surface != API
    wanted_from = chat_inputs.wanted(skill, event.inputs).items()
    is_private = any(each.visibility == "private" for each in skill.with_called)
    is_private |= skill.conversational and chosen.is_private
    words = str(event.inputs.get(skill.inputs[0].name) or "") if skill.conversational else ""
    turn = event.turn or Turn(asked_in=event.place.conversation_key, at=now, opening=words)
    run = Run(
        id=event.run_id,
        digest=skill.digest,
        skill=skill.id,
        title=skill.name,
        requester=requester,
        on_behalf_of=on_behalf_of,
        owner=event.owner,
        is_direct=event.is_direct,
        account=rules.roster.account(requester),
        owed=list(event.owed),
        occasion=occasion,
        place=event.place,
        private=is_private,
        turn=turn if skill.conversational else None,
        transcript=None if is_private or skill.conversational else chosen.transcript,
        via=via,
        go_ahead=chosen.go_ahead,
        context={name: at for name, at in wanted_from if at != "thread" or not event.starts_thread},
        message=event.message,
        started_at=now,
        attended_at=now,
        frames=[before_steps.open_frame(skill, dict(event.inputs), is_attended)],
    )
    if hook := rules.hook_of(requester):
        # Nobody else could cancel or retry it before its first approval.
        run.approvers = sorted(listed(hook.approvers))
    tx = Transition(skill, run, now, rules)
    behalf: dict[str, Any] = {"on_behalf_of": on_behalf_of.id} if on_behalf_of else {}
    behalf |= {"owner": event.owner.name} if event.owner else {}
    why: dict[str, Any] = {"occasion": occasion} if occasion else {}
    why |= {"chosen_by": chosen.via[-1]} if chosen.go_ahead != "given" else {}
    tx.record("started", by=[requester], inputs=dict(tx.frame.inputs), **behalf, **why)
    chat_inputs.retitle(tx)
    holds.ask_at_start(tx)
    tx.post(RunCard())
    return run, tx.effects


def advance(
    skill: Skill, run: Run, event: events.Event, now: float, rules: Rules
) -> tuple[Run, Sequence[Effect]]:
    """The run after the event, and what is to be done. No effects means that nothing changed."""
    tx = Transition(skill, copy_of(run), now, rules)
    if effect := getattr(event, "effect", None):
        lanes.turn_to(tx, effect)
    with failures.handled(tx):
        _apply(tx, event)
    drive(tx)
    holds.follow(tx, run)
    turns.follow(tx)
    if tx.effects and tx.run.thread and not run.turn and _outline(tx.run) != _outline(run):
        tx.edit(RunCard())
    return tx.run, tx.effects


def _outline(run: Run) -> tuple[object, ...]:
    """What can change on the run card."""
    root, question = run.frames[0], run.question
    steps = [(id, step.status) for id, step in root.steps.items()]
    at = (root.index, root.visit is None, root.summary, steps)
    waits = (question and (question.kind, question.poll), run.sleep_until, run.queued)
    return (run.thread, run.status, at, waits, run.closing, run.ended, run.failure)


def _apply(tx: Transition, event: events.Event) -> None:
    match event:
        case events.Placed():
            _placed(tx, event)
        case events.Undeliverable():
            _undeliverable(tx, event)
        case events.Misdirected():
            tx.record("misdirected", reason=event.reason)
            tx.post(Remark(text=event.reason, alert=True))
        case events.Answered():
            _answered(tx, event)
        case events.Purchased():
            credits.purchased(tx, event)
        case events.Retrieved():
            before_steps.retrieved(tx, event)
        case events.ModelReplied():
            credits.charge(tx, event.effect, event.completion.spend)
            if tx.accept(event.effect) and tx.frame.visit:
                llm.take_reply(tx, tx.frame.visit, event)
        case events.SummedUp():
            llm.take_summary(tx, event)
        case events.Served():
            built_ins.served(tx, event)
        case events.CallPrepared():
            calls.prepared(tx, event)
        case events.Consulted():
            consulting.consulted(tx, event)
        case events.StandingEnded():
            standing.end(tx, event)
        case events.StandingLapsed():
            standing.show_lapse(tx, event.standing)
        case events.AccountNeeded():
            sign_in.for_model(tx, event)
        case events.SignedIn():
            sign_in.signed_in(tx, event)
        case events.CallStarting():
            calls.starting(tx, event)
        case events.CallRefused():
            calls.refused(tx, event)
        case events.CallReturned():
            calls.returned(tx, event)
        case events.WorkFailed():
            _work_failed(tx, event)
        case events.PeopleFound():
            if tx.accept(event.effect):
                (naming.take_inputs if naming.unknown_inputs(tx) else ask.found)(tx, event)
        case events.LineSeen():
            holds.see_line(tx, event)
        case events.Replaced():
            holds.give_way(tx, event)
        case events.Deadlocked():
            holds.break_circle(tx, event)
        case events.Proceeded():
            tx.accept(event.effect)
        case events.SetAside():
            _set_aside(tx, event)
        case events.Tick():
            _tick(tx)
        case events.RulesChanged():
            standing.follow_rules(tx)
            if question := tx.run.question:
                recount.follow_rules(tx, question, event.people)
        case events.Cancelled():
            _cancelled(tx, event)
        case events.Retried():
            _retried(tx, event)
        case _:
            assert_never(event)


def _work_failed(tx: Transition, event: events.WorkFailed) -> None:
    pending = tx.pending_call
    credits.charge(tx, event.effect, event.spend)
    if event.effect in tx.run.sendings:
        calls.lost(tx, event.effect, event.message)
    elif not tx.accept(event.effect):
        return
    elif event.final:
        raise RunFailure(event.message)
    elif pending:
        calls.failed(tx, pending, event.message)
    else:
        tx.record("model_failed", message=event.message)
        raise StepFailure(event.message)


def _set_aside(tx: Transition, event: events.SetAside) -> None:
    run, effect = tx.run, event.effect
    is_over = run.ended or effect not in (None, run.awaiting)
    if effect is not None and (event.cleans_up or is_over or effect in run.sendings):
        _work_failed(tx, events.WorkFailed(effect, event.message, final=True))
    elif is_over:
        tx.post(Remark(text=event.message, alert=True))
    else:
        for sent in [each for each in run.awaited if each in run.sendings]:
            # Or Retry would send it again as if it had never gone out.
            lanes.turn_to(tx, sent)
            calls.lost(tx, sent, "The run failed while it was under way.")
        if event.cleans_up:
            raise RunFailure(event.message)
        ending.fail_at_once(tx, event.message)


def _placed(tx: Transition, event: events.Placed) -> None:
    run = tx.run
    if run.thread == event.thread:
        return
    moved = run.place.thread and run.place.thread != event.thread.thread and not run.private
    if run.thread or (moved and not run.turn):
        tx.post(Remark(text="This run had to leave the thread where it started.", alert=True))
    if not run.thread:
        turns.placed(tx, event)
    # The only other conversation that a run moves to.
    run.is_direct |= event.place.conversation_key != run.place.conversation_key
    run.place, run.thread, run.link = event.place, event.thread, event.link
    tx.record("placed", thread=event.thread.model_dump())
    chat_inputs.supply(tx, event.context.texts)
    for note in event.context.notes:
        tx.post(Remark(text=note))


def _undeliverable(tx: Transition, event: events.Undeliverable) -> None:
    run = tx.run
    if event.question is None:
        if run.thread is None and not run.ended:
            raise RunFailure(event.reason)
    elif run.question and run.question.number == event.question:
        if not event.in_part:
            raise RunFailure(f"Its question could not be shown. {event.reason}")
        who = "those asked" if run.question.survey else "approvers"
        text = f"A copy of the card was not posted; {who} can use inbox. {event.reason}"
        tx.post(Remark(text=text, alert=True))


def _answered(tx: Transition, answer: events.Answered) -> None:
    run, question, person = tx.run, tx.run.question, answer.person
    access.check_admitted(person, tx.rules)
    if question is None or question.number != answer.question:
        raise asking.NotOpen
    if answer.in_words and not question.is_open_to_words:
        raise Refused("Words cannot answer that. Use the buttons on its card.")
    if not 0 <= answer.choice < len(question.choices):
        raise Refused("That is not one of the question's options.")
    choice = question.choices[answer.choice]
    needs = polls.needs(tx, answer.choice if question.kind == "confirmation" else 0)
    # If the rules no longer need a vote, whoever was asked may still settle it.
    needs = needs or (question.poll.needs if question.poll else [])
    if question.kind == "confirmation" and tx.step.options[answer.choice].action == "abort":
        # It has no votes of its own, so it would never reach a later stage's people.
        needs = needs + [need for need in polls.needs(tx) if need not in needs]
    counting = polls.tally(tx)
    if question.kind == "approval" and choice.verb != "approve" and question.poll:
        # Whoever was asked may object until it is settled, even if their part of it is met.
        in_force = [stage for stages in counting.requirements for stage in stages]
        needs = needs + [need for need in question.poll.asked if need.terms in in_force]
    displaced = (
        choice.verb == "approve"
        and not polls.were_asked(question, needs)
        and not any(counting.qualifies(need, person) for need in needs)
    )
    if displaced and question.poll:
        needs = question.poll.needs
    access.check_may_answer(run, question, choice, counting, needs, person, answer.place)
    if tx.now >= question.expires_at:
        raise Refused("That question has expired.")
    if displaced:
        # A mere refusal would leave the run waiting for people whom nobody has asked.
        tx.stop_waiting(polls.RULES_CHANGED)
        return
    if choice.fields and answer.values is None:
        raise asking.FormNeeded(choice)
    tx.attended()
    tx.record("chose", by=[person], label=choice.label, values=dict(answer.values or {}))
    _TAKE[question.kind](tx, question, answer)


def _tick(tx: Transition) -> None:
    if tx.run.ended:
        return
    failures.time_out(tx)
    tx.wake()
    llm.break_silence(tx)
    if (question := tx.run.question) is None:
        return
    if question.survey:
        ask.tick(tx, question, question.survey)
    elif tx.now < question.expires_at:
        if question.poll:
            polls.nudge(tx, question, question.poll)
    elif question.poll and question.poll.times_out:
        polls.reject(tx, polls.expiry(tx))
    else:
        tx.close_question(polls.expiry(tx))
        ending.end_run(tx, Ending(reason="expired"))


def _cancelled(tx: Transition, event: events.Cancelled) -> None:
    run, person = tx.run, event.person
    access.check_may_manage(run, person, tx.rules)
    if run.ended:
        raise Refused(f"That run has already ended: its status is {run.status}.")
    if event.force and not access.is_admin(person, tx.rules):
        raise Refused("Only admins can end a run by force. Leave that word out, or ask one.")
    tx.attended()
    (ending.force if event.force else ending.cancel)(tx, Ending(reason="cancelled", by=person))


def _retried(tx: Transition, event: events.Retried) -> None:
    run, person = tx.run, event.person
    access.check_may_manage(run, person, tx.rules)
    if run.status != "failed":
        raise Refused(f"Only a failed run can be retried, and that one is {run.status}.")
    if event.failure not in (0, run.failures):
        raise Refused("That failure has been retried. The run has failed again since: see why.")
    if not (run.closing or run.is_resumable):
        raise Refused("The skill itself failed that run, and would do so again. Start it again.")
    tx.attended()
    if (told := ending.farewell(run, is_retried=True)).number and run.thread:
        tx.edit(told)
    tx.reopen()
    run.relayed = None
    if run.closing:
        clean_up.reopen(tx, run.closing)
    holds.ask_again(tx)
    clean_up.forget_votes(run.frames)
    failures.resume(tx, 0)
    tx.record("retried", by=[person])
    tx.post(Remark(text=f"{person.name} retried the run.") if run.thread else RunCard())
