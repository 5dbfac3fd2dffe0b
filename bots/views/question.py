"""The views of a question: its card, its form, and reminders of it."""

from collections.abc import Mapping, Sequence

from bots.views import call, for_a_while, standing, survey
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
    Moment,
    Paragraph,
    Strong,
    Tone,
    View,
    aside,
    say,
)
from bots.views.call import visible
from bots.views.fields import default_text
from bots.views.ticks import tick_form
from engine.approvals.roster import Roster
from engine.machine.effects import Nudge
from engine.machine.questions.edits import RESULT, as_typed
from engine.machine.questions.model import Question
from engine.machine.run import Run
from engine.people import Person
from engine.skills.model import Input

_DECISIONS = ("approval", "outcome")
_TONES: dict[str, Tone] = {"approved": "good", "voted": "good", "rejected": "bad", "expired": "bad"}
_GRAVE = ("high", "critical")
#: The most lines and characters of an approval's messages that stand between heading and call.
_NOTE_LINES, _NOTE_CHARACTERS = 10, 1000


def question_card(
    run: Run, question: Question, called: Sequence[Person] = (), roster: Roster = standing.NO_ROSTER
) -> View:
    if question.kind == "sign_in":
        return _sign_in(run, question, roster)
    if question.survey:
        return survey.shared_card(run, question, called, roster)
    is_first = question.number == 1 and not run.is_from_hook
    if is_first and all(person.key != run.requester.key for person in called):
        called = [*called, run.requester]
    is_decision, settled = question.kind in _DECISIONS, question.settled
    name = standing.title(run, question)
    if is_decision:
        whose = run.requester.name if run.is_relayed else name
        title, body = f"{whose}: {heading(question)}", _decision(run, question, called, roster)
    else:
        lead = [*standing.mentions(called), " · "] if called else []
        title = f"{name} has a question"
        body = [aside(*lead, *_label(run, question)), Markdown(question.text)]
        if question.kind == "start":
            title = f"Run {name}?"
            body = [Heading(title), body[0], *_start(question)]
        body += [*_warning(question), *_notes(question)]
    if settled:
        footer = standing.votes(run, question) if settled.how == "expired" else []
        footer += [] if is_decision else [aside(settled.describe())]
        footer += standing.values(run, question, question.answers)
        footer += for_a_while.given(run, question, roster)
        ends = for_a_while.end_buttons(question)
        return View(title, tuple(body), tuple(footer), ends, tone=_TONES.get(settled.how, "plain"))
    footer = [*for_a_while.offers(run, question, roster), *standing.votes(run, question)]
    footer += [] if is_decision else standing.terms(run, question, roster)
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
    tone: Tone = "warning" if question.kind == "outcome" else "waiting"
    return View(title, tuple(body), tuple(footer), buttons, tone=tone)


def _sign_in(run: Run, question: Question, roster: Roster) -> View:
    """Everyone in the thread can see it, so the link is given only to whoever presses."""
    person, server, settled = run.acting, question.server, question.settled
    title = f"{standing.title(run, question)}: Sign in to {server}"
    label = aside(*_label(run, question))
    who = standing.name_of(person, roster) if settled or run.owner else Mention(person)
    need = f" {'needed' if settled else 'needs'} to sign in to {server}, so that this acts as them."
    body = (Heading(f"Sign in to {server}"), Paragraph((who, need), changing=True), label)
    if settled:
        return View(title, body, (aside(settled.describe()),))
    footer = (aside("Only they get the link · the run waits until ", Moment(question.expires_at)),)
    button = Button("Sign in", Action("signin", run.id, question.number), "primary")
    return View(title, body, footer, (button,), tone="waiting")


def _start(question: Question) -> list[Block]:
    why = aside("A model chose this skill, which can act or cost without asking again.")
    about = [say(question.text)] if question.text.strip() else []
    return [*about, *call.arguments(question.inputs), why]


def heading(question: Question) -> str:
    """What is to be decided. No more of a model's or a person's text than single words is in it."""
    return _heading(question)[0]


def _heading(question: Question) -> tuple[str, str | None]:
    """With what it names of the call, which then need not be repeated."""
    calls = [question.call, *question.more_calls] if question.call else []
    count = f"{len(calls)} calls"
    if question.kind == "outcome":
        return "Outcome unknown", None
    if question.heading:
        return visible(question.heading) + (f" ({count})" if calls[1:] else ""), None
    if calls[1:]:
        words, named = call.heading(calls[0])
        if named == "tool" and all(each.tool.name == calls[0].tool.name for each in calls):
            return f"{words.removesuffix('?')} {len(calls)} times?", named
        return f"Make these {count}?", None
    if calls:
        return call.heading(calls[0])
    if question.proposal is not None:
        return "Accept this result?", None
    return f"Start the step “{(question.step or '').rpartition('/')[2]}”?", None


