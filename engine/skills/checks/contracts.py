"""Checks the JSON Schemas that a skill holds, so that none fails only when a run meets it."""

from collections.abc import Iterator
from typing import Any

from engine.schemas.dialects import misspelt_keywords
from engine.schemas.patterns import compile_pattern
from engine.skills.checks.report import Report
from engine.suggest import suggest_or_list
from engine.yaml_reader import Fault, KeyPath

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def check_schema(schema: dict[str, Any] | None, at: KeyPath, report: Report) -> bool:
    """Whether values can be checked against it."""
    faults = [] if schema is None else list(_faults(schema))
    for path, reason in faults:
        report.error((*at, *path), f'"{at[-1]}" is not a valid JSON Schema: {reason}')
    for slip in misspelt_keywords(schema or {}):
        report.warn(at, slip)
    return not faults


def _faults(schema: dict[str, Any]) -> Iterator[Fault]:
    # Imported here, as it is slow and most skills have no schema.
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry, Resource
    from referencing.jsonschema import DRAFT202012

    if not isinstance(schema.get("$schema", ""), str):
        yield ("$schema",), '"$schema" must be text. Remove it.'
        return
    draft = validators.validator_for(schema, default=Draft202012Validator)
    errors = list(draft(draft.META_SCHEMA).iter_errors(schema))
    for error in errors:
        path = tuple(error.absolute_path)
        yield path, _reason(path, error.instance, error.message)
    if not errors:
        root = Resource.from_contents(schema, default_specification=DRAFT202012)
        yield from (((), reason) for reason in _unusable(root, Registry().resolver_with_root(root)))


def _reason(path: KeyPath, value: Any, message: str) -> str:
    if path[-1:] == ("type",):
        for kind in value if isinstance(value, list) else [value]:
            if kind is None:
                return 'the type null needs quotes. Write "null".'
            if kind not in _TYPES:
                return f'there is no type "{kind}".{suggest_or_list(str(kind), _TYPES)}'
    return f'at "{".".join(map(str, path))}", {message[:200]}. Correct it.'


def _unusable(resource: Any, resolver: Any) -> Iterator[str]:
    """What the metaschema allows, but could not be applied to a value."""
    from referencing.exceptions import Unresolvable

    keys = resource.contents if isinstance(resource.contents, dict) else {}
    try:
        resolver.lookup(keys.get("$ref", "#"))
    except (Unresolvable, ValueError, TypeError):
        yield f'it refers to "{keys.get("$ref")}", which is not part of it. Put that under $defs.'
    for source in filter(None, [keys.get("pattern"), *keys.get("patternProperties", ())]):
        try:
            compile_pattern(source)
        except ValueError as error:
            yield f"the pattern {source} cannot be used: {error}. Correct it."
    for inner in resource.subresources():
        yield from _unusable(inner, resolver.in_subresource(inner))
