"""The ways to put a request to a model, from the most exact to the most widely taken.

No provider takes every field with every model, and the caller checks the reply either way. The
system text and the tools are the same in each request of a tool loop, as signatures cover them.
"""

import json
from typing import Any

from engine.models.messages import bare
from engine.models.types import ModelRequest


def in_fields(request: ModelRequest) -> dict[str, Any]:
    """Arguments for litellm, which use a field wherever that does no harm."""
    schema = request.json_schema or {}
    # Held to a schema, a model cannot call tools: Gemini refuses the pair, and Ollama obeys it.
    if schema.get("type") == "object" and not request.tools and not _has_free_keys(schema):
        described = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        return {"messages": request.messages, "response_format": described}
    forced = request.tools and request.must_call and not request.has_results
    return in_words(request) | ({"tool_choice": "required"} if forced else {})


def in_words(request: ModelRequest) -> dict[str, Any]:
    """Arguments for litellm, for a model that rejects those of `in_fields`."""
    must_call = request.tools and request.must_call
    words = ["Your first reply must call one of the tools."] if must_call else []
    words += _schema_words(request)
    system = [{"role": "system", "content": " ".join(words)}] if words else []
    # Left unset, `strict` lets OpenAI's Responses API make every optional argument compulsory.
    tools = [{"type": "function", "function": tool | {"strict": False}} for tool in request.tools]
    return {"messages": system + request.messages} | ({"tools": tools} if tools else {})


def unsigned(request: ModelRequest) -> dict[str, Any]:
    """Arguments for litellm, for a model that rejects what came with its earlier messages."""
    return in_words(request.model_copy(update={"messages": list(map(bare, request.messages))}))


def _schema_words(request: ModelRequest) -> list[str]:
    if request.json_schema is None:
        return []
    reply = "After any tool calls, reply" if request.tools else "Reply"
    schema = json.dumps(request.json_schema)
    return [f"{reply} with only a JSON value that matches this JSON Schema: {schema}"]


def _has_free_keys(schema: Any) -> bool:
    """For Anthropic, litellm closes every object, so that such a one could only be empty."""
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(_has_free_keys, schema))
    kind = schema.get("type")
    is_object = "object" in (kind if isinstance(kind, list) else [kind])
    if is_object and (schema.get("additionalProperties") or not schema.get("properties")):
        return True
    return _has_free_keys(list(schema.values()))
