"""Fits values to a JSON Schema without loss, and says how they still differ from it."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from decimal import Decimal
from functools import cache
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any

from engine.limits import shortened
from engine.replies import MAX_DEPTH
from engine.schemas.patterns import compile_pattern
from engine.suggest import suggest_or_list
from engine.templates.values import number_text

if TYPE_CHECKING:
    from jsonschema import ValidationError

#: For all the patterns of one check together.
PATTERN_SECONDS = 1.0
MAX_MISMATCHES = 20
MAX_MESSAGE = 300
# Text that is read as JSON may hold more values to fit, which the next round finds.
_ROUNDS = 4

_Path = tuple[str | int, ...]
_LEAVE_OUT = object()
#: Those of the check that is under way.
_PATTERNS: ContextVar["_Patterns"] = ContextVar("patterns")
_BY_NAME = ("properties", "$defs", "definitions", "dependentSchemas", "dependencies")
_KINDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "empty",
}


class Misfit(Exception):
    """The arguments do not fit the tool's schema."""

    def __init__(self, errors: dict[str, str]) -> None:
        super().__init__(" ".join(errors.values()))
        #: By top-level argument; "" is for the arguments as a whole.
        self.errors = errors


def fit(arguments: Any, schema: dict[str, Any]) -> dict[str, Any]:
    """A copy of `arguments` that is valid for `schema`."""
    if isinstance(arguments, str):
        arguments = next(_other_forms(arguments.strip() or "{}"), arguments)
    if not isinstance(arguments, dict | None):
        raise Misfit({"": "The arguments must be a JSON object of names and values."})
    fitted = {str(name): _copied(str(name), value) for name, value in (arguments or {}).items()}
    errors = _errors(fitted, schema)
    for _ in range(_ROUNDS):
        changes = {path: new for error in errors for path, new in _changes(error) if path}
        if not changes:
            break
        # Innermost first, while the way to each is still there.
        for path in sorted(changes, key=len, reverse=True):
            _put(fitted, path, changes[path])
        errors = _errors(fitted, schema)
    found: dict[str, str] = {}
    for path, message in _messages(errors, "The arguments"):
        name = str(path[0]) if path else ""
        found[name] = f"{found.get(name, '')} {message}".lstrip()
    if found:
        raise Misfit(found)
    return fitted


def mismatches(value: Any, schema: dict[str, Any]) -> list[str]:
    """One sentence for each way in which a JSON value differs from `schema`."""
    try:
        return [message for _, message in _messages(_errors(value, schema), "The value")]
    except Misfit as unchecked:
        return [str(unchecked)]


def _copied(name: str, value: Any) -> Any:
    try:
        name.encode()
        copy = json.loads(json.dumps(value, allow_nan=False, ensure_ascii=False).encode())
        if _depth(copy) <= MAX_DEPTH:
            return copy
    except (TypeError, ValueError, RecursionError):
        pass
    name = name.encode(errors="replace").decode()
    fault = "holds something that cannot be sent as JSON, such as NaN or very deep nesting"
    raise Misfit({name: f'"{name}" {fault}.'})


def _inside(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, _inside(value)), default=0)


def _keys(value: Any) -> set[str]:
    return set(value if isinstance(value, dict) else ()).union(*map(_keys, _inside(value)))


def _put(value: Any, path: _Path, new: Any) -> None:
    for key in path[:-1]:
        value = value[key]
    if new is _LEAVE_OUT:
        del value[path[-1]]
    else:
        value[path[-1]] = new


def _changes(error: "ValidationError") -> list[tuple[_Path, Any]]:
    """The lossless changes that would mend `error`."""
    path, wanted = tuple(error.absolute_path), error.validator_value
    if error.instance is None:
        # An optional input left empty. If the argument is required, the next round says so.
        return [(path, _LEAVE_OUT)] if path and isinstance(path[-1], str) else []
    if error.context:
        mendable = []
        for _, branch in groupby(error.context, lambda inner: tuple(inner.schema_path)[:1]):
            if all(changes := [_changes(inner) for inner in branch]):
                mendable.append([change for some in changes for change in some])
        # A list with "3" in it should stay a list, even if text is allowed too.
        return max(mendable, key=lambda changes: len(changes[0][0]), default=[])
    for form in _other_forms(error.instance):
        if error.validator == "type":
            kinds = _listed(wanted)
            fits = _kind(form) in kinds or (_kind(form) == "integer" and "number" in kinds)
        elif error.validator in ("enum", "const"):
            options = _listed(wanted) if error.validator == "enum" else [wanted]
            fits = any(option == form and _kind(option) == _kind(form) for option in options)
        else:
            break
        if fits:
            return [(path, form)]
    return []


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _kind(value: Any) -> str:
    kinds = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array"}
    return "null" if value is None else kinds.get(type(value), "object")


def _other_forms(value: Any) -> Iterator[Any]:
    """Text as the JSON that it spells, and anything else as text."""
    if _kind(value) in ("integer", "number"):
        yield number_text(value)
    elif not isinstance(value, str):
        yield json.dumps(value, ensure_ascii=False, indent=2)
    else:
        try:
            form = _copied("", json.loads(value, parse_float=_exact, object_pairs_hook=_distinct))
        except (ValueError, ArithmeticError, RecursionError, Misfit):
            return
        if not isinstance(form, str | None):
            yield form
        if isinstance(form, float) and form.is_integer() and abs(form) < 2**53:
            yield int(form)


