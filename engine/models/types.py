"""What goes into a model call and what comes out."""

from typing import Any

from pydantic import BaseModel


class ModelRequest(BaseModel):
    model: str | None = None
    """The name that the skill asked for; None means the default."""
    messages: list[dict[str, Any]]


class Completion(BaseModel):
    text: str
    model: str
    note: str | None = None
    """Set when the skill asked for a model that is not available, so the default was used."""
    tokens: int = 0


class ModelError(Exception):
    """A call that gave no usable reply. The message names the cause and the remedy."""
