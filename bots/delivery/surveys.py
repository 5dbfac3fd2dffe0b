"""Where an ask step's card and its reminder go, and whom they mention there."""

from collections.abc import Sequence
from contextlib import suppress

from bots.delivery.sending import Sender, read_copies
from bots.delivery.targets import Target
from bots.surface import Rejected, SignedOut, Unreachable
from engine.approvals.rules import API, KEPT_APART
from engine.directory import LookupFailed
from engine.machine import events
from engine.machine.effects import Nudge, QuestionCard, card_of
from engine.people import Person, Place
from state.runs.mailbox import Mailbox


async def targets(
    sender: Sender, box: Mailbox, notice: QuestionCard | Nudge, thread: Place
) -> list[Target]:
    """Whoever has no account on the platform where it is asked gets a direct message."""
    run, number = box.run, notice.question.number
    # As it stands now, so that nobody is reminded who has answered in the meantime.
    survey = run.question.survey if run.question and run.question.number == number else None
    is_reminder = isinstance(notice, Nudge)
    if survey is None:
        return [] if is_reminder else [Target(place=thread)]
    found = [Target(place=thread)]
    if survey.to and survey.to[1].conversation_key != thread.conversation_key:
        name, place = survey.to
        copies = (copy.posted for copy in read_copies(box.cards.get(card_of(number))))
        same = (c.thread for c in copies if c.place.conversation_key == place.conversation_key)
        found.append(Target(place=next(same, place), name=name))
    shared, missed = found[-1], []
    for person in survey.awaited if is_reminder else survey.people:
        account = None if survey.direct else await _account(sender, person, shared.place.surface)
        if account:
            shared.called.append(account)
            continue
        try:
            account, place = await _direct(sender, person)
        except (Unreachable, Rejected, SignedOut) as error:
            missed.append(f"For {person.name}: {error}")
            continue
        if place.conversation_key == thread.conversation_key:
            found[0].called.append(account)
        else:
            found.append(Target(place=place, name=person.name, called=[account]))
    if is_reminder:
        return [target for target in found if target.called]
    if thread.surface == API and not (found := found[1:]):
        # Nobody sees a token's thread, so a card that is only there has not been posted.
        raise Unreachable(" ".join(missed))
    if missed:
        reason = sender.relay.secrets.scrub(" ".join(missed))
        await sender.relay.apply(run.id, events.Undeliverable(number, reason, True))
    return found


async def _direct(sender: Sender, person: Person) -> tuple[Person, Place]:
    """Their own chat, on the other platform if the first cannot reach them."""
    try:
        return person, await sender.surface(_somewhere(person)).direct(person)
    except (Unreachable, SignedOut):
        for surface in _others(sender, person):
            if account := await _account(sender, person, surface):
                with suppress(Unreachable, SignedOut):
                    return account, await sender.surfaces[surface].direct(account)
        raise


def _somewhere(person: Person) -> Place:
    return Place(surface=person.surface, conversation="")


def _others(sender: Sender, person: Person) -> Sequence[str]:
    if person.surface in KEPT_APART:
        return ()
    return sorted(sender.surfaces.keys() - {person.surface, API, *KEPT_APART})


async def _account(sender: Sender, person: Person, surface: str) -> Person | None:
    if person.surface == surface:
        return person
    if surface in _others(sender, person):
        roster = sender.relay.rules.roster
        name = roster.account(person)
        principal = name if name in roster.people else person.trusted_email
        with suppress(LookupFailed):
            account = await sender.relay.identities.find(principal, surface) if principal else None
            return account if account and account.surface == surface else None
    return None
