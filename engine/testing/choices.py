"""A test's stand-in for what serves a model's choices: a search of its offer, or a skill."""

from engine.machine import events, offering
from engine.machine.effects import CallModel, SearchOffer, StartSkill
from engine.machine.transition import Transition
from engine.models.search import search
from engine.models.types import Offer
from engine.refusal import Refused
from engine.testing.world import World
from engine.tools.types import ToolResult


def as_offered(name: str, work: CallModel, offer: Offer, world: World) -> str:
    """A script may name a tool as its step does or in full, and a skill by its id."""
    if offer.has(name):
        return name
    meant = world.tool(name).name if name in work.tools else name
    offered = [*offer.names.items(), *offer.skills.items()]
    return next((seen for seen, real in offered if real == meant), name)


def not_offered(name: str) -> str:
    return (
        f"The model was not offered {name}, so this call did nothing. A pattern, the assistant "
        'and a SKILL.md find only what the test has under "toolbox" and "skills".'
    )


async def search_offer(tx: Transition, world: World, work: SearchOffer) -> events.Served:
    choices = await offering.choices_for(tx, world)
    found = search([*map(choices.define, [*choices.tools, *choices.skills])], work.query)
    return events.Served(work.id, ToolResult(text=found))


def start_skill(tx: Transition, world: World, work: StartSkill) -> events.Served:
    """The skill is not played: it has tests of its own."""
    try:
        if reason := offering.why_not_start(tx, world.skill(work.skill)):
            raise Refused(reason)
        world.check_inputs(work.skill, work.inputs)
    except Refused as refusal:
        return events.Served(work.id, ToolResult(text=str(refusal), is_error=True))
    return events.Served(
        work.id, ToolResult(text=offering.STARTED.format("")), f"{tx.run.id}-{work.skill}"
    )
