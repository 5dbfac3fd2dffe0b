"""Where a notice goes, and whom it mentions there."""

import asyncio
from contextlib import suppress

from bots.delivery import surveys
from bots.delivery.sending import Sender, read_copies
from bots.delivery.targets import Target
from bots.surface import SendError, Surface, Unreachable
from bots.views import listings
from engine.approvals.roster import is_slack_group
from engine.approvals.rules import API, Rules
from engine.machine import access
from engine.machine.effects import (
    Covered,
    Dispatch,
    Notice,
    Nudge,
    Outcome,
    QuestionCard,
    RunCard,
    card_of,
)
from engine.machine.questions.model import Question
from engine.machine.run import Run
from engine.people import Person, Place
from engine.skills.terms import REQUESTER
from state.runs.mailbox import Mailbox

#: How long a requester hears nothing while a large conversation's members are listed.
_SILENCE_SECONDS = 1.5
_CHECKING = listings.message("Your run starts as soon as I know who can read this conversation.")


async def targets(sender: Sender, box: Mailbox, notice: Notice) -> list[Target]:
    run = box.run
    if isinstance(notice, RunCard):
        place = await _safe_place(sender, box)
        stays = place.conversation_key == run.place.conversation_key
        return [] if stays and run.turn and run.turn.thread else [Target(place=place)]
    if isinstance(notice, Dispatch):
        return [Target(place=notice.place, name=notice.to)]
    if isinstance(notice, Covered) and notice.place:
        return await _told_of_cover(sender, notice, notice.place)
    if isinstance(notice, Outcome):
        copies = [copy for n in notice.questions for copy in read_copies(box.cards.get(card_of(n)))]
        return [
            Target(place=place, name="an approval's card")
            for place in dict.fromkeys(copy.posted.thread for copy in copies)
            if place.conversation_key != run.place.conversation_key
        ]
    if run.thread is None:
        raise Unreachable("The run has no thread.")
    if isinstance(notice, QuestionCard | Nudge) and notice.question.survey:
        return await surveys.targets(sender, box, notice, run.thread)
    found = [Target(place=run.thread)]
    if not (isinstance(notice, QuestionCard | Nudge) and (poll := notice.question.poll)):
        return found
    copies = read_copies(box.cards.get(card_of(notice.question.number)))
    threads = {copy.posted.place.conversation_key: copy.posted.thread for copy in copies}
    for name, place in poll.to.items():
        if place.conversation_key != run.thread.conversation_key:
            found.append(Target(place=threads.get(place.conversation_key, place), name=name))
    if notice.question.settled:
        return found
    # Approvers are called where the card was sent for them.
    for target in found[1:] or ([] if poll.direct else found):
        target.called = await _awaited(sender, run, notice.question, [target.place.surface])
    if poll.direct:
        for person in await _awaited(
            sender, run, notice.question, [run.place.surface, *sender.surfaces]
        ):
            # Without a direct message they still have their inbox.
            with suppress(Unreachable):
                place = await sender.surfaces[person.surface].direct(person)
                if place.conversation_key != run.thread.conversation_key:
                    found.append(Target(place=place, name=person.name, called=[person]))
    if run.thread.surface == API and not notice.question.is_open_to_tokens:
        # Nobody sees a token's thread, so a card that is only there has not been posted.
        if not found[1:]:
            raise Unreachable("No approver could be reached. Give the token a destination as to.")
        return found[1:]
    return found


async def _told_of_cover(sender: Sender, notice: Covered, voted_in: Place) -> list[Target]:
    """A vote can be cast from `inbox` in any channel, whose readers must not see the call."""
    named = {place.conversation_key for place in sender.relay.rules.destinations.values()}
    if voted_in.conversation_key in named:
        return [Target(place=voted_in, name="the standing approval's card")]
    found = []
    for voter in {v.key: v for each in notice.standing for v in each.voters}.values():
        if surface := sender.surfaces.get(voter.surface):
            with suppress(Unreachable):
                found.append(Target(place=await surface.direct(voter), name=voter.name))
    return found


async def _safe_place(sender: Sender, box: Mailbox) -> Place:
    """Where the run was started, unless it is private or outsiders can read that."""
    run, surface = box.run, sender.surface(box.run.place)
    if run.private:
        return await surface.direct(run.requester)
    if run.is_from_hook:
        return run.place  # The operator has named it, and a hook has no direct messages.
    check = asyncio.create_task(_has_outsiders(surface, run.place, sender.relay.rules))
    try:
        await asyncio.wait([check], timeout=_SILENCE_SECONDS)
        if not (check.done() or box.begun or run.occasion):
            with suppress(SendError):
                await surface.send_private(run.place, run.requester, _CHECKING, None)
        return await surface.direct(run.requester) if await check else run.place
    finally:
        check.cancel()


async def _has_outsiders(surface: Surface, place: Place, rules: Rules) -> bool:
    if await surface.outsiders(place) - rules.allow_external:
        return True
    return rules.guests_are_outsiders and await surface.has_guests(place)


async def _awaited(
    sender: Sender, run: Run, question: Question, surfaces: list[str]
) -> list[Person]:
    """The approvers who may vote and have not."""
    roster = sender.relay.rules.roster
    approvers = question.poll.approvers if question.poll else []
    named = [name for name in approvers if name != REQUESTER]
    people = await sender.relay.identities.people(named, dict.fromkeys(surfaces))
    people = [person for person in people if access.is_admitted(person, sender.relay.rules)]
    if REQUESTER in approvers and not any(roster.same(p, run.requester) for p in people):
        people.append(run.requester)
    # The look-up does not say through which Slack group it found someone.
    member = {"groups": tuple(filter(is_slack_group, roster.expand(named)))}
    return [
        p for p in people if access.is_awaited(run, question, p.model_copy(update=member), roster)
    ]
