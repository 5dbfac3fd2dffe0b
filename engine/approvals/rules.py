"""The operator's rules in force. The machine is given them, and reads no configuration."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from engine.approvals.policies import Policy, Token
from engine.approvals.roster import Roster
from engine.people import Place
from engine.skills.terms import listed, stages_of

#: The surface whose runs have their own queue and only ever one person.
TERMINAL = "terminal"
#: The chat page for trying skills, whose people anyone at the keyboard can play.
LOCAL = "local"
#: The surface of programs, over HTTP or MCP. A token's name is its person's id.
API = "api"
#: Nobody vouches for the people of these, so they and their runs never meet another surface's.
KEPT_APART = frozenset({TERMINAL, LOCAL})
#: Whoever acts on these is in no group and has no role, and is a party only to their own runs.
OWN_RUNS_ONLY = frozenset({API, TERMINAL})


@dataclass(frozen=True)
class Rules:
    question_timeout: float = 7 * 86400
    allow_external: frozenset[str] = frozenset()
    policies: tuple[Policy, ...] = ()
    roster: Roster = field(default_factory=Roster)
    admins: tuple[str, ...] = ()
    destinations: Mapping[str, Place] = field(default_factory=dict)
    tokens: Mapping[str, Token] = field(default_factory=dict)
    notify_failures: str | None = None
    #: What templates read as `workspaceFolder` and `availableMcps`.
    workspace: str = ""
    servers: tuple[str, ...] = ()
    #: Whether browsers can reach the bot, so that a run card offers its graph.
    live_graphs: bool = False

    @property
    def principals(self) -> set[str]:
        """Everyone whom a policy names."""
        approvers = [s.everyone for rule in self.policies for s in stages_of(rule.approval)]
        return set().union(*approvers, *(listed(rule.run_by) for rule in self.policies))
