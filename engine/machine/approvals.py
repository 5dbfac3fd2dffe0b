"""Asking for the approval of a call, and what Approve, Reject, Revise and Edit do."""

import json
from collections.abc import Mapping
from typing import Any

from engine import limits
from engine.approvals import gate
from engine.approvals.terms import Approval
from engine.machine import flow
from engine.machine.effects import QuestionCard
from engine.machine.events import Answered
from engine.machine.questions import ask
from engine.machine.run import Ballot, Choice, Ending, PendingCall, Settlement
from engine.machine.turn import RunFailure, Turn
from engine.people import Person
from engine.refusal import InvalidValues, Refused
from engine.skills.inputs import read_form
from engine.skills.model import MAX_INPUTS, Input
from engine.tools.fitting import Misfit, fit
from engine.tools.types import Call, ToolResult

_REASON = Input(name="reason", prompt="What should change?")


def _needed(turn: Turn, pending: PendingCall) -> list[Approval]:
    assert pending.call
    tool = pending.call.tool
    # On an llm step, `approval` is about writes only.
    own = None if pending.by_model and tool.read_only else turn.step.approval
    return gate.requirements(tool, turn.chain, own, turn.rules)


def is_approved(turn: Turn, pending: PendingCall) -> bool:
    return gate.is_met(_needed(turn, pending), pending.ballot.votes, turn.run.requester)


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


def ask_for_call(turn: Turn, pending: PendingCall, call: Call) -> None:
    if reason := too_long_to_show(call):
        raise RunFailure(reason)
    choices = [
        Choice(label="Approve", verb="approve", tone="primary"),
        Choice(label="Reject", verb="reject", tone="danger"),
    ]
    if names := gate.editable(_needed(turn, pending), list(call.arguments), pending.by_model):
        fields = [Input(name=name, required=False) for name in names[:MAX_INPUTS] if name]
        choices.append(Choice(label="Edit", verb="edit", fields=fields))
    if pending.by_model:
        choices.append(Choice(label="Revise", verb="reject", fields=[_REASON]))
    ask(turn, "approval", turn.step.description or "", choices, call=call)


def show_approved(turn: Turn, pending: PendingCall, call: Call) -> None:
    """An edit that the editor's own vote approves still gets a card, so the final call is seen."""
    ask_for_call(turn, pending, call)
    turn.effects.pop()
    question = turn.run.question
    assert question
    _approved(turn, pending)
    turn.post(QuestionCard(question=question))


def take_vote(turn: Turn, pending: PendingCall, choice: Choice, answer: Answered) -> None:
    if choice.verb == "approve":
        pending.ballot.votes.append(answer.person)
        _approved(turn, pending)
    elif choice.verb == "edit":
        _edit(turn, pending, choice, answer)
    else:
        reason = read_form(choice.fields, answer.values or {}).get("reason")
        _reject(turn, pending, answer.person, reason)


def _approved(turn: Turn, pending: PendingCall) -> None:
    flow.close_question(turn, Settlement(how="approved", by=pending.ballot.votes))


def _reject(turn: Turn, pending: PendingCall, person: Person, reason: str | None) -> None:
    flow.close_question(turn, Settlement(how="rejected", by=[person], reason=reason))
    if not pending.by_model:
        flow.end_run(turn, Ending(reason="rejected", by=person))
        return
    said = f" Their reason: {reason}" if reason else ""
    pending.unsent = "rejected"
    pending.result = ToolResult(text=f"{person.name} rejected this call.{said}", is_error=True)


def _edit(turn: Turn, pending: PendingCall, choice: Choice, answer: Answered) -> None:
    call = pending.call
    assert call
    offered = [field.name for field in choice.fields]
    # The rules may have tightened since the card was posted.
    allowed = gate.editable(_needed(turn, pending), offered, pending.by_model)
    arguments = _edited(call.arguments, answer.values or {}, allowed)
    try:
        arguments = fit(arguments, call.tool.parameters)
    except Misfit as misfit:
        errors = misfit.errors.items()
        raise InvalidValues({n if n in offered else offered[0]: e for n, e in errors}) from None
    flow.close_question(turn, Settlement(how="edited", by=[answer.person]), edited=arguments)
    pending.arguments, pending.before_edit, pending.call = arguments, call, None
    pending.ballot = Ballot(votes=[answer.person])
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
