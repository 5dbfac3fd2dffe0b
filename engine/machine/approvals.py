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
from engine.tools.fitting import Misfit, fit, mismatches
from engine.tools.types import Call

#: The one field of a proposal's Edit form.
RESULT = "result"
_REASON = Input(name="reason", prompt="What should change?")


def too_long_to_show(*calls: Call) -> str | None:
    size = sum(map(_size, calls))
    if size <= limits.CALL_SHOWN:
        return None
    return (
        f"The call has {size:,} characters, and a card can show {limits.CALL_SHOWN:,}. "
        "Nobody can approve what they cannot read, so it was not sent. Have it write less."
    )


def _size(call: Call) -> int:
    change = call.change
    shown = [v for name, v in call.arguments.items() if not (change and name in change.covers)]
    return sum(len(str(value)) for value in shown) + len(change.diff if change else "")


def can_share_card(turn: Turn) -> bool:
    """Whether the approval about to be asked can cover a `for_each`'s further calls too."""
    first, *more = turn.visit.calls
    if turn.step.type != "tool" or not (more and first.call) or first.unknown or first.effects:
        return False
    # A card has one form, and one set of terms.
    return not (turn.step.approval_varies or _editable(turn)) and bool(polls.needs(turn))


def _sharing(turn: Turn) -> list[Call]:
    found: list[Call] = []
    first, *more = turn.visit.calls
    if first.call and can_share_card(turn):
        room = limits.CALL_SHOWN - _size(first.call)
        for later in more[: limits.CALLS_PER_CARD - 1]:
            if later.call is None or (room := room - _size(later.call)) < 0:
                break
            if any(vote not in later.ballot.votes for vote in first.ballot.votes):
                # Someone has voted on a card that did not show it.
                break
            found.append(later.call)
    return found


def ask_to_approve(turn: Turn) -> None:
    """The visit's call, its proposed result, or else its start."""
    visit, pending = turn.visit, turn.pending_call
    shown: dict[str, Any] = {}
    if visit.done:
        shown = {"proposal": as_typed(visit.output)}
    elif visit.begun and pending and pending.call:
        if reason := too_long_to_show(pending.call):
            raise RunFailure(reason)
        shown = {"call": pending.call, "more_calls": _sharing(turn)}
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
    ask(turn, "approval", turn.step.description or turn.step.name or "", choices, **shown)


def _editable(turn: Turn) -> list[str]:
    pending, needed = turn.pending_call, polls.tally(turn).requirements
    if turn.visit.done:
        return gate.editable(needed, [RESULT], True)
    if not (pending and pending.call):
        return []
    by_default = pending.by_model or turn.step.run_mode == "propose"
    return gate.editable(needed, list(pending.call.arguments), by_default)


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
    elif choice.verb == "edit":
        _edit_proposal(turn, answer)
    else:
        reason = read_form(choice.fields, answer.values or {}).get("reason")
        polls.reject(turn, Settlement(how="rejected", by=[answer.person], reason=reason))


def _approve(turn: Turn, question: Question, person: Person) -> None:
    needs = polls.cast(turn, Vote(person=person))
    for later in turn.visit.calls[1 : 1 + len(question.more_calls)]:
        later.ballot = polls.ballot(turn).model_copy(deep=True)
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


def _edit_proposal(turn: Turn, answer: Answered) -> None:
    visit, schema = turn.visit, turn.step.output_schema
    value = _edited({RESULT: visit.output}, answer.values or {}, _editable(turn))[RESULT]
    results = [value] if visit.items is None else value
    if not isinstance(results, list) or len(results) != len(visit.results):
        raise InvalidValues({RESULT: f"Keep it a list of {len(visit.results)}, one for each item."})
    if schema is not None and (faults := [f for one in results for f in mismatches(one, schema)]):
        raise InvalidValues({RESULT: " ".join(faults)})
    flow.close_question(turn, Settlement(how="edited", by=[answer.person]), edited={RESULT: value})
    visit.results = results
    visit.ballot.votes, visit.ballot.deadlines = [Vote(person=answer.person)], []
    visit.editors.append(answer.person)
    if not polls.needs(turn):
        show_approved(turn)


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
