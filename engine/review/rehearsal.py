"""The calls that a skill can make, and a run that stands at one, to ask the machine about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from engine.approvals.rules import API, Rules
from engine.machine.questions import standing
from engine.machine.run import Frame, Run
from engine.machine.transition import SINK, Transition
from engine.machine.visit import PendingCall, Visit
from engine.people import Person, Place
from engine.review.findings import STRANGER, own_approval
from engine.skills.checks.references import is_template
from engine.skills.model import Skill, Step
from engine.skills.terms import Approval, Requirement, stages_of
from engine.tools.types import Call
from engine.yaml_reader import KeyPath


@dataclass(frozen=True)
class Use:
    """A tool as a step names it, with the steps and skills that lead there from the root."""

    root: Skill
    at: KeyPath
    steps: tuple[Step, ...]
    chain: tuple[str, ...]
    name: str


def uses_of(root: Skill, skill: Skill | None = None) -> Iterator[Use]:
    skill = skill or root
    for position, step in enumerate(skill.steps):
        at = ("steps", position)
        named = [step.tool] if step.tool else step.tools
        for name in dict.fromkeys(skill.tool_for(reference)[0] for reference in named):
            yield Use(root, at, (step,), (skill.id,), name)
        for use in uses_of(root, root.called[step.ref]) if step.ref else ():
            yield Use(root, at, (step, *use.steps), (skill.id, *use.chain), use.name)
    sink = skill.output.to or ""
    if skill.output.summary and (sink.startswith("file:") or is_template(sink)):
        yield Use(root, ("output", "to"), (SINK,), (skill.id,), SINK.tool or "")


def at_the_gate(
    use: Use, call: Call, rules: Rules, requester: Person = STRANGER, owner: Person | None = None
) -> Transition:
    """A run in a shared conversation, with the call prepared and no vote cast. It is not stored."""
    frames, ref = list[Frame](), None
    for step in use.steps:
        steps = (use.root.called[ref] if ref else use.root).steps
        index = len(steps) if step is SINK else steps.index(step)
        frames.append(Frame(ref=ref, inputs={}, index=index, visit=Visit(started_at=0, begun=True)))
        ref = step.ref
    # A program's run that is in chat would count as a hook's.
    nowhere = Place(surface=API if requester.surface == API else "", conversation="")
    run = Run(
        id="",
        digest="",
        skill=use.root.id,
        title="",
        requester=requester,
        owner=owner,
        account="",
        place=nowhere,
        thread=nowhere,
        via=list(rules.via),
        started_at=0,
        attended_at=0,
        frames=frames,
    )
    tx = Transition(use.root, run, 0, rules)
    by_model = "call" if tx.step.facts.asks_model else None
    tx.visit.calls = [PendingCall(name=use.name, arguments=call.arguments, id=by_model, call=call)]
    tx.visit.approval = own_approval(tx.step)
    return tx


def as_asked(tx: Transition, needed: Sequence[Requirement]) -> list[Requirement]:
    """With `standing` and `each` only where this call's card would offer them."""
    offered = [rule.standing for rule in standing.rules_for(tx)]
    stages = (stage for each in (stages_of(tx.step.approval), *needed) for stage in each)
    is_list = tx.step.facts.is_call and tx.step.for_each is not None
    chooses = is_list and any(stage.each for stage in stages)

    def asked(stage: Approval) -> Approval:
        for_how_long = stage.standing if stage.standing in offered else None
        return stage.model_copy(update={"standing": for_how_long, "each": chooses})

    return [tuple(map(asked, each)) for each in needed]
