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
ADDED_NAMES = frozenset({"run", "approvals", "errors", "memory"})

# What a skill step may call inputs, outputs and run, unless the skill has such names of its own.
CALLER_NAMES = {"runtime_vars": "inputs", "prior_outputs": "outputs", "client_context": "run"}

# The entry of a `for_each`. While there is one, it hides an input or output of the same name.
ITEM = "item"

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
