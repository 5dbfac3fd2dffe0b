"""The keys at the top of a SKILL.md.

They are meant to be YAML, but other programs are lenient, so many published ones are not. A key
that YAML cannot read is taken as the text after its colon.
"""

import re
import textwrap
from contextlib import suppress
from dataclasses import dataclass

from engine.yaml_tree import MAX_CHARACTERS, Node, YamlError, parse

_FENCE = re.compile(r"^---+[^\S\n]*$", re.MULTILINE)
_KEY = re.compile(r"""^["']?([A-Za-z_][\w-]*)["']?[ \t]*:(?!//)""", re.MULTILINE)
_EXAMPLE = 'a line "---", a line "description: what it does and when to use it", and another "---"'


@dataclass(frozen=True)
class Frontmatter:
    keys: dict[str, Node]
    lines: dict[str, int]
    body: str

    def text(self, *path: str) -> str:
        """On one line. Empty unless there is a scalar at this path."""
        node: Node | None = Node(1, self.keys)
        for key in path:
            node = node.value.get(key) if node and isinstance(node.value, dict) else None
        if node and isinstance(node.value, str) and not node.is_null:
            return " ".join(node.value.split())
        return ""


def read_frontmatter(text: str) -> Frontmatter:
    """Raises YamlError."""
    start = _FENCE.match(text, len(text) - len(text.lstrip()))
    if not start:
        raise YamlError(1, f"The file has no frontmatter. Start it with {_EXAMPLE}.")
    first = text.count("\n", 0, start.end()) + 1
    end = _FENCE.search(text, start.end())
    if not end:
        raise YamlError(first, 'The frontmatter never ends. Put a line "---" below its keys.')
    if end.start() > MAX_CHARACTERS:
        raise YamlError(first, f"The frontmatter is over {MAX_CHARACTERS:,} characters.")
    head = textwrap.dedent(text[start.end() : end.start()])
    if "\x1b" in head:
        line = first + head.count("\n", 0, head.index("\x1b"))
        raise YamlError(line, "This line holds a terminal's colour codes. Remove them.")
    whole = _keys_of(head)
    keys, lines = dict(whole), {}
    found = list(_KEY.finditer(head))
    for match, stop in zip(found, [*(m.start() for m in found), len(head)][1:], strict=True):
        key, source = match[1], head[match.end() : stop]
        if key in lines or (whole and key not in whole):
            continue
        lines[key] = first + head.count("\n", 0, match.start())
        node = whole.get(key) or _keys_of(f"{key}: {source}").get(key)
        # Bare prose is taken whole: YAML would end it at a #, or make a map of "Use when: …".
        if node is None or (key == "description" and not (node.style or node.is_null)):
            node = Node(lines[key], re.sub(r"\n#.*|\A\s*[|>][-+]?\s*\n", "", source).strip())
        keys[key] = node
    return Frontmatter(keys, lines, text[end.end() :].strip("\n"))


def _keys_of(text: str) -> dict[str, Node]:
    with suppress(YamlError):
        if (root := parse(text)) and isinstance(root.value, dict):
            return root.value
    return {}
