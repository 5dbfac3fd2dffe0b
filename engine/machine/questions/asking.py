"""Asking a person, and what their answer does."""

from collections.abc import Mapping
from typing import Any, get_args

from engine.machine import chat_inputs
from engine.machine.effects import QuestionCard
from engine.machine.events import Answered
from engine.machine.questions import polls
from engine.machine.run import Choice, Kind, Question, Settlement
from engine.machine.transition import Turn
from engine.refusal import Refused
from engine.skills.inputs import read_form
from engine.skills.model import MAX_OPTIONS, Input
from engine.skills.terms import Impact


class NotOpen(Refused):
    """The question is no longer the run's open one. The history knows what became of it."""


class FormNeeded(Refused):
    """The person may make this choice, once they have filled in its form."""

    def __init__(self, choice: Choice) -> None:
        names = ", ".join(field.name for field in choice.fields)
        super().__init__(f"“{choice.label}” needs these fields: {names}.")


def ask(turn: Turn, kind: Kind, text: str, choices: list[Choice], **shown: Any) -> None:
    """With `settled` among what is shown, the card is only for the record, and nothing waits."""
    run = turn.run
    steps = turn.steps[: None if turn.step_id else -1]
    impacts = [step.impact_level for step in steps if step.impact_level]
    question = Question(
        number=run.questions + 1,
        kind=kind,
        step="/".join(step.id for step in steps) or None,
        text=text,
        choices=choices,
        impact=max(impacts, key=get_args(Impact).index, default=None),
        **shown,
        asked_at=turn.now,
        expires_at=turn.now + turn.rules.question_timeout,
    )
    if kind in ("inputs", "price"):
        question.is_open_to_tokens = True
    else:
        polls.open_poll(turn, question)
    run.questions = question.number
    turn.record("asked", kind=kind, text=text)
    if question.settled:
        turn.record_settlement(question, question.settled)
    else:
        run.question, run.status = question, "waiting"
    turn.post(QuestionCard(question=question.model_copy(deep=bool(question.poll))))


def ask_for_inputs(turn: Turn) -> None:
    fields = _missing(turn)
    first = fields[0]
    if len(fields) == 1:
        text = first.prompt or first.description or f"What should {first.name} be?"
    else:
        text = f"To start, this needs: {', '.join(field.name for field in fields)}."
    buttons = _buttons_for(first) if len(fields) == 1 else []
    ask(turn, "inputs", text, buttons or [Choice(label="Fill in", tone="primary", fields=fields)])


def _missing(turn: Turn) -> list[Input]:
    return [field for field in turn.skill.inputs if field.name in turn.frame.missing]


def _buttons_for(field: Input) -> list[Choice]:
    if field.type == "boolean":
        offered = {"Yes": "true", "No": "false"}
    elif field.enum and len(field.enum) < MAX_OPTIONS and field.type != "array":
        offered = {value: value for value in field.enum}
    else:
        return []
    default = str(field.default).lower() if field.type == "boolean" else str(field.default)
    choices = [
        Choice(
            label=label,
            tone="primary" if field.default is not None and value == default else "plain",
            values={field.name: value},
        )
        for label, value in offered.items()
    ]
    if not field.required and field.default is None:
        choices.append(Choice(label="Leave empty"))
    return choices


def take_inputs(turn: Turn, choice: Choice, answer: Answered) -> None:
    typed: Mapping[str, str] = (answer.values or {}) if choice.fields else choice.values
    values = read_form(_missing(turn), typed)
    turn.frame.inputs.update(values)
    turn.frame.missing = []
    chat_inputs.retitle(turn)
    turn.record("inputs", by=[answer.person], values=values)
    label = None if choice.fields else choice.label
    turn.close_question(Settlement(how="answered", label=label, by=[answer.person]))
