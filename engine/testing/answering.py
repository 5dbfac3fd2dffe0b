"""A test's stand-in for the people: each entry of `answers`, as the event that it means."""

from engine.machine import events
from engine.machine.questions.model import Choice, Question
from engine.people import listing
from engine.refusal import Refused
from engine.skills import inputs, person_values
from engine.suggest import suggest_or_list
from engine.testing.differences import difference
from engine.testing.model import Answer
from engine.testing.script import Mismatch
from engine.testing.stage import Stage
from engine.yaml_reader import KeyPath


def give(stage: Stage) -> None:
    """Plays the next answer."""
    answer, question = stage.script.next_answer, stage.run.question
    assert answer
    where = stage.script.take("answers")
    if question and answer.question not in (None, question.text):
        message = difference("The question", answer.question, question.text)
        raise Mismatch((*where, "question"), message)
    if answer.do == "expire":
        while question and _is_open(stage, question):
            stage.tick()
        return
    stage.wait_until(answer.at)
    if question and not (answer.do or _is_open(stage, question)):
        raise Mismatch(where, "The question expired before this answer's time.")
    try:
        stage.send(_deed(stage, answer, where))
    except Refused as refusal:
        if answer.refused is None or answer.refused not in str(refusal):
            raise Mismatch(where, f"This answer was refused. {refusal}") from None
    else:
        if answer.refused is not None:
            raise Mismatch((*where, "refused"), "This answer was accepted, not refused.")


def missing(question: Question) -> Mismatch:
    message = f"An answer is missing. {_describe(question)}"
    if question.survey:
        names = listing([person.name for person in question.survey.awaited])
        message += f' It awaits {names}. Add an answer "by" each, or {{do: expire}}.'
        message += ' "groups" says who is in a group.'
    return Mismatch(("answers",), message)


def _is_open(stage: Stage, question: Question) -> bool:
    return bool(stage.run.question and stage.run.question.number == question.number)


def _deed(stage: Stage, answer: Answer, where: KeyPath) -> events.Event:
    run, person = stage.run, stage.world.people[answer.by or stage.test.run.requester]
    if answer.do == "end":
        if not run.standing_cards:
            raise Mismatch(where, "This run has given no standing approval that could be ended.")
        return events.StandingEnded(person, max(run.standing_cards))
    if answer.do:
        return events.Cancelled(person) if answer.do == "cancel" else events.Retried(person)
    question = run.question
    assert question
    position = _position(question, answer, where)
    values = _ticks(question.choices[position], answer, where)
    values = values or _form(stage, question, position, answer, where)
    return events.Answered(person, stage.world.thread, question.number, position, values)


def _position(question: Question, answer: Answer, where: KeyPath) -> int:
    labels, label = [choice.label for choice in question.choices], answer.choose
    if answer.calls is not None:
        picks = [n for n, choice in enumerate(question.choices) if choice.verb == "pick"]
        if not picks or label not in (None, labels[picks[0]]):
            fault = '"calls" is for “Choose”, on a card of several calls with approval.each.'
            raise Mismatch((*where, "calls"), f"{fault} {_describe(question)}")
        return picks[0]
    if label is None and len(labels) == 1:
        return 0
    if label not in labels:
        fault = f'There is no option "{label}".' if label else 'This answer needs "choose".'
        raise Mismatch(where, f"{fault} {_describe(question)}")
    return labels.index(label)


def _ticks(choice: Choice, answer: Answer, where: KeyPath) -> dict[str, str] | None:
    if choice.verb != "pick":
        return None
    shown = "\n".join(map(inputs.label_of, choice.fields))
    if answer.calls is None:
        raise Mismatch(where, f'This answer needs "calls", the numbers to tick. Of:\n{shown}')
    if (last := max(answer.calls, default=0)) > len(choice.fields):
        raise Mismatch((*where, "calls"), f"The card has no call {last}. It has:\n{shown}")
    return {field.name: str(n in answer.calls) for n, field in enumerate(choice.fields, 1)}


def _form(
    stage: Stage, question: Question, position: int, answer: Answer, where: KeyPath
) -> dict[str, str] | None:
    choice = question.choices[position]
    names, typed = [field.name for field in choice.fields], dict(answer.fields or {})
    for name in typed:
        if name not in names:
            fault = f'“{choice.label}” has no field "{name}".{suggest_or_list(name, names)}'
            raise Mismatch((*where, "fields", name), fault)
    # A later voter's form holds what the earlier ones agreed on, and not the defaults.
    agreed = question.poll.values_for(position) if question.poll else {}
    for name, reference in inputs.people_in_form(choice.fields, agreed | typed).items():
        if person := stage.world.find_person(reference):
            typed[name] = person_values.written(person)
    return typed if names else None


def _describe(question: Question) -> str:
    who = f'Step "{question.step}"' if question.step else "The run"
    asks = f"for approval of {question.call.tool.name}" if question.call else f"“{question.text}”"
    return f"{who} asks {asks}, with the options: {', '.join(c.label for c in question.choices)}."
