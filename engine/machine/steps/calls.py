"""One tool call, from its arguments to its result.

    prepare -> approve -> commit as started -> send -> result
                                                    -> outcome unknown -> a person decides

A write is in `Run.sendings` from before it is sent until its result is known, whatever becomes of
the run meanwhile. That is what keeps it from being sent twice, and its result from being lost.
"""

import json
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from engine.machine import access, clean_up, events, holds, lanes, turns
from engine.machine.effects import CallTool, PrepareCall, Remark, Written
from engine.machine.questions import (
    approval,
    consulting,
    outcomes,
    polls,
    recount,
    shared_card,
    sign_in,
    standing,
    verdicts,
)
from engine.machine.questions.asking import ask
from engine.machine.questions.model import Choice, Question, Settlement
from engine.machine.run import Sending
from engine.machine.transition import RunFailure, Transition
from engine.machine.visit import Ballot, PendingCall
from engine.tools.types import Call, Tool, ToolResult

SENDER_GONE = "The process that was sending it has stopped, or cannot be reached."
_OUTCOMES = [
    Choice(label="It happened", verb="happened"),
    Choice(label="Run it again", verb="again"),
    Choice(label="Stop", verb="stop", tone="danger"),
]


def move(tx: Transition, pending: PendingCall) -> None:
    """Ask for whatever stands between a call and its result."""
    call = pending.call
    if call:
        tx.check_permitted("tools", *names_of(tx, call.tool), pending.name)
    if call is None:
        name, arguments = pending.name, pending.arguments
        blind = not access.may_see_old_content(tx.run.requester, tx.chain, name, tx.rules)
        tx.work(PrepareCall(id=tx.next_id(), name=name, arguments=arguments, blind=blind))
    elif pending.unknown:
        brief = Call(tool=call.tool, arguments={"…": "too long to show"})
        shown = brief if shared_card.too_long_to_show(call) else call
        ask(tx, "outcome", pending.unknown, _OUTCOMES, call=shown)
    elif reason := verdicts.denial(tx, pending):
        tx.record("denied", reason=reason, **call.exactly())
        outcomes.tell_unsent(tx, reason)
        pending.unsent, pending.result = "denied", ToolResult(text=reason, is_error=True)
    elif not _passes_gate(tx):
        approval.ask_to_approve(tx)
    else:
        covering = [voter for each in standing.met(tx).values() for voter in each.voters]
        voters = pending.ballot.voters() or covering
        if voters or not pending.by_model:
            polls.decide(tx, "approved" if voters else "not_needed", voters)
        pending.effects.append(tx.next_id())
        if not _in_doubt(tx, pending):
            pending.original = pending.effects[-1]
        tx.work(
            CallTool(
                id=pending.effects[-1],
                call=_keyed(tx, pending, call),
                timeout=tx.step.timeout,
                inquiry=consulting.before_sending(tx),
            )
        )


def names_of(tx: Transition, tool: Tool) -> list[str]:
    """A model's call has the full name, where the step may have the bare one."""
    names = [tx.skill.tool_for(name)[0] for name in tx.step.tools]
    return [tool.name, *(name for name in names if tool.name.endswith(f"_{name}"))]


def _keyed(tx: Transition, pending: PendingCall, call: Call) -> Call:
    identity = json.dumps([tx.run.id, pending.original, call.exactly()], sort_keys=True)
    return call.model_copy(update={"idempotency_key": str(uuid5(NAMESPACE_OID, identity))})


def _passes_gate(tx: Transition, people: events.People | None = None) -> bool:
    """Whether the call has the votes that it needs now. Fails the run if none could be enough."""
    recount.check_requester(tx, people)
    recount.drop_lapsed_votes(tx, people)
    return not (verdicts.denial(tx, tx.pending_call) or polls.needs(tx))


def prepared(tx: Transition, event: events.CallPrepared) -> None:
    pending = tx.pending_call
    if not (tx.accept(event.effect) and pending):
        return
    call, shown = event.call, pending.before_edit
    tx.record("prepared", **call.tool.model_dump(exclude={"description"}))
    if shown and (reason := shared_card.too_long_to_show(call)):
        _undo_edit(tx, pending, shown, reason)
        return
    pending.call, pending.before_edit = call, None
    change, seen = call.change, shown.change if shown else None
    if change and seen and (change.basis not in (None, seen.basis) or not change.covers):
        # The edit changes old content in a way that the editor has not seen.
        pending.ballot.votes = []
    elif shown:
        approval.show_if_approved(tx)


