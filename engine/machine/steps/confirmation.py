"""The confirmation step."""

from engine.machine import ending, flow
from engine.machine.events import Answered
from engine.machine.questions import polls
from engine.machine.questions.asking import ask
from engine.machine.run import Choice, Ending, Question, Settlement, Visit, Vote
from engine.machine.transition import RunFailure, Turn
from engine.skills.inputs import read_form


def move(turn: Turn, visit: Visit) -> None:
    step = turn.step
    # Moving past a question that nobody saw would let what it guards run unconfirmed.
    text = turn.render(step.message or "", "question", RunFailure)
    choices = [
        Choice(
            label=option.label,
            tone="danger" if option.action == "abort" else "plain",
            fields=list(option.fields),
        )
        for option in step.options
    ]
    ask(turn, "confirmation", text, choices)


def take(turn: Turn, question: Question, answer: Answered) -> None:
    option, person = turn.step.options[answer.choice], answer.person
    fields = read_form(option.fields, answer.values or {})
    if option.action == "abort":
        settlement = Settlement(how="answered", label=option.label, by=[person])
        turn.close_question(settlement, fields=fields)
        flow.leave_step(turn, "completed")
        ending.end_run(turn, Ending(reason="abort_option", by=person))
        return
    needs = polls.cast(turn, Vote(person=person, choice=answer.choice))
    voters = polls.ballot(turn).voters(answer.choice)
    if needs and polls.were_asked(question, needs):
        turn.record("voted", by=[person], label=option.label, fields=fields)
        polls.show_votes(turn, question, needs)
        return
    if needs:
        settlement = Settlement(how="voted", label=option.label, by=voters)
        turn.close_question(settlement, fields=fields)
        return
    settlement = Settlement(how="answered", label=option.label, by=voters)
    turn.close_question(settlement, fields=fields)
    if turn.step.approval:
        polls.decide(turn, "approved", voters)
    flow.complete_step(
        turn,
        {
            "selectedOption": option.label,
            "selectedIndex": answer.choice + 1,
            "action": option.action,
            "timestamp": int(turn.now * 1000),
            "by": person.brief(),
            "voters": [voter.brief() for voter in voters],
            "fields": fields,
        },
    )
    if option.action == "goto" and option.goto_step:
        flow.go_to(turn, option.goto_step)
