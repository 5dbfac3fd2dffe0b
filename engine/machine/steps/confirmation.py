"""The confirmation step."""

from engine.machine import ending, flow
from engine.machine.events import Answered
from engine.machine.questions import polls
from engine.machine.questions.asking import ask
from engine.machine.run import Choice, Ending, Question, Settlement, Visit, Vote
from engine.machine.transition import RunFailure, Transition
from engine.skills.inputs import read_form


def move(tx: Transition, visit: Visit) -> None:
    step = tx.step
    # Moving past a question that nobody saw would let what it guards run unconfirmed.
    text = tx.render(step.message or "", "question", RunFailure)
    choices = [
        Choice(
            label=option.label,
            tone="danger" if option.action == "abort" else "plain",
            fields=list(option.fields),
        )
        for option in step.options
    ]
    ask(tx, "confirmation", text, choices)


def take(tx: Transition, question: Question, answer: Answered) -> None:
    option, person = tx.step.options[answer.choice], answer.person
    fields = read_form(option.fields, answer.values or {})
    if option.action == "abort":
        settlement = Settlement(how="answered", label=option.label, by=[person])
        tx.close_question(settlement, fields=fields)
        flow.leave_step(tx, "completed")
        ending.end_run(tx, Ending(reason="abort_option", by=person))
        return
    needs = polls.cast(tx, Vote(person=person, choice=answer.choice))
    voters = polls.ballot(tx).voters(answer.choice)
    if needs and polls.were_asked(question, needs):
        tx.record("voted", by=[person], label=option.label, fields=fields)
        polls.show_votes(tx, question, needs)
        return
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
    )
    if option.action == "goto" and option.goto_step:
        flow.go_to(tx, option.goto_step)
