"""What in a call's arguments a condition was not written for, though CEL would give an answer."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from engine.tools.types import CREATE_FILE, REPLACE_IN_FILE, Call

_BRANCHES = ("allOf", "anyOf", "oneOf")
_KINDS = {str: "text", bool: "truth", int: "number", float: "number", list: "list", dict: "object"}
_WORDS = {"text": "text", "truth": "true or false", "number": "a number"}
_WORDS |= {"list": "a list", "object": "an object"}


class _Unreadable(Exception):
    pass


def unforeseen(arguments: Any, schema: dict[str, Any]) -> str | None:
    try:
        return next(_unforeseen(arguments, [schema], "", schema), None)
    except _Unreadable as reference:
        return f'its schema refers to "{reference}", which is no path within that schema'


def _unforeseen(value: Any, schemas: Sequence[Any], path: str, root: Any) -> Iterator[str]:
    if isinstance(value, str) and "\0" in value:
        # CEL would read only what comes before it.
        yield f'"{path}" holds a NUL character'
    elif isinstance(value, list):
        shapes = _shapes(schemas, root)
        inner = [shape.get(key) for shape in shapes for key in ("items", "prefixItems")]
        for item in value:
            yield from _unforeseen(item, inner, path, root)
    elif isinstance(value, dict):
        shapes = _shapes(schemas, root)
        declared = [shape["properties"] for shape in shapes if "properties" in shape]
        others = [shape.get("additionalProperties") for shape in shapes]
        others += [list(shape.get("patternProperties", {}).values()) for shape in shapes]
        for name, child in value.items():
            own = [each[name] for each in declared if name in each]
            at = f"{path}.{name}" if path else name
            # An argument that declares no keys at all is free data.
            if "\0" in name or (not own and (any(declared) or not path)):
                yield f'the tool does not declare the argument "{at}"'
            yield from _unforeseen(child, own or others, at, root)


def _shapes(schemas: Sequence[Any], root: Any) -> list[dict[str, Any]]:
    """These schemas, with all that they branch into or refer to."""
    found: dict[int, dict[str, Any]] = {}
    todo = list(schemas)
    while todo:
        schema = todo.pop()
        if isinstance(schema, list):
            todo += schema
        elif isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            todo += [schema.get(key) for key in (*_BRANCHES, "then", "else")]
            todo += [_referred(schema["$ref"], root)] if "$ref" in schema else []
    return list(found.values())


def _referred(reference: str, schema: Any) -> Any:
    start, *keys = unquote(reference).split("/")
    if start != "#":
        raise _Unreadable(reference)
    try:
        for key in keys:
            is_list = isinstance(schema, list)
            schema = schema[int(key) if is_list else key.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        raise _Unreadable(reference) from None
    return schema


def with_default(value: Any, keys: Sequence[str], schemas: Sequence[Any], root: Any) -> Any:
    """With the schema's default at these keys, if they have no value. Else `value` itself."""
    if not keys or not isinstance(value, dict | None):
        return value
    key, given = keys[0], (value or {}).get(keys[0])
    if given is not None and not keys[1:]:
        return value
    try:
        own = [shape.get("properties", {}).get(key) for shape in _shapes(schemas, root)]
        defaults = [each["default"] for each in _shapes(own, root) if "default" in each]
    except _Unreadable:
        return value
    inner = next(iter(defaults), None) if given is None else given
    inner = with_default(inner, keys[1:], own, root)
    return value if inner is given else (value or {}) | {key: inner}


def file_meant(call: Call, workspace: str) -> tuple[str | None, bool]:
    """For a file tool: the plain spelling of its path, and whether a link leads elsewhere."""
    path = call.arguments.get("filePath")
    if call.tool.name not in (CREATE_FILE, REPLACE_IN_FILE) or not isinstance(path, str):
        return None, False
    inside = posixpath.join(posixpath.normpath(workspace), "")
    name = posixpath.normpath(posixpath.join(inside, path)).removeprefix(inside)
    return name, bool(call.change and call.change.path != name)


def of_another_kind(arguments: Any, compared: Mapping[tuple[str, ...], set[str]]) -> str | None:
    """To CEL, "5" simply differs from 5 and ["a"] from "a". A tool may take them for the same."""
    for keys, kinds in compared.items():
        values = [arguments]
        for key in keys:
            if key == "*":
                values = [item for each in values if isinstance(each, list) for item in each]
            else:
                values = [each.get(key) for each in values if isinstance(each, dict)]
        for value in values:
            if value is not None and (kind := _KINDS[type(value)]) not in kinds:
                wanted = " or ".join(_WORDS[each] for each in sorted(kinds))
                name = ".".join(keys).removesuffix(".*")
                return f'"{name}" holds {_WORDS[kind]}, and is compared with {wanted}'
    return None
