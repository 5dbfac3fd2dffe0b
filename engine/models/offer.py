"""A tool, as a model is told of it."""

from typing import Any

_BRANCHES = ("allOf", "anyOf", "oneOf")


def definition(name: str, description: str, parameters: dict[str, Any]) -> dict[str, Any]:
    return {"name": name, "description": description, "parameters": _plain(parameters)}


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
