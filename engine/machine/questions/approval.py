"""Asking for an approval, and what each of its buttons does."""

from typing import Any

from engine.machine.events import Answered
from engine.machine.questions import edits, polls, shared_card
from engine.machine.questions.asking import ask
from engine.machine.run import Choice, Question, Settlement, Vote
from engine.machine.transition import RunFailure, Turn
from engine.people import Person
from engine.skills.inputs import read_form
from engine.skills.model import MAX_INPUTS, Input

_REASON = Input(name="reason", prompt="What should change?")


def ask_to_approve(turn: Turn, settled: Settlement | None = None) -> None:
    """The visit's call, its proposed result, or else its start."""
    visit, pending = turn.visit, turn.pending_call
    shown: dict[str, Any] = {}
    if visit.done:
        shown = {"proposal": edits.as_typed(visit.output)}
    elif visit.begun and pending and pending.call:
        if reason := shared_card.too_long_to_show(pending.call):
            raise RunFailure(reason)
        shown = {"call": pending.call, **shared_card.further(turn)}
    choices = [
        Choice(label="Approve", verb="approve", tone="primary"),
        Choice(label="Reject", verb="reject", tone="danger"),
    ]
    names = edits.editable(turn)
    if names and shown.get("more_calls"):
        choices.append(Choice(label="Edit one by one", verb="split"))
    elif names:
        fields = [Input(name=name, required=False) for name in names[:MAX_INPUTS] if name]
        choices.append(Choice(label="Edit", verb="edit", fields=fields))
    route = polls.on_reject(turn)
    if (route and route.goto_step) or (pending and pending.by_model):
        choices.append(Choice(label="Revise", verb="reject", fields=[_REASON]))
    text = turn.step.description or turn.step.name or ""
    ask(turn, "approval", text, choices, settled=settled, **shown)


def show_if_approved(turn: Turn) -> None:
    """An edit that the editor's own vote approves still gets a card, so the final call is seen."""
    if not polls.needs(turn):
        ask_to_approve(turn, _approved(turn))


def take_vote(turn: Turn, question: Question, choice: Choice, answer: Answered) -> None:
    pending = turn.pending_call
    if choice.verb == "approve":
        _approve(turn, question, answer.person)
    elif choice.verb == "split":
        shared_card.split(turn, answer.person)
    elif choice.verb == "edit" and pending:
        edits.edit_call(turn, pending, choice, answer)
    elif choice.verb == "edit":
        edits.edit_proposal(turn, answer)
        show_if_approved(turn)
    else:
        reason = read_form(choice.fields, answer.values or {}).get("reason")
        polls.reject(turn, Settlement(how="rejected", by=[answer.person], reason=reason))


def _approve(turn: Turn, question: Question, person: Person) -> None:
    needs = polls.cast(turn, Vote(person=person))
    shared_card.copy_votes(turn, question)
    if not needs:
        turn.close_question(_approved(turn))
    elif polls.were_asked(question, needs):
        turn.record("voted", by=[person], **(question.call.exactly() if question.call else {}))
        polls.show_votes(turn, question, needs)
    else:
        voters = polls.ballot(turn).voters()
        turn.close_question(Settlement(how="voted", by=voters))


def _approved(turn: Turn) -> Settlement:
    voters = polls.ballot(turn).voters()
    polls.decide(turn, "approved", voters)
    return Settlement(how="approved", by=voters)
