"""Rewrites a tool's schema as JSON Schema 2020-12, which is what checks, forms and models read."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from engine.suggest import nearest

Schema = dict[str, Any]

_ONE = (
    *("items", "contains", "additionalProperties", "propertyNames", "contentSchema"),
    *("unevaluatedItems", "unevaluatedProperties", "not", "if", "then", "else"),
)
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_NOTES = ("title", "description", "default", "examples", "$defs", "definitions", "components")
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_RENAMED = {"divisibleBy": "multipleOf", "$recursiveRef": "$ref", "x-nullable": "nullable"}
_CHECKS = (
    *("type", "enum", "const", "required", "properties", "additionalProperties", "pattern"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength"),
    *("maxLength", "items", "minItems", "maxItems", "uniqueItems", "allOf", "anyOf", "oneOf"),
    *("minProperties", "maxProperties", "patternProperties", "dependentRequired"),
)
_KEYWORDS = {*_CHECKS, *_ONE, *_LISTS, *_MAPS, *_NOTES}


def modern(schema: Schema) -> Schema:
    """A copy in which the keywords of older drafts and of OpenAPI 3.0 mean what they meant."""
    # Not deepcopy, which would keep a part that YAML has aliased as one.
    copy: Schema = json.loads(json.dumps(schema))
    declared = re.search(r"draft-0(\d)", str(copy.get("$schema")))
    _update(copy, int(declared[1]) if declared else None, is_root=True)
    return copy


def checkable(schema: Any) -> Schema:
    """A server's schema for arguments in modern form, less what only the server can check."""
    root = modern(schema) if isinstance(schema, dict) else {}
    _prune(root, _drop_malformed)
    if '"$ref"' in json.dumps(root):
        _drop_dangling(root)
    for name, shape in root.get("properties", {}).items():
        if isinstance(shape, bool):
            root["properties"][name] = {} if shape else {"not": {}}
    return root | {"type": "object"}


def without(keyword: str, schema: Schema) -> Schema:
    """A copy that has the annotation at no depth. A property of that name stays."""

    def drop(part: Schema) -> bool:
        part.pop(keyword, None)
        return False

    copy: Schema = json.loads(json.dumps(schema))
    _prune(copy, drop)
    return copy


def misspelt_keywords(schema: Schema) -> Iterator[str]:
    """A sentence on each. The standard has unknown keywords ignored, so a slip checks nothing."""
    for key in schema:
        if key not in _KEYWORDS and (meant := nearest(key, _CHECKS)):
            yield f'JSON Schema has no keyword "{key}", so it is ignored. Did you mean "{meant}"?'
    for _, part in _parts(schema):
        yield from misspelt_keywords(part)


def _parts(schema: Schema) -> Iterator[tuple[str, Schema]]:
    """The schemas directly inside, each with the keyword that holds it."""
    for key, value in list(schema.items()):
        if key in _MAPS and isinstance(value, dict):
            inner = list(value.values())
        elif key in _LISTS and isinstance(value, list):
            inner = value
        elif key == "components" and isinstance(value, dict):
            # Where OpenAPI keeps what a reference points to.
            named = value.get("schemas")
            inner = list(named.values()) if isinstance(named, dict) else []
        else:
            inner = [value] if key in _ONE else []
        yield from ((key, part) for part in inner if isinstance(part, dict))


def _update(schema: Schema, draft: int | None, *, is_root: bool = False) -> None:
    schema.pop("$schema", None)
    schema.pop("$recursiveAnchor", None)
    for old, new in _RENAMED.items():
        if old in schema:
            schema.setdefault(new, schema.pop(old))
    nullable = schema.pop("nullable", None) is True
    if draft and "$ref" in schema and not is_root:
        # These drafts ignore whatever stands beside a reference.
        for key in schema.keys() - {"$ref", *_NOTES}:
            del schema[key]
    if draft in (3, 4) and "id" in schema:
        schema["$id"] = schema.pop("id")
    if str(schema.get("$id")).startswith("#"):
        name = schema.pop("$id")[1:]
        if _is_anchor(name):
            schema["$anchor"] = name
    if schema.get("type") == "any":
        del schema["type"]
    if isinstance(bases := schema.pop("extends", None), dict | list):
        schema.setdefault("allOf", _listed(bases))
    _update_bounds(schema)
    _update_members(schema)
    for _, part in _parts(schema):
        _update(part, draft)
    if nullable and not is_root:
        _allow_null(schema)


def _update_bounds(schema: Schema) -> None:
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)