def _undo_edit(tx: Transition, pending: PendingCall, shown: Call, reason: str) -> None:
    tx.post(Remark(text=f"The edit was not applied. {reason}"))
    pending.call, pending.arguments, pending.before_edit = shown, shown.arguments, None
    pending.ballot.votes = []
    pending.editors.pop()


def starting(tx: Transition, event: events.CallStarting) -> None:
    run, pending = tx.run, tx.pending_call
    if _has_other_sender(tx, event) or event.effect in run.sendings:
        return
    if run.awaiting != event.effect or not (pending and pending.call):
        return
    call = pending.call
    # The operator may have changed their mind while the run waited.
    call.tool.read_only = call.tool.read_only and event.read_only
    consulting.refresh(tx, event)
    if lanes.is_halted(tx) or not _passes_gate(tx, event.people):
        tx.record("held_back")
        tx.accept(event.effect)
        pending.effects.remove(event.effect)
    elif not call.tool.read_only:
        first = pending.effects[0]
        run.sendings[event.effect] = Sending(
            token=event.token,
            tool=call.tool.name,
            step=tx.step.id,
            repeats=None if first == event.effect else first,
        )
        standing.announce(tx, pending)
        detail = call.exactly() | standing.cited(tx)
        tx.record("write_started", by=pending.ballot.voters(), **detail)
        pending.sent += 1


def _has_other_sender(tx: Transition, event: events.CallStarting | events.CallRefused) -> bool:
    """Whether an earlier worker started this write. If so, its outcome is now unknown."""
    sending = tx.run.sendings.get(event.effect)
    if sending and sending.token != event.token:
        lost(tx, event.effect, SENDER_GONE)
        return True
    return False


def refused(tx: Transition, event: events.CallRefused) -> None:
    """The call was not sent by this worker."""
    run, pending = tx.run, tx.pending_call
    if _has_other_sender(tx, event):
        return
    if sending := run.sendings.pop(event.effect, None):
        tx.record("write_not_sent", sending.step, tool=sending.tool, reason=event.message)
        if pending and pending.unknown and not _in_doubt(tx, pending):
            tx.close_question(Settlement(how="withdrawn", reason="It was never sent."))
            pending.unknown = None
            tx.await_result(event.effect)
        elif sending.lost:
            # Someone may have said that it happened.
            text = f"The sending of {sending.tool} whose outcome was unknown never went out."
            tx.post(Remark(text=text, alert=True))
    if not (tx.accept(event.effect) and pending) or pending.result:
        return
    if sending and pending.sent:
        pending.sent -= 1
    if event.sign_in or event.again:
        pending.effects = [effect for effect in pending.effects if effect != event.effect]
        if event.sign_in and not run.ended:
            sign_in.wait_for(tx, event.sign_in)
        return
    if not tx.visit.focus:
        tx.record("not_sent", why=event.why, message=event.message)
    if event.why == "outdated":
        tx.post(Remark(text=event.message))
        tx.count_step()
        pending.call, pending.ballot = None, Ballot()
    elif pending.before_edit:
        _undo_edit(tx, pending, pending.before_edit, event.message)
    else:
        pending.unsent = event.why
        pending.result = ToolResult(text=event.message, is_error=True)


def failed(tx: Transition, pending: PendingCall, message: str) -> None:
    """Work on the call gave no result, and no write had started."""
    if pending.call and pending.call.tool.read_only:
        tx.record("read_failed", message=message)
    else:
        pending.unsent = "failed"
        if not tx.visit.focus:
            tx.record("not_sent", why=pending.unsent, message=message)
    pending.result = ToolResult(text=message, is_error=True)


