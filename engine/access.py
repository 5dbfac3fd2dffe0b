"""Who may see, answer, cancel and retry, on every surface."""

from engine.machine.run import Question, Run
from engine.people import Person, Place
from engine.refusal import Refused
from engine.rules import Rules


def check_admitted(person: Person, rules: Rules) -> None:
    if person.outside and person.outside not in rules.allow_external:
        raise Refused(
            "People from another workspace or organisation cannot use this bot. "
            f"Its operator can allow yours by adding {person.outside} to allow_external."
        )


def may_see(run: Run, person: Person, place: Place) -> bool:
    return person.key == run.requester.key or _is_posted_in(run, place)


def check_may_answer(
    run: Run, question: Question, person: Person, place: Place, rules: Rules
) -> None:
    check_admitted(person, rules)
    if question.kind == "inputs" and person.key != run.requester.key:
        raise Refused(f"Only {run.requester.name}, who started this run, can give its inputs.")
    if question.call and person.key != run.requester.key:
        raise Refused(f"Only {run.requester.name}, who started this run, may vote on this.")
    if not _is_posted_in(run, place):
        raise Refused("This question can be answered only in the conversation where it was asked.")


def check_may_manage(run: Run, person: Person, rules: Rules) -> None:
    check_admitted(person, rules)
    if person.key != run.requester.key:
        raise Refused(f"Only {run.requester.name}, who started this run, can cancel or retry it.")


def _is_posted_in(run: Run, place: Place) -> bool:
    return place.conversation_key == run.place.conversation_key
