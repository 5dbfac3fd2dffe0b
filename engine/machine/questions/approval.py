"""Asking for an approval, and what each of its buttons does."""

from typing import Any

from engine.machine.events import Answered
from engine.machine.questions import (
    edits,
    outcomes,
    picking,
    polls,
    recount,
    shared_card,
    standing,
    verdicts,
)
from engine.machine.questions.asking import ask
from engine.machine.questions.model import Choice, Question, Settlement, Vote
from engine.machine.transition import RunFailure, Transition
from engine.skills.inputs import read_form
from engine.skills.model import MAX_INPUTS, Input

_REASON = Input(name="reason", prompt="What should change?")


def ask_to_approve(tx: Transition, settled: Settlement | None = None) -> None:
    """The visit's call, its proposed result, or else its start."""
    visit, pending = tx.visit, tx.pending_call
    shown: dict[str, Any] = {}
    if visit.done:
        shown = {"proposal": edits.as_typed(visit.output), "editors": [*visit.editors]}
    elif visit.begun and pending and pending.call:
        if reason := shared_card.too_long_to_show(pending.call):
            raise RunFailure(reason)
        shown = {"call": pending.call, "editors": [*pending.editors], **shared_card.further(tx)}
        shown["doubts"] = list(verdicts.on(tx, pending.call).doubts)
    choices = [
        Choice(label="Approve", verb="approve", tone="primary"),
        *standing.choices(tx),
        Choice(label="Reject", verb="reject", tone="danger"),
    ]
    if "call" in shown and polls.is_for_each_call(tx):
        choices.append(picking.choice([shown["call"], *shown.get("more_calls", ())]))
    names = edits.editable(tx)
    if names and shown.get("more_calls"):
        choices.append(Choice(label="Edit one by one", verb="split"))
    elif names:
        fields = [Input(name=name, required=False) for name in names[:MAX_INPUTS] if name]
        choices.append(Choice(label="Edit", verb="edit", fields=fields))
    route = polls.on_reject(tx)
    if (route and route.goto_step) or (pending and pending.by_model) or tx.run.is_relayed:
        choices.append(Choice(label="Revise", verb="reject", fields=[_REASON]))
    text = tx.step.description or tx.step.name or ""
    ask(tx, "approval", text, choices, settled=settled, **shown)


def show_if_approved(tx: Transition) -> None:
    """An edit that the editor's own vote approves still gets a card, so the final call is seen."""
    if not polls.needs(tx):
        ask_to_approve(tx, _approved(tx))


def take(tx: Transition, question: Question, answer: Answered) -> None:
    pending, choice = tx.pending_call, question.choices[answer.choice]
    if choice.verb == "pick" and not all(ticked := picking.ticks(question, answer)):
        picking.take(tx, question, answer.person, ticked)
        return
    if choice.verb in ("approve", "pick"):
        _approve(tx, question, answer)
    elif choice.verb == "split":
        shared_card.split(tx, answer.person)
    elif choice.verb == "edit" and pending:
        edits.edit_call(tx, pending, choice, answer)
    elif choice.verb == "edit":
        edits.edit_proposal(tx, answer)
        show_if_approved(tx)
    else:
        reason = read_form(choice.fields, answer.values or {}).get("reason")
        polls.reject(tx, Settlement(how="rejected", by=[answer.person], reason=reason))
    outcomes.follow(tx, question)


def _approve(tx: Transition, question: Question, answer: Answered) -> None:
    person, meets = answer.person, question.choices[answer.choice].meets
    has_lapsed = recount.drop_lapsed_votes(tx)
    needs = polls.cast(tx, Vote(person=person, at=tx.now, meets=meets), after_lapse=has_lapsed)
    shared_card.copy_votes(tx, question)
    if not needs:
        standing.grant(tx, question, answer.place)
        tx.close_question(_approved(tx))
    elif polls.were_asked(question, needs):
        tx.record("voted", by=[person], **(question.call.exactly() if question.call else {}))
        polls.show_votes(tx, question, needs)
    else:
        voters = tx.run.ballot.voters()
        tx.close_question(Settlement(how="voted", by=voters))


def _approved(tx: Transition) -> Settlement:
    voters = tx.run.ballot.voters()
    polls.decide(tx, "approved", voters)
    return Settlement(how="approved", by=voters)
