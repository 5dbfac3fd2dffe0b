"""What goes into a model call and what comes out."""

import re
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel

from engine.conversation import Attachment
from engine.secrets import Secrets

Mode = Literal["fast", "balanced", "best"]

#: What messages give as examples of a model's name.
EXAMPLES = ("anthropic/claude-sonnet-5-5", "openai/gpt-6-luna", "gemini/gemini-3.8-flash")


@lru_cache(maxsize=4096)
def tool_name(name: str) -> str:
    """Providers allow fewer characters in a name than MCP does."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "_"


class Spend(BaseModel):
    """What one call cost."""

    model: str
    tokens: int = 0
    credits: float = 0
    #: In US dollars, where litellm knows the price.
    money: float | None = None
    ms: int = 0


#: What the machine itself offers a model.
BuiltIn = Literal["search_tools", "call_tool", "read_skill_file", "open_attachment"]


class Offer(BaseModel):
    """A step's tools and skills, as a model is told of them."""

    definitions: list[dict[str, Any]] = []
    #: The name that the model sees, with the tool's full name.
    names: dict[str, str] = {}
    #: Why each optional tool that is left out is.
    absent: list[str] = []
    #: The name that the model sees, with the skill's id.
    skills: dict[str, str] = {}
    built_ins: dict[str, BuiltIn] = {}
    #: By id: the transcript's files.
    attachments: dict[str, Attachment] = {}

    def has(self, name: str) -> bool:
        return name in self.names or name in self.skills or name in self.built_ins


class ModelRequest(BaseModel):
    model: str | None = None
    """The name that the skill asked for; None means the default."""
    mode: Mode | None = None
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = []
    """Each with a name, a description and parameters."""
    must_call: bool = False
    """Whether the step demands a call. It stays set once the model has made one."""
    json_schema: dict[str, Any] | None = None
    timeout: float | None = None

    @property
    def has_results(self) -> bool:
        return any(message["role"] == "tool" for message in self.messages)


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
    message: dict[str, Any] | None = None
    """The reply as its provider wants it back, which nobody else reads. None if it is scripted."""

    def scrubbed(self, secrets: Secrets, offer: Offer) -> "Completion":
        """Without secrets in what is shown or acted on. A signature may cover the rest."""
        calls = [
            ToolCall(
                id=call.id,
                name=call.name if offer.has(call.name) else secrets.scrub(call.name),
                arguments=secrets.scrub(call.arguments),
            )
            for call in self.calls
        ]
        return self.model_copy(update={"text": secrets.scrub(self.text), "calls": calls})

    def as_message(self) -> dict[str, Any]:
        if not (self.calls or self.text.strip()):
            # Providers refuse an empty message.
            return {"role": "assistant", "content": "(nothing)"}
        calls = [
            {"id": c.id, "type": "function", "function": c.model_dump(exclude={"id"})}
            for c in self.calls
        ]
        plain = {"role": "assistant", "content": self.text or None}
        return self.message or plain | ({"tool_calls": calls} if calls else {})


class ModelError(Exception):
    """A call that gave no usable reply. The message names the cause and the remedy."""

    #: Set if a reply came, and so was paid for.
    spend: Spend | None = None
    is_too_long: bool = False
    #: Whether the request's content may be to blame, such as a picture for a model that takes none.
    may_be_content: bool = False

    def __init__(self, message: str, *, would_recur: bool = False) -> None:
        super().__init__(message)
        #: Whether the same request is likely to fail again, however well the provider is.
        self.would_recur = would_recur
