"""A test's stand-in for what serves a model's choices: a search of its offer, or a skill."""

from collections.abc import Iterator, Sequence
from typing import get_args

from engine.machine import events, offering
from engine.machine.effects import CallModel, SearchOffer, StartSkill
from engine.machine.transition import Transition
from engine.models.search import search
from engine.models.types import BuiltIn, Offer
from engine.refusal import Refused
from engine.skills.model import Skill
from engine.skills.terms import is_listed, is_pattern
from engine.testing.script import Mismatch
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


async def unprovable(skill: Skill, names: Sequence[str], world: World) -> Iterator[Mismatch]:
    """Of `not_offered`: what a pattern would offer, were it not that the test lacks it."""
    entries = [skill.tool_for(name)[0] for step in skill.steps for name in step.tools]
    entries += [id for step in skill.steps for id in step.skills]
    known = [*entries, *get_args(BuiltIn), *(tool.name for tool in await world.tools())]
    known = [n for n in known if not is_pattern(n)] + [each.id for each in await world.skills()]
    fault = 'The test has no {}, so this cannot fail. Add it under "toolbox" or "skills".'
    return (
        Mismatch(("expect", "not_offered", position), fault.format(name))
        for position, name in enumerate(names)
        if is_listed(name, entries) and not any(is_listed(each, [name]) for each in known)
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
