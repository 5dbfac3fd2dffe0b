"""Asking for an approval, and what Approve, Reject, Revise and Edit do."""

import json
from collections.abc import Mapping
from typing import Any

from engine import limits
from engine.approvals import gate
from engine.machine import flow, polls
from engine.machine.effects import QuestionCard
from engine.machine.events import Answered
from engine.machine.questions import ask
from engine.machine.run import Choice, PendingCall, Question, Settlement, Vote
from engine.machine.turn import RunFailure, Turn
from engine.people import Person
from engine.refusal import InvalidValues, Refused
from engine.skills.inputs import read_form
from engine.skills.model import MAX_INPUTS, Input
from engine.tools.fitting import Misfit, fit
from engine.tools.types import Call

_REASON = Input(name="reason", prompt="What should change?")


def too_long_to_show(call: Call) -> str | None:
    change = call.change
    shown = [v for name, v in call.arguments.items() if not (change and name in change.covers)]
    size = sum(len(str(value)) for value in shown) + len(change.diff if change else "")
    if size <= limits.CALL_SHOWN:
        return None
    return (
        f"The call has {size:,} characters, and a card can show {limits.CALL_SHOWN:,}. "
        "Nobody can approve what they cannot read, so it was not sent. Have it write less."
    )


def ask_to_approve(turn: Turn) -> None:
    """The visit's call, or with none, the step's start."""
    pending = turn.pending_call
    call = pending.call if pending else None
    if call and (reason := too_long_to_show(call)):
        raise RunFailure(reason)
    choices = [
        Choice(label="Approve", verb="approve", tone="primary"),
        Choice(label="Reject", verb="reject", tone="danger"),
    ]
    if names := _editable(turn):
        fields = [Input(name=name, required=False) for name in names[:MAX_INPUTS] if name]
        choices.append(Choice(label="Edit", verb="edit", fields=fields))
    route = polls.on_reject(turn)
    if (route and route.goto_step) or (pending and pending.by_model):
        choices.append(Choice(label="Revise", verb="reject", fields=[_REASON]))
    ask(turn, "approval", turn.step.description or "", choices, call=call)


def _editable(turn: Turn) -> list[str]:
    pending = turn.pending_call
    if not (pending and pending.call):
        return []
    needed = polls.tally(turn).requirements
    return gate.editable(needed, list(pending.call.arguments), pending.by_model)


def show_approved(turn: Turn) -> None:
    """An edit that the editor's own vote approves still gets a card, so the final call is seen."""
    box = polls.ballot(turn)
    # Asked as if nobody had voted, so that the card goes wherever the first one went.
    votes, box.votes = box.votes, []
    ask_to_approve(turn)
    box.votes = votes
    turn.effects.pop()
    question = turn.run.question
    assert question
    _approved(turn)
    turn.effects.pop()
    turn.post(QuestionCard(question=question))


def take_vote(turn: Turn, question: Question, choice: Choice, answer: Answered) -> None:
    pending = turn.pending_call
    if choice.verb == "approve":
        _approve(turn, question, answer.person)
    elif choice.verb == "edit" and pending:
        _edit(turn, pending, choice, answer)
    else:
        reason = read_form(choice.fields, answer.values or {}).get("reason")
        polls.reject(turn, Settlement(how="rejected", by=[answer.person], reason=reason))


def _approve(turn: Turn, question: Question, person: Person) -> None:
    needs = polls.cast(turn, Vote(person=person))
    if not needs:
        _approved(turn)
    elif polls.were_asked(question, needs):
        turn.record("voted", by=[person], **(question.call.exactly() if question.call else {}))
        polls.show_votes(turn, question, needs)
    else:
        voters = polls.ballot(turn).voters()
        flow.close_question(turn, Settlement(how="voted", by=voters))


def _approved(turn: Turn) -> None:
    voters = polls.ballot(turn).voters()
    polls.decide(turn, "approved", voters)
    flow.close_question(turn, Settlement(how="approved", by=voters))


def _edit(turn: Turn, pending: PendingCall, choice: Choice, answer: Answered) -> None:
    call = pending.call
    assert call
    offered = [field.name for field in choice.fields]
    # The rules may have tightened since the card was posted.
    allowed = [name for name in _editable(turn) if name in offered]
    arguments = _edited(call.arguments, answer.values or {}, allowed)
    try:
        arguments = fit(arguments, call.tool.parameters)
    except Misfit as misfit:
        errors = misfit.errors.items()
        raise InvalidValues({n if n in offered else offered[0]: e for n, e in errors}) from None
    flow.close_question(turn, Settlement(how="edited", by=[answer.person]), edited=arguments)
    pending.arguments, pending.before_edit, pending.call = arguments, call, None
    pending.ballot.votes, pending.ballot.deadlines = [Vote(person=answer.person)], []
    pending.editors.append(answer.person)


def as_typed(value: Any) -> str:
    """An argument as it appears in the Edit form."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def _edited(
    arguments: Mapping[str, Any], typed: Mapping[str, str], allowed: list[str]
) -> dict[str, Any]:
    edited = dict(arguments)
    for name, text in typed.items():
        # Forms drop outer line breaks and change line endings, which is no edit.
        if name in arguments and _loosely(text) == _loosely(as_typed(arguments[name])):
            continue
        if name not in allowed:
            raise Refused(f'"{name}" cannot be edited.')
        if "\r\n" in as_typed(arguments[name]):
            text = text.replace("\r\n", "\n").replace("\n", "\r\n")
        try:
            edited[name] = text if isinstance(arguments[name], str) else _read_json(text)
        except (ValueError, RecursionError):
            raise InvalidValues({name: "Write this as JSON, like the value it replaces."}) from None
    return edited


def _loosely(text: str) -> str:
    return text.replace("\r\n", "\n").strip("\n")


def _read_json(text: str) -> Any:
    value = json.loads(text)
    json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    return value
