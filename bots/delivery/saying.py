"""Where a message step's words go, and whom they mention there."""

from bots.delivery.audience import Target
from bots.delivery.sending import Sender
from bots.surface import Unreachable
from engine.machine import access
from engine.machine.effects import Say
from engine.machine.run import Run
from engine.people import Person
from engine.skills.terms import REQUESTER


async def targets(sender: Sender, run: Run, said: Say) -> list[Target]:
    place = said.place or run.thread
    if place is None:
        raise Unreachable("The run has no thread.")
    return [
        Target(place=place, name=said.to, called=await _called(sender, run, said, place.surface))
    ]


async def _called(sender: Sender, run: Run, said: Say, surface: str) -> list[Person]:
    rules = sender.relay.rules
    named = [name for name in said.notify if name != REQUESTER]
    people = await sender.relay.identities.people(named, [surface]) if named else []
    if REQUESTER in said.notify and not any(rules.roster.same(p, run.acting) for p in people):
        people = [run.acting, *people]
    return [person for person in people if access.is_admitted(person, rules)]
