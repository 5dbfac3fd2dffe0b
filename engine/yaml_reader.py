"""Reads YAML into a pydantic model, reporting each fault with its line.

The model decides what a scalar means: its source text where text is wanted (so `label: No` and
`version: 1.10` are kept), yes or no where a boolean is, and YAML 1.2 where anything goes.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from engine.problems import Level, Problem
from engine.suggest import nearest, suggest_or_list
from engine.yaml_tree import Node, YamlError, parse

M = TypeVar("M", bound=BaseModel)
KeyPath = tuple[str | int, ...]
Fault = tuple[KeyPath, str]

#: As `json_schema_extra`, marks a field that the program fills in and no file may set.
INTERNAL: dict[str, Any] = {"internal": True}

_TRUE_FALSE = {"true": True, "false": False}
_BOOLEANS = _TRUE_FALSE | {"yes": True, "no": False, "on": True, "off": False}
_INTEGER = re.compile(r"[-+]?[0-9]{1,300}")
_RADIX = re.compile(r"0x[0-9a-fA-F]{1,200}|0o[0-7]{1,200}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
# The closing quote may be straight, or cut off by a comma or a #. “A” and “B” is prose.
_CURLY = re.compile(r"[“”„«][^“”»]*[“”»]?|[‘’‚](?:[^‘’]|\b’\b)*[‘’]?")
#: Keys whose values are only read by people or models, so curly quotes there break nothing.
_PROSE = ("message", "description", "deny")
_CUT = (
    "ends at the #, which starts a comment. To keep the rest, put the value in quotes. "
    "If it is a comment, put a space after the #."
)
_WANTED = {
    "string": "text",
    "path": "a path",
    "bool": "true or false",
    "int": "a whole number",
    "float": "a number",
    "list": "a list",
    "tuple": "a list",
    "dict": "a map of keys and values",
    "model": "a map of keys and values",
}
_REMEDIES = {
    "text": ' Text that holds ": " or starts with [ or { needs quotes.',
    "a list": ' Write it as [a, b], or start each entry with "- ".',
}


@dataclass(frozen=True)
class Document(Generic[M]):
    value: M | None
    problems: list[Problem]
    root: Node | None = None

    def node(self, *path: str | int) -> Node | None:
        """What the file holds at exactly this path."""
        found, node, _ = _follow(self.root, path)
        return node if found == path else None

    def line(self, *path: str | int) -> int | None:
        """The line of the key at this path, or of its nearest parent that is in the file."""
        return _follow(self.root, path)[2]


def read_yaml(
    text: str,
    model_class: type[M],
    file: str,
    *,
    expand: Callable[[str], str] | None = None,
    curly_quotes: Level | None = None,
) -> Document[M]:
    """`expand` rewrites each scalar value, and refuses one by raising ValueError.

    `curly_quotes` is how to report a value in them, which YAML reads as part of the value.
    """
    try:
        root = parse(text.removeprefix("\ufeff")) or Node(1, {})
    except YamlError as error:
        return Document(None, [Problem(file, error.line, "error", str(error))])
    reader = _Reader(expand)
    data = reader.convert(root, model_class, ())
    value = None
    try:
        value = model_class.model_validate(data)
    except ValidationError as error:
        reader.explain(error, root)
    problems = [
        Problem(file, _follow(root, path)[2], "error", message)
        for path, message in reader.faults.items()
    ]
    if curly_quotes:
        found = dict.fromkeys(_in_curly_quotes(root, (), _PROSE if curly_quotes == "error" else ()))
        problems += [Problem(file, line, curly_quotes, message) for line, message in found]
    problems.sort(key=lambda problem: problem.line or 0)
    broken = any(problem.level == "error" for problem in problems)
    return Document(None if broken else value, problems, root)


def cut_by_comments(node: Node | None, path: KeyPath = ()) -> Iterator[Fault]:
    """The values that lost a #channel or a #12, and all after it."""
    if node is None:
        return
    if node.is_cut:
        yield path, f"{_name(path)} {_CUT}"
    elif not isinstance(node.value, str):
        children = node.value.items() if isinstance(node.value, dict) else enumerate(node.value)
        for key, child in children:
            yield from cut_by_comments(child, (*path, key))