def _update_members(schema: Schema) -> None:
    rest = schema.pop("additionalItems", True)
    if isinstance(schema.get("items"), list):
        first, schema["items"] = schema["items"], {} if rest is True else rest
        if first:
            schema["prefixItems"] = first
    if isinstance(schema.get("dependencies"), dict):
        for name, needs in schema.pop("dependencies").items():
            by_name = isinstance(needs, str | list)
            known = schema.setdefault("dependentRequired" if by_name else "dependentSchemas", {})
            if isinstance(known, dict):
                known[name] = _listed(needs) if by_name else needs
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    properties, required = schema.get("properties"), schema.get("required", [])
    if isinstance(properties, dict) and isinstance(required, list):
        for name, shape in properties.items():
            if isinstance(shape, dict) and shape.get("required") is True and name not in required:
                schema["required"] = required = [*required, name]


def _allow_null(schema: Schema) -> None:
    if schema.keys() & {"$ref", "const", "allOf", "anyOf", "oneOf", "not"}:
        inner = {key: schema.pop(key) for key in list(schema) if key not in _NOTES}
        schema["anyOf"] = [inner, {"type": "null"}]
        return
    if "type" in schema and "null" not in _listed(schema["type"]):
        schema["type"] = [*_listed(schema["type"]), "null"]
    if isinstance(schema.get("enum"), list) and None not in schema["enum"]:
        schema["enum"].append(None)


def _prune(schema: Schema, drop: Callable[[Schema], bool]) -> bool:
    """Applies `drop` at every depth, and returns whether it took anything out."""
    dropped = drop(schema)
    looser = {key for key, part in _parts(schema) if _prune(part, drop)}
    # Under these keywords a looser part would refuse more.
    if "oneOf" in looser:
        schema.setdefault("anyOf", schema.pop("oneOf"))
    for key in looser & {"not", "if"}:
        del schema[key]
    return dropped or bool(looser)


def _drop_malformed(schema: Schema) -> bool:
    before = dict(schema)
    for key, value in before.items():
        if key in _MAPS and isinstance(value, dict):
            schema[key] = {name: part if _is_schema(part) else {} for name, part in value.items()}
        elif key in _WELL_FORMED and not _WELL_FORMED[key](value):
            del schema[key]
        elif key in ("required", "type") and isinstance(value, list):
            schema[key] = list(dict.fromkeys(name for name in value if isinstance(name, str)))
    return schema != before


def _drop_dangling(root: Schema) -> None:
    """Takes out each reference to something that is not part of the schema."""
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    def look(schema: Schema, resolver: Any) -> None:
        try:
            resolver = resolver.in_subresource(DRAFT202012.create_resource(schema))
            if "$ref" in schema and not _is_schema(resolver.lookup(schema["$ref"]).contents):
                dangling.add(id(schema))
        except Exception:  # A pointer through a list or a number raises more than Unresolvable.
            dangling.add(id(schema))
        for _, part in _parts(schema):
            look(part, resolver)

    dangling: set[int] = set()
    look(root, Registry().resolver_with_root(DRAFT202012.create_resource(root)))
    _prune(root, lambda part: id(part) in dangling and part.pop("$ref", None) is not None)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _is_schema(value: Any) -> bool:
    return isinstance(value, dict | bool)


def _is_anchor(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[A-Za-z_][\w.-]*", value, re.ASCII))


def _is_a(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds


def _each(check: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, list) and bool(value) and all(map(check, value))


_WELL_FORMED: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(_ONE, _is_schema),
    **dict.fromkeys(_LISTS, _each(_is_schema)),
    **dict.fromkeys((*_MAPS, "dependencies"), _is_a(dict)),
    **dict.fromkeys(("$ref", "$id", "pattern", "format", "title", "description"), _is_a(str)),
    **dict.fromkeys(("uniqueItems", "deprecated", "readOnly", "writeOnly"), _is_a(bool)),
    **dict.fromkeys(("required", "examples"), _is_a(list)),
    **dict.fromkeys(
        ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is_a(int, float)
    ),
    **{
        end + what: lambda value: type(value) in (int, float) and value >= 0 and value % 1 == 0
        for end in ("min", "max")
        for what in ("Length", "Items", "Properties", "Contains")
    },
    "$anchor": _is_anchor,
    "type": lambda value: _each(_TYPES.__contains__)(_listed(value)),
    "enum": _each(lambda _: True),
    "multipleOf": lambda value: type(value) in (int, float) and value > 0,
    "dependentRequired": lambda value: (
        isinstance(value, dict) and all(map(_each(_is_a(str)), value.values()))
    ),
}
