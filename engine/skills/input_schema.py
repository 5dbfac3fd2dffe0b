"""A skill's inputs as the JSON Schema of its tool."""

from typing import Any

from engine.skills.inputs import convert, limits_items
from engine.skills.model import Input, Skill


def input_schema(skill: Skill) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {item.name: _property(item) for item in skill.inputs},
        "required": [i.name for i in skill.inputs if i.required and i.default in (None, "")],
        "additionalProperties": False,
    }


def _property(item: Input) -> dict[str, Any]:
    stated = {
        "type": item.type,
        "description": item.description or item.prompt,
        "default": convert(item, item.default),
        "pattern": item.pattern,
        "enum": item.enum and [convert(item, choice) for choice in item.enum],
    }
    if item.type == "person":
        about = f"{stated['description'] or ''} (One person's e-mail address, id or mention.)"
        stated |= {"type": "string", "description": about.strip()}
    if limits_items(item) and (choices := stated.pop("enum")):
        stated["items"] = {"enum": [each for choice in choices for each in choice]}
    own = _moved(item.json_schema or {}, f"#/properties/{item.name}")
    # Some model providers refuse a list that says nothing of its items.
    items: dict[str, Any] = {"items": {}} if item.type == "array" else {}
    return items | {key: value for key, value in stated.items() if value is not None} | dict(own)


def _moved(schema: Any, root: str) -> Any:
    """An input's schema refers to itself as #, which is now the whole tool's."""
    if isinstance(schema, list):
        return [_moved(part, root) for part in schema]
    if not isinstance(schema, dict):
        return schema
    moved = {key: _moved(value, root) for key, value in schema.items()}
    if isinstance(ref := moved.get("$ref"), str) and ref.partition("/")[0] == "#":
        moved["$ref"] = root + ref[1:]
    return moved
