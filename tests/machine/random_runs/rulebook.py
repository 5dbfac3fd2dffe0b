"""The manual's word on who must approve what, written again without the product's code.

A requirement is a list of stages, and a stage is an `approval` as the YAML has it.
"""

import re
from dataclasses import dataclass, field
from itertools import combinations

from tests.machine.random_runs.team import (
    ADMINS,
    CONDITIONS,
    DENIALS,
    ON_CALL,
    PROGRAMS,
    QUESTION_TIMEOUT,
    Team,
)

SECONDS = {"50s": 50, "100s": 100, "1h": 3600, "2h": 7200, None: QUESTION_TIMEOUT}
DEFAULT = [{}]
_TWINS = CONDITIONS | DENIALS


def step_ids(at):
    return re.findall(r"/(\w+)", at)


def place_of(arguments):
    return arguments.get("at") or arguments["filePath"]


def stages_of(approval):
    if approval in (None, "none", {"each": True}):
        return []
    return approval if isinstance(approval, list) else [approval]


def is_demanding(step):
    return step.get("requires_approval") or step.get("impact_level") in ("high", "critical")


def restricts(rule, skills):
    return "skills" not in rule or not set(rule["skills"]).isdisjoint(skills)


@dataclass
class Asker:
    """Who has started a run, and how."""

    team: Team
    requester: str
    thread: str
    #: The skills that led to it, and whether its requester has asked for it or pressed Run.
    via: list = field(default_factory=list)
    is_wanted: bool = True

    @property
    def person(self):
        return "ana" if self.requester == "agent" else self.requester

    def named(self, principal):
        if principal == "requester":
            return {"cy" if self.requester in PROGRAMS else self.requester}
        if principal == "manager":
            return {self.team.managers.get(self.person)}
        return self.team.members("cy" if "{{" in principal else principal)

    def run_by(self, chain, tool=None):
        return [
            rule["run_by"]
            for rule in self.team.policies
            if "run_by" in rule and restricts(rule, self.via + chain)
            if (_names(rule, tool) if tool else "tools" not in rule)
        ]

    def may(self, chain, tool=None):
        free = ["anyone", *(self.run_by(chain[:1]) if self.requester == "hook" else ())]
        lists = self.run_by(chain, tool)
        return all(each in free or self.person in self.team.members(each) for each in lists)

    def is_met(self, stages, ages, waited=QUESTION_TIMEOUT):
        """`ages` has each voter's seconds since their vote, and `waited` those since the card."""
        if not stages:
            return True
        stage, *later = stages
        able = set().union(*map(self.named, stage.get("approvers", ["requester"])))
        if "escalate" in stage and waited >= SECONDS[stage["escalate"]["after"]]:
            able |= set(stage["escalate"]["approvers"])
        able -= set() if stage.get("allow_self", True) else {self.person}
        life = sum(SECONDS[each.get("timeout")] for each in stages)
        fresh = [name for name, age in ages.items() if name in able and age <= life]
        return any(
            self.is_met(later, {n: age for n, age in ages.items() if n not in used}, waited)
            for used in combinations(fresh, stage.get("quorum", 1))
        )

    def to_start(self, steps):
        """What the last of these steps needs before it begins, unless it is a tool step."""
        step, chain = steps[-1], [each["skill"] for each in steps]
        about = [
            rule
            for rule in self.team.policies
            if "tools" not in rule and step.get("impact_level") in rule.get("impact", ())
        ]
        is_about_start = is_demanding(step) or not ("tools" in step or "run_mode" in step)
        is_about_start = is_about_start and step["type"] != "confirmation"
        own = stages_of(step.get("approval")) if is_about_start else []
        needed = [stages_of(rule["approval"]) for rule in about if restricts(rule, chain)]
        needed = [*needed, own] if own else needed or [DEFAULT] * bool(is_demanding(step))
        needed += [stages_of(rule["approval"]) for rule in about if restricts(rule, self.via)]
        return _at_its_level(step, needed)


def _names(rule, tool):
    if "tools" not in rule:
        return "impact" in rule or not tool.startswith("get")
    return rule["tools"][0] in ("*", tool) and tool not in rule.get("except", ())


def _at_its_level(step, needed):
    if step.get("impact_level") != "critical":
        return needed
    return [[{"approvers": ADMINS} | s | {"allow_self": False} for s in each] for each in needed]