def returned(tx: Transition, event: events.CallReturned) -> None:
    run, result = tx.run, event.result
    sending = run.sendings.pop(event.effect, None)
    pending = _owner(tx, event.effect)
    outcome: dict[str, Any] = {"is_error": result.is_error, "result": result.text}
    if result.value not in (None, result.text):
        outcome["value"] = result.value
    if sending:
        is_stopped = run.closing and not tx.cleaning
        tx.record("write_finished", sending.step, tool=sending.tool, **outcome)
        if run.is_relayed and run.ended:
            run.relayed = result
        if run.turn and (run.ended or not pending):
            turns.note_late_result(tx, sending.tool, result)
        if not result.is_error:
            tx.post(Written(tool=sending.tool, file=result.file))
            _warn_of_two_successes(tx, event.effect, sending)
            if pending:
                clean_up.note_write(tx)
            if run.ended or not (pending or clean_up.will_clean_up_after(tx, sending)):
                clean_up.report_late_write(tx, sending)
            _settle_shelved(tx, event)
        elif run.ended or is_stopped or not pending or _in_doubt(tx, pending):
            why = "" if run.turn else f" {result.text}"  # A turn's results are its sender's alone.
            tx.post(Remark(text=f"The write {sending.tool} failed.{why}", alert=True))
    elif run.awaiting == event.effect and pending and pending.call:
        tx.record("read", **pending.call.exactly(), **outcome, **standing.cited(tx))
    else:
        return
    was_awaited = tx.accept(event.effect)
    if pending and not (result.is_error and _in_doubt(tx, pending)):
        # A late result also settles the question of its outcome, or stops a second sending.
        tx.close_question(Settlement(how="withdrawn", reason="The result has come."))
        outcomes.tell_result(tx, pending, result)
        _settle(pending, result)
        # One that has started is still waited for, or a clean-up could overtake it.
        if run.awaiting and run.awaiting not in run.sendings:
            tx.accept(run.awaiting)
    elif pending and was_awaited:
        # Its approval is used up, and the earlier sending may still have happened.
        pending.unknown = "It failed when it was run again, and the first sending has no result."
        pending.ballot = Ballot()


def _warn_of_two_successes(tx: Transition, effect: int, sending: Sending) -> None:
    for each, other in tx.run.sendings.items():
        other.is_surplus |= (other.repeats or each) == (sending.repeats or effect)
    if sending.is_surplus:
        message = (
            f"{sending.tool} was carried out more than once: it was run again, and the sending "
            "whose outcome was unknown succeeded too. Check for a duplicate."
        )
        tx.post(Remark(text=message, alert=True))


def _settle(pending: PendingCall, result: ToolResult) -> None:
    pending.unknown, pending.result = None, result.model_copy(update={"file": None})


def _settle_shelved(tx: Transition, event: events.CallReturned) -> None:
    """A failed clean-up's write has succeeded after all, so Retry must not offer it again."""
    run = tx.run
    for frame in (*run.frames, *(run.closing.left if run.closing else ())):
        for shelved in frame.shelved.values():
            visit = shelved.children[-1].visit if shelved.children else shelved.visit
            for pending in visit.open_calls() if visit else ():
                if event.effect in pending.effects and not pending.result:
                    _settle(pending, event.result)


def lost(tx: Transition, effect: int, reason: str) -> None:
    """A write was sent, or may have been, and no result came."""
    sending = tx.run.sendings[effect]
    if sending.lost:
        return
    sending.lost = True
    tx.record("write_unknown", sending.step, tool=sending.tool, reason=reason)
    pending = _owner(tx, effect)
    if pending:
        outcomes.tell_unknown(tx, pending)
    if tx.accept(effect) and pending:
        pending.unknown, pending.ballot = reason, Ballot()
    else:
        text = f"Outcome unknown: {sending.tool} may or may not have been carried out. {reason}"
        tx.post(Remark(text=text, alert=True))


def take(tx: Transition, question: Question, answer: events.Answered) -> None:
    pending, choice, person = tx.pending_call, question.choices[answer.choice], answer.person
    assert pending
    tx.close_question(Settlement(how="answered", label=choice.label, by=[person]))
    if choice.verb == "stop":
        # `unknown` stays, so Retry asks again.
        raise RunFailure(f"{person.name} stopped the run, since a write's outcome is unknown.")
    pending.unknown = None
    if choice.verb == "happened":
        pending.result = ToolResult(text=f"No result came, but {person.name} says it happened.")
        outcomes.tell_result(tx, pending, pending.result)
        clean_up.note_write(tx)
        clean_up.report_no_result(tx)
        holds.vouch(tx, pending.effects)
    else:
        pending.call, pending.ballot = None, Ballot()


def _in_doubt(tx: Transition, pending: PendingCall) -> bool:
    """Whether some sending of this call still has no result."""
    return any(effect in tx.run.sendings for effect in pending.effects)


def _owner(tx: Transition, effect: int) -> PendingCall | None:
    pending = tx.pending_call
    return pending if pending and effect in pending.effects and not pending.result else None
