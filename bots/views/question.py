"""The views of a question: its card, its form, and reminders of it."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from bots.views.blocks import (
    Action,
    Block,
    Button,
    Form,
    Heading,
    Inline,
    Link,
    Markdown,
    Mention,
    Mono,
    Paragraph,
    Strong,
    Verbatim,
    View,
    aside,
    say,
)
from bots.views.call import exactly, visible
from bots.views.fields import default_text
from engine.machine import access
from engine.machine.effects import Nudge
from engine.machine.questions.edits import RESULT, as_typed
from engine.machine.run import Poll, Question, Run
from engine.people import Person

#: Characters of a form's values so far that fit among the votes.
_VALUES_SHOWN = 300


def question_card(run: Run, question: Question, called: Sequence[Person] = ()) -> View:
    if question.number == 1 and all(person.key != run.requester.key for person in called):
        called = [*called, run.requester]
    deciding = question.kind in ("approval", "outcome")
    title = f"{run.title} needs a decision" if deciding else f"{run.title} has a question"
    # Several runs can share a thread, so each question says whose it is.
    label: list[Inline] = [f"{run.title} · ", Mono(run.id)]
    label += [" · ", Strong(f"{question.impact} impact")] if question.impact else []
    body: list[Block] = [aside(*_mentions(called), *label), Markdown(question.text)]
    poll = question.poll
    if deciding:
        if run.link and poll and poll.is_copied:
            label += [" · ", Link("thread", run.link)]
        behalf = f" for {run.on_behalf_of.name}" if run.on_behalf_of else ""
        step = f"Asked by {run.requester.name}{behalf} · step {question.step} · "
        body = [*_opening(question, called), aside(step, *label)]
    asked = [need.terms.message for need in (poll.asked if poll else ())]
    messages = dict.fromkeys([*asked, *question.more_messages])
    body += [say(visible(message)) for message in messages if message and message.strip()]
    calls = [question.call, *question.more_calls] if question.call else []
    for number, call in enumerate(calls, 1):
        body += [Heading(f"Call {number} of {len(calls)}")] if question.more_calls else []
        body += exactly(call)
    if question.proposal is not None:
        body += [say(Strong("Proposed result")), Verbatim(visible(question.proposal))]
    if question.settled:
        votes = _votes(question, poll) if poll and question.settled.how == "expired" else []
        return View(title, tuple(body), (*votes, aside(question.settled.describe())))
    buttons = tuple(
        Button(
            choice.label,
            Action("answer", run.id, question.number, position),
            choice.tone,
            opens_form=bool(choice.fields),
            form=question_form(run, question, position)
            if question.kind == "inputs" and choice.fields
            else None,
        )
        for position, choice in enumerate(question.choices)
    )
    return View(title, tuple(body), tuple(standing(run, question, poll)) if poll else (), buttons)


def _mentions(called: Sequence[Person]) -> list[Inline]:
    return [part for person in called for part in (Mention(person), " ")]


def _opening(question: Question, called: Sequence[Person]) -> list[Block]:
    heading, text = "Approval", visible(question.text)
    if question.kind == "outcome":
        heading = "Outcome unknown"
        text = (
            f"This write may or may not have been carried out. {question.text} "
            "Check in the system itself before you choose."
        )
    words = [say(*_mentions(called), text)] if called or text.strip() else []
    return [Heading(heading), *words]


def _votes(question: Question, poll: Poll) -> list[Paragraph]:
    """Who has chosen what, and with which values."""
    lines = []
    for position, choice in enumerate(question.choices):
        if names := [vote.person.name for vote in poll.votes if vote.choice == position]:
            lines.append(say(f"✓ {choice.label}: {', '.join(names)}"))
            values = {name: text for name, text in poll.values_for(position).items() if text}
            if sum(map(len, values.values())) > _VALUES_SHOWN:
                lines.append(aside("Their values are long. The form shows them."))
            elif values:
                lines.append(aside(visible("\n".join(map(": ".join, values.items())))))
    return lines


def standing(run: Run, question: Question, poll: Poll) -> list[Paragraph]:
    """The votes so far, who may vote, and until when."""
    lines = _votes(question, poll)
    for need in poll.needs:
        who, quorum = access.describe(need, run.on_behalf_of or run.requester), need.terms.quorum
        count = "" if question.kind == "confirmation" else f", {len(need.voters)} so far"
        lines.append(aside(f"Needs {quorum} of {who}{count}." if quorum > 1 else f"Needs {who}."))
    return [*lines, aside(f"Open until {moment(question.expires_at)}.")]


def moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC"


def reminder(run: Run, nudge: Nudge, called: Sequence[Person], prefix: str) -> View:
    word = "Escalated" if nudge.escalated else "Reminder"
    until = moment(nudge.question.expires_at)
    text = f"{word}: {run.title}, from {run.requester.name}, waits for a decision until {until}. "
    line = say(*_mentions(called), text, Mono(f"{prefix}inbox"), " shows the card.")
    return View(f"{word}: {run.title}", (line,))


def question_form(
    run: Run,
    question: Question,
    choice: int,
    typed: Mapping[str, str] | None = None,
    errors: Mapping[str, str] | None = None,
) -> Form:
    fields = tuple(question.choices[choice].fields)
    defaults = {f.name: default_text(f) for f in fields if f.default is not None}
    defaults |= question.poll.values_for(choice) if question.poll else {}
    submit = "Submit"
    if question.choices[choice].verb == "edit":
        present = question.call.arguments if question.call else {RESULT: question.proposal}
        defaults = {f.name: as_typed(present[f.name]) for f in fields}
        submit = "Save and approve"
    return Form(
        run.title,
        Action("answer", run.id, question.number, choice),
        fields,
        {**defaults, **(typed or {})},
        errors or {},
        submit,
        cancel=Action("cancel", run.id) if question.kind == "inputs" else None,
    )
