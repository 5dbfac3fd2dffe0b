"""Asking a person, and what their answer does."""

from collections.abc import Mapping

from engine.machine import flow
from engine.machine.effects import QuestionCard
from engine.machine.events import Answered
from engine.machine.run import Choice, Ending, Kind, Question, Settlement
from engine.machine.turn import RunFailure, Turn
from engine.refusal import Refused
from engine.skills.inputs import read_form
from engine.skills.model import MAX_OPTIONS, Input
from engine.tools.types import Call


class NotOpen(Refused):
    """The question is no longer the run's open one. The history knows what became of it."""


class FormNeeded(Refused):
    """The person may make this choice, once they have filled in its form."""

    def __init__(self, choice: Choice) -> None:
        names = ", ".join(field.name for field in choice.fields)
        super().__init__(f"“{choice.label}” needs these fields: {names}.")


def ask(turn: Turn, kind: Kind, text: str, choices: list[Choice], call: Call | None = None) -> None:
    run = turn.run
    run.questions += 1
    run.question = Question(
        number=run.questions,
        kind=kind,
        step=turn.step_id,
        text=text,
        choices=choices,
        call=call,
        expires_at=turn.now + turn.rules.question_timeout,
    )
    run.status = "waiting"
    turn.record("asked", kind=kind, text=text)
    turn.post(QuestionCard(question=run.question.model_copy(deep=bool(call))))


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
    turn.record("inputs", by=[answer.person], values=values)
    label = None if choice.fields else choice.label
    flow.close_question(turn, Settlement(how="answered", label=label, by=[answer.person]))


def ask_confirmation(turn: Turn) -> None:
    step = turn.step
    # Moving past a question that nobody saw would let what it guards run unconfirmed.
    text = turn.render(step.message or "", "question", RunFailure)
    choices = [
        Choice(label=option.label, tone="danger" if option.action == "abort" else "plain")
        for option in step.options
    ]
    ask(turn, "confirmation", text, choices)


def take_confirmation(turn: Turn, choice: Choice, answer: Answered) -> None:
    option = turn.step.options[answer.choice]
    flow.close_question(turn, Settlement(how="answered", label=choice.label, by=[answer.person]))
    if option.action == "abort":
        flow.leave_step(turn, "completed")
        flow.end_run(turn, Ending(reason="abort_option", by=answer.person))
        return
    flow.complete_step(
        turn,
        {
            "selectedOption": option.label,
            "selectedIndex": answer.choice + 1,
            "action": option.action,
            "timestamp": int(turn.now * 1000),
        },
    )
    if option.action == "goto" and option.goto_step:
        flow.go_to(turn, option.goto_step)
