"""Editing a call or a proposed result. The edit holds only the editor's vote."""

import json
from collections.abc import Mapping
from typing import Any

from engine.approvals import gate
from engine.machine.events import Answered
from engine.machine.questions import polls, verdicts
from engine.machine.questions.model import Choice, Settlement, Vote
from engine.machine.transition import Transition
from engine.machine.visit import PendingCall
from engine.refusal import InvalidValues, Refused
from engine.schemas.fitting import Misfit, fit, mismatches
from engine.tools.types import Call

#: The one field of a proposal's Edit form.
RESULT = "result"


def editable(tx: Transition) -> list[str]:
    pending, needed = tx.pending_call, polls.tally(tx).requirements
    if tx.visit.done:
        return gate.editable(needed, [RESULT], True)
    if not (pending and pending.call):
        return []
    by_default = pending.by_model or tx.run.is_relayed or tx.step.run_mode == "propose"
    return gate.editable(needed, list(pending.call.arguments), by_default)


def edit_call(tx: Transition, pending: PendingCall, choice: Choice, answer: Answered) -> None:
    call = pending.call
    assert call
    offered = [field.name for field in choice.fields]
    # The rules may have tightened since the card was posted.
    allowed = [name for name in editable(tx) if name in offered]
    arguments = _edited(call.arguments, answer.values or {}, allowed)
    try:
        arguments = fit(arguments, call.tool.parameters)
    except Misfit as misfit:
        errors = misfit.errors.items()
        raise InvalidValues({n if n in offered else offered[0]: e for n, e in errors}) from None
    if reason := verdicts.on(tx, Call(tool=call.tool, arguments=arguments)).denial:
        changed = (name for name in offered if arguments.get(name) != call.arguments.get(name))
        raise InvalidValues({next(changed, offered[0]): reason})
    tx.close_question(Settlement(how="edited", by=[answer.person]), edited=arguments)
    pending.arguments, pending.before_edit, pending.call = arguments, call, None
    pending.ballot.votes, pending.ballot.deadlines = [Vote(person=answer.person, at=tx.now)], []
    pending.editors.append(answer.person)


def edit_proposal(tx: Transition, answer: Answered) -> None:
    visit, schema = tx.visit, tx.step.output_schema
    value = _edited({RESULT: visit.output}, answer.values or {}, editable(tx))[RESULT]
    results = [value] if visit.items is None else value
    if not isinstance(results, list) or len(results) != visit.finished:
        raise InvalidValues({RESULT: f"Keep it a list of {visit.finished}, one for each item."})
    if schema is not None and (faults := [f for one in results for f in mismatches(one, schema)]):
        raise InvalidValues({RESULT: " ".join(faults)})
    tx.close_question(Settlement(how="edited", by=[answer.person]), edited={RESULT: value})
    visit.batches = [results]
    visit.ballot.votes, visit.ballot.deadlines = [Vote(person=answer.person, at=tx.now)], []
    visit.editors.append(answer.person)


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
