"""The JSON Schema of skill.yaml, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from engine.skills.model import Skill
from engine.yaml_reader import INTERNAL


class _AsWritten(GenerateJsonSchema):
    """In a file a key is left out, never null or empty, so neither is offered."""

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        default = schema.get("default")
        if default and isinstance(default, str | int):
            return super().default_schema(schema)
        return self.generate_inner(schema["schema"])

    def field_is_present(self, field: Any) -> bool:
        return bool(field.get("metadata", {}).get("pydantic_js_extra") != INTERNAL)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = Skill.model_json_schema(schema_generator=_AsWritten)
    # Only a policy may have it.
    del schema["$defs"]["Approval"]["properties"]["standing"]
    # An ask's options are plain labels, and no other step's are.
    step = schema["$defs"]["Step"]
    options = step["properties"]["options"]
    button, label = options["items"], {"type": ["string", "number", "boolean"]}
    options["items"] = {"anyOf": [button, label]}
    step["if"] = {"properties": {"type": {"const": "ask"}}}
    step["then"] = {"properties": {"options": {"items": label}}}
    step["else"] = {"properties": {"options": {"items": button}}}
    return {"$schema": _AsWritten.schema_dialect, **schema}
