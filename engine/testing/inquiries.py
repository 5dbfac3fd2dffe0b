"""A test's stand-in for what a worker finds out: lookups, standing approvals, and who is who."""

from engine.approvals.lookups import NobodyFound
from engine.machine.effects import FindPeople, Inquiry, Keep
from engine.machine.events import Findings, PeopleFound, WorkFailed
from engine.machine.transition import Transition
from engine.skills.terms import listed
from engine.testing.model import SkillTest
from engine.testing.script import Mismatch
from engine.testing.thread import Thread
from engine.testing.world import World


def keep(thread: Thread, effect: Keep) -> None:
    others = [each for each in thread.standing if each.cited() != effect.standing.cited()]
    thread.standing = others if effect.ends else [*others, effect.standing]


def answer(inquiry: Inquiry, test: SkillTest, thread: Thread, start: float, now: float) -> Findings:
    """`start` is when the run started. Raises `NobodyFound`."""
    found = {}
    for name in inquiry.lookups:
        due = [each for each in test.findings(name) if start + (each.at or 0) <= now]
        if not due:
            raise Mismatch(("lookups", name), f'"{name}" is looked up before its first "at".')
        if due[-1].fail is not None:
            raise NobodyFound(f'The lookup "{name}" found no approver. {due[-1].fail}')
        found[name] = listed(due[-1].gives)
    standing = [s for s in thread.standing if s.scope == inquiry.scope and s.until > now]
    return Findings(found, sorted(standing, key=lambda s: s.until) if inquiry.scope else None)


def find_people(
    work: FindPeople, tx: Transition, test: SkillTest, world: World
) -> PeopleFound | WorkFailed:
    if tx.frame.visit is None:
        # Before its first step a skill looks up only its inputs, each of which is one person.
        named = {name: world.find_person(name) for name in work.principals}
        return PeopleFound(work.id, {name: [one] for name, one in named.items() if one})

    def looked_up(name: str) -> tuple[str, ...]:
        found = answer(Inquiry(lookups=[name]), test, Thread(), tx.run.started_at, tx.now).found
        return tuple(found[name])

    try:
        names = {each: world.members(each, looked_up) for each in work.principals}
    except NobodyFound as error:
        return WorkFailed(work.id, f"Its people could not be looked up. {error}", final=True)
    found = {name: world.find_person(name) for some in names.values() for name in some}
    people = {each: [one for n in some if (one := found[n])] for each, some in names.items()}
    return PeopleFound(work.id, people, [name for name, one in found.items() if not one])
