"""The confirmation step."""

from typing import Any

from engine.approvals.tally import Need
from engine.machine import ending, flow
from engine.machine.effects import Remark
from engine.machine.events import Answered
from engine.machine.questions import polls, recount
from engine.machine.questions.asking import ask, wording
from engine.machine.questions.model import Choice, Question, Settlement, Vote
from engine.machine.run import Ending
from engine.machine.transition import Transition
from engine.machine.visit import Visit
from engine.skills.inputs import read_form


def move(tx: Transition, visit: Visit) -> None:
    choices = [
        Choice(
            label=option.label,
            tone="danger" if option.action == "abort" else "plain",
            fields=list(option.fields),
        )
        for option in tx.step.options
    ]
    ask(tx, "confirmation", wording(tx), choices)


def take(tx: Transition, question: Question, answer: Answered) -> None:
    option, person = tx.step.options[answer.choice], answer.person
    so_far = question.poll.values_for(answer.choice) if question.poll else {}
    typed = {**so_far, **(answer.values or {})}
    fields = read_form(option.fields, typed)
    answers = question.choices[answer.choice].shown(typed)
    if option.action == "abort":
        question.answers = answers
        settlement = Settlement(how="answered", label=option.label, by=[person])
        tx.close_question(settlement, fields=fields)
        flow.leave_step(tx, "completed", way=answer.choice)
        ending.end_run(tx, Ending(reason="abort_option", by=person))
        return
    has_lapsed = recount.drop_lapsed_votes(tx)
    vote = Vote(person=person, choice=answer.choice, at=tx.now, values=typed)
    if _changes_form(tx, vote, fields):
        needs = _start_again(tx, vote)
    else:
        needs = polls.cast(tx, vote, after_lapse=has_lapsed)
    voters = tx.run.ballot.voters(answer.choice)
    if needs and polls.were_asked(question, needs):
        tx.record("voted", by=[person], label=option.label, fields=fields)
        polls.show_votes(tx, question, needs)
        return
    question.answers = answers
    if needs:
        settlement = Settlement(how="voted", label=option.label, by=voters)
        tx.close_question(settlement, fields=fields)
        return
    settlement = Settlement(how="answered", label=option.label, by=voters)
    tx.close_question(settlement, fields=fields)
    if tx.step.approval:
        polls.decide(tx, "approved", voters)
    flow.complete_step(
        tx,
        {
            "selectedOption": option.label,
            "selectedIndex": answer.choice + 1,
            "action": option.action,
            "timestamp": int(tx.now * 1000),
            "by": person.brief(),
            "voters": [voter.brief() for voter in voters],
            "fields": fields,
        },
        way=answer.choice,
    )
    if option.action == "goto" and option.goto_step:
        flow.go_to(tx, option.goto_step)


def _changes_form(tx: Transition, vote: Vote, fields: dict[str, Any]) -> bool:
    form = tx.step.options[vote.choice].fields
    return bool(form) and any(
        earlier.values is None or read_form(form, earlier.values) != fields
        for earlier in tx.run.ballot.votes
        if earlier.choice == vote.choice
    )


def _start_again(tx: Transition, vote: Vote) -> list[Need]:
    """The option's earlier votes were for other values. Returns what it now needs."""
    box, same = tx.run.ballot, tx.rules.roster.same
    if lost := [person for person in box.voters(vote.choice) if not same(person, vote.person)]:
        why = f"{vote.person.name} changed the form's values"
        tx.record("vote_lapsed", by=lost, reason=why)
        tx.post(Remark(text=f"{why}, so the count starts again."))
    others = [v for v in box.votes if v.choice != vote.choice and not same(v.person, vote.person)]
    box.votes = [*others, vote]
    return polls.needs(tx)
