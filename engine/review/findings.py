"""What would fail a run under the configuration, found before any: tools, approvals, memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from engine.approvals import gate
from engine.approvals.rules import Rules
from engine.approvals.tally import Tally
from engine.people import Person
from engine.problems import Problem
from engine.review.assistant import idle_entries, no_tool
from engine.review.audiences import audience_faults, name_fault, place_fault
from engine.review.patterns import may_match, overlap
from engine.schemas.dialects import misspelt_keywords
from engine.skills.checks.audience import names_in
from engine.skills.checks.references import is_template
from engine.skills.files import MANIFEST
from engine.skills.loader import Loaded
from engine.skills.model import Skill, Step
from engine.skills.terms import Approval, Requirement, is_pattern, stages_of
from engine.suggest import suggest, suggest_or_list
from engine.tools.candidates import candidates, declared
from engine.tools.http_settings import HttpTool
from engine.tools.settings import McpServer
from engine.tools.types import Tool
from engine.yaml_reader import Document, Fault, cut_by_comments
from engine.yaml_tree import Node, parse

# A requester in no group takes nobody's place, so what fails for them fails for everyone.
STRANGER = Person(surface="", id="", name="")


def review_skill(
    loaded: Loaded,
    rules: Rules,
    servers: Mapping[str, McpServer],
    http_tools: Mapping[str, HttpTool],
) -> Loaded:
    """Warnings only: the same skill may be right under another configuration."""
    skill = loaded.skill
    if skill is None:
        return loaded
    faults: list[Fault] = []
    for position, step in enumerate(skill.steps):
        tools = candidates(skill.tool_for(step.tool)[0], servers, http_tools) if step.tool else []
        found = [
            *_tool_faults(skill, step, servers, http_tools),
            *_forbidden_patterns(skill, step),
            *_approval_faults(skill, step, rules, tools),
        ]
        faults += [(("steps", position, *at), message) for at, message in found]
    faults += audience_faults(skill, rules)
    faults += [
        (("memory", position, "collection"), reason)
        for position, wanted in enumerate(skill.memory)
        if (reason := gate.why_not_read(wanted.collection, [loaded.id], rules))
    ]
    return replace(loaded, problems=loaded.problems + located(loaded.folder / MANIFEST, faults))


def review_hand_overs(loaded: Loaded, ids: Sequence[str]) -> list[Problem]:
    """`ids` are those of every skill that there is."""
    faults: list[Fault] = [
        (("steps", position, "skills", i), fault)
        for position, step in enumerate(loaded.skill.steps if loaded.skill else ())
        for i, fault in idle_entries(step.skills, ids)
    ]
    return located(loaded.folder / MANIFEST, faults)


def review_policies(file: Path, rules: Rules) -> list[Problem]:
    """Their unknown names and destinations are refused when the configuration is read."""
    faults: list[Fault] = [
        (("policies", position, "approval"), reason)
        for position, policy in enumerate(rules.policies)
        if (reason := _unreachable([stages_of(policy.approval)], rules))
    ]
    return located(file, faults)


def _tool_faults(
    skill: Skill, step: Step, servers: Mapping[str, McpServer], http_tools: Mapping[str, HttpTool]
) -> Iterator[Fault]:
    known = declared(http_tools)
    for reference in [step.tool] if step.tool else step.tools:
        name, optional = skill.tool_for(reference)
        if is_pattern(name):
            if not (optional or may_match(name, servers, http_tools)):
                yield ("tools",), no_tool(name)
        elif not optional and not candidates(name, servers, http_tools):
            hint = suggest(name, known) or ' Add it to "mcp_servers" or "http_tools".'
            yield ("tool" if step.tool else "tools",), f'There is no tool "{name}".{hint}'
        elif step.tool and name in known:
            yield from _argument_faults(step, known[name])


def _forbidden_patterns(skill: Skill, step: Step) -> Iterator[Fault]:
    """A name that the permissions lack is refused at load. A pattern is only narrowed by them."""
    tools = [skill.tool_for(reference)[0] for reference in step.tools]
    for key, names in (("tools", tools), ("skills", step.skills)) if skill.permissions else ():
        for name in filter(is_pattern, names):
            if not any(overlap(name, entry) for entry in getattr(skill.permissions, key)):
                yield (
                    (key,),
                    f'permissions.{key} allows nothing that "{name}" matches. Add it there.',
                )


def _argument_faults(step: Step, tool: Tool) -> Iterator[Fault]:
    """Names only, as the values are templates."""
    schema = tool.parameters
    known = schema.get("properties", {})
    is_closed = schema.get("additionalProperties") is False and "patternProperties" not in schema
    for name in step.params:
        if is_closed and name not in known:
            hint = suggest_or_list(name, known)
            yield ("params", name), f'{tool.name} has no argument "{name}".{hint}'
    for name in schema.get("required", ()):
        if name not in step.params:
            yield ("params",), f'{tool.name} needs "{name}". Add it to params.'


def _approval_faults(
    skill: Skill, step: Step, rules: Rules, tools: Sequence[Tool]
) -> Iterator[Fault]:
    countable = True
    for at, stage in step.stages:
        if stage.to and (fault := place_fault(stage.to, rules, or_dm=True)):
            yield (*at, "to"), fault
        more = stage.escalate.approvers if stage.escalate else None
        for key, written in (("approvers", stage.approvers), ("escalate", more)):
            for name in names_in(written):
                if is_template(name):
                    countable = False
                elif fault := name_fault(name, rules):
                    countable = False
                    yield (*at, key), f"The approver {fault}"
    if not countable:
        return
    own = own_approval(step)
    # A critical step's approvers are the admins unless it, or a policy, names others.
    if step.impact_level == "critical":
        ways = [gate.for_call(tool, [step], [skill.id], own, rules) for tool in tools]
        ways = ways or [gate.for_start(step, [skill.id], lambda: own, rules)]
        if all(reasons := [_unreachable(way, rules) for way in ways]):
            yield ("impact_level",), f"{reasons[0]}{gate.about_admins(step, ways[0], rules)}"
        if not step.facts.is_question:
            return
    if own:
        needed = gate.for_confirmation([skill.id], own, rules) if step.facts.is_question else [own]
        if reason := _unreachable(needed, rules):
            yield ("approval",), reason


def own_approval(step: Step) -> Requirement:
    """The step's `approval`, as far as it can be read before a run."""
    return tuple(_spelt_out(stage) for stage in step.own_approval)


def _spelt_out(stage: Approval) -> Approval:
    escalate = stage.escalate and stage.escalate.model_copy(
        update={"approvers": names_in(stage.escalate.approvers)}
    )
    return stage.model_copy(
        update={"approvers": names_in(stage.approvers) or None, "escalate": escalate}
    )


def _unreachable(needed: Sequence[Requirement], rules: Rules) -> str | None:
    return Tally(needed, STRANGER, rules.roster).unreachable()


def slips_in_configuration(file: Path, http_tools: Mapping[str, HttpTool]) -> list[Problem]:
    """What loads, but not as it was meant."""
    if not file.exists():
        return []
    faults = list(cut_by_comments(_root(file)))
    for name, tool in http_tools.items():
        at = ("http_tools", name, "schema")
        faults += [(at, slip) for slip in misspelt_keywords(tool.parameters)]
    return located(file, faults)


def _root(file: Path) -> Node | None:
    return parse(file.read_text(encoding="utf-8-sig"))


def located(file: Path, faults: Sequence[Fault]) -> list[Problem]:
    if not faults:
        return []
    document: Document[Approval] = Document(None, [], _root(file))
    return [Problem(str(file), document.line(*at), "warning", message) for at, message in faults]
