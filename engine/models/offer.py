"""A step's tools, as a model is told of them."""

from collections.abc import Mapping
from typing import Any, Protocol

from engine.models.types import Offer, tool_name
from engine.tools.types import NoSuchTool, Tool

_BRANCHES = ("allOf", "anyOf", "oneOf")


class Finder(Protocol):
    async def find(self, name: str) -> Tool: ...


async def offer_tools(toolbox: Finder, tools: Mapping[str, bool]) -> Offer:
    offer = Offer()
    for wanted, optional in tools.items():
        try:
            tool = await toolbox.find(wanted)
        except NoSuchTool as error:
            if not optional:
                raise
            offer.absent.append(f"The model goes without {wanted}. {error}")
            continue
        if tool.name in offer.names.values():
            continue
        name = tool_name(tool.name)
        if name in offer.names:
            name = f"{name[:60]}_{len(offer.names)}"
        offer.names[name] = tool.name
        offer.definitions.append(
            {"name": name, "description": tool.description, "parameters": _plain(tool.parameters)}
        )
    return offer


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Looser where providers refuse valid JSON Schema. A call is checked against the real one."""
    branches = [each for key in _BRANCHES for each in schema.get(key, ()) if isinstance(each, dict)]
    properties = {
        name: described
        for part in (*branches, schema)
        for name, described in (part.get("properties") or {}).items()
    }
    kept = {key: value for key, value in schema.items() if key not in (*_BRANCHES, "enum", "not")}
    return dict(_widely_read(kept | {"type": "object", "properties": properties}))


def _widely_read(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_widely_read(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    is_list = "array" in (kind if isinstance(kind, list) else [kind])
    inner = {key: _widely_read(value) for key, value in schema.items()}
    if isinstance(inner.get("oneOf"), list) and "anyOf" not in inner:
        # For Gemini, litellm drops `oneOf` with all that it describes.
        inner["anyOf"] = inner.pop("oneOf")
    return {"items": {}} | inner if is_list else inner
