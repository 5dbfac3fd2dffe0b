"""What the loader, the gate and the machine need to know of each type of step."""

from typing import Literal, NamedTuple

TypeName = Literal["llm", "confirmation", "tool", "skill", "wait", "message", "fail", "ask"]


class StepType(NamedTuple):
    #: The fields of `Step` that only some types have. The loader drops them from the others.
    keys: set[str]
    #: The one of those that it cannot do without, and what that holds.
    needs: tuple[str, str] | None = None
    #: It is one tool call, so its approval is that call's and it has no other.
    is_call: bool = False
    #: People answer it, so its `approval` says who may.
    is_question: bool = False
    asks_model: bool = False


STEP_TYPES: dict[TypeName, StepType] = {
    "llm": StepType(
        {"file", "message", "model", "tools", "tool_mode", "output_schema", "examples"}
        | {"instructions", "history", "skills", "parallel"},
        asks_model=True,
    ),
    "confirmation": StepType({"file", "message", "options"}, is_question=True),
    "tool": StepType(
        {"tool", "params", "parallel"}, ("tool", "the name of the tool to call"), is_call=True
    ),
    "skill": StepType({"ref", "inputs", "response_format"}, ("ref", "the id of the skill to run")),
    "wait": StepType({"duration"}, ("duration", "how long to wait, such as 4h")),
    "message": StepType({"file", "message", "to", "notify", "attach"}),
    "fail": StepType({"file", "message"}),
    "ask": StepType(
        {"file", "message", "people", "fields", "options", "to", "remind_after"},
        ("people", "who is asked"),
    ),
}
