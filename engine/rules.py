"""The operator's rules in force. Events carry them, so the machine reads no configuration."""

from dataclasses import dataclass

from engine.approvals.policies import Policy

#: The surface whose runs have their own queue and only ever one person.
TERMINAL = "terminal"


@dataclass(frozen=True)
class Rules:
    question_timeout: float = 7 * 86400
    allow_external: frozenset[str] = frozenset()
    policies: tuple[Policy, ...] = ()
    #: What templates read as `workspaceFolder` and `availableMcps`.
    workspace: str = ""
    servers: tuple[str, ...] = ()