class Case:
    """One call under the rules of this moment."""

    def __init__(self, asker, steps, tool, arguments, editors=(), is_repeat=False):
        self.asker, self.steps, self.tool, self.arguments = asker, steps, tool, arguments
        self.editors, self.is_repeat = editors, is_repeat
        self.step, self.chain = steps[-1], [step["skill"] for step in steps]
        self.is_write = not tool.startswith("get")
        #: On an llm step, the keys of approval are about writes only.
        self.is_concerned = self.is_write or self.step["type"] == "tool"
        levels = {step.get("impact_level") for step in (steps if self.is_write else steps[-1:])}
        #: The rules that name it and whose condition is not false, and those that also cover it.
        self.judged = [
            rule
            for rule in asker.team.policies
            if _names(rule, tool) and restricts(rule, self.chain + asker.via)
            if self.truth(rule) is not False
        ]
        self.matching = [
            rule
            for rule in self.judged
            if "impact" not in rule or (self.is_concerned and levels.intersection(rule["impact"]))
        ]
        self.asking = [rule for rule in self.matching if stages_of(rule.get("approval"))]
        self.is_in_doubt = any(self.truth(rule) is None for rule in self.judged)
        self.is_denied = any("deny" in rule for rule in self.matching)
        self.is_grave = any(is_demanding(step) or "run_mode" in step for step in steps)
        is_steered = self.step["type"] == "llm" or not asker.is_wanted
        self.is_steered_by_others = tool == "get_own" and is_steered and asker.thread != "direct"

    def __repr__(self):
        return f"{self.tool}({self.arguments}) of {self.asker.requester} via {self.asker.via}"

    @property
    def scope(self):
        return self.tool, self.chain, self.asker.via, self.asker.requester, self.asker.thread

    def truth(self, rule):
        """True, False, or None for a condition that cannot be judged."""
        if "if" not in rule:
            return True
        is_unequal = " == 7" in rule["if"] and self.arguments.get("n", "") is None
        if "x" in self.arguments or not (is_unequal or isinstance(self.arguments.get("n"), int)):
            return None
        return _TWINS[rule["if"]](self.arguments["n"], self.asker.person)

    def coverable(self):
        """The rules that an approval for a while could meet."""
        is_barred = self.is_grave or self.is_repeat or self.editors or not self.asker.is_wanted
        if is_barred or self.is_in_doubt or self.is_denied:
            return []
        return [rule for rule in self.asking if "standing" in rule["approval"]]

    def needed(self, met=()):
        """Its requirements, when the rules in `met` are met already."""
        own = stages_of(self.step.get("approval")) if self.is_concerned else []
        needed = self._with(own, met)
        if "{{" in str(own):
            needed += self._with([], met)
        needed += [DEFAULT] * self.is_steered_by_others
        if self.editors and not all(s.get("allow_self", True) for each in needed for s in each):
            both = {"approvers": ["requester", self.editors[-1][0]], "quorum": 2}
            return [*needed, [both] if self.asker.requester in PROGRAMS else DEFAULT]
        return needed + [DEFAULT] * self.has_strange_editor

    def _with(self, own, met):
        asker, step = self.asker, self.step
        theirs = [rule for rule in self.asking if restricts(rule, self.chain)]
        is_lifted = asker.is_wanted and any(
            rule.get("approval") == "none"
            and set(self.chain) <= set(rule.get("skills", self.chain))
            for rule in filter(self.truth, self.matching)
        )
        by_default = self.is_write and not (is_lifted or any(map(self.truth, theirs)))
        is_replaced = own and all(ON_CALL not in stage.get("approvers", ()) for stage in own)
        needed = [stages_of(rule["approval"]) for rule in theirs if rule not in met]
        needed += [DEFAULT] * (by_default and not is_replaced)
        is_demanded = step["type"] == "tool" and (is_demanding(step) or "run_mode" in step)
        needed = [*needed, own] if own else needed or [DEFAULT] * bool(is_demanded)
        needed += [stages_of(r["approval"]) for r in self.asking if r not in (*theirs, *met)]
        needed = _at_its_level(step, needed) if self.is_concerned else needed
        is_bound = asker.run_by(self.chain, self.tool) or asker.requester in PROGRAMS
        return needed + [DEFAULT] * bool(by_default and is_replaced and is_bound)

    @property
    def has_strange_editor(self):
        """Whether the operator has not named one. Each is judged as they were when they edited."""
        asker = self.asker
        if not self.editors:
            return False
        named = ["requester", *asker.run_by(self.chain, self.tool)]
        for rule in self.asking:
            for stage in stages_of(rule["approval"]):
                if self.truth(rule) and restricts(rule, self.chain):
                    named += [*stage["approvers"], *stage.get("escalate", {}).get("approvers", ())]
        trusted = set().union(*(asker.named(each) for each in named if each != ON_CALL))
        return any(
            not (name in trusted or (was_on_call and ON_CALL in named))
            for name, was_on_call in self.editors
        )
