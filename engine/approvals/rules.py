"""The operator's rules in force. The machine is given them, and reads no configuration."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar, cast

from engine import limits
from engine.approvals.hooks import PREFIX, Hook
from engine.approvals.lookups import Lookup
from engine.approvals.policies import Policy, Token
from engine.approvals.roster import Roster
from engine.conversation import Assistant
from engine.people import Person, Place
from engine.skills.terms import listed, stages_of

#: The surface whose runs have their own queue and only ever one person.
TERMINAL = "terminal"
#: The chat page for trying skills, whose people anyone at the keyboard can play.
LOCAL = "local"
#: The surface of programs, over HTTP, MCP or a hook. A token's name is its person's id.
API = "api"
#: Nobody vouches for the people of these, so they and their runs never meet another surface's.
KEPT_APART = frozenset({TERMINAL, LOCAL})
#: Whoever acts on these is in no group and has no role, and is a party only to their own runs.
OWN_RUNS_ONLY = frozenset({API, TERMINAL})

_REMEMBERED = 256
_T = TypeVar("_T")


def requester_for(hook: str) -> Person:
    return Person(surface=API, id=PREFIX + hook, name=f"the {hook} webhook")


@dataclass(frozen=True)
class Rules:
    question_timeout: float = 7 * 86400
    allow_external: frozenset[str] = frozenset()
    guests_are_outsiders: bool = False
    policies: tuple[Policy, ...] = ()
    roster: Roster = field(default_factory=Roster)
    admins: tuple[str, ...] = ()
    destinations: Mapping[str, Place] = field(default_factory=dict)
    tokens: Mapping[str, Token] = field(default_factory=dict)
    hooks: Mapping[str, Hook] = field(default_factory=dict)
    notify_failures: str | None = None
    #: What templates read as `workspaceFolder` and `availableMcps`.
    workspace: str = ""
    servers: tuple[str, ...] = ()
    #: Whether browsers can reach the bot, so that a run card offers its graph.
    live_graphs: bool = False
    #: Requests in one llm step, and the characters of a tool's result that a model is shown.
    model_requests: int = limits.MODEL_REQUESTS
    result_for_model: int = limits.TOOL_RESULT_FOR_MODEL
    assistant: Assistant | None = None
    #: In one run's rules: the skills that led to it, whose restrictions add to its own.
    via: tuple[str, ...] = ()
    lookups: Mapping[str, Lookup] = field(default_factory=dict)
    #: In one call's rules: those whose condition is true. Any other condition is in doubt.
    true: tuple[Policy, ...] = ()

    def is_sure_of(self, rule: Policy) -> bool:
        return rule.condition is None or id(rule) in self._true

    def remembered(self, key: Hashable, work_out: Callable[[], _T]) -> _T:
        """For what follows from these rules and `key` alone. Each event of a call asks anew."""
        known = self._known
        if key not in known:
            if len(known) >= _REMEMBERED:
                del known[next(iter(known))]
            known[key] = work_out()
        return cast(_T, known[key])

    @cached_property
    def _known(self) -> dict[Hashable, object]:
        return {}

    @cached_property
    def reads_calls(self) -> bool:
        return any(rule.condition or rule.deny for rule in self.policies)

    @cached_property
    def _true(self) -> set[int]:
        return set(map(id, self.true))

    @cached_property
    def standing(self) -> set[str]:
        """The digests of the rules that can be met for a while."""
        return {rule.digest for rule in self.policies if rule.standing}

    def for_run(self, via: Sequence[str], lifts: bool) -> "Rules":
        """With the restrictions on the skills in `via`. Unless `lifts`, no approval is lifted."""
        if lifts and tuple(via) == self.via:
            return self
        policies = tuple(
            rule if lifts or rule.approval != "none" else rule.model_copy(update={"approval": None})
            for rule in self.policies
        )
        return replace(self, policies=policies, via=tuple(via))

    @cached_property
    def principals(self) -> set[str]:
        """Everyone whom a policy names."""
        approvers = [s.everyone for rule in self.policies for s in stages_of(rule.approval)]
        return self.runners.union(*approvers)

    @cached_property
    def runners(self) -> set[str]:
        """Everyone whom a `run_by` names."""
        return {name for rule in self.policies for name in listed(rule.run_by)}

    def hook_of(self, person: Person) -> Hook | None:
        is_hook = person.surface == API and person.id.startswith(PREFIX)
        return self.hooks.get(person.id.removeprefix(PREFIX)) if is_hook else None

    def token_of(self, person: Person) -> Token | None:
        """A hook counts as a token without an owner."""
        if hook := self.hook_of(person):
            return hook.token
        return self.tokens.get(person.id) if person.surface == API else None

    @cached_property
    def digest(self) -> str:
        """Changes with anything that can change who is asked, or where. It holds no secret."""
        deciding = self.policies, self.roster, self.admins, self.destinations, self.tokens
        admitting = sorted(self.allow_external), self.guests_are_outsiders
        hooks = [(name, hook.token) for name, hook in self.hooks.items()]
        facts = deciding, admitting, self.lookups, *hooks
        return hashlib.sha256(repr(facts).encode()).hexdigest()
