"""Each write that a skill can make, and what the gate will ask for it. No server is contacted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from engine.approvals import gate
from engine.approvals.judging import is_always_denied
from engine.approvals.rules import Rules
from engine.machine import naming
from engine.machine.questions import requirements, verdicts
from engine.problems import Problem
from engine.review.findings import own_approval
from engine.review.patterns import may_match, parts_of
from engine.review.rehearsal import Use, as_asked, at_the_gate, uses_of
from engine.review.wording import either, in_words
from engine.skills.checks.references import is_template
from engine.skills.conversational import binding, equipped
from engine.skills.loader import Loaded
from engine.skills.model import Skill, Step
from engine.skills.terms import REQUESTER, Requirement, is_pattern
from engine.tools.candidates import candidates
from engine.tools.http_settings import HttpTool
from engine.tools.settings import McpServer
from engine.tools.types import Call, Tool
from engine.yaml_reader import KeyPath

_OWN = "Such a skill keeps its own approvals, and the restrictions on this one bind it too."


def writes_of(
    loaded: Loaded,
    rules: Rules,
    servers: Mapping[str, McpServer],
    http_tools: Mapping[str, HttpTool] | None = None,
) -> list[Problem]:
    """A child's write is at the calling step."""
    if loaded.skill is None:
        return []
    skill, http_tools = equipped(loaded.skill, rules.assistant), http_tools or {}
    rules = rules.for_run(binding(skill, ()), lifts=True)
    found: list[tuple[KeyPath, str | None]] = []
    for use in uses_of(skill):
        if is_pattern(use.name):
            owner = next(each for each in skill.with_called if each.id == use.chain[-1])
            found += [
                (use.at, text) for text in _by_pattern(use, owner, rules, servers, http_tools)
            ]
        else:
            found.append((use.at, _describe(use, rules, candidates(use.name, servers, http_tools))))
    found += [
        (("steps", position), f'"{step.id}" lets the model start {_ids(step)}. {_OWN}')
        for position, step in enumerate(skill.steps)
        if step.skills
    ]
    file = str(loaded.folder / loaded.manifest)
    return [Problem(file, loaded.line(at), "info", text) for at, text in found if text]


def _ids(step: Step) -> str:
    return "any skill" if "*" in step.skills else ", ".join(step.skills)


def _by_pattern(
    use: Use,
    skill: Skill,
    rules: Rules,
    servers: Mapping[str, McpServer],
    http_tools: Mapping[str, HttpTool],
) -> Iterator[str | None]:
    """What holds for the pattern in general, then for each part that a policy treats otherwise."""
    named = [name for rule in rules.policies for name in (*(rule.tools or ()), *rule.excepting)]
    for tool in may_match(use.name, servers, http_tools):
        permitted = skill.permissions.tools if skill.permissions else ["*"]
        for name in parts_of(tool.name, permitted):
            whole, *parts = (
                candidates(each, servers, http_tools)[0] for each in (name, *parts_of(name, named))
            )
            usual = _needs(whole, use, rules)
            for each in (whole, *(part for part in parts if _needs(part, use, rules) != usual)):
                yield _describe(use, rules, [each])


def _describe(use: Use, rules: Rules, tools: Sequence[Tool]) -> str | None:
    path = "/".join(step.id for step in use.steps)
    within = f" (in {use.chain[-1]})" if use.chain[1:] else ""
    verb = "lets the model write" if use.steps[-1].facts.asks_model else "can write"
    opening = f'"{path}"{within} {verb} with'
    if not tools:
        needs = _needs(Tool(name=use.name, parameters={}), use, rules)
        return f"{opening} {use.name}, which no configured server offers. By that name it {needs}"
    if all(tool.read_only for tool in tools):
        return None
    if len(tools) == 1:
        return f"{opening} {tools[0].name}, which {_needs(tools[0], use, rules)}"
    each = " ".join(f"As {tool.name} it {_needs(tool, use, rules)}" for tool in tools)
    return f"{opening} {use.name}, whose server, and so its policy, is uncertain. {each}"


def _needs(tool: Tool, use: Use, rules: Rules) -> str:
    if tool.read_only:
        return "is read-only."
    skills = [*rules.via, *use.chain]
    concerned = (r for r in rules.policies if r.names(tool.name, False) and r.restricts(skills))
    conditions = dict.fromkeys(rule.condition for rule in concerned if rule.condition)
    usual = _outcome(tool, use, _supposing(None, rules))
    if is_always_denied(tool.name, False, use.chain, rules):
        return usual
    sentences = [usual]
    if conditions:
        sentences = [
            "depends on the call.",
            *(
                f"If {' '.join(each.split())}, it {_outcome(tool, use, _supposing(each, rules))}"
                for each in conditions
            ),
            f"Otherwise it {usual}",
            "All that hold apply, and one that cannot be judged restricts and never grants.",
        ]
    # The gate counts a template as an outsider, so it has named the most that can be asked.
    own = own_approval(use.steps[-1])
    templated = any(is_template(name) for stage in own for name in stage.everyone)
    is_picked = naming.are_chosen(at_the_gate(use, Call(tool=tool, arguments={}), rules))
    if templated and not is_picked and not gate.run_by(use.chain, rules, tool):
        sentences.append("If the template names only people and groups, it may be enough alone.")
    if (at_once := use.steps[-1].parallel) > 1:
        sentences.append(f"Up to {at_once} are sent at once.")
    allowed = gate.run_by(use.chain, rules) + gate.run_by(use.chain, rules, tool)
    sentences += [f"Only {either(names)} may run it." for names in dict.fromkeys(allowed)]
    return " ".join(sentences)


def _supposing(condition: str | None, rules: Rules) -> Rules:
    """The rules for a call of which this condition is true, and every other false."""
    kept = (rule for rule in rules.policies if rule.condition in (None, condition))
    return replace(rules, policies=tuple(r.model_copy(update={"condition": None}) for r in kept))


def _outcome(tool: Tool, use: Use, rules: Rules) -> str:
    tx = at_the_gate(use, Call(tool=tool, arguments={}), rules)
    if denial := verdicts.denial(tx, tx.pending_call):
        return f"is never sent. {denial}{'' if denial.endswith(('.', '!', '?')) else '.'}"
    needed = as_asked(tx, requirements.required(tx))
    if not needed:
        return "needs NO approval."
    return " ".join(
        [f"needs the approval of {in_words(needed)}.", *_stuck_hooks(needed, use, rules)]
    )


def _stuck_hooks(needed: Sequence[Requirement], use: Use, rules: Rules) -> Iterator[str]:
    if any(stage.first == (REQUESTER,) for stages in needed for stage in stages):
        for name, hook in rules.hooks.items():
            if hook.token.grants(use.root.id) and not hook.approvers:
                yield f'The hook "{name}" has no approvers, so its runs fail there.'