def _decision(
    run: Run, question: Question, called: Sequence[Person], roster: Roster
) -> list[Block]:
    words, named = _heading(question)
    label = _label(run, question)
    if run.link and question.poll and question.poll.is_copied:
        label += [" · ", Link("thread", run.link)]
    body: list[Block] = [Heading(words)]
    body += [standing.verdict(question.settled)] if question.settled else []
    body += standing.byline(run, question, called, roster)
    if question.kind == "outcome":
        text = (
            f"This write may or may not have been carried out. {question.text} "
            "Check in the system itself before you choose."
        )
        body += [aside(*label), say(text)]
    elif question.text.strip():
        body.append(aside(visible(question.text.strip()), " · ", *label))
    else:
        body.append(aside(*label))
    body += [*_warning(question), *standing.account(run, question.call, roster), *_notes(question)]
    calls = [question.call, *question.more_calls] if question.call else []
    for number, each in enumerate(calls, 1):
        body += call.exactly(each, named, f"Call {number} of {len(calls)}" if calls[1:] else None)
    if question.proposal is not None:
        body += call.long_text("Proposed result", question.proposal)
    return body


def _label(run: Run, question: Question) -> list[Inline]:
    is_slight = question.impact and question.impact not in _GRAVE
    return [
        *standing.label(run, question),
        *([f" · {question.impact} impact"] if is_slight else []),
    ]


def _warning(question: Question) -> list[Block]:
    impact = question.impact or ""
    grave = [say(Strong(f"⚠ {impact.capitalize()} impact"))] if impact in _GRAVE else []
    # A doubt can quote an argument, which is anyone's text.
    return [*grave, *(say("⚠ ", standing.indented(doubt)) for doubt in question.doubts)]


def _notes(question: Question) -> list[Block]:
    """Its approvals' other messages. They can hold anyone's text, so they stay under a label."""
    asked = [need.terms.message or "" for need in (question.poll.asked if question.poll else ())]
    messages = dict.fromkeys(message.strip() for message in (*asked, *question.more_messages))
    text = "\n".join(message for message in messages if message not in ("", question.heading))
    name = "Note from before the edit" if question.editors else "Note"
    if text.count("\n") >= _NOTE_LINES or len(text) > _NOTE_CHARACTERS:
        return [call.folded(name, text)]
    return [say(Strong(name), ": ", standing.indented(text))] if text else []


def reminder(run: Run, nudge: Nudge, called: Sequence[Person]) -> View:
    word, question = "Escalated" if nudge.escalated else "Reminder", nudge.question
    title = standing.title(run, question)
    what = heading(question) if question.kind in _DECISIONS else f"{title} has a question."
    lead = [*standing.mentions(called), " · "] if called else []
    about = f"{title} · " if question.kind in _DECISIONS else ""
    body = (
        say(*lead, f"{word}: {what}"),
        aside(f"{about}Asked by {run.requester.name} · open until ", Moment(question.expires_at)),
    )
    # Its card may be far up the thread.
    return View(f"{word}: {title}", body, buttons=(Button("Open", Action("show", run.id)),))


def question_form(
    run: Run,
    question: Question,
    choice: int,
    typed: Mapping[str, str] | None = None,
    errors: Mapping[str, str] | None = None,
) -> Form:
    action = Action("answer", run.id, question.number, choice)
    title = standing.title(run, question)
    if question.choices[choice].verb == "pick":
        return tick_form(title, action, question.choices[choice], typed, errors)
    fields = tuple(question.choices[choice].fields)
    defaults = {f.name: default_text(f) for f in fields if f.default is not None}
    defaults |= question.poll.values_for(choice) if question.poll else {}
    submit = "Submit"
    if question.choices[choice].verb == "edit":
        present = question.call.arguments if question.call else {RESULT: question.proposal}
        defaults = {f.name: as_typed(present[f.name]) for f in fields}
        fields = tuple(_for_value(f, present[f.name]) for f in fields)
        submit = "Save and approve"
    return Form(
        title,
        action,
        fields,
        {**defaults, **(typed or {})},
        errors or {},
        submit,
        cancel=Action("cancel", run.id) if question.kind == "inputs" else None,
    )


def _for_value(field: Input, value: object) -> Input:
    """An edit is typed as text, but a number or a truth value takes only one line."""
    return field.model_copy(update={"pattern": "^.*$"}) if isinstance(value, int | float) else field
