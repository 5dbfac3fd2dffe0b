"""Random rules that read the call, and the manual's word on them without the product's code."""

from dataclasses import dataclass, field

from engine.approvals.configuration import Governance
from engine.approvals.rules import Rules
from engine.conversation import Assistant
from tests.machine.test_rules_of_approval import TEAM

SRE = {"ana", "bo", "cy"}
SECONDS = {"1h": 3600, "2h": 7200}
#: The token belongs to Ana, and Cy approves in its place.
TOKEN = {"token": "t" * 16, "skills": ["*"], "tools": ["*"], "owner": "ana", "approvers": ["cy"]}
LOOKUP = {"tool": "hr", "params": {"id": "{{ run.requester.id }}"}, "value": "{{ result }}"}
#: Each with its twin, which is given the whole number `n` and the person who asks.
CONDITIONS = {
    "params.n < 100": lambda n, who: n < 100,
    "params.n >= 100": lambda n, who: n >= 100,
    "params.n >= 100 && params.n < 1000": lambda n, who: 100 <= n < 1000,
    "params.n != 7 && params.n > 0": lambda n, who: n != 7,
    "params.n > (requester.id == 'U1' ? 0 : 100)": lambda n, who: n > (0 if who == "ana" else 100),
}
DENIALS = {
    "params.n > 1000": lambda n, who: n > 1000,
    "params.n == 7": lambda n, who: n == 7,
}


def random_arguments(rng):
    n = rng.choice([1, 7, 50, 99, 100, 101, 150, 150, 5000])
    return rng.choice([{"n": n}] * 12 + [{"n": "7"}, {}, {"n": n, "x": 1}])


def random_rule(rng):
    rule = {"tools": [rng.choice(["put"] * 5 + ["*", "*", "get"])]}
    rule |= {"skills": [rng.choice(["kid", "job", "assistant"])]} if rng.random() < 0.15 else {}
    if (luck := rng.random()) < 0.2:
        return rule | {"deny": "No."} | ({"if": rng.choice([*DENIALS])} if luck > 0.02 else {})
    rule |= {"if": rng.choice([*CONDITIONS])} if rng.random() < 0.65 else {}
    if luck < 0.4:
        return rule | {"approval": "none"}
    terms = {"approvers": [rng.choice(["sre", "sre", "manager", "manager", "bo", "requester"])]}
    if terms["approvers"] == ["sre"]:
        terms |= {"quorum": rng.choice([1, 2]), "allow_self": rng.random() < 0.5}
    terms |= {"standing": rng.choice(["1h", "1h", "2h"])} if rng.random() < 0.65 else {}
    return rule | {"approval": terms | {"editable": ["n"]}}


def in_force(policies):
    sections = {"lookups": {"manager": LOOKUP}, "api_tokens": {"agent": TOKEN}}
    team = Governance.model_validate({**TEAM, **sections, "policies": policies})
    return Rules(
        policies=team.policies,
        roster=team.roster,
        lookups=team.lookups,
        tokens=team.api_tokens,
        admins=("di",),
        assistant=Assistant(tools=("put", "get", "get_own")),
    )


@dataclass
class Case:
    """One call, as the test has watched it come about."""

    tool: str
    arguments: dict
    requester: str
    chain: list
    via: list
    thread: str
    is_wanted: bool
    is_grave: bool
    is_steered_by_others: bool
    is_repeat: bool = False
    editors: list = field(default_factory=list)

    @property
    def person(self):
        return "ana" if self.requester == "agent" else self.requester

    @property
    def scope(self):
        return self.tool, self.chain, self.via, self.requester, self.thread

    def truth(self, rule):
        """True, False, or None for a condition that cannot be judged."""
        if "if" not in rule:
            return True
        if list(self.arguments) != ["n"] or not isinstance(self.arguments["n"], int):
            return None
        return (CONDITIONS | DENIALS)[rule["if"]](self.arguments["n"], self.person)

    def matching(self, policies, skills=None):
        skills = self.chain + self.via if skills is None else skills
        return [
            rule
            for rule in policies
            if rule["tools"][0] in ("*", self.tool) and self.truth(rule) is not False
            if "skills" not in rule or rule["skills"][0] in skills
        ]

    def is_in_doubt(self, policies):
        return any(self.truth(rule) is None for rule in self.matching(policies))

    def is_denied(self, policies):
        return any("deny" in rule for rule in self.matching(policies))

    def asking(self, policies):
        return [r for r in self.matching(policies) if isinstance(r.get("approval"), dict)]

    def coverable(self, policies):
        """The rules that an approval for a while could meet."""
        is_barred = self.is_grave or self.is_repeat or self.editors or not self.is_wanted
        if is_barred or self.is_in_doubt(policies) or self.is_denied(policies):
            return []
        return [rule for rule in self.asking(policies) if "standing" in rule["approval"]]

    def needed(self, policies, met):
        """The terms of each approval, when the rules in `met` are met already."""
        sure = [rule for rule in self.matching(policies, self.chain) if self.truth(rule)]
        is_lifted = self.is_wanted and any(
            rule.get("approval") == "none"
            and set(self.chain) <= set(rule.get("skills", self.chain))
            for rule in sure
        )
        needed = [rule["approval"] for rule in self.asking(policies) if rule not in met]
        own = [r for r in self.matching(policies, self.chain) if r in self.asking(policies)]
        by_default = self.tool == "put" and not (is_lifted or any(r in own for r in sure))
        if by_default or (self.is_grave and not own) or self.is_steered_by_others:
            needed.append({"approvers": ["requester"]})
        return needed

    def qualified(self, terms, people, manager):
        [name] = terms["approvers"]
        requester = "cy" if self.requester == "agent" else self.requester
        named = {"sre": SRE, "manager": {manager}, "requester": {requester}}.get(name, {name})
        return named & set(people) - (set() if terms.get("allow_self", True) else {self.person})

    def is_met(self, terms, people, manager):
        return len(self.qualified(terms, people, manager)) >= terms.get("quorum", 1)
