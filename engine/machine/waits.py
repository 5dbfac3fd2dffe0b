"""Since when a run has waited for someone else, and for whom."""

from engine.approvals.roster import Roster
from engine.machine import access
from engine.machine.run import Run
from engine.skills.terms import REQUESTER


def since(run: Run) -> float | None:
    """None if it is at work, paused or over."""
    waited_for = run.question or (None if run.ended else run.queued)
    return waited_for.asked_at if waited_for else None


def awaited(run: Run, roster: Roster) -> list[str]:
    """The principals who can move it on and have not answered, or the run that is ahead of it."""
    question = run.question
    if question is None:
        return [run.queued.behind.describe()] if run.queued and run.queued.behind else []
    if question.survey:
        return [person.name for person in question.survey.awaited]
    if question.poll is None:
        return [(run.acting if question.kind == "sign_in" else run.requester).name]
    found = []
    for need in access.worth_naming(question.poll.needs):
        barred = () if need.terms.allow_self else run.tally(roster).selves
        done = {alias for person in (*need.voters, *barred) for alias in roster.aliases(person)}
        for name in need.approvers:
            if not roster.expand([run.requester.key if name == REQUESTER else name]) <= done:
                found.append(run.requester.name if name == REQUESTER else name)
    return list(dict.fromkeys(found))
