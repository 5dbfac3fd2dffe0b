"""Where a message step's words and its file go, and whom they mention there."""

from contextlib import suppress

from bots.delivery.sending import Sender
from bots.delivery.targets import Target
from bots.surface import Unreachable
from engine.directory import LookupFailed
from engine.machine import access, events
from engine.machine.effects import Notice, Say
from engine.machine.run import Run
from engine.people import Person
from engine.skills.terms import ANYONE, REQUESTER, listed
from state.identities import MOST_CALLED


async def targets(sender: Sender, run: Run, said: Say) -> list[Target]:
    place = said.place or run.thread
    if place is None:
        raise Unreachable("The run has no thread.")
    found = []
    # What is meant for a destination may not be for the requester's eyes.
    is_theirs = not said.place and run.requester.surface == place.surface
    has_file = said.file and said.file.content
    if has_file and is_theirs and not await sender.surface(place).can_attach(place):
        with suppress(Unreachable):
            direct = await sender.surface(place).direct(run.requester)
            found.append(Target(place=direct, name=run.requester.name))
    called = await _called(sender, run, said, place.surface)
    return [*found, Target(place=place, name=said.to, called=called)]


def is_for_file(notice: Notice, target: Target) -> bool:
    """Whether it is the requester's own chat, which gets the file that the thread cannot take."""
    return isinstance(notice, Say) and not notice.to and target.name is not None


async def _called(sender: Sender, run: Run, said: Say, surface: str) -> list[Person]:
    """The thread is told of anyone whom `notify` names and who is not among them."""
    rules, people = sender.relay.rules, list[Person]()
    wanted = rules.roster.expand(said.notify)
    token = None if run.owner else rules.token_of(run.requester)
    if token and REQUESTER in wanted:
        # A program has nobody to ping but those who stand in for it.
        wanted = wanted - {REQUESTER} | rules.roster.expand(listed(token.approvers))
    if named := sorted(wanted - {REQUESTER, ANYONE}):
        try:
            people, named = await sender.relay.identities.everyone(named, surface)
        except LookupFailed as failure:
            named = [f"{', '.join(named)} ({failure})"]
    if REQUESTER in wanted and not any(rules.roster.same(person, run.acting) for person in people):
        people.insert(0, run.acting)
    missed = named + [person.name for person in people if not access.is_admitted(person, rules)]
    people = [person for person in people if access.is_admitted(person, rules)]
    if len(people) > MOST_CALLED:
        missed.append(f"{len(people) - MOST_CALLED} people past the limit of {MOST_CALLED}")
    if missed:
        text = f'Step "{said.step}" could not notify {", ".join(missed)}.'
        await sender.relay.apply(run.id, events.Misdirected(sender.relay.secrets.scrub(text)))
    return people[:MOST_CALLED]