def _in_curly_quotes(node: Node, path: KeyPath, spared: Sequence[str]) -> Iterator[tuple[int, str]]:
    # The value is not quoted: it may be a secret.
    fault = "is in curly quotes, which YAML keeps as part of it. Use straight quotes."
    if isinstance(node.value, dict):
        for key, child in node.value.items():
            if _CURLY.fullmatch(key):
                yield node.key_lines[key], f"The key {key} {fault}"
            if not (key in spared and isinstance(child.value, str)):
                yield from _in_curly_quotes(child, (*path, key), spared)
    elif isinstance(node.value, list):
        for position, child in enumerate(node.value):
            yield from _in_curly_quotes(child, (*path, position), spared)
    elif not node.style and _CURLY.fullmatch(node.value):
        yield node.line, f"{_name(path)} {fault}"


class _Reader:
    def __init__(self, expand: Callable[[str], str] | None) -> None:
        self._expand = expand
        self.faults: dict[KeyPath, str] = {}
        self._misspelt: set[KeyPath] = set()
        self._choices: dict[KeyPath, list[str]] = {}
        self._descriptions: dict[KeyPath, str | None] = {}

    def convert(self, node: Node, annotation: Any, path: KeyPath) -> Any:
        wanted = _alternatives(annotation)
        if isinstance(node.value, str):
            return None if node.is_null else self._scalar(node.value, node.style, wanted, path)
        if isinstance(node.value, list):
            item = _member_type(wanted, (Sequence, set, frozenset), 0)
            return [self.convert(child, item, (*path, i)) for i, child in enumerate(node.value)]
        models = [t for t in wanted if isinstance(t, type) and issubclass(t, BaseModel)]
        if models:
            return self._fields(node.value, models, path)
        item = _member_type(wanted, (Mapping,), -1)
        return {key: self.convert(child, item, (*path, key)) for key, child in node.value.items()}

    def _fields(
        self, entries: dict[str, Node], models: list[type[BaseModel]], path: KeyPath
    ) -> dict[str, Any]:
        known = {
            field.alias or name: field
            for model in models
            for name, field in model.model_fields.items()
            if field.json_schema_extra != INTERNAL
        }
        closed = all(model.model_config.get("extra") == "forbid" for model in models)
        data = {}
        for key, child in entries.items():
            here = (*path, key)
            if key not in known and closed:
                self.faults[here] = _unknown_key(key, path, list(known))
                self._misspelt.add((*path, nearest(key, known) or key))
            elif key in known and child.is_null and child.is_cut:
                self.faults[here] = f"{_name(here)} {_CUT}"
            elif key in known and child.is_null:
                self.faults[here] = f"{_name(here)} has no value. Give it one, or remove the key."
                if known[key].default is None and _may_be_empty(known[key].annotation):
                    self.faults[here] += f' For its defaults, write "{key}: {{}}".'
            elif key in known:
                self._descriptions[here] = known[key].description
                data[key] = self.convert(child, known[key].annotation, here)
            else:
                data[key] = self.convert(child, Any, here)
        return data

    def _scalar(self, source: str, style: str, wanted: list[Any], path: KeyPath) -> Any:
        text = source
        if self._expand:
            try:
                text = self._expand(source)
            except ValueError as error:
                self.faults[path] = f"{_name(path)}: {error}"
        if choices := [str(v) for t in wanted if get_origin(t) is Literal for v in get_args(t)]:
            self._choices[path] = choices
        if style:
            return text
        if bool in wanted and text.lower() in _BOOLEANS:
            return _BOOLEANS[text.lower()]
        # An expanded value is text unless the model says otherwise: a token may be all digits.
        anything = Any in wanted and text == source
        if anything and text.lower() in _TRUE_FALSE:
            return _TRUE_FALSE[text.lower()]
        return _number(text) if anything or int in wanted or float in wanted else text

    def explain(self, error: ValidationError, root: Node) -> None:
        # Deepest first: a parent's fault (a union's other branch, a short list) follows from it.
        for detail in sorted(error.errors(), key=lambda detail: -len(detail["loc"])):
            path, node, _ = _follow(root, detail["loc"])
            if detail["type"] == "missing":
                path = (*_follow(root, detail["loc"][:-1])[0], *detail["loc"][-1:])
            explained = path in self._misspelt and detail["type"] == "missing"
            if not explained and not any(fault[: len(path)] == path for fault in self.faults):
                self.faults[path] = self._message(detail, path, node)

    def _message(self, detail: ErrorDetails, path: KeyPath, node: Node | None) -> str:
        name, kind, context = _name(path), detail["type"], detail.get("ctx", {})
        # Messages quote the source, never the expanded value, which may be a secret.
        source = node.value if node and isinstance(node.value, str) else None
        if kind == "missing":
            return f"{name} is missing. Add it."
        if kind == "literal_error" and source and path in self._choices:
            return f'{name} cannot be "{source}".{suggest_or_list(source, self._choices[path])}'
        if kind.endswith("too_short") and context.get("min_length") == 1:
            return f"{name} is empty. Fill it in."
        if kind == "too_long":
            return f"{name} may have at most {context['max_length']} entries. Remove some."
        if kind == "string_pattern_mismatch":
            rule = self._descriptions.get(path) or f"It must match {context['pattern']}."
            return f'{name} cannot be "{source}". {rule}'
        if kind.endswith(("_type", "_parsing")) and (wanted := _WANTED.get(kind.split("_")[0])):
            return f"{name} must be {wanted}.{_REMEDIES.get(wanted, '')}"
        reason = detail["msg"].removeprefix("Value error, ").rstrip(".")
        return f"{name}: {reason}{'' if reason.endswith('?') else '.'}"


