"""What the step under way offers its model: the tools and skills that the requester may use."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from engine import limits
from engine.approvals.judging import is_always_denied
from engine.conversation import Attachment
from engine.machine import access
from engine.machine.steps import built_ins
from engine.machine.steps.calls import names_of
from engine.machine.transition import Transition
from engine.models.offer import definition
from engine.models.types import BuiltIn, Offer, tool_name
from engine.skills.conversational import binding
from engine.skills.input_schema import input_schema
from engine.skills.model import Skill
from engine.skills.terms import is_listed, is_pattern
from engine.tools.types import NoSuchTool, SignInNeeded, Tool

#: What a model is told of a skill that it has started.
STARTED = (
    "The skill has started in this thread{}. It speaks for itself from here, and nothing is done "
    "yet. Do not start it again, and say one short sentence at most."
)


class Sources(Protocol):
    async def find(self, name: str) -> Tool: ...

    async def tools(self) -> list[Tool]: ...

    async def skills(self) -> list[Skill]: ...


@dataclass(frozen=True)
class Choices:
    """Each is by the name that the model sees."""

    tools: dict[str, Tool]
    skills: dict[str, Skill]
    #: Why each tool that is left out is.
    absent: list[str]

    def define(self, name: str) -> dict[str, Any]:
        if tool := self.tools.get(name):
            return definition(name, tool.description, tool.parameters)
        skill = self.skills[name]
        # A conversational skill gets the person's own words, and the chat fills what it can.
        inputs = () if skill.conversational else (i for i in skill.inputs if not i.chat_source)
        schema = input_schema(skill.changed(inputs=tuple(inputs)))
        del schema["required"]
        verb = "Hands the conversation over to" if skill.conversational else "Starts"
        asks = " Leave out an input that you were not told: it asks." * bool(schema["properties"])
        return definition(
            name, f'{verb} the skill "{skill.name}". {skill.description}{asks}', schema
        )


async def offer_for(
    tx: Transition, sources: Sources, attachments: Iterable[Attachment] = ()
) -> Offer:
    """`attachments` are the transcript's."""
    choices = await choices_for(tx, sources)
    offer = Offer(
        names={name: tool.name for name, tool in choices.tools.items()},
        skills={name: skill.id for name, skill in choices.skills.items()},
        absent=choices.absent,
        attachments={each.id: each for each in attachments},
    )
    groups = [list(choices.tools), list(choices.skills)]
    # Tools that a step names are its author's choice, however many.
    named = not any(is_pattern(tx.skill.tool_for(name)[0]) for name in tx.step.tools)
    shown: list[str] = []
    for group in groups if named else sorted(groups, key=len):
        if len(shown) + len(group) <= limits.OFFERED or (named and group is groups[0]):
            shown += group
    offer.definitions = [choices.define(name) for name in shown]
    hidden = sum(map(len, groups)) - len(shown)
    wanted: dict[BuiltIn, object] = {
        "search_tools": hidden,
        "call_tool": hidden,
        "read_skill_file": tx.skill.files,
        "open_attachment": offer.attachments,
    }
    for kind in filter(wanted.get, wanted):
        name = _unique(kind, {*offer.names, *offer.skills})
        offer.built_ins[name] = kind
        offer.definitions.append(definition(name, *built_ins.describe(kind, tx.skill, hidden)))
    return offer


async def choices_for(tx: Transition, sources: Sources) -> Choices:
    choices = Choices({}, {}, [])
    for tool in await _tools(tx, sources, choices.absent):
        choices.tools[_unique(tool.name, choices.tools)] = tool
    taken = set(choices.tools)
    for skill in await sources.skills() if tx.step.skills else ():
        if why_not_start(tx, skill) is None:
            taken.add(name := _unique(f"skill_{skill.id}", taken))
            choices.skills[name] = skill
    return choices


def why_not_start(tx: Transition, skill: Skill) -> str | None:
    """Why the step's model may not start this skill for the requester."""
    run, id = tx.run, skill.id
    passed_by = [*(run.turn.passed_by if run.turn else ()), run.skill]
    if id in passed_by or len(passed_by) > limits.HAND_OVERS:
        return f"This message has been handed over too often to start {id}."
    if not skill.is_for_models:
        return f"Only a person can start {id}."
    if not (is_listed(id, tx.step.skills) and tx.is_permitted("skills", id)):
        return f"{tx.skill.id} may not start {id}."
    return access.why_not_run(run.requester, [*binding(skill, tx.chain), id], tx.rules)


async def _tools(tx: Transition, sources: Sources, absent: list[str]) -> Iterable[Tool]:
    found: dict[str, Tool] = {}
    for wanted, optional in dict(map(tx.skill.tool_for, tx.step.tools)).items():
        try:
            tools = await meant_by(wanted, sources)
        except (NoSuchTool, SignInNeeded) as error:
            if not (optional or is_pattern(wanted)):
                raise
            absent.append(f"The model goes without {wanted}. {error}")
            continue
        # A tool that another run's step names is offered, and fails the run if it is refused.
        is_sifted = tx.turn or is_pattern(wanted)
        found |= {tool.name: tool for tool in tools if not is_sifted or _may_call(tx, tool)}
    chain, rules = tx.chain, tx.rules
    return [t for t in found.values() if not is_always_denied(t.name, t.read_only, chain, rules)]


async def meant_by(name: str, sources: Sources) -> list[Tool]:
    """The tool with this name, or those that this pattern matches."""
    if not is_pattern(name):
        return [await sources.find(name)]
    if tools := [tool for tool in await sources.tools() if is_listed(tool.name, [name])]:
        return tools
    raise NoSuchTool('No tool matches it now. "tools" lists them, and the servers in trouble.')


def _may_call(tx: Transition, tool: Tool) -> bool:
    is_barred = access.why_not_run(tx.run.requester, tx.chain, tx.rules, tool, tx.run.owner)
    return not is_barred and tx.is_permitted("tools", *names_of(tx, tool))


def _unique(wanted: str, taken: Iterable[str]) -> str:
    # Gemini refuses every request that offers a name which begins with a digit or a dash.
    first = tool_name(f"_{wanted}" if wanted[:1] in "-0123456789" else wanted)
    name, number = first, 0
    while name in taken:
        number += 1
        name = f"{first[:60]}_{number}"
    return name
