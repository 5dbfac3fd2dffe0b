"""Asking a person, and what their answer does."""

import math
from collections.abc import Mapping
from typing import Any, get_args

from engine.machine import chat_inputs, ending, lanes
from engine.machine.effects import QuestionCard
from engine.machine.events import Answered
from engine.machine.questions import consulting, heading, outcomes, polls
from engine.machine.questions.model import POLLED, Choice, Kind, Question, Settlement
from engine.machine.run import Ending
from engine.machine.transition import RunFailure, Transition
from engine.refusal import Refused
from engine.skills.inputs import limits_items, read_form
from engine.skills.model import MAX_OPTIONS, Input
from engine.skills.terms import Impact


class NotOpen(Refused):
    """The question is no longer the run's open one. The history knows what became of it."""


class FormNeeded(Refused):
    """The person may make this choice, once they have filled in its form."""

    def __init__(self, choice: Choice) -> None:
        names = ", ".join(field.name for field in choice.fields)
        super().__init__(f"“{choice.label}” needs these fields: {names}.")


def wording(tx: Transition) -> str:
    """The step's own question."""
    # Moving past a question that nobody saw would let what it guards run unconfirmed.
    text = tx.render(tx.step.message or "", "question", RunFailure)
    if not any(char.isprintable() and not char.isspace() for char in text):
        raise RunFailure(
            "Its message came out empty, so there is no question to ask. Give the message some "
            "words of its own, or an output_schema to the step that it quotes, and start again."
        )
    return text


def ask(
    tx: Transition,
    kind: Kind,
    text: str,
    choices: list[Choice],
    *,
    within: float | None = None,
    **shown: Any,
) -> None:
    """With `settled` among what is shown, the card is only for the record, and nothing waits."""
    run, is_polled = tx.run, kind in POLLED
    if is_polled and not shown.get("settled") and consulting.comes_first(tx):
        return
    if lanes.holds_back(tx):
        return
    steps = tx.steps[: None if tx.step_id else -1]
    impacts = [step.impact_level for step in steps if step.impact_level]
    question = Question(
        number=run.questions + 1,
        kind=kind,
        step="/".join(step.id for step in steps) or None,
        title=tx.root.name if run.private else None,
        text=text,
        choices=choices,
        impact=max(impacts, key=get_args(Impact).index, default=None),
        **shown,
        asked_at=tx.now,
        expires_at=tx.now + min(within or math.inf, tx.rules.question_timeout),
    )
    if kind in ("inputs", "price"):
        question.is_open_to_tokens = True
    elif is_polled:
        polls.open_poll(tx, question)
        question.heading = heading.of(tx, question)
    run.questions = question.number
    tx.record("asked", kind=kind, text=text)
    if question.settled:
        tx.record_settlement(question, question.settled)
        outcomes.follow(tx, question)
    else:
        tx.open_question(question)
    tx.post(QuestionCard(question=question.model_copy(deep=bool(question.poll))))


def is_agreed(tx: Transition, question: Question, answer: Answered) -> bool:
    """Settles a question of going on or cancelling. A cancel ends the run."""
    choice, person = question.choices[answer.choice], answer.person
    tx.close_question(Settlement(how="answered", label=choice.label, by=[person]))
    if choice.verb == "reject":
        ending.end_run(tx, Ending(reason="abort_option", by=person))
    return choice.verb != "reject"


def ask_for_inputs(tx: Transition) -> None:
    fields = _missing(tx)
    first = fields[0]
    if len(fields) == 1:
        text = first.prompt or first.description or f"What should {first.name} be?"
    else:
        text = f"To start, this needs: {', '.join(field.name for field in fields)}."
    buttons = _buttons_for(first) if len(fields) == 1 else []
    ask(tx, "inputs", text, buttons or [Choice(label="Fill in", tone="primary", fields=fields)])


def _missing(tx: Transition) -> list[Input]:
    return [field for field in tx.skill.inputs if field.name in tx.frame.missing]


def _buttons_for(field: Input) -> list[Choice]:
    if field.type == "boolean":
        offered = {"Yes": "true", "No": "false"}
    elif field.enum and len(field.enum) < MAX_OPTIONS and not limits_items(field):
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


def take(tx: Transition, question: Question, answer: Answered) -> None:
    choice = question.choices[answer.choice]
    typed: Mapping[str, str] = (answer.values or {}) if choice.fields else choice.values
    values = read_form(_missing(tx), typed)
    tx.frame.inputs.update(values)
    tx.frame.missing = []
    chat_inputs.retitle(tx)
    tx.record("inputs", by=[answer.person], values=values)
    label = None if choice.fields else choice.label
    question.answers = choice.shown(typed)
    tx.close_question(Settlement(how="answered", label=label, by=[answer.person]))
