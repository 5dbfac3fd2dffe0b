"""The card of an ask step: one that people share, and each one's own."""

from collections.abc import Sequence

from bots.views import standing
from bots.views.blocks import (
    Action,
    Button,
    Inline,
    Markdown,
    Moment,
    Paragraph,
    Strong,
    View,
    aside,
    say,
)
from engine.approvals.roster import Roster
from engine.limits import shortened
from engine.machine.effects import Notice, QuestionCard
from engine.machine.questions.model import Question
from engine.machine.questions.survey import Survey
from engine.machine.run import Run
from engine.people import Person, Place, listing

#: A footer is never split, so it holds only so many names and options, each of this length.
_NAMES, _OPTIONS, _CHARACTERS = 12, 10, 40


def reader_of(run: Run, notice: Notice, place: Place, called: Sequence[Person]) -> Person | None:
    """Whose own copy is in this place. None for one in the run's conversation or a destination."""
    if not (isinstance(notice, QuestionCard) and (survey := notice.question.survey)):
        return None
    shared = [run.place, *([survey.to[1]] if survey.to else [])]
    is_shared = any(each.conversation_key == place.conversation_key for each in shared)
    return called[0] if called and not is_shared else None


def shared_card(run: Run, question: Question, called: Sequence[Person], roster: Roster) -> View:
    """It says who has answered, and never what they have typed."""
    survey = question.survey
    assert survey
    footer = []
    if survey.replies and survey.has_options and not survey.direct:
        footer.append(_counts(question, survey, roster))
    elif survey.replies:
        footer.append(say(f"✓ Answered: {_names(survey.answered, roster)}"))
    if survey.awaited and (survey.replies or question.settled or len(called) < len(survey.people)):
        lead = "No answer from" if question.settled else "Waiting for"
        footer.append(aside(f"{lead} {_names(survey.awaited, roster)}"))
    where = "in direct messages" if survey.direct else survey.to and f"in {survey.to[0]}"
    terms = [survey.turnout, *([f"asked {where}"] if where else [])]
    ending = question.settled and question.settled.describe()
    footer.append(aside(ending) if ending else _open_until(question, " · ".join(terms)))
    lead_in = [*standing.mentions(called), " · "] if called else []
    return _card(run, question, [*lead_in, *standing.label(run, question)], footer)


def own_card(run: Run, question: Question, reader: Person, roster: Roster) -> View:
    """Nobody else's answer shows on it, or causes an edit of it."""
    assert question.survey
    settled, footer = question.settled, []
    if reply := question.survey.reply_of(reader, roster):
        choice = question.choices[reply.choice]
        label = [": ", Strong(choice.label)] if question.survey.has_options else [" is in."]
        footer += [say("✓ Your answer", *label)]
        footer += standing.values(run, question, choice.shown(reply.typed))
    if not settled:
        footer.append(_open_until(question, "You can change your answer"))
    elif settled.how == "withdrawn":
        footer.append(aside("This question was withdrawn."))
    else:
        footer.append(aside("This question has closed."))
    asker = f"{standing.title(run, question)} · asked by {run.requester.name}"
    return _card(run, question, [asker], footer, is_answered=bool(reply))


def _card(
    run: Run,
    question: Question,
    label: Sequence[Inline],
    footer: Sequence[Paragraph],
    *,
    is_answered: bool = False,
) -> View:
    assert question.survey
    is_change = is_answered and not question.survey.has_options
    buttons = tuple(
        Button(
            "Change answer" if is_change else choice.label,
            Action("answer", run.id, question.number, position),
            "plain" if is_change else choice.tone,
            opens_form=bool(choice.fields),
        )
        for position, choice in enumerate(() if question.settled else question.choices)
    )
    return View(
        f"{standing.title(run, question)} has a question",
        (aside(*label), Markdown(question.text)),
        tuple(footer),
        buttons,
        tone="plain" if question.settled or is_answered else "waiting",
    )


def _open_until(question: Question, lead: str) -> Paragraph:
    return aside(f"{lead} · open until ", Moment(question.expires_at))


def _counts(question: Question, survey: Survey, roster: Roster) -> Paragraph:
    """The most chosen first."""
    chosen = sorted({reply.choice for reply in survey.replies.values()})
    chosen.sort(key=survey.count, reverse=True)
    parts: list[Inline] = []
    for position in chosen[:_OPTIONS]:
        label = shortened(question.choices[position].label, _CHARACTERS)
        people = [p for p in survey.answered if survey.replies[p.key].choice == position]
        who = f" ({_names(people, roster)})" if len(survey.replies) <= _NAMES else ""
        parts += ["\n", Strong(label), f": {len(people)}{who}"]
    if rest := chosen[_OPTIONS:]:
        parts += ["\n", f"Other options: {sum(map(survey.count, rest))}"]
    return say(*parts[1:])


def _names(people: Sequence[Person], roster: Roster) -> str:
    names = [shortened(standing.name_of(p, roster), _CHARACTERS) for p in people[:_NAMES]]
    more = len(people) - len(names)
    return listing([*names, f"{more} more"] if more else names)
