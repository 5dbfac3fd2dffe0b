"""The names that a template or a `when` can read."""

from collections.abc import Mapping
from typing import Any

SCOPE_NAMES = frozenset(
    {
        "inputs",
        "outputs",
        "skill",
        "currentStep",
        "totalSteps",
        "startTime",
        "stepTimes",
        "availableMcps",
        "workspaceFolder",
    }
)

# Names that Skiller lacks. A skill's own input or output of the same name comes first.
ADDED_NAMES = frozenset({"run", "approvals", "errors"})

# Where `'now' | date` finds the time, in epoch milliseconds. Templates cannot name it.
NOW = "__now__"


def make_scope(
    builtins: Mapping[str, Any],
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    now: int = 0,
) -> dict[str, Any]:
    """Inputs, then outputs, also go by their bare names where those are free."""
    bare = {name: v for name, v in {**outputs, **inputs}.items() if name not in SCOPE_NAMES}
    return {**builtins, **bare, "inputs": inputs, "outputs": outputs, NOW: now}
