"""Where a message goes: to a command, to the thread's open question, or to a conversation."""

from contextlib import suppress

from bots.chat import answers, grammar
from bots.chat.commands import Commands
from bots.views import listings
from bots.views.blocks import View
from engine.refusal import Refused
from engine.skills.model import Skill
from state.conversations import Floor
from state.relay import Relay, run_id_for

_ONLY_WORDS = listings.message("I took your words as the answer, and nothing that came with them.")


def converses(relay: Relay) -> bool:
    """Whether words that are no command go to a model anywhere."""
    return bool(relay.rules.assistant) and relay.models.unavailable(None) is None


async def route(commands: Commands, text: str, floor: Floor | None) -> View | None:
    relay, request = commands.relay, commands.request
    said, floor = request.said, floor or Floor()
    assert said
    if connected := await commands.take_code(text):
        return connected
    is_follow_up = not said.is_addressed
    if is_follow_up and (floor.is_muted or said.mentions_others):
        return None
    trouble: Refused | None = None
    try:
        skill = await _answering(relay, floor)
    except Refused as refusal:
        # Commands must work though the assistant does not.
        skill, trouble = None, refusal
    else:
        if not skill:
            return None if is_follow_up else await commands.dispatch(text)
    run = await answers.asking(relay, said.thread)
    # After the run is read, or a second delivery could answer the question that followed.
    if await relay.has_handled(request.key) or await relay.has_run(run_id_for(request.key)):
        return None
    is_heard = said.is_addressed or floor.is_theirs
    if not (is_heard or (run and answers.is_their_turn(run, request.person, floor))):
        return None
    has_more = bool(said.attachments or request.forwarded)
    if not (text.strip() or has_more or said.is_addressed):
        return None
    if (text.strip() or not has_more) and await grammar.is_command(commands, text, is_follow_up):
        return await commands.dispatch(text)
    if run and await answers.answer(relay, request, run, text):
        return _ONLY_WORDS if has_more else None
    if not is_heard:
        return None
    if not is_follow_up and await grammar.is_misspelt(relay, text):
        return await commands.dispatch(text)
    if trouble:
        raise trouble
    assert skill
    return await commands.converse(skill, said.prose or text, floor)


async def _answering(relay: Relay, floor: Floor) -> Skill | None:
    """The conversational skill that last answered in the thread, or else the assistant."""
    if floor.skill:
        with suppress(Refused):  # It has been removed or broken since.
            if (skill := await relay.skill(floor.skill)).conversational:
                return skill
    if not (relay.rules.assistant and converses(relay)):
        return None
    skill = await relay.skill(relay.rules.assistant.skill)
    if not skill.conversational:
        raise Refused(
            f'The assistant, "{skill.id}", is not a conversational skill. The operator can name '
            "another under assistant.skill."
        )
    return skill