def _exact(text: str) -> float:
    if Decimal(repr(float(text))) != Decimal(text):
        raise ValueError("digits would be lost")
    return float(text)


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a repeated key would be lost")
    return dict(pairs)


@cache
def _timed(draft: Any) -> Any:
    """Making a validator's class takes many times as long as a check."""
    from jsonschema import ValidationError, validators

    def pattern(validator: Any, source: str, text: Any, _: Any) -> Iterator[ValidationError]:
        if isinstance(text, str) and _PATTERNS.get().match(source, text) is False:
            yield ValidationError(f"it must match the pattern {source}")

    return validators.extend(draft, {"pattern": pattern})  # type: ignore[no-untyped-call]


def _errors(value: Any, schema: dict[str, Any]) -> list["ValidationError"]:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    patterns = _Patterns(value)
    before = _PATTERNS.set(patterns)
    try:
        timed = _timed(validators.validator_for(schema, default=Draft202012Validator))
        # With a registry of our own, nothing is fetched.
        return list(timed(patterns.tamed(schema), registry=Registry()).iter_errors(value))
    except TimeoutError:
        fault = "a pattern in it takes too long to match"
    except Unresolvable as error:
        fault = f'it refers to "{error.ref}", which is not part of it'
    except Exception:  # jsonschema lets anything out when a schema is malformed.
        fault = "it is not valid JSON Schema"
    finally:
        _PATTERNS.reset(before)
    raise Misfit({"": f"The schema cannot be checked: {fault}. Its author must change it."})


class _Patterns:
    """Keeps a schema's patterns away from `re`, which jsonschema uses and which has no time-out."""

    def __init__(self, value: Any) -> None:
        self._value = value
        self._spent = 0.0

    def match(self, source: str, text: str) -> bool | None:
        """None for a pattern in a dialect that we cannot read, which is left to the server."""
        if self._spent > PATTERN_SECONDS:
            raise TimeoutError
        start = time.thread_time()
        try:
            return compile_pattern(source).matches(text)
        except ValueError:
            return None
        finally:
            self._spent += time.thread_time() - start

    def tamed(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return [self.tamed(item) for item in schema]
        if not isinstance(schema, dict):
            return schema
        tamed = {}
        for key, inner in schema.items():
            if key == "patternProperties" and isinstance(inner, dict):
                tamed[key] = {
                    f"(?#{index}){self._spelled_out(source)}": self.tamed(item)
                    for index, (source, item) in enumerate(inner.items())
                }
            elif key in _BY_NAME and isinstance(inner, dict):
                tamed[key] = {name: self.tamed(item) for name, item in inner.items()}
            elif key in ("const", "enum", "default", "examples"):
                tamed[key] = inner
            elif key != "$schema":  # It would switch back to jsonschema's own validator.
                tamed[key] = self.tamed(inner)
        return tamed

    def _spelled_out(self, source: str) -> str:
        names = [
            re.escape(key) for key in _keys(self._value) if self.match(source, key) is not False
        ]
        return rf"\A(?:{'|'.join(names)})\Z" if names else "(?!)"


def _messages(errors: list["ValidationError"], whole: str) -> list[tuple[_Path, str]]:
    found = (
        (path, shortened(f"{_named(path) or whole} {fault}", MAX_MESSAGE))
        for error in errors
        for path, fault in _faults(error)
    )
    return list(dict.fromkeys(islice(found, MAX_MISMATCHES)))


def _faults(error: "ValidationError") -> Iterator[tuple[_Path, str]]:
    path = tuple(error.absolute_path)
    value: Any = error.instance
    wanted: Any = error.validator_value
    schema: Any = error.schema
    if error.validator == "required" and isinstance(wanted, list):
        yield from (((*path, name), "is required.") for name in wanted if name not in value)
    elif error.validator == "additionalProperties":
        known, patterns = schema.get("properties", {}), schema.get("patternProperties", {})
        for name in value:
            if name not in known and not any(re.search(source, name) for source in patterns):
                yield (*path, name), f"is not expected.{suggest_or_list(name, known)}"
    elif error.context:
        near = [e for e in error.context if e.validator != "type" or e.relative_path]
        kinds = [kind for e in error.context for kind in _listed(e.validator_value)]
        if len({tuple(e.schema_path)[:1] for e in near}) == 1:
            yield from (fault for inner in near for fault in _faults(inner))
        else:
            yield path, "has none of the allowed forms." if near else _must_be(kinds, value)
    elif error.validator == "type":
        yield path, _must_be(_listed(wanted), value)
    elif error.validator == "enum":
        yield path, f"must be one of: {json.dumps(wanted, ensure_ascii=False)[1:-1]}."
    else:
        # The value is left out: it can be long, and cutting it could split a secret.
        reason = error.message.removeprefix(f"{value!r} ")
        yield path, f"is not valid: {reason}." if reason == error.message else f"{reason}."


def _must_be(kinds: list[Any], value: Any) -> str:
    names = dict.fromkeys(_KINDS.get(str(kind), str(kind)) for kind in kinds)
    return f"must be {' or '.join(names)}, but it is {_KINDS[_kind(value)]}."


def _named(path: _Path) -> str:
    text = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
    return text and f'"{text.removeprefix(".")}"'