def _unknown_key(key: str, parent: KeyPath, known: list[str]) -> str:
    where = f' in "{_dotted(parent)}"' if parent else ""
    if odd := next((c for c in key if not c.isprintable()), None):
        return f"The key {key!r}{where} holds the invisible character U+{ord(odd):04X}. Retype it."
    return f'Unknown key "{key}"{where}.{suggest_or_list(key, known)}'


def _number(text: str) -> int | float | str:
    if _INTEGER.fullmatch(text):
        return int(text)
    if _RADIX.fullmatch(text):
        return int(text, 0)
    # Values are stored as JSON, which has no infinity.
    return float(text) if _FLOAT.fullmatch(text) and math.isfinite(float(text)) else text


def _alternatives(annotation: Any) -> list[Any]:
    origin = get_origin(annotation)
    if origin is Annotated:
        return _alternatives(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [
            t for arg in get_args(annotation) if arg is not NoneType for t in _alternatives(arg)
        ]
    return [annotation]


def _may_be_empty(annotation: Any) -> bool:
    models = [
        t for t in _alternatives(annotation) if isinstance(t, type) and issubclass(t, BaseModel)
    ]
    return any(not any(f.is_required() for f in m.model_fields.values()) for m in models)


def _member_type(wanted: list[Any], containers: tuple[type, ...], position: int) -> Any:
    for annotation in wanted:
        origin = get_origin(annotation)
        if isinstance(origin, type) and issubclass(origin, containers):
            return get_args(annotation)[position]
    return Any


def _follow(node: Node | None, path: KeyPath) -> tuple[KeyPath, Node | None, int | None]:
    """The part of the path that is in the file, its node and its line.

    Other parts are passed over, because pydantic puts the names of a union's branches in a path.
    """
    if node is None:
        return (), None, None
    found: list[str | int] = []
    line = node.line
    for part in path:
        if isinstance(node.value, dict) and isinstance(part, str) and part in node.value:
            line, node = node.key_lines[part], node.value[part]
        elif isinstance(node.value, list) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            line = node.line
        else:
            continue
        found.append(part)
    return tuple(found), node, line


def _dotted(path: KeyPath) -> str:
    """Positions in lists are left out: the line says which entry is meant."""
    return ".".join(part for part in path if isinstance(part, str))


def _name(path: KeyPath) -> str:
    keys = _dotted(path)
    if not keys:
        return "The file"
    return f'An entry of "{keys}"' if isinstance(path[-1], int) else f'"{keys}"'
