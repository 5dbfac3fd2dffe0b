"""The ask step: one question to many people at once."""

from engine import limits
from engine.approvals.rules import API
from engine.machine import flow, naming, size
from engine.machine.effects import FindPeople, Nudge, QuestionCard, Remark
from engine.machine.events import Answered, PeopleFound
from engine.machine.questions import asking
from engine.machine.questions.model import Choice, Question, Settlement
from engine.machine.questions.survey import Reply, Survey
from engine.machine.transition import RunFailure, Transition
from engine.machine.visit import Visit
from engine.people import Person, listing
from engine.refusal import InvalidValues
from engine.skills.inputs import read_form
from engine.skills.person_values import value_of
from engine.skills.terms import ANYONE, DM, REQUESTER, listed
from engine.suggest import suggest_or_list

#: Of each person's share of the output, the characters that are kept for all but their fields.
_FRAMING = 1000


def move(tx: Transition, visit: Visit) -> None:
    if visit.survey is None:
        tx.work(FindPeople(id=tx.next_id(), principals=_principals(tx)))
    elif visit.survey.awaited:
        _open(tx, visit.survey)
    else:
        _finish(tx, visit.survey)


def _principals(tx: Transition) -> list[str]:
    written = tx.step.people or ()
    found = list(naming.principals(tx, written, "people", may_be_empty=True))
    token = tx.rules.token_of(tx.run.requester)
    if token and token.approvers and not tx.run.owner:
        stand_ins = listed(token.approvers)
        found = [one for name in found for one in (stand_ins if name == REQUESTER else [name])]
    for name in found:
        if ANYONE in tx.rules.roster.expand([name]):
            through = "" if name == ANYONE else f', which "{name}" includes'
            raise RunFailure(f'It cannot ask "anyone"{through}. Name people or groups of them.')
    return list(dict.fromkeys(found))


def found(tx: Transition, event: PeopleFound) -> None:
    people: list[Person] = []
    for person in (each for some in event.people.values() for each in some):
        if len(people) > limits.ASKED:
            break
        if not any(tx.rules.roster.same(person, other) for other in people):
            people.append(person)
    if len(people) > limits.ASKED:
        raise RunFailure(
            f"It would ask more than {limits.ASKED} people, which is the limit, so nobody was "
            "asked. Name fewer, or ask them in several steps."
        )
    if event.unlisted:
        text = (
            f"{listing(event.unlisted)} could not be asked: not in the directory, or not allowed "
            "to use this bot."
        )
        if not people:
            raise RunFailure(text)
        tx.post(Remark(text=text, alert=True))
    elif not people:
        tx.post(Remark(text=f'Step "{tx.step.id}" has nobody to ask.'))
    tx.visit.survey = Survey(people=tuple(people), unlisted=tuple(event.unlisted))
    tx.record(
        "surveyed",
        people=[p.model_dump() for p in people],
        unlisted=list(event.unlisted),
        found={name: [p.key for p in some] for name, some in event.people.items()},
    )


def _open(tx: Transition, survey: Survey) -> None:
    step, run = tx.step, tx.run
    text = asking.wording(tx)
    place = tx.rules.destinations.get(step.to or "")
    if step.to not in (None, DM) and place is None:
        hint = suggest_or_list(step.to or "", [*tx.rules.destinations, DM])
        raise RunFailure(f'There is no destination "{step.to}" in the configuration.{hint}')
    is_unseen = run.private or run.is_direct or run.place.surface == API
    terms = {
        "has_options": bool(step.options),
        "to": (step.to, place) if place else None,
        "direct": step.to == DM or (is_unseen and not place),
        "remind_at": step.remind_after and tx.now + step.remind_after,
    }
    survey = tx.visit.survey = survey.model_copy(update=terms)
    aliases = (alias for person in survey.people for alias in tx.rules.roster.aliases(person))
    run.asked = sorted({*run.asked, *aliases})
    fields = list(step.fields)
    choices = [Choice(label=option.label, fields=fields) for option in step.options]
    choices = choices or [Choice(label="Answer", tone="primary", fields=fields)]
    asking.ask(tx, "ask", text, choices, within=step.timeout, survey=survey)


def take(tx: Transition, question: Question, answer: Answered) -> None:
    survey, choice = question.survey, question.choices[answer.choice]
    assert survey
    asked = survey.asked_as(answer.person, tx.rules.roster)
    assert asked
    given = answer.values or {}
    typed = {field.name: given[field.name] for field in choice.fields if field.name in given}
    fields = read_form(choice.fields, typed)
    room = limits.OUTPUT_SIZE // len(survey.people) - _FRAMING
    if size.of(fields) > room:
        longest = max(fields, key=lambda name: size.of(fields[name]))
        raise InvalidValues({longest: f"An answer can have {room:,} characters. Shorten this."})
    label = choice.label if survey.has_options else None
    changed = asked.key in survey.replies
    tx.record("replied", by=[answer.person], label=label, fields=fields, changed=changed)
    replies = survey.replies | {asked.key: Reply(choice=answer.choice, typed=typed, fields=fields)}
    survey = question.survey = tx.visit.survey = survey.model_copy(update={"replies": replies})
    if survey.awaited:
        tx.edit(QuestionCard(question=question.model_copy()))
    else:
        tx.close_question(
            Settlement(how="answered", by=survey.answered, reason=f"{survey.turnout}.")
        )


def tick(tx: Transition, question: Question, survey: Survey) -> None:
    if tx.now >= question.expires_at:
        reason = f"The time is up. {survey.turnout}."
        missing = [person.name for person in survey.awaited]
        tx.close_question(Settlement(how="expired", reason=reason), missing=missing)
        _finish(tx, survey)
    elif survey.remind_at and survey.remind_at <= tx.now:
        question.survey = tx.visit.survey = survey.model_copy(update={"remind_at": None})
        tx.record("reminded", people=[person.name for person in survey.awaited])
        tx.post(Nudge(question=question.model_copy()))


def _finish(tx: Transition, survey: Survey) -> None:
    labels = [option.label for option in tx.step.options]
    answers = [
        {
            "by": value_of(person),
            "fields": (reply := survey.replies[person.key]).fields,
            "selectedOption": labels[reply.choice] if labels else None,
        }
        for person in survey.answered
    ]
    missing = [value_of(person) for person in survey.awaited]
    missing += [{"id": name, "name": name, "email": None} for name in survey.unlisted]
    counts = {label: survey.count(position) for position, label in enumerate(labels)}
    flow.produce(tx, {"answers": answers, "missing": missing, "counts": counts})
    tx.visit.survey = None
