"""What goes into a model call and what comes out."""

from typing import Any, Literal

from pydantic import BaseModel

Mode = Literal["fast", "balanced", "best"]


class Spend(BaseModel):
    """What one call cost."""

    model: str
    tokens: int = 0
    credits: float = 0
    #: In US dollars, where litellm knows the price.
    money: float | None = None
    ms: int = 0


class ModelRequest(BaseModel):
    model: str | None = None
    """The name that the skill asked for; None means the default."""
    mode: Mode | None = None
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = []
    """Each with a name, a description and parameters."""
    must_call: bool = False
    json_schema: dict[str, Any] | None = None
    timeout: float | None = None


class ToolCall(BaseModel):
    id: str
    name: str
    arguments: str
    """As the model wrote them, so not surely JSON."""


class Completion(BaseModel):
    text: str
    model: str
    note: str | None = None
    """Set when the skill asked for a model that is not available, so the default was used."""
    spend: Spend | None = None
    calls: list[ToolCall] = []
    thinking: list[dict[str, Any]] = []
    """Some providers want these blocks back with the results of the calls."""

    def as_message(self) -> dict[str, Any]:
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in self.calls
        ]
        message = {"role": "assistant", "content": self.text or None, "tool_calls": calls}
        return message | ({"thinking_blocks": self.thinking} if self.thinking else {})


class ModelError(Exception):
    """A call that gave no usable reply. The message names the cause and the remedy."""

    #: Set if a reply came, and so was paid for.
    spend: Spend | None = None
