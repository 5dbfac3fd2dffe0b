"""Choose: a vote for some of a card's calls, which rejects the others.

The calls that are left have all had the same votes, so one card can go on asking for them.
"""

from collections.abc import Sequence

from engine.machine.events import Answered
from engine.machine.questions import outcomes, polls, recount, rejections, shared_card
from engine.machine.questions.model import Choice, Question, Settlement, Vote
from engine.machine.transition import Transition
from engine.people import Person, listing
from engine.skills.inputs import read_form
from engine.skills.model import Input
from engine.tools.types import Call


def choice(calls: Sequence[Call]) -> Choice:
    fields = [
        Input(name=f"call{n}", type="boolean", required=False, prompt=f"Call {n}: {label}")
        for n, label in enumerate(rejections.labels(calls), 1)
    ]
    return Choice(label="Choose", verb="pick", fields=fields)


def ticks(question: Question, answer: Answered) -> list[bool]:
    """A call is ticked only if the form says so, whatever it opened with."""
    fields = question.choices[answer.choice].fields
    return [bool(value) for value in read_form(fields, answer.values or {}).values()]


def take(tx: Transition, question: Question, person: Person, ticked: Sequence[bool]) -> None:
    """For a form on which some call is unticked."""
    rejection = Settlement(how="rejected", by=[person])
    if not any(ticked) or rejections.is_policy_routed(tx):
        polls.reject(tx, rejection)
        return
    _vote(tx, person)
    shared_card.copy_votes(tx, question)
    card = tx.visit.on_card(question)
    # The next card goes on asking the same question, so its time does not start again.
    list(card.values())[ticked.index(True)].ballot.deadlines = [*tx.run.ballot.deadlines]
    left_out = [position for position, tick in zip(card, ticked, strict=True) if not tick]
    numbers = [n for n, tick in enumerate(ticked, 1) if tick]
    which = f"call{'s' * (len(numbers) > 1)} {listing([*map(str, numbers)])} of {len(ticked)}"
    if polls.needs(tx):
        settlement = Settlement(how="answered", by=[person], label=which)
    else:
        settlement = Settlement(how="approved", by=tx.run.ballot.voters(), reason=f"only {which}.")
    tx.close_question(settlement, ticked=numbers)
    for position in left_out:
        rejections.note(tx, position, "rejected", [person])
    rejections.drop(tx, card, left_out, rejection)
    outcomes.follow(tx, question, list(card.values()))


def _vote(tx: Transition, person: Person) -> None:
    """Whoever was asked may still reject calls when their vote would add nothing."""
    has_lapsed = recount.drop_lapsed_votes(tx)
    counting, voters, needs = polls.tally(tx), tx.run.ballot.voters(), polls.needs(tx)
    if not needs or counting.count([*voters, person])[1] > counting.count(voters)[1]:
        polls.cast(tx, Vote(person=person, at=tx.now), after_lapse=has_lapsed)
