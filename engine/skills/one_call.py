"""The skill behind `#TOOL`: one step that calls one tool."""

import json
from collections.abc import Collection
from functools import lru_cache

from engine.skills.model import Input, Skill, Step
from engine.tools.types import Tool

STEP = "call"
#: The one input of a call through the gateway, which the machine passes on as it is.
ARGUMENTS = "arguments"

_LIST = ("array", ["array", "null"])


def inputs_of(tool: Tool) -> list[Input]:
    """Text, which is fitted to the tool's schema when the call is prepared, or a list."""
    required = tool.parameters.get("required", ())
    return [
        Input(
            name=name,
            type="array" if isinstance(shape, dict) and shape.get("type") in _LIST else "string",
            required=name in required,
        )
        for name, shape in tool.parameters.get("properties", {}).items()
        if name
    ]


def skill_for(tool: Tool, given: Collection[str]) -> Skill:
    """The values travel as inputs, so that what a person typed is never a template."""
    inputs = [item for item in inputs_of(tool) if item.required or item.name in given]
    params = {item.name: f"{{{{ inputs[{json.dumps(item.name)}] }}}}" for item in inputs}
    step = Step(id=STEP, type="tool", tool=tool.name, params=params, output="result")
    return Skill(id=f"#{tool.name}", name=f"#{tool.name}", inputs=tuple(inputs), steps=(step,))


@lru_cache
def relayed(tool: str, failed: str | None = None) -> Skill:
    """For an outside agent. `failed` is a run that has sent the same write without success."""
    step = Step(id=STEP, type="tool", tool=tool, output="result")
    if failed:
        note = f"Run {failed} has already sent this call. It failed, or its outcome is unknown."
        step = step.model_copy(update={"requires_approval": True, "description": note})
    inputs = (Input(name=ARGUMENTS, type="object"),)
    return Skill(id=f"#{tool}", name=f"#{tool}", inputs=inputs, steps=(step,))
