"""YAML text as a tree that keeps each scalar's source text and each value's line.

It is built from the parser's events, because pyyaml's own composer recurses in C without a limit.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

MAX_CHARACTERS = 256_000
MAX_DEPTH = 40
MAX_WEIGHT = 1_000_000
_NODE_WEIGHT = 20

_STANDARD_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)")
_HASH_WORD = re.compile(r"[ \t]+#\w")
_TOO_DEEP = f"This is nested over {MAX_DEPTH} deep. Flatten it."
_QUOTE_TEMPLATE = 'A value that starts with {{ or {% needs quotes: "{{ inputs.name }}".'


class YamlError(Exception):
    def __init__(self, line: int | None, message: str) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class Node:
    line: int
    value: "str | list[Node] | dict[str, Node]"
    style: str = ""  # a scalar's quote or block indicator; empty if it is bare
    key_lines: dict[str, int] = field(default_factory=dict)
    # Both count what aliases stand for, so that a small file cannot expand without bound.
    weight: int = _NODE_WEIGHT
    depth: int = 0
    #: Whether it is bare, and a #word after it was taken for a comment, as in `Ask in #ops`.
    is_cut: bool = False

    @property
    def is_null(self) -> bool:
        return not self.style and self.value in ("", "~", "null", "Null", "NULL")


def parse(text: str) -> Node | None:
    """The text's one document, or None if it holds nothing."""
    if len(text) > MAX_CHARACTERS:
        raise YamlError(None, f"The file is over {MAX_CHARACTERS:,} characters. Shorten it.")
    if odd := yaml.reader.Reader.NON_PRINTABLE.search(text):
        raise YamlError(
            text.count("\n", 0, odd.start()) + 1,
            f"YAML does not allow the character U+{ord(odd[0]):04X}. "
            "Remove it, and save the file as UTF-8.",
        )
    try:
        documents = _Builder(text).documents()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text) from None
    if len(documents) > 1:
        raise YamlError(documents[1].line, "A second document starts here. Remove the --- above.")
    return documents[0] if documents else None


class _Builder:
    def __init__(self, text: str) -> None:
        self._events: Iterator[yaml.Event] = yaml.parse(text, Loader=yaml.CSafeLoader)
        self._lines = [*text.splitlines(), ""]
        self._anchors: dict[str | None, Node] = {}

    def documents(self) -> list[Node]:
        nodes = (self._node(e, 0) for e in self._events if isinstance(e, yaml.NodeEvent))
        return [node for node in nodes if not node.is_null]

    def _node(self, event: yaml.NodeEvent, depth: int) -> Node:
        line = _line(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise YamlError(
                    line,
                    f"*{event.anchor} names no finished anchor above it. "
                    "Text that starts with * needs quotes.",
                )
            return self._anchors[event.anchor]
        tag = getattr(event, "tag", None)
        if tag and not _STANDARD_TAG.fullmatch(tag):
            raise YamlError(line, "YAML reads a leading ! as a tag. Put the value in quotes.")
        if isinstance(event, yaml.ScalarEvent):
            style = event.style or ('"' if tag and tag.endswith(":str") else "")
            node = Node(line, event.value, style, weight=_NODE_WEIGHT + len(event.value))
            if not style and (end := event.end_mark):
                node.is_cut = bool(_HASH_WORD.match(self._lines[end.line], end.column))
        else:
            node = self._collection(event, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, start: yaml.NodeEvent, depth: int) -> Node:
        children: list[Node] = []
        node = Node(_line(start), children)
        for event in self._events:
            if not isinstance(event, yaml.NodeEvent):
                break
            child = self._node(event, depth + 1) if depth < MAX_DEPTH else None
            if child is None or depth + child.depth >= MAX_DEPTH:
                raise YamlError(_line(event), _TOO_DEEP)
            children.append(child)
            node.depth = max(node.depth, child.depth + 1)
            node.weight += child.weight
            if node.weight > MAX_WEIGHT:
                raise YamlError(
                    _line(event),
                    "The file holds too much, counting what each alias stands for. "
                    "Use fewer values or aliases.",
                )
        if isinstance(start, yaml.MappingStartEvent):
            node.value, node.key_lines = _entries(children)
        return node


def _entries(children: list[Node]) -> tuple[dict[str, Node], dict[str, int]]:
    values: dict[str, Node] = {}
    lines: dict[str, int] = {}
    merged: list[Node] = []
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise YamlError(key.line, f"A key must be text. {_QUOTE_TEMPLATE}")
        if key.value == "<<" and not key.style:
            merged += value.value if isinstance(value.value, list) else [value]
        elif key.value in values:
            raise YamlError(
                key.line, f'"{key.value}" is already set on line {lines[key.value]}. Remove one.'
            )
        else:
            values[key.value], lines[key.value] = value, key.line
    for base in merged:
        if not isinstance(base.value, dict):
            raise YamlError(base.line, "<< merges maps only. Give it a map or a list of maps.")
        for name, value in base.value.items():
            values.setdefault(name, value)
            lines.setdefault(name, base.key_lines[name])
    return values, lines


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def _syntax_error(error: yaml.MarkedYAMLError, text: str) -> YamlError:
    # The parser notices an unclosed quote or bracket far from where it opened.
    unclosed = re.search("quoted scalar|flow|simple key", error.context or "")
    mark = error.context_mark if unclosed else error.problem_mark
    lines = text.splitlines() or [""]
    line = min(mark.line + 1 if mark else 1, len(lines))
    if "nesting depth" in (error.problem or ""):
        return YamlError(line, _TOO_DEEP)
    # A no-break space after a colon makes its line plain text, which the parser notices later.
    for number, source in enumerate(lines[:line], 1):
        if re.match(r"[ -]*[\w-]+:\xa0", source):
            return YamlError(number, "A no-break space follows the colon. Type a plain space.")
    hint = _hint(lines[line - 1], error.problem or "")
    return YamlError(line, f"This is not valid YAML: {error.problem}. {hint}")


def _hint(source: str, problem: str) -> str:
    if re.match(r" *[^\S ]", source):
        return "Indent with plain spaces, not tabs or no-break spaces."
    if source.lstrip().startswith("```"):
        return "Remove the Markdown fence around the YAML."
    if re.search(r"[:-]\s+\{[{%]", source):
        return _QUOTE_TEMPLATE
    if re.search(r"[:-]\s+[“‘]", source):
        return "YAML takes straight quotes, not curly ones."
    if "escape" in problem or "hexdecimal" in problem:
        return "Put text that holds a backslash in single quotes."
    if "mapping values" in problem:
        return 'Check the indentation, and put text that holds ": " in quotes.'
    return "Check the indentation, quotes and brackets here."
