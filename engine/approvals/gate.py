"""The one gate: what a call, a step or a confirmation requires before it counts."""

from collections.abc import Callable, Collection, Sequence

from engine.approvals.policies import Policy, Token
from engine.approvals.rules import Rules
from engine.skills.model import Step
from engine.skills.terms import ANYONE, Approval, Requirement, listed, matches, stages_of
from engine.tools.types import Tool

#: The requester's own approval.
DEFAULT: Requirement = (Approval(),)


def for_call(
    tool: Tool,
    steps: Sequence[Step],
    chain: Sequence[str],
    own: Requirement,
    rules: Rules,
    token: Token | None = None,
    met: Collection[str] = (),
) -> list[Requirement]:
    """Each matching rule, and the skill's `own` approval, is a requirement. All must be met.

    `steps` leads from the root's step to the one that calls. The operator's come first.
    `token` is the one that started the run. `met` has the digests of the rules that a standing
    approval meets. A rule whose condition is in doubt restricts, and grants nothing.
    """
    step = steps[-1]
    # On an llm step, the keys of approval are about writes only.
    concerned = step.facts.is_call or not tool.read_only
    own = own if concerned else ()
    impacts = [s.impact_level for s in ([step] if tool.read_only else steps) if concerned]
    by_default, theirs, inherited = rules.remembered(
        (tool.name, tool.read_only, tuple(impacts), tuple(chain), frozenset(met)),
        lambda: _operators(tool, impacts, chain, rules, met),
    )
    found = list(theirs)
    # Otherwise a skill could name its own author, and write on their word alone.
    is_listed = own and all(rules.roster.is_listed(p) for stage in own for p in stage.everyone)
    if by_default and not is_listed:
        found.append(DEFAULT)
    demanded = step.facts.is_call and (step.needs_approval or step.run_mode == "propose")
    needed = _with_own(found, own, step, rules, demanded) if concerned else found
    needed += _with_own(inherited, (), step, rules, False) if concerned else inherited
    # The operator has said who may make this call, so a skill's approvers cannot stand in for them.
    if by_default and is_listed and (run_by(chain, rules, tool) or (token and token.approvers)):
        bars_self = token and not all(stage.allow_self for stages in needed for stage in stages)
        return [(Approval(allow_self=not bars_self),), *needed]
    return needed


def _operators(
    tool: Tool,
    impacts: Sequence[str | None],
    chain: Sequence[str],
    rules: Rules,
    met: Collection[str],
) -> tuple[bool, list[Requirement], list[Requirement]]:
    """Whether the default applies, what the rules require, and what is inherited."""
    covering = [r for r in rules.policies if r.covers(tool.name, tool.read_only, impacts)]
    sure = list(filter(rules.is_sure_of, covering))
    lifted = any(rule.approval == "none" and rule.grants(chain) for rule in sure)
    asks = any(stages_of(rule.approval) and rule.restricts(chain) for rule in sure)
    by_default = not (asks or lifted or tool.read_only)
    unmet = [rule for rule in covering if not (met and rule.standing and rule.digest in met)]
    inherited = _inherited(unmet, chain, rules) if rules.via else []
    return by_default, _of_rules(unmet, chain), inherited


def for_start(
    step: Step, chain: Sequence[str], own: Callable[[], Requirement], rules: Rules
) -> list[Requirement]:
    """A tool step has only its call's card. `own` is a function, as it renders templates."""
    if step.facts.is_call:
        return []
    about = [
        rule for rule in rules.policies if not rule.tools and rule.is_about([step.impact_level])
    ]
    found = _of_rules(about, chain)
    inherited = _with_own(_inherited(about, chain, rules), (), step, rules, False)
    if step.facts.is_question:
        return _with_own(found, (), step, rules, step.needs_approval) + inherited
    # With nothing else for `approval` to be about, it is about the start.
    asks = step.needs_approval or not (step.tools or step.run_mode == "propose")
    return _with_own(found, own() if asks else (), step, rules, step.needs_approval) + inherited


def for_proposal(step: Step, own: Callable[[], Requirement], rules: Rules) -> list[Requirement]:
    if not step.proposes_result:
        return []
    return _with_own([], own(), step, rules, True)


def _of_rules(matching: Sequence[Policy], chain: Sequence[str]) -> list[Requirement]:
    """Rules on the same terms are met by the same votes, so they count as one."""
    found = (stages for r in matching if (stages := stages_of(r.approval)) and r.restricts(chain))
    return list(dict.fromkeys(found))


def _inherited(matching: Sequence[Policy], chain: Sequence[str], rules: Rules) -> list[Requirement]:
    """From the skills that led to the run. They stand in for nothing that it would need alone."""
    return _of_rules([rule for rule in matching if not rule.restricts(chain)], rules.via)


def _with_own(
    found: list[Requirement], own: Requirement, step: Step, rules: Rules, demanded: bool
) -> list[Requirement]:
    """`demanded` is a step's bare call for approval, which any other requirement answers."""
    needed = [*found, own] if own else found or ([DEFAULT] if demanded else [])
    if step.impact_level != "critical":
        return needed
    return [
        tuple(
            stage.model_copy(
                update={"allow_self": False, "approvers": stage.approvers or rules.admins or None}
            )
            for stage in stages
        )
        for stages in needed
    ]


def about_admins(step: Step, needed: Sequence[Requirement], rules: Rules) -> str:
    """What to add when a step's approval cannot be had, if that may be for want of admins."""
    approvers = [stage.approvers for stages in needed for stage in stages]
    if step.impact_level != "critical" or (rules.admins or None) not in approvers:
        return ""
    remedy = "Add someone else to admins" if rules.admins else "There are none: set admins"
    return f" A critical step's approvers are by default the admins. {remedy} in the configuration."


def for_confirmation(chain: Sequence[str], own: Requirement, rules: Rules) -> list[Requirement]:
    """Open to anyone in the conversation, or to those in `run_by`, unless `own` names others."""
    allowed = run_by(chain, rules) or [(ANYONE,)]
    if own and all(stage.approvers for stage in own):
        return [own]
    return [
        tuple(
            stage if stage.approvers else stage.model_copy(update={"approvers": principals})
            for stage in own or DEFAULT
        )
        for principals in allowed
    ]


def run_by(chain: Sequence[str], rules: Rules, tool: Tool | None = None) -> list[tuple[str, ...]]:
    """A requester must be in each of these lists to run these skills, or call this tool."""
    return [
        listed(rule.run_by)
        for rule in rules.policies
        if rule.run_by
        and rule.restricts([*rules.via, *chain])
        and (rule.covers(tool.name, tool.read_only) if tool else not rule.tools)
    ]


def why_not_read(collection: str, chain: Sequence[str], rules: Rules) -> str | None:
    if any(matches(collection, rule.memory) and rule.grants(chain) for rule in rules.policies):
        return None
    return (
        f'No policy grants the memory collection "{collection}". The operator can add: '
        f"{{skills: [{', '.join(dict.fromkeys(chain))}], memory: [{collection}]}}"
    )


def editable(needed: Sequence[Requirement], names: Sequence[str], by_default: bool) -> list[str]:
    """What every approval that states it allows."""
    stated = [s.editable for stages in needed for s in stages if s.editable is not None]
    if not stated:
        return list(names) if by_default else []
    return [name for name in names if all(name in allowed for allowed in stated)]
