"""The people of a world, and the random rules of its operator. Both change while runs wait."""

from functools import cache

from engine.approvals.configuration import Governance
from engine.approvals.rules import Rules, requester_for
from engine.conversation import Assistant
from engine.people import Person
from tests.machine.bench import ANA, BO
from tests.machine.test_rules_of_approval import BO_IN_TEAMS, BOARD, CY, DI, TEAM

PEOPLE = {"ana": ANA, "bo": BO, "cy": CY, "di": DI}
#: The token belongs to Ana, the hook to nobody, and Cy approves in the place of each.
PROGRAMS = {"agent": Person(surface="api", id="agent", name="agent"), "hook": requester_for("push")}
NAMES = {person.key: name for name, person in (*(PEOPLE | PROGRAMS).items(), ("bo", BO_IN_TEAMS))}
ADMINS = ("di", "cy")
ON_CALL = "slack:S1"
QUESTION_TIMEOUT = 86400
AMOUNTS = [1, 7, 50, 99, 100, 101, 150, 5000]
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
_SKILLS = ["job", "kid", "leaf", "short", "assistant", "assistant", "assistant", "desk", "notes"]


def some(rng, chance, **choices):
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < chance}


def _stage(rng, approvers, routes):
    stage = {"approvers": [rng.choice(approvers)]} | some(rng, 0.7, editable=[["n"]])
    if stage["approvers"][0] in ("sre", ON_CALL):
        stage |= {"quorum": rng.choice([1, 2]), "allow_self": rng.random() < 0.6}
    stage |= some(rng, 0.3, timeout=["100s"], on_reject=routes)
    later = {"after": "50s", "approvers": ["di"]}
    return stage | some(rng, 0.2, remind_after=["40s"], escalate=[later], to=["board", "dm"])


def random_approval(rng, approvers, routes):
    if rng.random() < 0.15:
        return [_stage(rng, approvers, routes), _stage(rng, ["di", "sre"], routes)]
    return _stage(rng, approvers, routes)


def random_rule(rng):
    rule = some(rng, 0.25, skills=[rng.sample(_SKILLS, rng.randint(1, 3))])
    luck, tools = rng.random(), {"tools": [rng.choice(["put"] * 6 + ["*", "*", "get", "drop"])]}
    if luck < 0.08:
        return rule | rng.choice([{}, tools]) | {"run_by": rng.choice(["sre", "sre", "anyone"])}
    if luck < 0.2:
        return rule | tools | {"deny": "No."} | some(rng, 0.9, **{"if": [*DENIALS]})
    if rng.random() < 0.75:
        rule |= (
            tools
            | some(rng, 0.5, **{"if": [*CONDITIONS]})
            | some(rng, 0.1, **{"except": [["drop"]]})
        )
    if luck < 0.48:
        partly = some(rng, 0.3, skills=[["job"], ["kid", "leaf"], ["job", "kid"], ["leaf"]])
        return rule | partly | {"approval": "none"}
    approvers = ["sre", "sre", "manager", "manager", "bo", "requester", "anyone", ON_CALL]
    terms = random_approval(rng, approvers, [{"action": "abort"}, {"action": "continue"}])
    if luck < 0.55:
        return rule | {"impact": ["medium", "high"], "approval": terms}
    if isinstance(terms, dict):
        terms |= some(rng, 0.55, standing=["1h", "1h", "2h"]) | some(rng, 0.2, each=[True])
    return rule | {"approval": terms}


def _standing_rule(rng):
    """Left to chance alone, few approvals for a while would ever cover a call."""
    terms = _stage(rng, ["sre", "manager", "manager", ON_CALL], [{"action": "continue"}])
    return {"tools": [rng.choice(["put", "*", "*"])], "approval": terms | {"standing": "1h"}}


class Team:
    """It also stands in for the directories."""

    def __init__(self, rng):
        self.rng, self.sre, self.on_call, self.gone = rng, ["ana", "bo", "cy"], {"ana", "bo"}, set()
        self.managers = {"ana": "bo", "bo": "di", "cy": "di", "di": "ana"}
        self.policies = self._earlier = [random_rule(rng) for _ in range(rng.randint(1, 4))]
        if rng.random() < 0.3:
            self.policies[0] = _standing_rule(rng)
        #: Counts the changes to any of that.
        self.version = 0
        self._configure()

    def __repr__(self):
        people = f"sre {self.sre}, on call {sorted(self.on_call)}, gone {sorted(self.gone)}"
        return f"{self.policies}, {people}, managers {self.managers}"

    def _configure(self):
        token = {"token": "t" * 16, "skills": ["*"], "tools": ["*"], "owner": "ana"}
        hook = {"secret": "s" * 16, "skill": "job", "to": "board"}
        lookup = {"tool": "hr", "params": {"id": "{{ run.requester.id }}"}, "value": "{{ result }}"}
        sections = {
            "groups": {"sre": self.sre},
            "lookups": {"manager": lookup},
            "api_tokens": {"agent": token | {"approvers": ["cy"]}},
            "hooks": {"push": hook | {"approvers": ["cy"]}},
            "policies": [*self.policies, {"memory": ["docs"]}],
        }
        team = Governance.model_validate(TEAM | sections)
        self.rules = Rules(
            question_timeout=QUESTION_TIMEOUT,
            policies=team.policies,
            roster=team.roster,
            lookups=team.lookups,
            tokens=team.api_tokens,
            hooks=team.hooks,
            admins=ADMINS,
            destinations={"board": BOARD},
            notify_failures="board",
            assistant=Assistant(tools=("put", "get", "get_own")),
        )

    def reconfigure(self):
        rng, changed = self.rng, list(self.policies)
        changed[rng.choice([0, *range(len(changed))])] = random_rule(rng)
        self.policies, self._earlier = rng.choice([changed, changed, self._earlier]), self.policies
        self.sre = rng.choice([["ana", "bo", "cy"]] * 5 + [["ana", "cy", "di"], ["bo", "cy"]])
        self.version += 1
        self._configure()

    def reorganise(self):
        rng, luck = self.rng, self.rng.random()
        self.version += 1
        if luck < 0.4:
            self.gone = set() if self.gone else {rng.choice(["bo", "cy", "di"])}
        elif luck < 0.65:
            self.on_call = self.on_call ^ {rng.choice(["bo", "cy", "di"])}
        else:
            self.managers["ana"] = rng.choice(["bo", "bo", "di", "di", "di", "anyone", None])

    def members(self, principal):
        return set(
            {"sre": self.sre, ON_CALL: self.on_call, "anyone": PEOPLE}.get(principal, [principal])
        )

    def person(self, name):
        return None if name in self.gone else _listed(name, name in self.on_call)

    def directory(self):
        return {person.key: self.person(name) for name, person in PEOPLE.items()}

    async def current(self, person, *_):
        found = self.person(name) if (name := NAMES[person.key]) in PEOPLE else person
        return found if person.surface == "slack" else found and person

    async def standing_for(self, principal, *_):
        return list(
            filter(
                None,
                map(
                    self.person,
                    sorted(self.members(NAMES.get(principal, principal)) & PEOPLE.keys()),
                ),
            )
        )


@cache
def _listed(name, is_on_call):
    return PEOPLE[name].model_copy(update={"groups": (ON_CALL,) * is_on_call})
